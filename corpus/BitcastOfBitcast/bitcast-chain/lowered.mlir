"builtin.module"() ({
  "func.func"() <{function_type = (f16) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f16):
    %1 = "arith.extf"(%0) : (f16) -> f32
    "func.return"(%1) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
