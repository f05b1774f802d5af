// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: i8) -> index {
  %0 = arith.index_cast %arg0 : i8 to index
  %1 = affine.apply affine_map<(d0) -> (((d0 - (d0 + 3)) floordiv 4) mod 4)>(%0)
  return %1 : index
}
