"builtin.module"() ({
  "func.func"() <{function_type = (i32) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32):
    %1 = "arith.constant"() <{value = 125 : i8}> : () -> i8
    %2 = "arith.constant"() <{value = -128 : i8}> : () -> i8
    %3 = "arith.constant"() <{value = 1 : i8}> : () -> i8
    %4 = "scf.for"(%1, %2, %3, %0) <{unsignedCmp}> ({
    ^bb1(%5: i8, %6: i32):
      %7 = "arith.addi"(%6, %6) : (i32, i32) -> i32
      "scf.yield"(%7) : (i32) -> ()
    }) : (i8, i8, i8, i32) -> i32
    "func.return"(%4) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
