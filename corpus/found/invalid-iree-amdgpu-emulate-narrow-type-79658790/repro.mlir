// RUN: mlir-opt %s '--pass-pipeline=builtin.module(func.func(iree-amdgpu-emulate-narrow-type))'

func.func @f(%arg0: vector<1xi4>) {
  %0 = arith.constant 0 : index
  %1 = memref.alloc() : memref<4xi4>
  %2 = memref.subview %1[1] [3] [1] : memref<4xi4> to memref<3xi4, strided<[1], offset: 1>>
  vector.store %arg0, %2[%0] : memref<3xi4, strided<[1], offset: 1>>, vector<1xi4>
  return
}
