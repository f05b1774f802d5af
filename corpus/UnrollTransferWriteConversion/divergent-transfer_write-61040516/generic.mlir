"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x4x10xi32>, vector<2x2xi32>, vector<2x2xi1>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<2x4x10xi32>, %1: vector<2x2xi32>, %2: vector<2x2xi1>):
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    "vector.transfer_write"(%1, %0, %3, %3, %3, %2) <{in_bounds = [true, true], operandSegmentSizes = array<i32: 1, 1, 3, 1>, permutation_map = affine_map<(d0, d1, d2) -> (d2, d0)>}> : (vector<2x2xi32>, memref<2x4x10xi32>, index, index, index, vector<2x2xi1>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
