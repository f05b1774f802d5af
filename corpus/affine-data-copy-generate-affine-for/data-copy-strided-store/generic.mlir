"builtin.module"() ({
  "func.func"() <{function_type = (memref<3xi8>, i8) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3xi8>, %1: i8):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%2: index):
      "affine.store"(%1, %0, %2) <{map = affine_map<(d0) -> (d0 * 2)>}> : (i8, memref<3xi8>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
