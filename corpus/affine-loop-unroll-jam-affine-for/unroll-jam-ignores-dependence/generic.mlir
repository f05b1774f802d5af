"builtin.module"() ({
  "func.func"() <{function_type = (memref<3x3xi8>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3x3xi8>):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%1: index):
      "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
      ^bb2(%2: index):
        %3 = "affine.load"(%0, %1, %2) <{map = affine_map<(d0, d1) -> (d0, d1 + 1)>}> : (memref<3x3xi8>, index, index) -> i8
        "affine.store"(%3, %0, %1, %2) <{map = affine_map<(d0, d1) -> (d0 + 1, d1)>}> : (i8, memref<3x3xi8>, index, index) -> ()
        "affine.yield"() : () -> ()
      }) : () -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
