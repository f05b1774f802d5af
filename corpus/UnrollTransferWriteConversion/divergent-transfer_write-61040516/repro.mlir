// RUN: iree-opt %s --iree-convert-to-llvm

func.func @f(%arg0: memref<2x4x10xi32>, %arg1: vector<2x2xi32>, %arg2: vector<2x2xi1>) {
  %c0 = arith.constant 0 : index
  vector.transfer_write %arg1, %arg0[%c0, %c0, %c0], %arg2 {in_bounds = [true, true], permutation_map = affine_map<(d0, d1, d2) -> (d2, d0)>} : vector<2x2xi32>, memref<2x4x10xi32>
  return
}
