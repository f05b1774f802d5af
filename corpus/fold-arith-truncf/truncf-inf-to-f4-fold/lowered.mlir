"builtin.module"() ({
  "func.func"() <{function_type = () -> f4E2M1FN, sym_name = "f"}> ({
    %0 = "arith.constant"() <{value = 0x0 : f4E2M1FN}> : () -> f4E2M1FN
    "func.return"(%0) : (f4E2M1FN) -> ()
  }) : () -> ()
}) : () -> ()
