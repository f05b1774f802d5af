"builtin.module"() ({
  "func.func"() <{function_type = (f16) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f16):
    %1 = "arith.bitcast"(%0) : (f16) -> i16
    %2 = "arith.bitcast"(%1) : (i16) -> bf16
    %3 = "arith.extf"(%2) : (bf16) -> f32
    "func.return"(%3) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
