// RUN: mlir-opt %s '--affine-loop-fusion=mode=producer maximal'

func.func @f(%arg0: memref<6xi32>, %arg1: memref<6xi32>, %arg2: i32) {
  affine.for %arg3 = 0 to 3 {
    affine.store %arg2, %arg0[%arg3 * 2] : memref<6xi32>
  }
  affine.for %arg3 = 0 to 6 {
    %0 = affine.load %arg0[%arg3] : memref<6xi32>
    affine.store %0, %arg1[%arg3] : memref<6xi32>
  }
  return
}
