"builtin.module"() ({
  "func.func"() <{function_type = (f8E8M0FNU) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f8E8M0FNU):
    %1 = "arith.bitcast"(%0) : (f8E8M0FNU) -> i8
    %2 = "arith.constant"() <{value = -1 : i8}> : () -> i8
    %3 = "arith.constant"() <{value = -1 : i32}> : () -> i32
    %4 = "arith.constant"() <{value = 23 : i32}> : () -> i32
    %5 = "arith.extui"(%1) : (i8) -> i32
    %6 = "arith.shli"(%5, %4) : (i32, i32) -> i32
    %7 = "arith.cmpi"(%1, %2) <{predicate = 0 : i64}> : (i8, i8) -> i1
    %8 = "arith.select"(%7, %3, %6) : (i1, i32, i32) -> i32
    %9 = "arith.bitcast"(%8) : (i32) -> f32
    "func.return"(%9) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
