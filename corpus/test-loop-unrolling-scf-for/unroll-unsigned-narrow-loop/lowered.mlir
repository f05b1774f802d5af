"builtin.module"() ({
  "func.func"() <{function_type = (i32) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32):
    %1 = "arith.constant"() <{value = 125 : i8}> : () -> i8
    %2 = "arith.constant"() <{value = -128 : i8}> : () -> i8
    %3 = "arith.constant"() <{value = 1 : i8}> : () -> i8
    %4 = "arith.constant"() <{value = 2 : i8}> : () -> i8
    %5 = "scf.for"(%1, %2, %4, %0) <{unsignedCmp}> ({
    ^bb1(%6: i8, %7: i32):
      %8 = "arith.addi"(%7, %7) : (i32, i32) -> i32
      %9 = "arith.addi"(%8, %8) : (i32, i32) -> i32
      "scf.yield"(%9) : (i32) -> ()
    }) : (i8, i8, i8, i32) -> i32
    "func.return"(%5) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
