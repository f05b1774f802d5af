// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: i8) -> i8 {
  %c100_i8 = arith.constant 100 : i8
  %c90_i8 = arith.constant 90 : i8
  %0 = arith.addi %arg0, %c100_i8 overflow<nsw> : i8
  %1 = arith.addi %0, %c90_i8 overflow<nsw> : i8
  return %1 : i8
}
