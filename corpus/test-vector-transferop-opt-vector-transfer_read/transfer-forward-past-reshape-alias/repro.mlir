// RUN: mlir-opt %s --test-vector-transferop-opt

func.func @f(%arg0: memref<2x2xi32>, %arg1: vector<1xi32>, %arg2: vector<1xi32>, %arg3: i32) -> vector<1xi32> {
  %c0 = arith.constant 0 : index
  %collapse_shape = memref.collapse_shape %arg0 [[0, 1]] : memref<2x2xi32> into memref<4xi32>
  vector.transfer_write %arg2, %collapse_shape[%c0] {in_bounds = [true]} : vector<1xi32>, memref<4xi32>
  vector.store %arg1, %arg0[%c0, %c0] : memref<2x2xi32>, vector<1xi32>
  %0 = vector.transfer_read %collapse_shape[%c0], %arg3 {in_bounds = [true]} : memref<4xi32>, vector<1xi32>
  return %0 : vector<1xi32>
}
