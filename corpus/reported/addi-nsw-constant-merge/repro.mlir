// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: i8) -> i8 {
  %0 = arith.constant 100 : i8
  %1 = arith.constant 90 : i8
  %2 = arith.addi %arg0, %0 overflow<nsw> : i8
  %3 = arith.addi %2, %1 overflow<nsw> : i8
  return %3 : i8
}
