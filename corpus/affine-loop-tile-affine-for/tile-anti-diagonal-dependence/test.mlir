// RUN: mlir-opt %s --affine-loop-tile=tile-size=2 \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<3x4xi8>) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
  ^bb0(%arg1: index):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb1(%arg2: index):
      %0 = "affine.load"(%arg0, %arg1, %arg2) <{map = affine_map<(d0, d1) -> (d0, d1 + 1)>}> : (memref<3x4xi8>, index, index) -> i8
      "affine.store"(%0, %arg0, %arg1, %arg2) <{map = affine_map<(d0, d1) -> (d0 + 1, d1)>}> : (i8, memref<3x4xi8>, index, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<3x4xi8>
  %2 = arith.constant 0x3 : i8
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3, %3] : memref<3x4xi8>
  %5 = arith.constant 0x7 : i8
  %6 = arith.constant 1 : index
  memref.store %5, %1[%3, %6] : memref<3x4xi8>
  %8 = arith.constant 0x6 : i8
  %9 = arith.constant 2 : index
  memref.store %8, %1[%3, %9] : memref<3x4xi8>
  %11 = arith.constant 0xc : i8
  %12 = arith.constant 3 : index
  memref.store %11, %1[%3, %12] : memref<3x4xi8>
  %14 = arith.constant 0x4 : i8
  memref.store %14, %1[%6, %3] : memref<3x4xi8>
  %16 = arith.constant 0x2 : i8
  memref.store %16, %1[%6, %6] : memref<3x4xi8>
  %18 = arith.constant 0xb : i8
  memref.store %18, %1[%6, %9] : memref<3x4xi8>
  %20 = arith.constant 0xa : i8
  memref.store %20, %1[%6, %12] : memref<3x4xi8>
  %22 = arith.constant 0x5 : i8
  memref.store %22, %1[%9, %3] : memref<3x4xi8>
  %24 = arith.constant 0x8 : i8
  memref.store %24, %1[%9, %6] : memref<3x4xi8>
  %26 = arith.constant 0x1 : i8
  memref.store %26, %1[%9, %9] : memref<3x4xi8>
  %28 = arith.constant 0x9 : i8
  memref.store %28, %1[%9, %12] : memref<3x4xi8>
  func.call @f(%1) : (memref<3x4xi8>) -> ()
  %31 = memref.load %1[%3, %3] : memref<3x4xi8>
  %32 = arith.constant 0x3 : i8
  %33 = arith.cmpi ne, %31, %32 : i8
  %34 = arith.extui %33 : i1 to i32
  %35 = arith.addi %0, %34 : i32
  %36 = memref.load %1[%3, %6] : memref<3x4xi8>
  %37 = arith.constant 0x7 : i8
  %38 = arith.cmpi ne, %36, %37 : i8
  %39 = arith.extui %38 : i1 to i32
  %40 = arith.addi %35, %39 : i32
  %41 = memref.load %1[%3, %9] : memref<3x4xi8>
  %42 = arith.constant 0x6 : i8
  %43 = arith.cmpi ne, %41, %42 : i8
  %44 = arith.extui %43 : i1 to i32
  %45 = arith.addi %40, %44 : i32
  %46 = memref.load %1[%3, %12] : memref<3x4xi8>
  %47 = arith.constant 0xc : i8
  %48 = arith.cmpi ne, %46, %47 : i8
  %49 = arith.extui %48 : i1 to i32
  %50 = arith.addi %45, %49 : i32
  %51 = memref.load %1[%6, %3] : memref<3x4xi8>
  %52 = arith.constant 0x7 : i8
  %53 = arith.cmpi ne, %51, %52 : i8
  %54 = arith.extui %53 : i1 to i32
  %55 = arith.addi %50, %54 : i32
  %56 = memref.load %1[%6, %6] : memref<3x4xi8>
  %57 = arith.constant 0x6 : i8
  %58 = arith.cmpi ne, %56, %57 : i8
  %59 = arith.extui %58 : i1 to i32
  %60 = arith.addi %55, %59 : i32
  %61 = memref.load %1[%6, %9] : memref<3x4xi8>
  %62 = arith.constant 0xc : i8
  %63 = arith.cmpi ne, %61, %62 : i8
  %64 = arith.extui %63 : i1 to i32
  %65 = arith.addi %60, %64 : i32
  %66 = memref.load %1[%6, %12] : memref<3x4xi8>
  %67 = arith.constant 0xa : i8
  %68 = arith.cmpi ne, %66, %67 : i8
  %69 = arith.extui %68 : i1 to i32
  %70 = arith.addi %65, %69 : i32
  %71 = memref.load %1[%9, %3] : memref<3x4xi8>
  %72 = arith.constant 0x6 : i8
  %73 = arith.cmpi ne, %71, %72 : i8
  %74 = arith.extui %73 : i1 to i32
  %75 = arith.addi %70, %74 : i32
  %76 = memref.load %1[%9, %6] : memref<3x4xi8>
  %77 = arith.constant 0xc : i8
  %78 = arith.cmpi ne, %76, %77 : i8
  %79 = arith.extui %78 : i1 to i32
  %80 = arith.addi %75, %79 : i32
  %81 = memref.load %1[%9, %9] : memref<3x4xi8>
  %82 = arith.constant 0xa : i8
  %83 = arith.cmpi ne, %81, %82 : i8
  %84 = arith.extui %83 : i1 to i32
  %85 = arith.addi %80, %84 : i32
  %86 = memref.load %1[%9, %12] : memref<3x4xi8>
  %87 = arith.constant 0x9 : i8
  %88 = arith.cmpi ne, %86, %87 : i8
  %89 = arith.extui %88 : i1 to i32
  %90 = arith.addi %85, %89 : i32
  return %90 : i32
}
