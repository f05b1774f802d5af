// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: vector<2xi32>, %arg1: memref<2xi32, strided<[2], offset: ?>>) {
  %0 = arith.constant 0 : index
  %1 = arith.constant dense<[0, 1]> : vector<2xi32>
  %2 = arith.constant dense<true> : vector<2xi1>
  vector.scatter %arg1[%0] [%1], %2, %arg0 : memref<2xi32, strided<[2], offset: ?>>, vector<2xi32>, vector<2xi1>, vector<2xi32>
  return
}
