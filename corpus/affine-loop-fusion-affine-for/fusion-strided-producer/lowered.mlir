"builtin.module"() ({
  "func.func"() <{function_type = (memref<6xi32>, memref<6xi32>, i32) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<6xi32>, %1: memref<6xi32>, %2: i32):
    %3 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<1xi32>
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb1(%4: index):
      "affine.store"(%2, %0, %4) <{map = affine_map<(d0) -> (d0 * 2)>}> : (i32, memref<6xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (6)>}> ({
    ^bb2(%5: index):
      %6 = "affine.apply"(%5) <{map = affine_map<(d0) -> (d0 floordiv 2)>}> : (index) -> index
      %7 = "affine.apply"(%6) <{map = affine_map<(d0) -> (d0 * 2)>}> : (index) -> index
      "affine.store"(%2, %3) <{map = affine_map<() -> (0)>}> : (i32, memref<1xi32>) -> ()
      %8 = "affine.load"(%3, %5) <{map = affine_map<(d0) -> (d0 mod 2)>}> : (memref<1xi32>, index) -> i32
      "affine.store"(%8, %1, %5) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<6xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
