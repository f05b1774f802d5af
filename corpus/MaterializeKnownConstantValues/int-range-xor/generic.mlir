"builtin.module"() ({
  "func.func"() <{function_type = (i1) -> i1, sym_name = "f"}> ({
  ^bb0(%0: i1):
    %1 = "arith.constant"() <{value = 1 : i8}> : () -> i8
    %2 = "arith.constant"() <{value = 3 : i8}> : () -> i8
    %3 = "arith.extui"(%0) : (i1) -> i8
    %4 = "arith.addi"(%3, %1) : (i8, i8) -> i8
    %5 = "arith.xori"(%4, %1) : (i8, i8) -> i8
    %6 = "arith.cmpi"(%5, %2) <{predicate = 6 : i64}> : (i8, i8) -> i1
    "func.return"(%6) : (i1) -> ()
  }) : () -> ()
}) : () -> ()
