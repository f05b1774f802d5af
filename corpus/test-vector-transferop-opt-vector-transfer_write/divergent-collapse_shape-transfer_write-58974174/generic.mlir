"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x4xi32>, vector<2xi32>, vector<2xi32>) -> vector<2xi32>, sym_name = "f"}> ({
  ^bb0(%0: memref<2x4xi32>, %1: vector<2xi32>, %2: vector<2xi32>):
    %3 = "arith.constant"() <{value = 1 : index}> : () -> index
    %4 = "arith.constant"() <{value = 0 : index}> : () -> index
    %5 = "memref.collapse_shape"(%0) <{reassociation = [[0 : i64, 1 : i64]]}> : (memref<2x4xi32>) -> memref<8xi32>
    "vector.transfer_write"(%1, %0, %4, %3) <{in_bounds = [true], operandSegmentSizes = array<i32: 1, 1, 2, 0>, permutation_map = affine_map<(d0, d1) -> (d1)>}> : (vector<2xi32>, memref<2x4xi32>, index, index) -> ()
    %6 = "vector.load"(%5, %4) : (memref<8xi32>, index) -> vector<2xi32>
    "vector.transfer_write"(%2, %0, %4, %3) <{in_bounds = [true], operandSegmentSizes = array<i32: 1, 1, 2, 0>, permutation_map = affine_map<(d0, d1) -> (d1)>}> : (vector<2xi32>, memref<2x4xi32>, index, index) -> ()
    "func.return"(%6) : (vector<2xi32>) -> ()
  }) : () -> ()
}) : () -> ()
