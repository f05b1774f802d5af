"builtin.module"() ({
  "func.func"() <{function_type = (f4E2M1FN) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f4E2M1FN):
    %1 = "arith.bitcast"(%0) : (f4E2M1FN) -> i4
    %2 = "arith.constant"() <{value = 0 : i4}> : () -> i4
    %3 = "arith.constant"() <{value = 1 : i4}> : () -> i4
    %4 = "arith.constant"() <{value = 2 : i4}> : () -> i4
    %5 = "arith.constant"() <{value = 4 : i4}> : () -> i4
    %6 = "arith.constant"() <{value = 20 : i32}> : () -> i32
    %7 = "arith.shli"(%1, %4) : (i4, i4) -> i4
    %8 = "arith.cmpi"(%1, %3) <{predicate = 0 : i64}> : (i4, i4) -> i1
    %9 = "arith.select"(%8, %2, %7) : (i1, i4, i4) -> i4
    %10 = "arith.extui"(%9) : (i4) -> i32
    %11 = "arith.shli"(%10, %6) : (i32, i32) -> i32
    %12 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %13 = "arith.constant"() <{value = 1073741824 : i32}> : () -> i32
    %14 = "arith.constant"() <{value = 1056964608 : i32}> : () -> i32
    %15 = "arith.cmpi"(%1, %5) <{predicate = 9 : i64}> : (i4, i4) -> i1
    %16 = "arith.select"(%15, %13, %14) : (i1, i32, i32) -> i32
    %17 = "arith.cmpi"(%1, %2) <{predicate = 0 : i64}> : (i4, i4) -> i1
    %18 = "arith.select"(%17, %12, %16) : (i1, i32, i32) -> i32
    %19 = "arith.constant"() <{value = -2147483648 : i32}> : () -> i32
    %20 = "arith.constant"() <{value = -8 : i4}> : () -> i4
    %21 = "arith.cmpi"(%1, %20) <{predicate = 9 : i64}> : (i4, i4) -> i1
    %22 = "arith.select"(%21, %19, %12) : (i1, i32, i32) -> i32
    %23 = "arith.addi"(%11, %18) : (i32, i32) -> i32
    %24 = "arith.addi"(%23, %22) : (i32, i32) -> i32
    %25 = "arith.bitcast"(%24) : (i32) -> f32
    "func.return"(%25) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
