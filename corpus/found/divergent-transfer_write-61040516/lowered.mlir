"builtin.module"() ({
  "llvm.func"() <{CConv = #llvm.cconv<ccc>, function_type = !llvm.func<void (!llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64, i64, i64, !llvm.array<2 x vector<2xi32>>, !llvm.array<2 x vector<2xi1>>)>, linkage = #llvm.linkage<external>, sym_name = "f", sym_visibility = "private", visibility_ = 0 : i64}> ({
  ^bb0(%0: !llvm.ptr, %1: !llvm.ptr, %2: i64, %3: i64, %4: i64, %5: i64, %6: i64, %7: i64, %8: i64, %9: !llvm.array<2 x vector<2xi32>>, %10: !llvm.array<2 x vector<2xi1>>):
    %11 = "llvm.mlir.constant"() <{value = 0 : i64}> : () -> i64
    %12 = "llvm.mlir.constant"() <{value = 2 : i64}> : () -> i64
    %13 = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
    "llvm.br"(%11)[^bb1] : (i64) -> ()
  ^bb1(%14: i64):
    %15 = "llvm.icmp"(%14, %12) <{predicate = 2 : i64}> : (i64, i64) -> i1
    "llvm.cond_br"(%15)[^bb2, ^bb3] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb2:
    %16 = "llvm.extractvalue"(%10) <{position = array<i64: 0>}> : (!llvm.array<2 x vector<2xi1>>) -> vector<2xi1>
    %17 = "llvm.extractelement"(%16, %14) : (vector<2xi1>, i64) -> i1
    "llvm.cond_br"(%17)[^bb4, ^bb5] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb4:
    %18 = "llvm.extractvalue"(%9) <{position = array<i64: 0>}> : (!llvm.array<2 x vector<2xi32>>) -> vector<2xi32>
    %19 = "llvm.extractelement"(%18, %14) : (vector<2xi32>, i64) -> i32
    %20 = "llvm.mul"(%14, %6) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %21 = "llvm.mul"(%7, %11) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %22 = "llvm.add"(%20, %21) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %23 = "llvm.add"(%22, %11) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %24 = "llvm.getelementptr"(%1, %23) <{elem_type = i32, noWrapFlags = 3 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
    "llvm.store"(%19, %24) <{ordering = 0 : i64}> : (i32, !llvm.ptr) -> ()
    "llvm.br"()[^bb6] : () -> ()
  ^bb5:
    "llvm.br"()[^bb6] : () -> ()
  ^bb6:
    %25 = "llvm.add"(%14, %13) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    "llvm.br"(%25)[^bb1] : (i64) -> ()
  ^bb3:
    "llvm.br"(%11)[^bb7] : (i64) -> ()
  ^bb7(%26: i64):
    %27 = "llvm.icmp"(%26, %12) <{predicate = 2 : i64}> : (i64, i64) -> i1
    "llvm.cond_br"(%27)[^bb8, ^bb9] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb8:
    %28 = "llvm.extractvalue"(%10) <{position = array<i64: 1>}> : (!llvm.array<2 x vector<2xi1>>) -> vector<2xi1>
    %29 = "llvm.extractelement"(%28, %26) : (vector<2xi1>, i64) -> i1
    "llvm.cond_br"(%29)[^bb10, ^bb11] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb10:
    %30 = "llvm.extractvalue"(%9) <{position = array<i64: 1>}> : (!llvm.array<2 x vector<2xi32>>) -> vector<2xi32>
    %31 = "llvm.extractelement"(%30, %26) : (vector<2xi32>, i64) -> i32
    %32 = "llvm.mul"(%26, %6) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %33 = "llvm.mul"(%7, %11) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %34 = "llvm.add"(%32, %33) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %35 = "llvm.add"(%34, %13) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    %36 = "llvm.getelementptr"(%1, %35) <{elem_type = i32, noWrapFlags = 3 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
    "llvm.store"(%31, %36) <{ordering = 0 : i64}> : (i32, !llvm.ptr) -> ()
    "llvm.br"()[^bb12] : () -> ()
  ^bb11:
    "llvm.br"()[^bb12] : () -> ()
  ^bb12:
    %37 = "llvm.add"(%26, %13) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    "llvm.br"(%37)[^bb7] : (i64) -> ()
  ^bb9:
    "llvm.return"() : () -> ()
  }) : () -> ()
}) {llvm.data_layout = "", llvm.target_triple = ""} : () -> ()
