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

func.func @f() -> i32 {
  %0 = arith.constant -2147483648 : i32
  %1 = arith.constant 3 : i32
  %2 = arith.ceildivsi %0, %1 : i32
  return %2 : i32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %result0 = func.call @f() : () -> i32
  %2 = arith.constant 0xd5555556 : i32
  %3 = arith.cmpi ne, %result0, %2 : i32
  %4 = arith.extui %3 : i1 to i32
  %5 = arith.addi %0, %4 : i32
  return %5 : i32
}
