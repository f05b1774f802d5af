"builtin.module"() ({
  "func.func"() <{function_type = (i32, i2) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: i2):
    %2 = "arith.constant"() <{value = 1 : index}> : () -> index
    %3 = "arith.index_castui"(%1) : (i2) -> index
    %4 = "affine.apply"(%3) <{map = affine_map<()[s0] -> (s0 + -1)>}> : (index) -> index
    %5 = "arith.constant"() <{value = 0 : index}> : () -> index
    %6 = "arith.constant"() <{value = 1 : index}> : () -> index
    %7 = "affine.apply"(%3) <{map = affine_map<()[s0] -> (s0 + -1)>}> : (index) -> index
    %8 = "arith.constant"() <{value = 0 : index}> : () -> index
    %9 = "arith.constant"() <{value = 1 : index}> : () -> index
    %10 = "affine.apply"(%3) <{map = affine_map<()[s0] -> (s0 + -1)>}> : (index) -> index
    %11 = "affine.apply"(%3) <{map = affine_map<()[s0] -> ((s0 + -1) * (s0 + -1))>}> : (index) -> index
    %12 = "scf.for"(%5, %11, %6, %0) ({
    ^bb1(%13: index, %14: i32):
      %15, %16 = "affine.delinearize_index"(%13, %4, %7) <{static_basis = array<i64: -9223372036854775808, -9223372036854775808>}> : (index, index, index) -> (index, index)
      %17 = "affine.apply"(%16) <{map = affine_map<(d0) -> (d0 + 1)>}> : (index) -> index
      %18 = "affine.apply"(%15) <{map = affine_map<(d0) -> (d0 + 1)>}> : (index) -> index
      %19 = "arith.addi"(%14, %14) : (i32, i32) -> i32
      "scf.yield"(%19) : (i32) -> ()
    }) : (index, index, index, i32) -> i32
    "func.return"(%12) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
