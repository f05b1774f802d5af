// RUN: mlir-opt %s --affine-super-vectorize=virtual-vector-size=4 \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<4xi32>, %arg1: i32) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
  ^bb0(%arg2: index):
    "affine.store"(%arg1, %arg0, %arg2) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<4xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<4xi32>
  %2 = arith.constant 0x2 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<4xi32>
  %5 = arith.constant 0x4 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%6] : memref<4xi32>
  %8 = arith.constant 0x1 : i32
  %9 = arith.constant 2 : index
  memref.store %8, %1[%9] : memref<4xi32>
  %11 = arith.constant 0x3 : i32
  %12 = arith.constant 3 : index
  memref.store %11, %1[%12] : memref<4xi32>
  %14 = arith.constant 0x2 : i32
  func.call @f(%1, %14) : (memref<4xi32>, i32) -> ()
  %16 = memref.load %1[%3] : memref<4xi32>
  %17 = arith.constant 0x2 : i32
  %18 = arith.cmpi ne, %16, %17 : i32
  %19 = arith.extui %18 : i1 to i32
  %20 = arith.addi %0, %19 : i32
  %21 = memref.load %1[%6] : memref<4xi32>
  %22 = arith.constant 0x2 : i32
  %23 = arith.cmpi ne, %21, %22 : i32
  %24 = arith.extui %23 : i1 to i32
  %25 = arith.addi %20, %24 : i32
  %26 = memref.load %1[%9] : memref<4xi32>
  %27 = arith.constant 0x2 : i32
  %28 = arith.cmpi ne, %26, %27 : i32
  %29 = arith.extui %28 : i1 to i32
  %30 = arith.addi %25, %29 : i32
  %31 = memref.load %1[%12] : memref<4xi32>
  %32 = arith.constant 0x3 : i32
  %33 = arith.cmpi ne, %31, %32 : i32
  %34 = arith.extui %33 : i1 to i32
  %35 = arith.addi %30, %34 : i32
  return %35 : i32
}
