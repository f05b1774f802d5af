// RUN: mlir-opt %s '--pass-pipeline=builtin.module(func.func(iree-amdgpu-emulate-narrow-type))'

func.func @f(%arg0: memref<1xi4>, %arg1: vector<1xi1>, %arg2: i4) -> vector<1xi4> {
  %0 = memref.alloc() : memref<1xi4>
  memref.copy %arg0, %0 : memref<1xi4> to memref<1xi4>
  %1 = arith.constant 0 : index
  %2 = vector.transfer_read %0[%1], %arg2, %arg1 {in_bounds = [true]} : memref<1xi4>, vector<1xi4>
  return %2 : vector<1xi4>
}
