"builtin.module"() ({
  "func.func"() <{function_type = (i32) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32):
    %1 = "arith.constant"() <{value = 33 : i8}> : () -> i8
    %2 = "arith.constant"() <{value = -128 : i32}> : () -> i32
    %3 = "arith.maxui"(%0, %2) : (i32, i32) -> i32
    %4 = "arith.trunci"(%3) : (i32) -> i8
    %5 = "arith.remui"(%4, %1) : (i8, i8) -> i8
    %6 = "arith.extsi"(%5) : (i8) -> i32
    "func.return"(%6) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
