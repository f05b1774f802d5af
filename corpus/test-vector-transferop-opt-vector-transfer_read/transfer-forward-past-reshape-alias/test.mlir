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

func.func @f(%arg0: memref<2x2xi32>, %arg1: vector<1xi32>, %arg2: vector<1xi32>, %arg3: i32) -> vector<1xi32> {
  %0 = arith.constant 0 : index
  %1 = memref.collapse_shape %arg0 [[0, 1]] : memref<2x2xi32> into memref<4xi32>
  vector.transfer_write %arg2, %1[%0] {in_bounds = [true]} : vector<1xi32>, memref<4xi32>
  vector.store %arg1, %arg0[%0, %0] : memref<2x2xi32>, vector<1xi32>
  %2 = vector.transfer_read %1[%0], %arg3 {in_bounds = [true]} : memref<4xi32>, vector<1xi32>
  return %2 : vector<1xi32>
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<2x2xi32>
  %2 = arith.constant 0x0 : i32
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3, %3] : memref<2x2xi32>
  %5 = arith.constant 0x0 : i32
  %6 = arith.constant 1 : index
  memref.store %5, %1[%3, %6] : memref<2x2xi32>
  %8 = arith.constant 0x0 : i32
  memref.store %8, %1[%6, %3] : memref<2x2xi32>
  %10 = arith.constant 0x0 : i32
  memref.store %10, %1[%6, %6] : memref<2x2xi32>
  %12 = arith.constant dense<[0x0]> : vector<1xi32>
  %13 = arith.constant dense<[0x1]> : vector<1xi32>
  %14 = arith.constant 0x0 : i32
  %result0 = func.call @f(%1, %12, %13, %14) : (memref<2x2xi32>, vector<1xi32>, vector<1xi32>, i32) -> vector<1xi32>
  %16 = vector.extract %result0[0] : i32 from vector<1xi32>
  %17 = arith.constant 0x0 : i32
  %18 = arith.cmpi ne, %16, %17 : i32
  %19 = arith.extui %18 : i1 to i32
  %20 = arith.addi %0, %19 : i32
  %21 = memref.load %1[%3, %3] : memref<2x2xi32>
  %22 = arith.constant 0x0 : i32
  %23 = arith.cmpi ne, %21, %22 : i32
  %24 = arith.extui %23 : i1 to i32
  %25 = arith.addi %20, %24 : i32
  %26 = memref.load %1[%3, %6] : memref<2x2xi32>
  %27 = arith.constant 0x0 : i32
  %28 = arith.cmpi ne, %26, %27 : i32
  %29 = arith.extui %28 : i1 to i32
  %30 = arith.addi %25, %29 : i32
  %31 = memref.load %1[%6, %3] : memref<2x2xi32>
  %32 = arith.constant 0x0 : i32
  %33 = arith.cmpi ne, %31, %32 : i32
  %34 = arith.extui %33 : i1 to i32
  %35 = arith.addi %30, %34 : i32
  %36 = memref.load %1[%6, %6] : memref<2x2xi32>
  %37 = arith.constant 0x0 : i32
  %38 = arith.cmpi ne, %36, %37 : i32
  %39 = arith.extui %38 : i1 to i32
  %40 = arith.addi %35, %39 : i32
  return %40 : i32
}
