// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: i3) -> index {
  %c1 = arith.constant 1 : index
  %0 = arith.index_castui %arg0 : i3 to index
  %1 = arith.addi %0, %c1 : index
  %2 = affine.apply affine_map<()[s0] -> (((s0 ceildiv 3) * 7) ceildiv s0)>()[%1]
  return %2 : index
}
