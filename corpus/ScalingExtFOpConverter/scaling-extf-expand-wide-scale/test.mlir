// RUN: mlir-opt %s '--arith-expand=include-f8e8m0=true include-f4e2m1=true' \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: f4E2M1FN, %arg1: f32) -> f32 {
  %0 = arith.scaling_extf %arg0, %arg1 : f4E2M1FN, f32 to f32
  return %0 : f32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x4 : i4
  %2 = arith.bitcast %1 : i4 to f4E2M1FN
  %3 = arith.constant 0x40c00000 : i32
  %4 = arith.bitcast %3 : i32 to f32
  %result0 = func.call @f(%2, %4) : (f4E2M1FN, f32) -> f32
  %6 = arith.bitcast %result0 : f32 to i32
  %7 = arith.constant 0x41400000 : i32
  %8 = arith.cmpi ne, %6, %7 : i32
  %9 = arith.extui %8 : i1 to i32
  %10 = arith.addi %0, %9 : i32
  return %10 : i32
}
