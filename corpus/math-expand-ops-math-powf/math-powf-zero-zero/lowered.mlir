"builtin.module"() ({
  "func.func"() <{function_type = (f32, f32) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f32, %1: f32):
    %2 = "math.log"(%0) : (f32) -> f32
    %3 = "arith.mulf"(%1, %2) : (f32, f32) -> f32
    %4 = "math.exp"(%3) : (f32) -> f32
    "func.return"(%4) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
