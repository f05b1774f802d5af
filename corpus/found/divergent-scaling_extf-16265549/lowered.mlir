"builtin.module"() ({
  "func.func"() <{function_type = (f8E8M0FNU) -> f64, sym_name = "f"}> ({
  ^bb0(%0: f8E8M0FNU):
    %1 = "arith.constant"() <{value = 0x2 : f4E2M1FN}> : () -> f4E2M1FN
    %2 = "arith.bitcast"(%0) : (f8E8M0FNU) -> i8
    %3 = "arith.constant"() <{value = -1 : i8}> : () -> i8
    %4 = "arith.constant"() <{value = -1 : i32}> : () -> i32
    %5 = "arith.constant"() <{value = 23 : i32}> : () -> i32
    %6 = "arith.extui"(%2) : (i8) -> i32
    %7 = "arith.shli"(%6, %5) : (i32, i32) -> i32
    %8 = "arith.cmpi"(%2, %3) <{predicate = 0 : i64}> : (i8, i8) -> i1
    %9 = "arith.select"(%8, %4, %7) : (i1, i32, i32) -> i32
    %10 = "arith.bitcast"(%9) : (i32) -> f32
    %11 = "arith.extf"(%10) : (f32) -> f64
    %12 = "arith.constant"() <{value = 0x3FF0000000000000 : f64}> : () -> f64
    %13 = "arith.mulf"(%12, %11) : (f64, f64) -> f64
    "func.return"(%13) : (f64) -> ()
  }) : () -> ()
}) : () -> ()
