"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f4E2M1FN, sym_name = "f"}> ({
  ^bb0(%0: f32):
    %1 = "arith.constant"() <{value = 1 : i4}> : () -> i4
    %2 = "arith.constant"() <{value = 3 : i4}> : () -> i4
    %3 = "arith.constant"() <{value = 22 : i32}> : () -> i32
    %4 = "arith.constant"() <{value = 0 : i8}> : () -> i8
    %5 = "arith.constant"() <{value = -1 : i8}> : () -> i8
    %6 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %7 = "arith.constant"() <{value = 0x40C00000 : f32}> : () -> f32
    %8 = "arith.constant"() <{value = 0xC0C00000 : f32}> : () -> f32
    %9 = "arith.cmpf"(%0, %7) <{predicate = 11 : i64}> : (f32, f32) -> i1
    %10 = "arith.select"(%9, %0, %7) : (i1, f32, f32) -> f32
    %11 = "arith.cmpf"(%0, %0) <{predicate = 14 : i64}> : (f32, f32) -> i1
    %12 = "arith.select"(%11, %7, %10) : (i1, f32, f32) -> f32
    %13 = "arith.cmpf"(%12, %8) <{predicate = 9 : i64}> : (f32, f32) -> i1
    %14 = "arith.select"(%13, %12, %8) : (i1, f32, f32) -> f32
    %15 = "arith.cmpf"(%12, %12) <{predicate = 14 : i64}> : (f32, f32) -> i1
    %16 = "arith.select"(%15, %8, %14) : (i1, f32, f32) -> f32
    %17 = "arith.bitcast"(%16) : (f32) -> i32
    %18 = "arith.constant"() <{value = 31 : i32}> : () -> i32
    %19 = "arith.shrui"(%17, %18) : (i32, i32) -> i32
    %20 = "arith.trunci"(%19) : (i32) -> i4
    %21 = "arith.shli"(%20, %2) : (i4, i4) -> i4
    %22 = "arith.constant"() <{value = 126 : i32}> : () -> i32
    %23 = "arith.constant"() <{value = 23 : i32}> : () -> i32
    %24 = "arith.shrui"(%17, %23) : (i32, i32) -> i32
    %25 = "arith.subi"(%24, %22) : (i32, i32) -> i32
    %26 = "arith.trunci"(%25) : (i32) -> i4
    %27 = "arith.shli"(%26, %1) : (i4, i4) -> i4
    %28 = "arith.addi"(%21, %27) : (i4, i4) -> i4
    %29 = "arith.constant"() <{value = 4194304 : i32}> : () -> i32
    %30 = "arith.andi"(%17, %29) : (i32, i32) -> i32
    %31 = "arith.shrui"(%30, %3) : (i32, i32) -> i32
    %32 = "arith.trunci"(%31) : (i32) -> i4
    %33 = "arith.addi"(%28, %32) : (i4, i4) -> i4
    %34 = "arith.constant"() <{value = 8388607 : i32}> : () -> i32
    %35 = "arith.trunci"(%25) : (i32) -> i8
    %36 = "arith.cmpi"(%35, %4) <{predicate = 3 : i64}> : (i8, i8) -> i1
    %37 = "arith.cmpi"(%35, %5) <{predicate = 0 : i64}> : (i8, i8) -> i1
    %38 = "arith.andi"(%17, %34) : (i32, i32) -> i32
    %39 = "arith.cmpi"(%38, %6) <{predicate = 8 : i64}> : (i32, i32) -> i1
    %40 = "arith.andi"(%37, %39) : (i1, i1) -> i1
    %41 = "arith.cmpi"(%35, %4) <{predicate = 0 : i64}> : (i8, i8) -> i1
    %42 = "arith.constant"() <{value = -1 : i4}> : () -> i4
    %43 = "arith.constant"() <{value = 0 : i4}> : () -> i4
    %44 = "arith.select"(%36, %42, %33) : (i1, i4, i4) -> i4
    %45 = "arith.select"(%40, %43, %44) : (i1, i4, i4) -> i4
    %46 = "arith.select"(%41, %33, %45) : (i1, i4, i4) -> i4
    %47 = "arith.constant"() <{value = 4194303 : i32}> : () -> i32
    %48 = "arith.constant"() <{value = 2097152 : i32}> : () -> i32
    %49 = "arith.andi"(%17, %47) : (i32, i32) -> i32
    %50 = "arith.cmpi"(%49, %48) <{predicate = 9 : i64}> : (i32, i32) -> i1
    %51 = "arith.ori"(%50, %36) : (i1, i1) -> i1
    %52 = "arith.addi"(%46, %1) : (i4, i4) -> i4
    %53 = "arith.select"(%51, %52, %46) : (i1, i4, i4) -> i4
    %54 = "arith.bitcast"(%53) : (i4) -> f4E2M1FN
    "func.return"(%54) : (f4E2M1FN) -> ()
  }) : () -> ()
}) : () -> ()
