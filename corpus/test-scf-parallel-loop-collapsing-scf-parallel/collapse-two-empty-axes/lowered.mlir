"builtin.module"() ({
  "func.func"() <{function_type = (memref<1xi8>, i8, i1) -> (), sym_name = "f"}> ({
  ^bb0(%0: memref<1xi8>, %1: i8, %2: i1):
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "arith.constant"() <{value = 1 : index}> : () -> index
    %5 = "arith.index_castui"(%2) : (i1) -> index
    %6 = "affine.apply"(%5) <{map = affine_map<()[s0] -> (s0 + -1)>}> : (index) -> index
    %7 = "affine.apply"(%5) <{map = affine_map<()[s0] -> (s0 + -1)>}> : (index) -> index
    %8 = "arith.constant"() <{value = 0 : index}> : () -> index
    %9 = "arith.constant"() <{value = 1 : index}> : () -> index
    %10 = "arith.constant"() <{value = 1 : index}> : () -> index
    %11 = "arith.muli"(%10, %6) : (index, index) -> index
    %12 = "arith.muli"(%11, %7) : (index, index) -> index
    "scf.parallel"(%8, %12, %9) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
    ^bb1(%13: index):
      %14 = "arith.remsi"(%13, %7) : (index, index) -> index
      %15 = "arith.divsi"(%13, %7) : (index, index) -> index
      %16 = "affine.apply"(%14) <{map = affine_map<(d0) -> (d0 + 1)>}> : (index) -> index
      %17 = "affine.apply"(%15) <{map = affine_map<(d0) -> (d0 + 1)>}> : (index) -> index
      "memref.store"(%1, %0, %3) : (i8, memref<1xi8>, index) -> ()
      "scf.reduce"() : () -> ()
    }) : (index, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
