"builtin.module"() ({
  "func.func"() <{function_type = (memref<3xi32>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3xi32>):
    %1 = "memref.cast"(%0) : (memref<3xi32>) -> memref<?xi32>
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%2: index):
      %3 = "affine.load"(%1, %2) <{map = affine_map<(d0) -> (d0)>}> : (memref<?xi32>, index) -> i32
      "affine.store"(%3, %0, %2) <{map = affine_map<(d0) -> (d0 + 1)>}> : (i32, memref<3xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
