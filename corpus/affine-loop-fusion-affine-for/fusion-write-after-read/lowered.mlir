"builtin.module"() ({
  "func.func"() <{function_type = (memref<3xi32>, memref<3xi32>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3xi32>, %1: memref<3xi32>):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb1(%2: index):
      %3 = "affine.load"(%0) <{map = affine_map<() -> (0)>}> : (memref<3xi32>) -> i32
      %4 = "arith.addi"(%3, %3) : (i32, i32) -> i32
      "affine.store"(%4, %1, %2) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
      %5 = "affine.load"(%1, %2) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi32>, index) -> i32
      "affine.store"(%5, %0, %2) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
