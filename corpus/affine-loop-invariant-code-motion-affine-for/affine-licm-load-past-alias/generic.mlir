"builtin.module"() ({
  "func.func"() <{function_type = (memref<2xi8>) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<2xi8>):
    %1 = "memref.cast"(%0) : (memref<2xi8>) -> memref<?xi8>
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%2: index):
      %3 = "affine.load"(%0) <{map = affine_map<() -> (0)>}> : (memref<2xi8>) -> i8
      %4 = "arith.addi"(%3, %3) : (i8, i8) -> i8
      "affine.store"(%4, %1, %2) <{map = affine_map<(d0) -> (d0)>}> : (i8, memref<?xi8>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
