"builtin.module"() ({
  "func.func"() <{function_type = () -> f32, sym_name = "f"}> ({
    %0 = "arith.constant"() <{value = 0xFF : f8E8M0FNU}> : () -> f8E8M0FNU
    %1 = "arith.extf"(%0) : (f8E8M0FNU) -> f32
    "func.return"(%1) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
