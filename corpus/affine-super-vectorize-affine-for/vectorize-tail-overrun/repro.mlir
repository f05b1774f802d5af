// RUN: mlir-opt %s --affine-super-vectorize=virtual-vector-size=4

func.func @f(%arg0: memref<4xi32>, %arg1: i32) {
  affine.for %arg2 = 0 to 3 {
    affine.store %arg1, %arg0[%arg2] : memref<4xi32>
  }
  return
}
