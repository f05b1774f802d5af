"builtin.module"() ({
  "func.func"() <{function_type = (i1) -> i1, sym_name = "f"}> ({
  ^bb0(%0: i1):
    %1 = "arith.constant"() <{value = true}> : () -> i1
    "func.return"(%1) : (i1) -> ()
  }) : () -> ()
}) : () -> ()
