// RUN: mlir-opt %s '--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8'

func.func @f(%arg0: vector<2xi4>, %arg1: vector<2xi4>) -> vector<2xi4> {
  %0 = arith.constant 6 : index
  %1 = arith.constant 0 : index
  %2 = arith.constant 1 : index
  %3 = memref.alloc(%0) : memref<?xi4>
  vector.store %arg0, %3[%1] : memref<?xi4>, vector<2xi4>
  vector.store %arg1, %3[%2] : memref<?xi4>, vector<2xi4>
  %4 = vector.load %3[%1] : memref<?xi4>, vector<2xi4>
  return %4 : vector<2xi4>
}
