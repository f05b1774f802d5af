"builtin.module"() ({
  "llvm.func"() <{CConv = #llvm.cconv<ccc>, function_type = !llvm.func<void (!llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64, i64, i64, !llvm.array<2 x vector<2xi32>>, !llvm.array<2 x vector<2xi1>>)>, linkage = #llvm.linkage<external>, sym_name = "f", sym_visibility = "private", visibility_ = 0 : i64}> ({
  ^bb0(%0: !llvm.ptr, %1: !llvm.ptr, %2: i64, %3: i64, %4: i64, %5: i64, %6: i64, %7: i64, %8: i64, %9: !llvm.array<2 x vector<2xi32>>, %10: !llvm.array<2 x vector<2xi1>>):
    %11 = "llvm.mlir.constant"() <{value = 10 : i64}> : () -> i64
    %12 = "llvm.mlir.constant"() <{value = 40 : i64}> : () -> i64
    %13 = "llvm.mlir.constant"() <{value = 0 : i64}> : () -> i64
    %14 = "llvm.mlir.constant"() <{value = 2 : i64}> : () -> i64
    %15 = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
    "llvm.br"(%13)[^bb1] : (i64) -> ()
  ^bb1(%16: i64):
    %17 = "llvm.icmp"(%16, %14) <{predicate = 2 : i64}> : (i64, i64) -> i1
    "llvm.cond_br"(%17)[^bb2, ^bb3] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb2:
    %18 = "llvm.extractvalue"(%10) <{position = array<i64: 0>}> : (!llvm.array<2 x vector<2xi1>>) -> vector<2xi1>
    %19 = "llvm.extractelement"(%18, %16) : (vector<2xi1>, i64) -> i1
    "llvm.cond_br"(%19)[^bb4, ^bb5] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb4:
    %20 = "llvm.extractvalue"(%9) <{position = array<i64: 0>}> : (!llvm.array<2 x vector<2xi32>>) -> vector<2xi32>
    %21 = "llvm.extractelement"(%20, %16) : (vector<2xi32>, i64) -> i32
    %22 = "llvm.mul"(%16, %12) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %23 = "llvm.mul"(%13, %11) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %24 = "llvm.add"(%22, %23) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %25 = "llvm.add"(%24, %13) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %26 = "llvm.getelementptr"(%1, %25) <{elem_type = i32, noWrapFlags = 7 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
    "llvm.store"(%21, %26) <{ordering = 0 : i64}> : (i32, !llvm.ptr) -> ()
    "llvm.br"()[^bb6] : () -> ()
  ^bb5:
    "llvm.br"()[^bb6] : () -> ()
  ^bb6:
    %27 = "llvm.add"(%16, %15) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    "llvm.br"(%27)[^bb1] : (i64) -> ()
  ^bb3:
    "llvm.br"(%13)[^bb7] : (i64) -> ()
  ^bb7(%28: i64):
    %29 = "llvm.icmp"(%28, %14) <{predicate = 2 : i64}> : (i64, i64) -> i1
    "llvm.cond_br"(%29)[^bb8, ^bb9] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb8:
    %30 = "llvm.extractvalue"(%10) <{position = array<i64: 1>}> : (!llvm.array<2 x vector<2xi1>>) -> vector<2xi1>
    %31 = "llvm.extractelement"(%30, %28) : (vector<2xi1>, i64) -> i1
    "llvm.cond_br"(%31)[^bb10, ^bb11] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb10:
    %32 = "llvm.extractvalue"(%9) <{position = array<i64: 1>}> : (!llvm.array<2 x vector<2xi32>>) -> vector<2xi32>
    %33 = "llvm.extractelement"(%32, %28) : (vector<2xi32>, i64) -> i32
    %34 = "llvm.mul"(%28, %12) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %35 = "llvm.mul"(%13, %11) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %36 = "llvm.add"(%34, %35) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %37 = "llvm.add"(%36, %15) <{overflowFlags = 3 : i32}> : (i64, i64) -> i64
    %38 = "llvm.getelementptr"(%1, %37) <{elem_type = i32, noWrapFlags = 7 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
    "llvm.store"(%33, %38) <{ordering = 0 : i64}> : (i32, !llvm.ptr) -> ()
    "llvm.br"()[^bb12] : () -> ()
  ^bb11:
    "llvm.br"()[^bb12] : () -> ()
  ^bb12:
    %39 = "llvm.add"(%28, %15) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
    "llvm.br"(%39)[^bb7] : (i64) -> ()
  ^bb9:
    "llvm.return"() : () -> ()
  }) : () -> ()
}) {llvm.data_layout = "", llvm.target_triple = ""} : () -> ()
