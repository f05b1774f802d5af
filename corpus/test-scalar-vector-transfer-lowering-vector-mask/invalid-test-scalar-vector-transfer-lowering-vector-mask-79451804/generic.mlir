"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x3x2xi32>, vector<1xi32>, vector<1xi1>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<2x3x2xi32>, %1: vector<1xi32>, %2: vector<1xi1>):
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    "vector.mask"(%2) ({
      "vector.transfer_write"(%1, %0, %3, %3, %3) <{in_bounds = [true], operandSegmentSizes = array<i32: 1, 1, 3, 0>, permutation_map = affine_map<(d0, d1, d2) -> (d2)>}> : (vector<1xi32>, memref<2x3x2xi32>, index, index, index) -> ()
      "vector.yield"() : () -> ()
    }) : (vector<1xi1>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
