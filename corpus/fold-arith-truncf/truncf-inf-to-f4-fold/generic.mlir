"builtin.module"() ({
  "func.func"() <{function_type = () -> f4E2M1FN, sym_name = "f"}> ({
    %0 = "arith.constant"() <{value = 0x7F800000 : f32}> : () -> f32
    %1 = "arith.truncf"(%0) : (f32) -> f4E2M1FN
    "func.return"(%1) : (f4E2M1FN) -> ()
  }) : () -> ()
}) : () -> ()
