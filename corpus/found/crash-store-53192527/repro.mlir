// RUN: mlir-opt %s --iree-gpu-test-target=gfx942 --iree-convert-to-rocdl

func.func @f(%arg0: memref<1xtf32>) {
  %0 = arith.constant 1.0 : tf32
  %1 = arith.constant 0 : index
  memref.store %0, %arg0[%1] : memref<1xtf32>
  return
}
