// RUN: mlir-opt %s '--affine-super-vectorize=virtual-vector-size=4 vectorize-reductions=true'

func.func @f(%arg0: memref<1xi32>, %arg1: i32) {
  affine.for %arg2 = 0 to 0 {
    affine.store %arg1, %arg0[0] : memref<1xi32>
  }
  return
}
