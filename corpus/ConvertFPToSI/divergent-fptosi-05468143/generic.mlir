"builtin.module"() ({
  "func.func"() <{function_type = (f4E2M1FN) -> i64, sym_name = "f"}> ({
  ^bb0(%0: f4E2M1FN):
    %1 = "arith.fptosi"(%0) : (f4E2M1FN) -> i64
    "func.return"(%1) : (i64) -> ()
  }) : () -> ()
}) : () -> ()
