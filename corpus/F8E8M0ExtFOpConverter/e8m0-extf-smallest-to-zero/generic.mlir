"builtin.module"() ({
  "func.func"() <{function_type = (f8E8M0FNU) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f8E8M0FNU):
    %1 = "arith.extf"(%0) : (f8E8M0FNU) -> f32
    "func.return"(%1) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
