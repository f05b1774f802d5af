"builtin.module"() ({
  "func.func"() <{function_type = (memref<1xi32>, i32) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<1xi32>, %1: i32):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (0)>}> ({
    ^bb1(%2: index):
      "affine.store"(%1, %0) <{map = affine_map<() -> (0)>}> : (i32, memref<1xi32>) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
