"builtin.module"() ({
  "func.func"() <{function_type = (f4E2M1FN, f32) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f4E2M1FN, %1: f32):
    %2 = "arith.scaling_extf"(%0, %1) : (f4E2M1FN, f32) -> f32
    "func.return"(%2) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
