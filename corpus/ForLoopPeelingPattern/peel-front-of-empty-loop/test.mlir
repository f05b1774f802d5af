// RUN: mlir-opt %s --scf-for-loop-peeling=peel-front=true \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: i32, %arg1: i3) -> i32 {
  %0 = arith.constant 0 : index
  %1 = arith.constant 2 : index
  %2 = arith.index_castui %arg1 : i3 to index
  %3 = scf.for %arg2 = %0 to %2 step %1 iter_args(%arg3 = %arg0) -> (i32) {
    %4 = arith.addi %arg3, %arg3 : i32
    scf.yield %4 : i32
  }
  return %3 : i32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x1 : i32
  %2 = arith.constant 0x0 : i3
  %result0 = func.call @f(%1, %2) : (i32, i3) -> i32
  %4 = arith.constant 0x1 : i32
  %5 = arith.cmpi ne, %result0, %4 : i32
  %6 = arith.extui %5 : i1 to i32
  %7 = arith.addi %0, %6 : i32
  return %7 : i32
}
