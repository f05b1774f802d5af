// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: vector<index>, %arg1: vector<index>) -> index {
  %0 = vector.shuffle %arg0, %arg1 [1, 0] : vector<index>, vector<index>
  %1 = vector.extract %0[0] : index from vector<2xindex>
  return %1 : index
}
