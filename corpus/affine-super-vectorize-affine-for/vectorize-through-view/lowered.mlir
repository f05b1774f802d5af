"builtin.module"() ({
  "func.func"() <{function_type = (memref<3xi32>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3xi32>):
    %1 = "memref.cast"(%0) : (memref<3xi32>) -> memref<?xi32>
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 2 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%2: index):
      %3 = "ub.poison"() <{value = #ub.poison}> : () -> i32
      %4 = "vector.transfer_read"(%1, %2, %3) <{in_bounds = [false], operandSegmentSizes = array<i32: 1, 1, 1, 0>, permutation_map = affine_map<(d0) -> (d0)>}> : (memref<?xi32>, index, i32) -> vector<2xi32>
      %5 = "affine.apply"(%2) <{map = affine_map<(d0) -> (d0 + 1)>}> : (index) -> index
      "vector.transfer_write"(%4, %0, %5) <{in_bounds = [false], operandSegmentSizes = array<i32: 1, 1, 1, 0>, permutation_map = affine_map<(d0) -> (d0)>}> : (vector<2xi32>, memref<3xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
