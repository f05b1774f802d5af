"builtin.module"() ({
  "func.func"() <{function_type = (i32, i32) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: i32):
    %2 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %3 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %4 = "arith.constant"() <{value = -1 : i32}> : () -> i32
    %5 = "arith.cmpi"(%1, %3) <{predicate = 4 : i64}> : (i32, i32) -> i1
    %6 = "arith.select"(%5, %4, %2) : (i1, i32, i32) -> i32
    %7 = "arith.addi"(%6, %0) : (i32, i32) -> i32
    %8 = "arith.divsi"(%7, %1) : (i32, i32) -> i32
    %9 = "arith.addi"(%2, %8) : (i32, i32) -> i32
    %10 = "arith.subi"(%3, %0) : (i32, i32) -> i32
    %11 = "arith.divsi"(%10, %1) : (i32, i32) -> i32
    %12 = "arith.subi"(%3, %11) : (i32, i32) -> i32
    %13 = "arith.cmpi"(%0, %3) <{predicate = 2 : i64}> : (i32, i32) -> i1
    %14 = "arith.cmpi"(%0, %3) <{predicate = 4 : i64}> : (i32, i32) -> i1
    %15 = "arith.cmpi"(%1, %3) <{predicate = 2 : i64}> : (i32, i32) -> i1
    %16 = "arith.cmpi"(%1, %3) <{predicate = 4 : i64}> : (i32, i32) -> i1
    %17 = "arith.andi"(%13, %15) : (i1, i1) -> i1
    %18 = "arith.andi"(%14, %16) : (i1, i1) -> i1
    %19 = "arith.ori"(%17, %18) : (i1, i1) -> i1
    %20 = "arith.select"(%19, %9, %12) : (i1, i32, i32) -> i32
    "func.return"(%20) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
