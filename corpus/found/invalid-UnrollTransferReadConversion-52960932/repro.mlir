// RUN: mlir-opt %s --convert-vector-to-scf=full-unroll=true

func.func @f(%arg0: memref<2x2x4xi32>, %arg1: i32, %arg2: vector<2x1xi1>) -> vector<1x2xi32> {
  %0 = arith.constant 0 : index
  %1 = vector.transfer_read %arg0[%0, %0, %0], %arg1, %arg2 {in_bounds = [true, true], permutation_map = affine_map<(d0, d1, d2) -> (d2, d0)>} : memref<2x2x4xi32>, vector<1x2xi32>
  return %1 : vector<1x2xi32>
}
