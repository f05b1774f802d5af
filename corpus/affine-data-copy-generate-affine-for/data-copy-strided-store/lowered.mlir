"builtin.module"() ({
  "func.func"() <{function_type = (memref<3xi8>, i8) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<3xi8>, %1: i8):
    %2 = "arith.constant"() <{value = 3 : index}> : () -> index
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "arith.constant"() <{value = 0 : index}> : () -> index
    %5 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<3xi8>
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%6: index):
      "affine.store"(%1, %5, %6) <{map = affine_map<(d0) -> (d0 * 2)>}> : (i8, memref<3xi8>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb2(%7: index):
      %8 = "affine.load"(%5, %7) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi8>, index) -> i8
      "affine.store"(%8, %0, %7) <{map = affine_map<(d0) -> (d0)>}> : (i8, memref<3xi8>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "memref.dealloc"(%5) : (memref<3xi8>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
