// RUN: mlir-opt %s '--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8'

func.func @f(%arg0: vector<2xi4>, %arg1: vector<2xi4>) -> vector<2xi4> {
  %c6 = arith.constant 6 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %alloc = memref.alloc(%c6) : memref<?xi4>
  vector.store %arg0, %alloc[%c0] : memref<?xi4>, vector<2xi4>
  vector.store %arg1, %alloc[%c1] : memref<?xi4>, vector<2xi4>
  %0 = vector.load %alloc[%c0] : memref<?xi4>, vector<2xi4>
  return %0 : vector<2xi4>
}
