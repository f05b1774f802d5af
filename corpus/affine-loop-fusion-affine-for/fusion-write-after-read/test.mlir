// RUN: mlir-opt %s --affine-loop-fusion \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<3xi32>, %arg1: memref<3xi32>) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
  ^bb0(%arg2: index):
    %0 = "affine.load"(%arg0) <{map = affine_map<() -> (0)>}> : (memref<3xi32>) -> i32
    %1 = arith.addi %0, %0 : i32
    "affine.store"(%1, %arg1, %arg2) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
  ^bb1(%arg3: index):
    %2 = "affine.load"(%arg1, %arg3) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi32>, index) -> i32
    "affine.store"(%2, %arg0, %arg3) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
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
  %11 = memref.alloc() : memref<3xi32>
  %12 = arith.constant 0x1 : i32
  memref.store %12, %11[%3] : memref<3xi32>
  %14 = arith.constant 0x2 : i32
  memref.store %14, %11[%6] : memref<3xi32>
  %16 = arith.constant 0x3 : i32
  memref.store %16, %11[%9] : memref<3xi32>
  func.call @f(%1, %11) : (memref<3xi32>, memref<3xi32>) -> ()
  %19 = memref.load %1[%3] : memref<3xi32>
  %20 = arith.constant 0x6 : i32
  %21 = arith.cmpi ne, %19, %20 : i32
  %22 = arith.extui %21 : i1 to i32
  %23 = arith.addi %0, %22 : i32
  %24 = memref.load %1[%6] : memref<3xi32>
  %25 = arith.constant 0x6 : i32
  %26 = arith.cmpi ne, %24, %25 : i32
  %27 = arith.extui %26 : i1 to i32
  %28 = arith.addi %23, %27 : i32
  %29 = memref.load %1[%9] : memref<3xi32>
  %30 = arith.constant 0x6 : i32
  %31 = arith.cmpi ne, %29, %30 : i32
  %32 = arith.extui %31 : i1 to i32
  %33 = arith.addi %28, %32 : i32
  %34 = memref.load %11[%3] : memref<3xi32>
  %35 = arith.constant 0x6 : i32
  %36 = arith.cmpi ne, %34, %35 : i32
  %37 = arith.extui %36 : i1 to i32
  %38 = arith.addi %33, %37 : i32
  %39 = memref.load %11[%6] : memref<3xi32>
  %40 = arith.constant 0x6 : i32
  %41 = arith.cmpi ne, %39, %40 : i32
  %42 = arith.extui %41 : i1 to i32
  %43 = arith.addi %38, %42 : i32
  %44 = memref.load %11[%9] : memref<3xi32>
  %45 = arith.constant 0x6 : i32
  %46 = arith.cmpi ne, %44, %45 : i32
  %47 = arith.extui %46 : i1 to i32
  %48 = arith.addi %43, %47 : i32
  return %48 : i32
}
