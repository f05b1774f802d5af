// RUN: mlir-opt %s --convert-scf-to-cf \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: index, %arg1: i8, %arg2: i8) -> i8 {
  %0 = "scf.index_switch"(%arg0) <{cases = array<i64: 1>}> ({
    scf.yield %arg2 : i8
  }, {
    scf.yield %arg1 : i8
  }) : (index) -> i8
  return %0 : i8
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x300000001 : i64
  %2 = arith.index_cast %1 : i64 to index
  %3 = arith.constant 0xb : i8
  %4 = arith.constant 0x12 : i8
  %result0 = func.call @f(%2, %3, %4) : (index, i8, i8) -> i8
  %6 = arith.constant 0x12 : i8
  %7 = arith.cmpi ne, %result0, %6 : i8
  %8 = arith.extui %7 : i1 to i32
  %9 = arith.addi %0, %8 : i32
  return %9 : i32
}
