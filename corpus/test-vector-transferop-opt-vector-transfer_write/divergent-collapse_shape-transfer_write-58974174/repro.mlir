// RUN: mlir-opt %s --test-vector-transferop-opt

func.func @f(%arg0: memref<2x4xi32>, %arg1: vector<2xi32>, %arg2: vector<2xi32>) -> vector<2xi32> {
  %c1 = arith.constant 1 : index
  %c0 = arith.constant 0 : index
  %collapse_shape = memref.collapse_shape %arg0 [[0, 1]] : memref<2x4xi32> into memref<8xi32>
  vector.transfer_write %arg1, %arg0[%c0, %c1] {in_bounds = [true]} : vector<2xi32>, memref<2x4xi32>
  %0 = vector.load %collapse_shape[%c0] : memref<8xi32>, vector<2xi32>
  vector.transfer_write %arg2, %arg0[%c0, %c1] {in_bounds = [true]} : vector<2xi32>, memref<2x4xi32>
  return %0 : vector<2xi32>
}
