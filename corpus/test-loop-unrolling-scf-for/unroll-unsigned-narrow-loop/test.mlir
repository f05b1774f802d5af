// RUN: mlir-opt %s --test-loop-unrolling=unroll-factor=2 \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: i32) -> i32 {
  %0 = arith.constant 125 : i8
  %1 = arith.constant -128 : i8
  %2 = arith.constant 1 : i8
  %3 = scf.for unsigned %arg1 = %0 to %1 step %2 iter_args(%arg2 = %arg0) -> (i32) : i8 {
    %4 = arith.addi %arg2, %arg2 : i32
    scf.yield %4 : i32
  }
  return %3 : i32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x8 : i32
  %result0 = func.call @f(%1) : (i32) -> i32
  %3 = arith.constant 0x40 : i32
  %4 = arith.cmpi ne, %result0, %3 : i32
  %5 = arith.extui %4 : i1 to i32
  %6 = arith.addi %0, %5 : i32
  return %6 : i32
}
