"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f8E8M0FNU, sym_name = "f"}> ({
  ^bb0(%0: f32):
    %1 = "arith.truncf"(%0) : (f32) -> f8E8M0FNU
    "func.return"(%1) : (f8E8M0FNU) -> ()
  }) : () -> ()
}) : () -> ()
