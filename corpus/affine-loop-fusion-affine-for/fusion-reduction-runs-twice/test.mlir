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

func.func @f(%arg0: memref<3x2xi32>, %arg1: memref<3xi32>) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
  ^bb0(%arg2: index):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
    ^bb1(%arg3: index):
      %0 = "affine.load"(%arg0, %arg2, %arg3) <{map = affine_map<(d0, d1) -> (d0, d1)>}> : (memref<3x2xi32>, index, index) -> i32
      %1 = "affine.load"(%arg1, %arg2) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi32>, index) -> i32
      %2 = arith.addi %1, %0 : i32
      "affine.store"(%2, %arg1, %arg2) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
  ^bb2(%arg4: index):
    %3 = "affine.load"(%arg1, %arg4) <{map = affine_map<(d0) -> (d0)>}> : (memref<3xi32>, index) -> i32
    %4 = arith.muli %3, %3 : i32
    "affine.store"(%4, %arg1, %arg4) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<3xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<3x2xi32>
  %2 = arith.constant 0x2 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3, %3] : memref<3x2xi32>
  %5 = arith.constant 0x3 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%3, %6] : memref<3x2xi32>
  %8 = arith.constant 0x6 : i32
  memref.store %8, %1[%6, %3] : memref<3x2xi32>
  %10 = arith.constant 0x5 : i32
  memref.store %10, %1[%6, %6] : memref<3x2xi32>
  %12 = arith.constant 0x1 : i32
  %13 = arith.constant 2 : index
  memref.store %12, %1[%13, %3] : memref<3x2xi32>
  %15 = arith.constant 0x4 : i32
  memref.store %15, %1[%13, %6] : memref<3x2xi32>
  %17 = memref.alloc() : memref<3xi32>
  %18 = arith.constant 0x3 : i32
  memref.store %18, %17[%3] : memref<3xi32>
  %20 = arith.constant 0x2 : i32
  memref.store %20, %17[%6] : memref<3xi32>
  %22 = arith.constant 0x1 : i32
  memref.store %22, %17[%13] : memref<3xi32>
  func.call @f(%1, %17) : (memref<3x2xi32>, memref<3xi32>) -> ()
  %25 = memref.load %1[%3, %3] : memref<3x2xi32>
  %26 = arith.constant 0x2 : i32
  %27 = arith.cmpi ne, %25, %26 : i32
  %28 = arith.extui %27 : i1 to i32
  %29 = arith.addi %0, %28 : i32
  %30 = memref.load %1[%3, %6] : memref<3x2xi32>
  %31 = arith.constant 0x3 : i32
  %32 = arith.cmpi ne, %30, %31 : i32
  %33 = arith.extui %32 : i1 to i32
  %34 = arith.addi %29, %33 : i32
  %35 = memref.load %1[%6, %3] : memref<3x2xi32>
  %36 = arith.constant 0x6 : i32
  %37 = arith.cmpi ne, %35, %36 : i32
  %38 = arith.extui %37 : i1 to i32
  %39 = arith.addi %34, %38 : i32
  %40 = memref.load %1[%6, %6] : memref<3x2xi32>
  %41 = arith.constant 0x5 : i32
  %42 = arith.cmpi ne, %40, %41 : i32
  %43 = arith.extui %42 : i1 to i32
  %44 = arith.addi %39, %43 : i32
  %45 = memref.load %1[%13, %3] : memref<3x2xi32>
  %46 = arith.constant 0x1 : i32
  %47 = arith.cmpi ne, %45, %46 : i32
  %48 = arith.extui %47 : i1 to i32
  %49 = arith.addi %44, %48 : i32
  %50 = memref.load %1[%13, %6] : memref<3x2xi32>
  %51 = arith.constant 0x4 : i32
  %52 = arith.cmpi ne, %50, %51 : i32
  %53 = arith.extui %52 : i1 to i32
  %54 = arith.addi %49, %53 : i32
  %55 = memref.load %17[%3] : memref<3xi32>
  %56 = arith.constant 0x40 : i32
  %57 = arith.cmpi ne, %55, %56 : i32
  %58 = arith.extui %57 : i1 to i32
  %59 = arith.addi %54, %58 : i32
  %60 = memref.load %17[%6] : memref<3xi32>
  %61 = arith.constant 0xa9 : i32
  %62 = arith.cmpi ne, %60, %61 : i32
  %63 = arith.extui %62 : i1 to i32
  %64 = arith.addi %59, %63 : i32
  %65 = memref.load %17[%13] : memref<3xi32>
  %66 = arith.constant 0x6 : i32
  %67 = arith.cmpi ne, %65, %66 : i32
  %68 = arith.extui %67 : i1 to i32
  %69 = arith.addi %64, %68 : i32
  return %69 : i32
}
