// RUN: mlir-opt %s --affine-loop-invariant-code-motion

func.func @f(%arg0: memref<2xi8>) {
  %cast = memref.cast %arg0 : memref<2xi8> to memref<?xi8>
  affine.for %arg1 = 0 to 2 {
    %0 = affine.load %arg0[0] : memref<2xi8>
    %1 = arith.addi %0, %0 : i8
    affine.store %1, %cast[%arg1] : memref<?xi8>
  }
  return
}
