"builtin.module"() ({
  "func.func"() <{function_type = (i32, i3) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: i3):
    %2 = "arith.constant"() <{value = 0 : index}> : () -> index
    %3 = "arith.constant"() <{value = 2 : index}> : () -> index
    %4 = "arith.index_castui"(%1) : (i3) -> index
    %5 = "scf.for"(%2, %3, %3, %0) ({
    ^bb1(%6: index, %7: i32):
      %8 = "arith.addi"(%7, %7) : (i32, i32) -> i32
      "scf.yield"(%8) : (i32) -> ()
    }) : (index, index, index, i32) -> i32
    %9 = "scf.for"(%3, %4, %3, %5) ({
    ^bb2(%10: index, %11: i32):
      %12 = "arith.addi"(%11, %11) : (i32, i32) -> i32
      "scf.yield"(%12) : (i32) -> ()
    }) : (index, index, index, i32) -> i32
    "func.return"(%9) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
