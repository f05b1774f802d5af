// RUN: mlir-opt %s '--pass-pipeline=builtin.module(func.func(affine-loop-unroll-jam{unroll-jam-factor=2}))'

func.func @f(%arg0: memref<3x3xi8>) {
  affine.for %arg1 = 0 to 2 {
    affine.for %arg2 = 0 to 2 {
      %0 = affine.load %arg0[%arg1, %arg2 + 1] : memref<3x3xi8>
      affine.store %0, %arg0[%arg1 + 1, %arg2] : memref<3x3xi8>
    }
  }
  return
}
