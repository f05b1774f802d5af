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

func.func @f() -> f32 {
  %0 = arith.constant 0xFF : f8E8M0FNU
  %1 = arith.extf %0 : f8E8M0FNU to f32
  return %1 : f32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %result0 = func.call @f() : () -> f32
  %2 = arith.bitcast %result0 : f32 to i32
  %3 = arith.constant 0x7fffffff : i32
  %4 = arith.andi %2, %3 : i32
  %5 = arith.constant 0x7f800000 : i32
  %6 = arith.cmpi ule, %4, %5 : i32
  %7 = arith.extui %6 : i1 to i32
  %8 = arith.addi %0, %7 : i32
  return %8 : i32
}
