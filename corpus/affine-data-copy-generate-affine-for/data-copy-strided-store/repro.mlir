// RUN: mlir-opt %s '--affine-data-copy-generate=generate-dma=false fast-mem-space=0'

func.func @f(%arg0: memref<3xi8>, %arg1: i8) {
  affine.for %arg2 = 0 to 2 {
    affine.store %arg1, %arg0[%arg2 * 2] : memref<3xi8>
  }
  return
}
