"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f4E2M1FN, sym_name = "f"}> ({
  ^bb0(%0: f32):
    %1 = "arith.truncf"(%0) : (f32) -> f4E2M1FN
    "func.return"(%1) : (f4E2M1FN) -> ()
  }) : () -> ()
}) : () -> ()
