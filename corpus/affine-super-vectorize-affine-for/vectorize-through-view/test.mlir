// RUN: mlir-opt %s --affine-super-vectorize=virtual-vector-size=2 \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<3xi32>) {
  %0 = memref.cast %arg0 : memref<3xi32> to memref<?xi32>
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
  ^bb0(%arg1: index):
    %1 = "affine.load"(%0, %arg1) <{map = affine_map<(d0) -> (d0)>}> : (memref<?xi32>, index) -> i32
    "affine.store"(%1, %arg0, %arg1) <{map = affine_map<(d0) -> (d0 + 1)>}> : (i32, memref<3xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<3xi32>
  %2 = arith.constant 0x3 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<3xi32>
  %5 = arith.constant 0x1 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%6] : memref<3xi32>
  %8 = arith.constant 0x2 : i32
  %9 = arith.constant 2 : index
  memref.store %8, %1[%9] : memref<3xi32>
  func.call @f(%1) : (memref<3xi32>) -> ()
  %12 = memref.load %1[%3] : memref<3xi32>
  %13 = arith.constant 0x3 : i32
  %14 = arith.cmpi ne, %12, %13 : i32
  %15 = arith.extui %14 : i1 to i32
  %16 = arith.addi %0, %15 : i32
  %17 = memref.load %1[%6] : memref<3xi32>
  %18 = arith.constant 0x3 : i32
  %19 = arith.cmpi ne, %17, %18 : i32
  %20 = arith.extui %19 : i1 to i32
  %21 = arith.addi %16, %20 : i32
  %22 = memref.load %1[%9] : memref<3xi32>
  %23 = arith.constant 0x3 : i32
  %24 = arith.cmpi ne, %22, %23 : i32
  %25 = arith.extui %24 : i1 to i32
  %26 = arith.addi %21, %25 : i32
  return %26 : i32
}
