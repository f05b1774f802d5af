// RUN: mlir-opt %s --scf-for-loop-range-folding \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: index) -> index {
  %0 = arith.constant 1 : index
  %1 = arith.constant 2 : index
  %2 = arith.constant 4 : index
  %3 = scf.for %arg1 = %1 to %2 step %0 iter_args(%arg2 = %arg0) -> (index) {
    %4 = arith.muli %arg1, %2 : index
    %5 = arith.addi %arg2, %4 : index
    scf.yield %5 : index
  }
  return %3 : index
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x8 : i64
  %2 = arith.index_cast %1 : i64 to index
  %result0 = func.call @f(%2) : (index) -> index
  %4 = arith.index_cast %result0 : index to i64
  %5 = arith.constant 0x1c : i64
  %6 = arith.cmpi ne, %4, %5 : i64
  %7 = arith.extui %6 : i1 to i32
  %8 = arith.addi %0, %7 : i32
  return %8 : i32
}
