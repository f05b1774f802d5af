"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f32):
    %1 = "arith.constant"() <{value = 0x3F800000 : f32}> : () -> f32
    %2 = "arith.constant"() <{value = 0x0 : f32}> : () -> f32
    %3 = "arith.fptosi"(%0) : (f32) -> i64
    %4 = "arith.sitofp"(%3) : (i64) -> f32
    %5 = "math.copysign"(%4, %0) : (f32, f32) -> f32
    %6 = "arith.cmpf"(%0, %5) <{predicate = 2 : i64}> : (f32, f32) -> i1
    %7 = "arith.select"(%6, %1, %2) : (i1, f32, f32) -> f32
    %8 = "arith.addf"(%5, %7) : (f32, f32) -> f32
    "func.return"(%8) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
