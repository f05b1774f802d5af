"builtin.module"() ({
  "func.func"() <{function_type = (i32, memref<2xi32, strided<[1], offset: 2>>) -> i32, sym_name = "f"}> ({
  ^bb0(%0: i32, %1: memref<2xi32, strided<[1], offset: 2>>):
    %2 = "builtin.unrealized_conversion_cast"(%1) : (memref<2xi32, strided<[1], offset: 2>>) -> !llvm.struct<(!llvm.ptr, !llvm.ptr, i64, !llvm.array<1 x i64>, !llvm.array<1 x i64>)>
    %3 = "llvm.mlir.constant"() <{value = 4 : i32}> : () -> i32
    %4 = "llvm.extractvalue"(%2) <{position = array<i64: 1>}> : (!llvm.struct<(!llvm.ptr, !llvm.ptr, i64, !llvm.array<1 x i64>, !llvm.array<1 x i64>)>) -> !llvm.ptr
    %5 = "llvm.mlir.constant"() <{value = 0 : i16}> : () -> i16
    %6 = "llvm.mlir.constant"() <{value = 8 : i32}> : () -> i32
    %7 = "llvm.mlir.constant"() <{value = 159744 : i32}> : () -> i32
    %8 = "rocdl.make.buffer.rsrc"(%4, %5, %6, %7) : (!llvm.ptr, i16, i32, i32) -> !llvm.ptr<8>
    %9 = "llvm.mlir.constant"() <{value = 0 : i32}> : () -> i32
    %10 = "llvm.mlir.constant"() <{value = 4 : i32}> : () -> i32
    %11 = "llvm.mul"(%0, %10) : (i32, i32) -> i32
    %12 = "llvm.add"(%9, %11) : (i32, i32) -> i32
    %13 = "llvm.mlir.constant"() <{value = 0 : i32}> : () -> i32
    %14 = "llvm.mlir.constant"() <{value = 2 : i32}> : () -> i32
    %15 = "llvm.add"(%13, %14) : (i32, i32) -> i32
    %16 = "llvm.mlir.constant"() <{value = 0 : i32}> : () -> i32
    %17 = "rocdl.raw.ptr.buffer.load"(%8, %12, %15, %16) : (!llvm.ptr<8>, i32, i32, i32) -> i32
    "func.return"(%17) : (i32) -> ()
  }) : () -> ()
}) : () -> ()
