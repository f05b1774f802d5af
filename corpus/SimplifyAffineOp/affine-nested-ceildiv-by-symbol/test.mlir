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

func.func @f(%arg0: i3) -> index {
  %0 = arith.constant 1 : index
  %1 = arith.index_castui %arg0 : i3 to index
  %2 = arith.addi %1, %0 : index
  %3 = affine.apply affine_map<()[s0] -> (s0 ceildiv 3 * 7 ceildiv s0)>()[%2]
  return %3 : index
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 0x1 : i3
  %result0 = func.call @f(%1) : (i3) -> index
  %3 = arith.index_cast %result0 : index to i64
  %4 = arith.constant 0x4 : i64
  %5 = arith.cmpi ne, %3, %4 : i64
  %6 = arith.extui %5 : i1 to i32
  %7 = arith.addi %0, %6 : i32
  return %7 : i32
}
