"builtin.module"() ({
  "func.func"() <{function_type = (i32, i3) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: i3):
    %2 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %3 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %4 = "arith.extui"(%1) : (i3) -> i32
    %5 = "arith.remui"(%0, %4) : (i32, i32) -> i32
    %6 = "scf.for"(%2, %4, %3, %3) ({
    ^bb1(%7: i32, %8: i32):
      %9 = "arith.addi"(%8, %5) : (i32, i32) -> i32
      "scf.yield"(%9) : (i32) -> ()
    }) : (i32, i32, i32, i32) -> i32
    "func.return"(%6) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
