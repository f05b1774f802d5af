// RUN: mlir-opt %s --affine-loop-invariant-code-motion \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<2xi8>) {
  %0 = memref.cast %arg0 : memref<2xi8> to memref<?xi8>
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
  ^bb0(%arg1: index):
    %1 = "affine.load"(%arg0) <{map = affine_map<() -> (0)>}> : (memref<2xi8>) -> i8
    %2 = arith.addi %1, %1 : i8
    "affine.store"(%2, %0, %arg1) <{map = affine_map<(d0) -> (d0)>}> : (i8, memref<?xi8>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<2xi8>
  %2 = arith.constant 0x2 : i8
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<2xi8>
  %5 = arith.constant 0x1 : i8
  %6 = arith.constant 1 : index
  memref.store %5, %1[%6] : memref<2xi8>
  func.call @f(%1) : (memref<2xi8>) -> ()
  %9 = memref.load %1[%3] : memref<2xi8>
  %10 = arith.constant 0x4 : i8
  %11 = arith.cmpi ne, %9, %10 : i8
  %12 = arith.extui %11 : i1 to i32
  %13 = arith.addi %0, %12 : i32
  %14 = memref.load %1[%6] : memref<2xi8>
  %15 = arith.constant 0x8 : i8
  %16 = arith.cmpi ne, %14, %15 : i8
  %17 = arith.extui %16 : i1 to i32
  %18 = arith.addi %13, %17 : i32
  return %18 : i32
}
