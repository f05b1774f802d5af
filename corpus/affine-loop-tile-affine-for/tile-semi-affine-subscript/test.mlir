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

func.func @f(%arg0: memref<3x4xi8>, %arg1: i1) {
  %0 = arith.index_castui %arg1 : i1 to index
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
  ^bb0(%arg2: index):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
    ^bb1(%arg3: index):
      %1 = "affine.load"(%arg0, %arg2, %arg3, %0) <{map = affine_map<(d0, d1)[s0] -> (d0, d1 + s0 * s0 * -1 + 1)>}> : (memref<3x4xi8>, index, index, index) -> i8
      "affine.store"(%1, %arg0, %arg2, %arg3) <{map = affine_map<(d0, d1) -> (d0 + 1, d1)>}> : (i8, memref<3x4xi8>, index, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<3x4xi8>
  %2 = arith.constant 0xb : i8
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3, %3] : memref<3x4xi8>
  %5 = arith.constant 0x3 : i8
  %6 = arith.constant 1 : index
  memref.store %5, %1[%3, %6] : memref<3x4xi8>
  %8 = arith.constant 0x1 : i8
  %9 = arith.constant 2 : index
  memref.store %8, %1[%3, %9] : memref<3x4xi8>
  %11 = arith.constant 0x7 : i8
  %12 = arith.constant 3 : index
  memref.store %11, %1[%3, %12] : memref<3x4xi8>
  %14 = arith.constant 0x5 : i8
  memref.store %14, %1[%6, %3] : memref<3x4xi8>
  %16 = arith.constant 0x4 : i8
  memref.store %16, %1[%6, %6] : memref<3x4xi8>
  %18 = arith.constant 0x9 : i8
  memref.store %18, %1[%6, %9] : memref<3x4xi8>
  %20 = arith.constant 0xb : i8
  memref.store %20, %1[%6, %12] : memref<3x4xi8>
  %22 = arith.constant 0x6 : i8
  memref.store %22, %1[%9, %3] : memref<3x4xi8>
  %24 = arith.constant 0x9 : i8
  memref.store %24, %1[%9, %6] : memref<3x4xi8>
  %26 = arith.constant 0x4 : i8
  memref.store %26, %1[%9, %9] : memref<3x4xi8>
  %28 = arith.constant 0xc : i8
  memref.store %28, %1[%9, %12] : memref<3x4xi8>
  %30 = arith.constant 0x0 : i1
  func.call @f(%1, %30) : (memref<3x4xi8>, i1) -> ()
  %32 = memref.load %1[%3, %3] : memref<3x4xi8>
  %33 = arith.constant 0xb : i8
  %34 = arith.cmpi ne, %32, %33 : i8
  %35 = arith.extui %34 : i1 to i32
  %36 = arith.addi %0, %35 : i32
  %37 = memref.load %1[%3, %6] : memref<3x4xi8>
  %38 = arith.constant 0x3 : i8
  %39 = arith.cmpi ne, %37, %38 : i8
  %40 = arith.extui %39 : i1 to i32
  %41 = arith.addi %36, %40 : i32
  %42 = memref.load %1[%3, %9] : memref<3x4xi8>
  %43 = arith.constant 0x1 : i8
  %44 = arith.cmpi ne, %42, %43 : i8
  %45 = arith.extui %44 : i1 to i32
  %46 = arith.addi %41, %45 : i32
  %47 = memref.load %1[%3, %12] : memref<3x4xi8>
  %48 = arith.constant 0x7 : i8
  %49 = arith.cmpi ne, %47, %48 : i8
  %50 = arith.extui %49 : i1 to i32
  %51 = arith.addi %46, %50 : i32
  %52 = memref.load %1[%6, %3] : memref<3x4xi8>
  %53 = arith.constant 0x3 : i8
  %54 = arith.cmpi ne, %52, %53 : i8
  %55 = arith.extui %54 : i1 to i32
  %56 = arith.addi %51, %55 : i32
  %57 = memref.load %1[%6, %6] : memref<3x4xi8>
  %58 = arith.constant 0x1 : i8
  %59 = arith.cmpi ne, %57, %58 : i8
  %60 = arith.extui %59 : i1 to i32
  %61 = arith.addi %56, %60 : i32
  %62 = memref.load %1[%6, %9] : memref<3x4xi8>
  %63 = arith.constant 0x7 : i8
  %64 = arith.cmpi ne, %62, %63 : i8
  %65 = arith.extui %64 : i1 to i32
  %66 = arith.addi %61, %65 : i32
  %67 = memref.load %1[%6, %12] : memref<3x4xi8>
  %68 = arith.constant 0xb : i8
  %69 = arith.cmpi ne, %67, %68 : i8
  %70 = arith.extui %69 : i1 to i32
  %71 = arith.addi %66, %70 : i32
  %72 = memref.load %1[%9, %3] : memref<3x4xi8>
  %73 = arith.constant 0x1 : i8
  %74 = arith.cmpi ne, %72, %73 : i8
  %75 = arith.extui %74 : i1 to i32
  %76 = arith.addi %71, %75 : i32
  %77 = memref.load %1[%9, %6] : memref<3x4xi8>
  %78 = arith.constant 0x7 : i8
  %79 = arith.cmpi ne, %77, %78 : i8
  %80 = arith.extui %79 : i1 to i32
  %81 = arith.addi %76, %80 : i32
  %82 = memref.load %1[%9, %9] : memref<3x4xi8>
  %83 = arith.constant 0xb : i8
  %84 = arith.cmpi ne, %82, %83 : i8
  %85 = arith.extui %84 : i1 to i32
  %86 = arith.addi %81, %85 : i32
  %87 = memref.load %1[%9, %12] : memref<3x4xi8>
  %88 = arith.constant 0xc : i8
  %89 = arith.cmpi ne, %87, %88 : i8
  %90 = arith.extui %89 : i1 to i32
  %91 = arith.addi %86, %90 : i32
  return %91 : i32
}
