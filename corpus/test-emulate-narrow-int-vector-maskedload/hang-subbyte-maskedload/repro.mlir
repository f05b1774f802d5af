// RUN: mlir-opt %s '--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8'

func.func @f(%arg0: vector<2xi4>, %arg1: memref<2xi4>) -> vector<2xi4> {
  %c0 = arith.constant 0 : index
  %cst = arith.constant dense<[true, false]> : vector<2xi1>
  %0 = vector.maskedload %arg1[%c0], %cst, %arg0 : memref<2xi4>, vector<2xi1>, vector<2xi4> into vector<2xi4>
  return %0 : vector<2xi4>
}
