"builtin.module"() ({
  "func.func"() <{function_type = (i8) -> i8, sym_name = "f"}> ({
  ^bb0(%0: i8):
    %1 = "arith.constant"() <{value = 100 : i8}> : () -> i8
    %2 = "arith.constant"() <{value = 90 : i8}> : () -> i8
    %3 = "arith.addi"(%0, %1) <{overflowFlags = #arith.overflow<nsw>}> : (i8, i8) -> i8
    %4 = "arith.addi"(%3, %2) <{overflowFlags = #arith.overflow<nsw>}> : (i8, i8) -> i8
    "func.return"(%4) : (i8) -> ()
  }) : () -> ()
}) : () -> ()
