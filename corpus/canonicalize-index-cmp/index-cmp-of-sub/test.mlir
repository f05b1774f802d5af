// RUN: mlir-opt %s --canonicalize \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: index, %arg1: index) -> i1 {
  %0 = index.constant 0
  %1 = index.sub %arg0, %arg1
  %2 = index.cmp ugt(%1, %0)
  return %2 : i1
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x0 : i64
  %2 = arith.index_cast %1 : i64 to index
  %3 = arith.constant 0x1 : i64
  %4 = arith.index_cast %3 : i64 to index
  %result0 = func.call @f(%2, %4) : (index, index) -> i1
  %6 = arith.constant 0x1 : i1
  %7 = arith.cmpi ne, %result0, %6 : i1
  %8 = arith.extui %7 : i1 to i32
  %9 = arith.addi %0, %8 : i32
  return %9 : i32
}
