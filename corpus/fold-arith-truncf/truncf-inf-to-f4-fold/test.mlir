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

func.func @f() -> f4E2M1FN {
  %0 = arith.constant 0x7F800000 : f32
  %1 = arith.truncf %0 : f32 to f4E2M1FN
  return %1 : f4E2M1FN
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %result0 = func.call @f() : () -> f4E2M1FN
  %2 = arith.bitcast %result0 : f4E2M1FN to i4
  %3 = arith.constant 0x7 : i4
  %4 = arith.cmpi ne, %2, %3 : i4
  %5 = arith.extui %4 : i1 to i32
  %6 = arith.addi %0, %5 : i32
  return %6 : i32
}
