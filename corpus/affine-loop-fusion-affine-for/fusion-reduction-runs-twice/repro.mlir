// RUN: mlir-opt %s --affine-loop-fusion

func.func @f(%arg0: memref<3x2xi32>, %arg1: memref<3xi32>) {
  affine.for %arg2 = 0 to 3 {
    affine.for %arg3 = 0 to 2 {
      %0 = affine.load %arg0[%arg2, %arg3] : memref<3x2xi32>
      %1 = affine.load %arg1[%arg2] : memref<3xi32>
      %2 = arith.addi %1, %0 : i32
      affine.store %2, %arg1[%arg2] : memref<3xi32>
    }
  }
  affine.for %arg2 = 0 to 2 {
    %0 = affine.load %arg1[%arg2] : memref<3xi32>
    %1 = arith.muli %0, %0 : i32
    affine.store %1, %arg1[%arg2] : memref<3xi32>
  }
  return
}
