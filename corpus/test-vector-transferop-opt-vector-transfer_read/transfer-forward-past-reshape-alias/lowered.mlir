"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x2xi32>, vector<1xi32>, vector<1xi32>, i32) -> vector<1xi32>, sym_name = "f"}> ({
  ^bb0(%0: memref<2x2xi32>, %1: vector<1xi32>, %2: vector<1xi32>, %3: i32):
    %4 = "arith.constant"() <{value = 0 : index}> : () -> index
    %5 = "memref.collapse_shape"(%0) <{reassociation = [[0 : i64, 1 : i64]]}> : (memref<2x2xi32>) -> memref<4xi32>
    "vector.transfer_write"(%2, %5, %4) <{in_bounds = [true], operandSegmentSizes = array<i32: 1, 1, 1, 0>, permutation_map = affine_map<(d0) -> (d0)>}> : (vector<1xi32>, memref<4xi32>, index) -> ()
    "vector.store"(%1, %0, %4, %4) : (vector<1xi32>, memref<2x2xi32>, index, index) -> ()
    "func.return"(%2) : (vector<1xi32>) -> ()
  }) : () -> ()
}) : () -> ()
