// RUN: mlir-opt %s --test-vector-transferop-opt \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<2x4xi32>, %arg1: vector<2xi32>, %arg2: vector<2xi32>) -> vector<2xi32> {
  %0 = arith.constant 1 : index
  %1 = arith.constant 0 : index
  %2 = memref.collapse_shape %arg0 [[0, 1]] : memref<2x4xi32> into memref<8xi32>
  vector.transfer_write %arg1, %arg0[%1, %0] {in_bounds = [true]} : vector<2xi32>, memref<2x4xi32>
  %3 = vector.load %2[%1] : memref<8xi32>, vector<2xi32>
  vector.transfer_write %arg2, %arg0[%1, %0] {in_bounds = [true]} : vector<2xi32>, memref<2x4xi32>
  return %3 : vector<2xi32>
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<2x4xi32>
  %2 = arith.constant 0x0 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3, %3] : memref<2x4xi32>
  %5 = arith.constant 0x0 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%3, %6] : memref<2x4xi32>
  %8 = arith.constant 0x0 : i32
  %9 = arith.constant 2 : index
  memref.store %8, %1[%3, %9] : memref<2x4xi32>
  %11 = arith.constant 0x0 : i32
  %12 = arith.constant 3 : index
  memref.store %11, %1[%3, %12] : memref<2x4xi32>
  %14 = arith.constant 0x0 : i32
  memref.store %14, %1[%6, %3] : memref<2x4xi32>
  %16 = arith.constant 0x0 : i32
  memref.store %16, %1[%6, %6] : memref<2x4xi32>
  %18 = arith.constant 0x0 : i32
  memref.store %18, %1[%6, %9] : memref<2x4xi32>
  %20 = arith.constant 0x0 : i32
  memref.store %20, %1[%6, %12] : memref<2x4xi32>
  %22 = arith.constant dense<[0x1, 0x0]> : vector<2xi32>
  %23 = arith.constant dense<[0x0, 0x0]> : vector<2xi32>
  %result0 = func.call @f(%1, %22, %23) : (memref<2x4xi32>, vector<2xi32>, vector<2xi32>) -> vector<2xi32>
  %25 = vector.extract %result0[0] : i32 from vector<2xi32>
  %26 = arith.constant 0x0 : i32
  %27 = arith.cmpi ne, %25, %26 : i32
  %28 = arith.extui %27 : i1 to i32
  %29 = arith.addi %0, %28 : i32
  %30 = vector.extract %result0[1] : i32 from vector<2xi32>
  %31 = arith.constant 0x1 : i32
  %32 = arith.cmpi ne, %30, %31 : i32
  %33 = arith.extui %32 : i1 to i32
  %34 = arith.addi %29, %33 : i32
  %35 = memref.load %1[%3, %3] : memref<2x4xi32>
  %36 = arith.constant 0x0 : i32
  %37 = arith.cmpi ne, %35, %36 : i32
  %38 = arith.extui %37 : i1 to i32
  %39 = arith.addi %34, %38 : i32
  %40 = memref.load %1[%3, %6] : memref<2x4xi32>
  %41 = arith.constant 0x0 : i32
  %42 = arith.cmpi ne, %40, %41 : i32
  %43 = arith.extui %42 : i1 to i32
  %44 = arith.addi %39, %43 : i32
  %45 = memref.load %1[%3, %9] : memref<2x4xi32>
  %46 = arith.constant 0x0 : i32
  %47 = arith.cmpi ne, %45, %46 : i32
  %48 = arith.extui %47 : i1 to i32
  %49 = arith.addi %44, %48 : i32
  %50 = memref.load %1[%3, %12] : memref<2x4xi32>
  %51 = arith.constant 0x0 : i32
  %52 = arith.cmpi ne, %50, %51 : i32
  %53 = arith.extui %52 : i1 to i32
  %54 = arith.addi %49, %53 : i32
  %55 = memref.load %1[%6, %3] : memref<2x4xi32>
  %56 = arith.constant 0x0 : i32
  %57 = arith.cmpi ne, %55, %56 : i32
  %58 = arith.extui %57 : i1 to i32
  %59 = arith.addi %54, %58 : i32
  %60 = memref.load %1[%6, %6] : memref<2x4xi32>
  %61 = arith.constant 0x0 : i32
  %62 = arith.cmpi ne, %60, %61 : i32
  %63 = arith.extui %62 : i1 to i32
  %64 = arith.addi %59, %63 : i32
  %65 = memref.load %1[%6, %9] : memref<2x4xi32>
  %66 = arith.constant 0x0 : i32
  %67 = arith.cmpi ne, %65, %66 : i32
  %68 = arith.extui %67 : i1 to i32
  %69 = arith.addi %64, %68 : i32
  %70 = memref.load %1[%6, %12] : memref<2x4xi32>
  %71 = arith.constant 0x0 : i32
  %72 = arith.cmpi ne, %70, %71 : i32
  %73 = arith.extui %72 : i1 to i32
  %74 = arith.addi %69, %73 : i32
  return %74 : i32
}
