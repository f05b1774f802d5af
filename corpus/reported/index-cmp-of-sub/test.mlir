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

func.func @f(%arg0: index) -> i1 {
  %0 = arith.constant 3 : index
  %1 = index.constant 0
  %2 = index.sub %0, %arg0
  %3 = index.cmp ugt(%2, %1)
  return %3 : i1
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x4 : i64
  %2 = arith.index_cast %1 : i64 to index
  %result0 = func.call @f(%2) : (index) -> i1
  %4 = arith.constant 0x1 : i1
  %5 = arith.cmpi ne, %result0, %4 : i1
  %6 = arith.extui %5 : i1 to i32
  %7 = arith.addi %0, %6 : i32
  return %7 : i32
}
