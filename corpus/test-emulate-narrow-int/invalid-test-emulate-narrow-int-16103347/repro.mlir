// RUN: mlir-opt %s '--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8 disable-atomic-rmw=true'

func.func @f(%arg0: vector<1xi4>) {
  %c0 = arith.constant 0 : index
  %alloc = memref.alloc(%c0) : memref<?x8xi4>
  %subview = memref.subview %alloc[0, 4] [1, 2] [1, 1] : memref<?x8xi4> to memref<2xi4, strided<[1], offset: 4>>
  vector.store %arg0, %subview[%c0] : memref<2xi4, strided<[1], offset: 4>>, vector<1xi4>
  return
}
