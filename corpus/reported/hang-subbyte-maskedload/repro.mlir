// RUN: mlir-opt %s '--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8'

func.func @f(%arg0: vector<2xi4>, %arg1: memref<2xi4>) -> vector<2xi4> {
  %0 = arith.constant 0 : index
  %1 = arith.constant dense<[true, false]> : vector<2xi1>
  %2 = vector.maskedload %arg1[%0], %1, %arg0 : memref<2xi4>, vector<2xi1>, vector<2xi4> into vector<2xi4>
  return %2 : vector<2xi4>
}
