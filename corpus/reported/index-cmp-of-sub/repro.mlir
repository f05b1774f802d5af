// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: index, %arg1: index) -> i1 {
  %0 = index.constant 0
  %1 = index.sub %arg0, %arg1
  %2 = index.cmp ugt(%1, %0)
  return %2 : i1
}
