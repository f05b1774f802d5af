// RUN: mlir-opt %s --affine-loop-fusion

func.func @f(%arg0: memref<3xi32>, %arg1: memref<3xi32>) {
  affine.for %arg2 = 0 to 3 {
    %0 = affine.load %arg0[0] : memref<3xi32>
    %1 = arith.addi %0, %0 : i32
    affine.store %1, %arg1[%arg2] : memref<3xi32>
  }
  affine.for %arg2 = 0 to 3 {
    %0 = affine.load %arg1[%arg2] : memref<3xi32>
    affine.store %0, %arg0[%arg2] : memref<3xi32>
  }
  return
}
