"builtin.module"() ({
  "func.func"() <{function_type = (memref<4xi32>, i32) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<4xi32>, %1: i32):
    %2 = "vector.broadcast"(%1) : (i32) -> vector<4xi32>
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 4 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb1(%3: index):
      "vector.transfer_write"(%2, %0, %3) <{in_bounds = [false], operandSegmentSizes = array<i32: 1, 1, 1, 0>, permutation_map = affine_map<(d0) -> (d0)>}> : (vector<4xi32>, memref<4xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
