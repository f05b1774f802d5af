// RUN: mlir-opt %s --test-vector-gather-lowering \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<3x2xi32>, %arg1: vector<1xindex>, %arg2: vector<1xi32>, %arg3: vector<1xi1>) -> vector<1xi32> {
  %0 = arith.constant 0 : index
  %1 = memref.subview %arg0[0, 1] [3, 1] [1, 1] : memref<3x2xi32> to memref<3xi32, strided<[2], offset: 1>>
  %2 = vector.gather %1[%0] [%arg1], %arg3, %arg2 : memref<3xi32, strided<[2], offset: 1>>, vector<1xindex>, vector<1xi1>, vector<1xi32> into vector<1xi32>
  return %2 : vector<1xi32>
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<3x2xi32>
  %2 = arith.constant 0x0 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3, %3] : memref<3x2xi32>
  %5 = arith.constant 0x1 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%3, %6] : memref<3x2xi32>
  %8 = arith.constant 0x0 : i32
  memref.store %8, %1[%6, %3] : memref<3x2xi32>
  %10 = arith.constant 0x0 : i32
  memref.store %10, %1[%6, %6] : memref<3x2xi32>
  %12 = arith.constant 0x0 : i32
  %13 = arith.constant 2 : index
  memref.store %12, %1[%13, %3] : memref<3x2xi32>
  %15 = arith.constant 0x0 : i32
  memref.store %15, %1[%13, %6] : memref<3x2xi32>
  %17 = arith.constant dense<[0x0]> : vector<1xi64>
  %18 = arith.index_cast %17 : vector<1xi64> to vector<1xindex>
  %19 = arith.constant dense<[0x0]> : vector<1xi32>
  %20 = arith.constant dense<[0x1]> : vector<1xi1>
  %result0 = func.call @f(%1, %18, %19, %20) : (memref<3x2xi32>, vector<1xindex>, vector<1xi32>, vector<1xi1>) -> vector<1xi32>
  %22 = vector.extract %result0[0] : i32 from vector<1xi32>
  %23 = arith.constant 0x1 : i32
  %24 = arith.cmpi ne, %22, %23 : i32
  %25 = arith.extui %24 : i1 to i32
  %26 = arith.addi %0, %25 : i32
  %27 = memref.load %1[%3, %3] : memref<3x2xi32>
  %28 = arith.constant 0x0 : i32
  %29 = arith.cmpi ne, %27, %28 : i32
  %30 = arith.extui %29 : i1 to i32
  %31 = arith.addi %26, %30 : i32
  %32 = memref.load %1[%3, %6] : memref<3x2xi32>
  %33 = arith.constant 0x1 : i32
  %34 = arith.cmpi ne, %32, %33 : i32
  %35 = arith.extui %34 : i1 to i32
  %36 = arith.addi %31, %35 : i32
  %37 = memref.load %1[%6, %3] : memref<3x2xi32>
  %38 = arith.constant 0x0 : i32
  %39 = arith.cmpi ne, %37, %38 : i32
  %40 = arith.extui %39 : i1 to i32
  %41 = arith.addi %36, %40 : i32
  %42 = memref.load %1[%6, %6] : memref<3x2xi32>
  %43 = arith.constant 0x0 : i32
  %44 = arith.cmpi ne, %42, %43 : i32
  %45 = arith.extui %44 : i1 to i32
  %46 = arith.addi %41, %45 : i32
  %47 = memref.load %1[%13, %3] : memref<3x2xi32>
  %48 = arith.constant 0x0 : i32
  %49 = arith.cmpi ne, %47, %48 : i32
  %50 = arith.extui %49 : i1 to i32
  %51 = arith.addi %46, %50 : i32
  %52 = memref.load %1[%13, %6] : memref<3x2xi32>
  %53 = arith.constant 0x0 : i32
  %54 = arith.cmpi ne, %52, %53 : i32
  %55 = arith.extui %54 : i1 to i32
  %56 = arith.addi %51, %55 : i32
  return %56 : i32
}
