// RUN: mlir-opt %s --canonicalize \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 --shared-libs=%mlir_c_runner_utils \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: f16) -> f32 {
  %0 = arith.bitcast %arg0 : f16 to i16
  %1 = arith.bitcast %0 : i16 to bf16
  %2 = arith.extf %1 : bf16 to f32
  return %2 : f32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0xcec0 : i16
  %2 = arith.bitcast %1 : i16 to f16
  %result0 = func.call @f(%2) : (f16) -> f32
  %4 = arith.bitcast %result0 : f32 to i32
  %5 = arith.constant 0xcec00000 : i32
  %6 = arith.cmpi ne, %4, %5 : i32
  %7 = arith.extui %6 : i1 to i32
  %8 = arith.addi %0, %7 : i32
  return %8 : i32
}
