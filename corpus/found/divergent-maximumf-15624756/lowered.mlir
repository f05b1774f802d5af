"builtin.module"() ({
  "func.func"() <{function_type = (f32, f32) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f32, %1: f32):
    %2 = "arith.cmpf"(%0, %1) <{predicate = 9 : i64}> : (f32, f32) -> i1
    %3 = "arith.select"(%2, %0, %1) : (i1, f32, f32) -> f32
    %4 = "arith.cmpf"(%1, %1) <{predicate = 14 : i64}> : (f32, f32) -> i1
    %5 = "arith.select"(%4, %1, %3) : (i1, f32, f32) -> f32
    "func.return"(%5) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
