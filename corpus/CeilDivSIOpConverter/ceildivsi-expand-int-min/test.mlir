// RUN: mlir-opt %s --arith-expand \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: i32, %arg1: i32) -> i32 {
  %0 = arith.ceildivsi %arg0, %arg1 : i32
  return %0 : i32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x80000000 : i32
  %2 = arith.constant 0x2 : i32
  %result0 = func.call @f(%1, %2) : (i32, i32) -> i32
  %4 = arith.constant 0xc0000000 : i32
  %5 = arith.cmpi ne, %result0, %4 : i32
  %6 = arith.extui %5 : i1 to i32
  %7 = arith.addi %0, %6 : i32
  return %7 : i32
}
