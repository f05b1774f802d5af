// RUN: mlir-opt %s --test-scf-parallel-loop-collapsing=collapsed-indices-0=0,1 \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<1xi8>, %arg1: i8, %arg2: i1) {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %2 = arith.index_castui %arg2 : i1 to index
  "scf.parallel"(%1, %1, %2, %2, %1, %1) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}> ({
  ^bb0(%arg3: index, %arg4: index):
    memref.store %arg1, %arg0[%0] : memref<1xi8>
    "scf.reduce"() : () -> ()
  }) : (index, index, index, index, index, index) -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<1xi8>
  %2 = arith.constant 0x1 : i8
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<1xi8>
  %5 = arith.constant 0x2 : i8
  %6 = arith.constant 0x0 : i1
  func.call @f(%1, %5, %6) : (memref<1xi8>, i8, i1) -> ()
  %8 = memref.load %1[%3] : memref<1xi8>
  %9 = arith.constant 0x1 : i8
  %10 = arith.cmpi ne, %8, %9 : i8
  %11 = arith.extui %10 : i1 to i32
  %12 = arith.addi %0, %11 : i32
  return %12 : i32
}
