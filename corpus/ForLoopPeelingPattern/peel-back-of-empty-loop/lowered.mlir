"builtin.module"() ({
  "func.func"() <{function_type = (i32, i3) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: i3):
    %2 = "arith.constant"() <{value = 3 : index}> : () -> index
    %3 = "arith.constant"() <{value = 4 : index}> : () -> index
    %4 = "arith.index_castui"(%1) : (i3) -> index
    %5 = "affine.apply"(%3, %4, %2) <{map = affine_map<()[s0, s1, s2] -> (s1 + (s1 + s0 * -1) mod s2 * -1)>}> : (index, index, index) -> index
    %6 = "scf.for"(%3, %5, %2, %0) ({
    ^bb1(%7: index, %8: i32):
      %9 = "arith.addi"(%8, %8) : (i32, i32) -> i32
      "scf.yield"(%9) : (i32) -> ()
    }) : (index, index, index, i32) -> i32
    %10 = "scf.for"(%5, %4, %2, %6) ({
    ^bb2(%11: index, %12: i32):
      %13 = "arith.addi"(%12, %12) : (i32, i32) -> i32
      "scf.yield"(%13) : (i32) -> ()
    }) : (index, index, index, i32) -> i32
    "func.return"(%10) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
