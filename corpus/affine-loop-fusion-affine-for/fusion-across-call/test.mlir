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

func.func private @poke(%arg0: memref<4xi32>, %arg1: i32) {
  %0 = arith.constant 1 : index
  memref.store %arg1, %arg0[%0] : memref<4xi32>
  return
}
func.func @f(%arg0: memref<4xi32>, %arg1: memref<4xi32>, %arg2: memref<4xi32>, %arg3: i32) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (4)>}> ({
  ^bb0(%arg4: index):
    %0 = "affine.load"(%arg0, %arg4) <{map = affine_map<(d0) -> (d0)>}> : (memref<4xi32>, index) -> i32
    "affine.store"(%0, %arg1, %arg4) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<4xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  func.call @poke(%arg1, %arg3) : (memref<4xi32>, i32) -> ()
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (4)>}> ({
  ^bb1(%arg5: index):
    %1 = "affine.load"(%arg1, %arg5) <{map = affine_map<(d0) -> (d0)>}> : (memref<4xi32>, index) -> i32
    "affine.store"(%1, %arg2, %arg5) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<4xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<4xi32>
  %2 = arith.constant 0x1 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<4xi32>
  %5 = arith.constant 0x2 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%6] : memref<4xi32>
  %8 = arith.constant 0x3 : i32
  %9 = arith.constant 2 : index
  memref.store %8, %1[%9] : memref<4xi32>
  %11 = arith.constant 0x4 : i32
  %12 = arith.constant 3 : index
  memref.store %11, %1[%12] : memref<4xi32>
  %14 = memref.alloc() : memref<4xi32>
  %15 = arith.constant 0x4 : i32
  memref.store %15, %14[%3] : memref<4xi32>
  %17 = arith.constant 0x3 : i32
  memref.store %17, %14[%6] : memref<4xi32>
  %19 = arith.constant 0x2 : i32
  memref.store %19, %14[%9] : memref<4xi32>
  %21 = arith.constant 0x1 : i32
  memref.store %21, %14[%12] : memref<4xi32>
  %23 = memref.alloc() : memref<4xi32>
  %24 = arith.constant 0x1 : i32
  memref.store %24, %23[%3] : memref<4xi32>
  %26 = arith.constant 0x3 : i32
  memref.store %26, %23[%6] : memref<4xi32>
  %28 = arith.constant 0x2 : i32
  memref.store %28, %23[%9] : memref<4xi32>
  %30 = arith.constant 0x4 : i32
  memref.store %30, %23[%12] : memref<4xi32>
  %32 = arith.constant 0xa : i32
  func.call @f(%1, %14, %23, %32) : (memref<4xi32>, memref<4xi32>, memref<4xi32>, i32) -> ()
  %34 = memref.load %1[%3] : memref<4xi32>
  %35 = arith.constant 0x1 : i32
  %36 = arith.cmpi ne, %34, %35 : i32
  %37 = arith.extui %36 : i1 to i32
  %38 = arith.addi %0, %37 : i32
  %39 = memref.load %1[%6] : memref<4xi32>
  %40 = arith.constant 0x2 : i32
  %41 = arith.cmpi ne, %39, %40 : i32
  %42 = arith.extui %41 : i1 to i32
  %43 = arith.addi %38, %42 : i32
  %44 = memref.load %1[%9] : memref<4xi32>
  %45 = arith.constant 0x3 : i32
  %46 = arith.cmpi ne, %44, %45 : i32
  %47 = arith.extui %46 : i1 to i32
  %48 = arith.addi %43, %47 : i32
  %49 = memref.load %1[%12] : memref<4xi32>
  %50 = arith.constant 0x4 : i32
  %51 = arith.cmpi ne, %49, %50 : i32
  %52 = arith.extui %51 : i1 to i32
  %53 = arith.addi %48, %52 : i32
  %54 = memref.load %14[%3] : memref<4xi32>
  %55 = arith.constant 0x1 : i32
  %56 = arith.cmpi ne, %54, %55 : i32
  %57 = arith.extui %56 : i1 to i32
  %58 = arith.addi %53, %57 : i32
  %59 = memref.load %14[%6] : memref<4xi32>
  %60 = arith.constant 0xa : i32
  %61 = arith.cmpi ne, %59, %60 : i32
  %62 = arith.extui %61 : i1 to i32
  %63 = arith.addi %58, %62 : i32
  %64 = memref.load %14[%9] : memref<4xi32>
  %65 = arith.constant 0x3 : i32
  %66 = arith.cmpi ne, %64, %65 : i32
  %67 = arith.extui %66 : i1 to i32
  %68 = arith.addi %63, %67 : i32
  %69 = memref.load %14[%12] : memref<4xi32>
  %70 = arith.constant 0x4 : i32
  %71 = arith.cmpi ne, %69, %70 : i32
  %72 = arith.extui %71 : i1 to i32
  %73 = arith.addi %68, %72 : i32
  %74 = memref.load %23[%3] : memref<4xi32>
  %75 = arith.constant 0x1 : i32
  %76 = arith.cmpi ne, %74, %75 : i32
  %77 = arith.extui %76 : i1 to i32
  %78 = arith.addi %73, %77 : i32
  %79 = memref.load %23[%6] : memref<4xi32>
  %80 = arith.constant 0xa : i32
  %81 = arith.cmpi ne, %79, %80 : i32
  %82 = arith.extui %81 : i1 to i32
  %83 = arith.addi %78, %82 : i32
  %84 = memref.load %23[%9] : memref<4xi32>
  %85 = arith.constant 0x3 : i32
  %86 = arith.cmpi ne, %84, %85 : i32
  %87 = arith.extui %86 : i1 to i32
  %88 = arith.addi %83, %87 : i32
  %89 = memref.load %23[%12] : memref<4xi32>
  %90 = arith.constant 0x4 : i32
  %91 = arith.cmpi ne, %89, %90 : i32
  %92 = arith.extui %91 : i1 to i32
  %93 = arith.addi %88, %92 : i32
  return %93 : i32
}
