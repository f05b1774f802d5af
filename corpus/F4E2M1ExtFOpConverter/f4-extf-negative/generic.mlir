"builtin.module"() ({
  "func.func"() <{function_type = (f4E2M1FN) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f4E2M1FN):
    %1 = "arith.extf"(%0) : (f4E2M1FN) -> f32
    "func.return"(%1) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
