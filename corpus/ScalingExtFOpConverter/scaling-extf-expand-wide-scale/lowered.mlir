"builtin.module"() ({
  "func.func"() <{function_type = (f4E2M1FN, f32) -> f32, sym_name = "f"}> ({
  ^bb0(%0: f4E2M1FN, %1: f32):
    %2 = "arith.bitcast"(%1) : (f32) -> i32
    %3 = "arith.constant"() <{value = 23 : i32}> : () -> i32
    %4 = "arith.shrui"(%2, %3) : (i32, i32) -> i32
    %5 = "arith.trunci"(%4) : (i32) -> i8
    %6 = "arith.bitcast"(%5) : (i8) -> f8E8M0FNU
    %7 = "arith.bitcast"(%6) : (f8E8M0FNU) -> i8
    %8 = "arith.constant"() <{value = -1 : i8}> : () -> i8
    %9 = "arith.constant"() <{value = -1 : i32}> : () -> i32
    %10 = "arith.constant"() <{value = 23 : i32}> : () -> i32
    %11 = "arith.extui"(%7) : (i8) -> i32
    %12 = "arith.shli"(%11, %10) : (i32, i32) -> i32
    %13 = "arith.cmpi"(%7, %8) <{predicate = 0 : i64}> : (i8, i8) -> i1
    %14 = "arith.select"(%13, %9, %12) : (i1, i32, i32) -> i32
    %15 = "arith.bitcast"(%14) : (i32) -> f32
    %16 = "arith.bitcast"(%0) : (f4E2M1FN) -> i4
    %17 = "arith.constant"() <{value = 0 : i4}> : () -> i4
    %18 = "arith.constant"() <{value = 1 : i4}> : () -> i4
    %19 = "arith.constant"() <{value = 2 : i4}> : () -> i4
    %20 = "arith.constant"() <{value = 4 : i4}> : () -> i4
    %21 = "arith.constant"() <{value = 7 : i4}> : () -> i4
    %22 = "arith.andi"(%16, %21) : (i4, i4) -> i4
    %23 = "arith.constant"() <{value = 20 : i32}> : () -> i32
    %24 = "arith.shli"(%22, %19) : (i4, i4) -> i4
    %25 = "arith.cmpi"(%22, %18) <{predicate = 0 : i64}> : (i4, i4) -> i1
    %26 = "arith.select"(%25, %17, %24) : (i1, i4, i4) -> i4
    %27 = "arith.extui"(%26) : (i4) -> i32
    %28 = "arith.shli"(%27, %23) : (i32, i32) -> i32
    %29 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %30 = "arith.constant"() <{value = 1073741824 : i32}> : () -> i32
    %31 = "arith.constant"() <{value = 1056964608 : i32}> : () -> i32
    %32 = "arith.cmpi"(%22, %20) <{predicate = 9 : i64}> : (i4, i4) -> i1
    %33 = "arith.select"(%32, %30, %31) : (i1, i32, i32) -> i32
    %34 = "arith.cmpi"(%22, %17) <{predicate = 0 : i64}> : (i4, i4) -> i1
    %35 = "arith.select"(%34, %29, %33) : (i1, i32, i32) -> i32
    %36 = "arith.constant"() <{value = -2147483648 : i32}> : () -> i32
    %37 = "arith.constant"() <{value = -8 : i4}> : () -> i4
    %38 = "arith.cmpi"(%16, %37) <{predicate = 9 : i64}> : (i4, i4) -> i1
    %39 = "arith.select"(%38, %36, %29) : (i1, i32, i32) -> i32
    %40 = "arith.addi"(%28, %35) : (i32, i32) -> i32
    %41 = "arith.addi"(%40, %39) : (i32, i32) -> i32
    %42 = "arith.bitcast"(%41) : (i32) -> f32
    %43 = "arith.mulf"(%42, %15) : (f32, f32) -> f32
    "func.return"(%43) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
