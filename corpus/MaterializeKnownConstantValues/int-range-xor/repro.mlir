// RUN: mlir-opt %s --int-range-optimizations

func.func @f(%arg0: i1) -> i1 {
  %c1_i8 = arith.constant 1 : i8
  %c3_i8 = arith.constant 3 : i8
  %0 = arith.extui %arg0 : i1 to i8
  %1 = arith.addi %0, %c1_i8 : i8
  %2 = arith.xori %1, %c1_i8 : i8
  %3 = arith.cmpi ult, %2, %c3_i8 : i8
  return %3 : i1
}
