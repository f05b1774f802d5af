// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: index) -> i1 {
  %0 = arith.constant 3 : index
  %1 = index.constant 0
  %2 = index.sub %0, %arg0
  %3 = index.cmp ugt(%2, %1)
  return %3 : i1
}
