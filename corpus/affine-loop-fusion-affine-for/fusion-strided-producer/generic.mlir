"builtin.module"() ({
  "func.func"() <{function_type = (memref<6xi32>, memref<6xi32>, i32) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<6xi32>, %1: memref<6xi32>, %2: i32):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb1(%3: index):
      "affine.store"(%2, %0, %3) <{map = affine_map<(d0) -> (d0 * 2)>}> : (i32, memref<6xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (6)>}> ({
    ^bb2(%4: index):
      %5 = "affine.load"(%0, %4) <{map = affine_map<(d0) -> (d0)>}> : (memref<6xi32>, index) -> i32
      "affine.store"(%5, %1, %4) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<6xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
