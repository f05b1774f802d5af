// RUN: mlir-opt %s '--affine-data-copy-generate=generate-dma=false fast-mem-space=0' \
// RUN: | mlir-opt --lower-vector-mask --lower-vector-multi-reduction --convert-vector-to-scf=full-unroll=true \
// RUN:     --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:     --convert-vector-to-llvm --convert-math-to-llvm --convert-arith-to-llvm \
// RUN:     --convert-index-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm \
// RUN:     --convert-cf-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner -e main --entry-point-result=i32 \
// RUN: | FileCheck %s

// @main returns the number of wrong lanes.
// CHECK: {{^0$}}

func.func @f(%arg0: memref<3xi8>, %arg1: i8) {
  "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
  ^bb0(%arg2: index):
    "affine.store"(%arg1, %arg0, %arg2) <{map = affine_map<(d0) -> (d0 * 2)>}> : (i8, memref<3xi8>, index) -> ()
    "affine.yield"() : () -> ()
  }) : () -> ()
  return
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %1 = memref.alloc() : memref<3xi8>
  %2 = arith.constant 0x1 : i8
  %3 = arith.constant 0 : index
  memref.store %2, %1[%3] : memref<3xi8>
  %5 = arith.constant 0x3 : i8
  %6 = arith.constant 1 : index
  memref.store %5, %1[%6] : memref<3xi8>
  %8 = arith.constant 0x2 : i8
  %9 = arith.constant 2 : index
  memref.store %8, %1[%9] : memref<3xi8>
  %11 = arith.constant 0x2 : i8
  func.call @f(%1, %11) : (memref<3xi8>, i8) -> ()
  %13 = memref.load %1[%3] : memref<3xi8>
  %14 = arith.constant 0x2 : i8
  %15 = arith.cmpi ne, %13, %14 : i8
  %16 = arith.extui %15 : i1 to i32
  %17 = arith.addi %0, %16 : i32
  %18 = memref.load %1[%6] : memref<3xi8>
  %19 = arith.constant 0x3 : i8
  %20 = arith.cmpi ne, %18, %19 : i8
  %21 = arith.extui %20 : i1 to i32
  %22 = arith.addi %17, %21 : i32
  %23 = memref.load %1[%9] : memref<3xi8>
  %24 = arith.constant 0x2 : i8
  %25 = arith.cmpi ne, %23, %24 : i8
  %26 = arith.extui %25 : i1 to i32
  %27 = arith.addi %22, %26 : i32
  return %27 : i32
}
