// RUN: mlir-opt %s '--affine-loop-fusion=mode=producer maximal' \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<6xi32>, %arg1: memref<6xi32>, %arg2: i32) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (3)>}> ({
  ^bb0(%arg3: index):
    "affine.store"(%arg2, %arg0, %arg3) <{map = affine_map<(d0) -> (d0 * 2)>}> : (i32, memref<6xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (6)>}> ({
  ^bb1(%arg4: index):
    %0 = "affine.load"(%arg0, %arg4) <{map = affine_map<(d0) -> (d0)>}> : (memref<6xi32>, index) -> i32
    "affine.store"(%0, %arg1, %arg4) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<6xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<6xi32>
  %2 = arith.constant 0x2 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<6xi32>
  %5 = arith.constant 0x3 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%6] : memref<6xi32>
  %8 = arith.constant 0x6 : i32
  %9 = arith.constant 2 : index
  memref.store %8, %1[%9] : memref<6xi32>
  %11 = arith.constant 0x5 : i32
  %12 = arith.constant 3 : index
  memref.store %11, %1[%12] : memref<6xi32>
  %14 = arith.constant 0x1 : i32
  %15 = arith.constant 4 : index
  memref.store %14, %1[%15] : memref<6xi32>
  %17 = arith.constant 0x4 : i32
  %18 = arith.constant 5 : index
  memref.store %17, %1[%18] : memref<6xi32>
  %20 = memref.alloc() : memref<6xi32>
  %21 = arith.constant 0x3 : i32
  memref.store %21, %20[%3] : memref<6xi32>
  %23 = arith.constant 0x2 : i32
  memref.store %23, %20[%6] : memref<6xi32>
  %25 = arith.constant 0x4 : i32
  memref.store %25, %20[%9] : memref<6xi32>
  %27 = arith.constant 0x5 : i32
  memref.store %27, %20[%12] : memref<6xi32>
  %29 = arith.constant 0x1 : i32
  memref.store %29, %20[%15] : memref<6xi32>
  %31 = arith.constant 0x6 : i32
  memref.store %31, %20[%18] : memref<6xi32>
  %33 = arith.constant 0x6 : i32
  func.call @f(%1, %20, %33) : (memref<6xi32>, memref<6xi32>, i32) -> ()
  %35 = memref.load %1[%3] : memref<6xi32>
  %36 = arith.constant 0x6 : i32
  %37 = arith.cmpi ne, %35, %36 : i32
  %38 = arith.extui %37 : i1 to i32
  %39 = arith.addi %0, %38 : i32
  %40 = memref.load %1[%6] : memref<6xi32>
  %41 = arith.constant 0x3 : i32
  %42 = arith.cmpi ne, %40, %41 : i32
  %43 = arith.extui %42 : i1 to i32
  %44 = arith.addi %39, %43 : i32
  %45 = memref.load %1[%9] : memref<6xi32>
  %46 = arith.constant 0x6 : i32
  %47 = arith.cmpi ne, %45, %46 : i32
  %48 = arith.extui %47 : i1 to i32
  %49 = arith.addi %44, %48 : i32
  %50 = memref.load %1[%12] : memref<6xi32>
  %51 = arith.constant 0x5 : i32
  %52 = arith.cmpi ne, %50, %51 : i32
  %53 = arith.extui %52 : i1 to i32
  %54 = arith.addi %49, %53 : i32
  %55 = memref.load %1[%15] : memref<6xi32>
  %56 = arith.constant 0x6 : i32
  %57 = arith.cmpi ne, %55, %56 : i32
  %58 = arith.extui %57 : i1 to i32
  %59 = arith.addi %54, %58 : i32
  %60 = memref.load %1[%18] : memref<6xi32>
  %61 = arith.constant 0x4 : i32
  %62 = arith.cmpi ne, %60, %61 : i32
  %63 = arith.extui %62 : i1 to i32
  %64 = arith.addi %59, %63 : i32
  %65 = memref.load %20[%3] : memref<6xi32>
  %66 = arith.constant 0x6 : i32
  %67 = arith.cmpi ne, %65, %66 : i32
  %68 = arith.extui %67 : i1 to i32
  %69 = arith.addi %64, %68 : i32
  %70 = memref.load %20[%6] : memref<6xi32>
  %71 = arith.constant 0x3 : i32
  %72 = arith.cmpi ne, %70, %71 : i32
  %73 = arith.extui %72 : i1 to i32
  %74 = arith.addi %69, %73 : i32
  %75 = memref.load %20[%9] : memref<6xi32>
  %76 = arith.constant 0x6 : i32
  %77 = arith.cmpi ne, %75, %76 : i32
  %78 = arith.extui %77 : i1 to i32
  %79 = arith.addi %74, %78 : i32
  %80 = memref.load %20[%12] : memref<6xi32>
  %81 = arith.constant 0x5 : i32
  %82 = arith.cmpi ne, %80, %81 : i32
  %83 = arith.extui %82 : i1 to i32
  %84 = arith.addi %79, %83 : i32
  %85 = memref.load %20[%15] : memref<6xi32>
  %86 = arith.constant 0x6 : i32
  %87 = arith.cmpi ne, %85, %86 : i32
  %88 = arith.extui %87 : i1 to i32
  %89 = arith.addi %84, %88 : i32
  %90 = memref.load %20[%18] : memref<6xi32>
  %91 = arith.constant 0x4 : i32
  %92 = arith.cmpi ne, %90, %91 : i32
  %93 = arith.extui %92 : i1 to i32
  %94 = arith.addi %89, %93 : i32
  return %94 : i32
}
