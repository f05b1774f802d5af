// RUN: mlir-opt %s --expand-strided-metadata

gpu.module @kernels {
  func.func @f(%arg0: memref<2x2xi32>) -> memref<1xi32, strided<[4], offset: 1>> {
    %subview = memref.subview %arg0[0, 1] [1, 1] [2, 2] : memref<2x2xi32> to memref<1xi32, strided<[4], offset: 1>>
    return %subview : memref<1xi32, strided<[4], offset: 1>>
  }
}
