// RUN: mlir-opt %s --int-range-optimizations \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: i1) -> i1 {
  %0 = arith.constant 1 : i8
  %1 = arith.constant 3 : i8
  %2 = arith.extui %arg0 : i1 to i8
  %3 = arith.addi %2, %0 : i8
  %4 = arith.xori %3, %0 : i8
  %5 = arith.cmpi ult, %4, %1 : i8
  return %5 : i1
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x1 : i1
  %result0 = func.call @f(%1) : (i1) -> i1
  %3 = arith.constant 0x0 : i1
  %4 = arith.cmpi ne, %result0, %3 : i1
  %5 = arith.extui %4 : i1 to i32
  %6 = arith.addi %0, %5 : i32
  return %6 : i32
}
