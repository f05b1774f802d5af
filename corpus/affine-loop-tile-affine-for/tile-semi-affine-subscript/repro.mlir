// RUN: mlir-opt %s --affine-loop-tile=tile-size=2

func.func @f(%arg0: memref<3x4xi8>, %arg1: i1) {
  %0 = arith.index_castui %arg1 : i1 to index
  affine.for %arg2 = 0 to 2 {
    affine.for %arg3 = 0 to 3 {
      %1 = affine.load %arg0[%arg2, %arg3 - symbol(%0) * symbol(%0) + 1] : memref<3x4xi8>
      affine.store %1, %arg0[%arg2 + 1, %arg3] : memref<3x4xi8>
    }
  }
  return
}
