"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f8E8M0FNU, sym_name = "f"}> ({
  ^bb0(%0: f32):
    %1 = "arith.bitcast"(%0) : (f32) -> i32
    %2 = "arith.constant"() <{value = 23 : i32}> : () -> i32
    %3 = "arith.shrui"(%1, %2) : (i32, i32) -> i32
    %4 = "arith.trunci"(%3) : (i32) -> i8
    %5 = "arith.bitcast"(%4) : (i8) -> f8E8M0FNU
    "func.return"(%5) : (f8E8M0FNU) -> ()
  }) : () -> ()
}) : () -> ()
