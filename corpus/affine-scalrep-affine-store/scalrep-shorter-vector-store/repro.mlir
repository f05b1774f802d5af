// RUN: mlir-opt %s --affine-scalrep

func.func @f(%arg0: memref<4xi8>, %arg1: vector<4xi8>, %arg2: vector<2xi8>) {
  affine.vector_store %arg1, %arg0[0] : memref<4xi8>, vector<4xi8>
  affine.vector_store %arg2, %arg0[0] : memref<4xi8>, vector<2xi8>
  return
}
