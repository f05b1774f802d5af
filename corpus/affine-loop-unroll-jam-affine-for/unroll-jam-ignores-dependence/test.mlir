// RUN: mlir-opt %s '--pass-pipeline=builtin.module(func.func(affine-loop-unroll-jam{unroll-jam-factor=2}))' \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<3x3xi8>) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
  ^bb0(%arg1: index):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%arg2: index):
      %0 = "affine.load"(%arg0, %arg1, %arg2) <{map = affine_map<(d0, d1) -> (d0, d1 + 1)>}> : (memref<3x3xi8>, index, index) -> i8
      "affine.store"(%0, %arg0, %arg1, %arg2) <{map = affine_map<(d0, d1) -> (d0 + 1, d1)>}> : (i8, memref<3x3xi8>, index, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<3x3xi8>
  %2 = arith.constant 0x6 : i8
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3, %3] : memref<3x3xi8>
  %5 = arith.constant 0x7 : i8
  %6 = arith.constant 1 : index
  memref.store %5, %1[%3, %6] : memref<3x3xi8>
  %8 = arith.constant 0x1 : i8
  %9 = arith.constant 2 : index
  memref.store %8, %1[%3, %9] : memref<3x3xi8>
  %11 = arith.constant 0x3 : i8
  memref.store %11, %1[%6, %3] : memref<3x3xi8>
  %13 = arith.constant 0x4 : i8
  memref.store %13, %1[%6, %6] : memref<3x3xi8>
  %15 = arith.constant 0x9 : i8
  memref.store %15, %1[%6, %9] : memref<3x3xi8>
  %17 = arith.constant 0x5 : i8
  memref.store %17, %1[%9, %3] : memref<3x3xi8>
  %19 = arith.constant 0x2 : i8
  memref.store %19, %1[%9, %6] : memref<3x3xi8>
  %21 = arith.constant 0x8 : i8
  memref.store %21, %1[%9, %9] : memref<3x3xi8>
  func.call @f(%1) : (memref<3x3xi8>) -> ()
  %24 = memref.load %1[%3, %3] : memref<3x3xi8>
  %25 = arith.constant 0x6 : i8
  %26 = arith.cmpi ne, %24, %25 : i8
  %27 = arith.extui %26 : i1 to i32
  %28 = arith.addi %0, %27 : i32
  %29 = memref.load %1[%3, %6] : memref<3x3xi8>
  %30 = arith.constant 0x7 : i8
  %31 = arith.cmpi ne, %29, %30 : i8
  %32 = arith.extui %31 : i1 to i32
  %33 = arith.addi %28, %32 : i32
  %34 = memref.load %1[%3, %9] : memref<3x3xi8>
  %35 = arith.constant 0x1 : i8
  %36 = arith.cmpi ne, %34, %35 : i8
  %37 = arith.extui %36 : i1 to i32
  %38 = arith.addi %33, %37 : i32
  %39 = memref.load %1[%6, %3] : memref<3x3xi8>
  %40 = arith.constant 0x7 : i8
  %41 = arith.cmpi ne, %39, %40 : i8
  %42 = arith.extui %41 : i1 to i32
  %43 = arith.addi %38, %42 : i32
  %44 = memref.load %1[%6, %6] : memref<3x3xi8>
  %45 = arith.constant 0x1 : i8
  %46 = arith.cmpi ne, %44, %45 : i8
  %47 = arith.extui %46 : i1 to i32
  %48 = arith.addi %43, %47 : i32
  %49 = memref.load %1[%6, %9] : memref<3x3xi8>
  %50 = arith.constant 0x9 : i8
  %51 = arith.cmpi ne, %49, %50 : i8
  %52 = arith.extui %51 : i1 to i32
  %53 = arith.addi %48, %52 : i32
  %54 = memref.load %1[%9, %3] : memref<3x3xi8>
  %55 = arith.constant 0x1 : i8
  %56 = arith.cmpi ne, %54, %55 : i8
  %57 = arith.extui %56 : i1 to i32
  %58 = arith.addi %53, %57 : i32
  %59 = memref.load %1[%9, %6] : memref<3x3xi8>
  %60 = arith.constant 0x9 : i8
  %61 = arith.cmpi ne, %59, %60 : i8
  %62 = arith.extui %61 : i1 to i32
  %63 = arith.addi %58, %62 : i32
  %64 = memref.load %1[%9, %9] : memref<3x3xi8>
  %65 = arith.constant 0x8 : i8
  %66 = arith.cmpi ne, %64, %65 : i8
  %67 = arith.extui %66 : i1 to i32
  %68 = arith.addi %63, %67 : i32
  return %68 : i32
}
