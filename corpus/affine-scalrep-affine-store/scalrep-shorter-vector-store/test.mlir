// RUN: mlir-opt %s --affine-scalrep \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<4xi8>, %arg1: vector<4xi8>, %arg2: vector<2xi8>) {
  "affine.vector_store"(%arg1, %arg0) <{map = affine_map<() -> (0)>}> : (vector<4xi8>, memref<4xi8>) -> ()
  "affine.vector_store"(%arg2, %arg0) <{map = affine_map<() -> (0)>}> : (vector<2xi8>, memref<4xi8>) -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<4xi8>
  %2 = arith.constant 0x2 : i8
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<4xi8>
  %5 = arith.constant 0x4 : i8
  %6 = arith.constant 1 : index
  memref.store %5, %1[%6] : memref<4xi8>
  %8 = arith.constant 0x1 : i8
  %9 = arith.constant 2 : index
  memref.store %8, %1[%9] : memref<4xi8>
  %11 = arith.constant 0x3 : i8
  %12 = arith.constant 3 : index
  memref.store %11, %1[%12] : memref<4xi8>
  %14 = arith.constant dense<[0x2, 0x1, 0xc, 0x5]> : vector<4xi8>
  %15 = arith.constant dense<[0x6, 0x4]> : vector<2xi8>
  func.call @f(%1, %14, %15) : (memref<4xi8>, vector<4xi8>, vector<2xi8>) -> ()
  %17 = memref.load %1[%3] : memref<4xi8>
  %18 = arith.constant 0x6 : i8
  %19 = arith.cmpi ne, %17, %18 : i8
  %20 = arith.extui %19 : i1 to i32
  %21 = arith.addi %0, %20 : i32
  %22 = memref.load %1[%6] : memref<4xi8>
  %23 = arith.constant 0x4 : i8
  %24 = arith.cmpi ne, %22, %23 : i8
  %25 = arith.extui %24 : i1 to i32
  %26 = arith.addi %21, %25 : i32
  %27 = memref.load %1[%9] : memref<4xi8>
  %28 = arith.constant 0xc : i8
  %29 = arith.cmpi ne, %27, %28 : i8
  %30 = arith.extui %29 : i1 to i32
  %31 = arith.addi %26, %30 : i32
  %32 = memref.load %1[%12] : memref<4xi8>
  %33 = arith.constant 0x5 : i8
  %34 = arith.cmpi ne, %32, %33 : i8
  %35 = arith.extui %34 : i1 to i32
  %36 = arith.addi %31, %35 : i32
  return %36 : i32
}
