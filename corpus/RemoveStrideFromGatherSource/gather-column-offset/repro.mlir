// RUN: mlir-opt %s --test-vector-gather-lowering

func.func @f(%arg0: memref<3x2xi32>, %arg1: vector<1xindex>, %arg2: vector<1xi32>, %arg3: vector<1xi1>) -> vector<1xi32> {
  %c0 = arith.constant 0 : index
  %subview = memref.subview %arg0[0, 1] [3, 1] [1, 1] : memref<3x2xi32> to memref<3xi32, strided<[2], offset: 1>>
  %0 = vector.gather %subview[%c0] [%arg1], %arg3, %arg2 : memref<3xi32, strided<[2], offset: 1>>, vector<1xindex>, vector<1xi1>, vector<1xi32> into vector<1xi32>
  return %0 : vector<1xi32>
}
