// RUN: iree-opt %s '--pass-pipeline=builtin.module(func.func(iree-amdgpu-emulate-narrow-type))'

func.func @f(%arg0: vector<1xi4>) {
  %c0 = arith.constant 0 : index
  %alloc = memref.alloc() : memref<4xi4>
  %subview = memref.subview %alloc[1] [3] [1] : memref<4xi4> to memref<3xi4, strided<[1], offset: 1>>
  vector.store %arg0, %subview[%c0] : memref<3xi4, strided<[1], offset: 1>>, vector<1xi4>
  return
}
