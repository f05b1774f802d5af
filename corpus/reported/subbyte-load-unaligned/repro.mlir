// RUN: mlir-opt %s '--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8'

func.func @f(%arg0: vector<6xi4>) -> vector<2xi4> {
  %0 = arith.constant 1 : index
  %1 = arith.constant 0 : index
  %2 = memref.alloc() : memref<6xi4>
  vector.store %arg0, %2[%1] : memref<6xi4>, vector<6xi4>
  %3 = vector.load %2[%0] : memref<6xi4>, vector<2xi4>
  return %3 : vector<2xi4>
}
