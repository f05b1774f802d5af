// RUN: mlir-opt %s --loop-invariant-code-motion

func.func @f(%arg0: i32, %arg1: i3) -> i32 {
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %0 = arith.extui %arg1 : i3 to i32
  %1 = scf.for %arg2 = %c0_i32 to %0 step %c1_i32 iter_args(%arg3 = %c1_i32) -> (i32)  : i32 {
    %2 = arith.remui %arg0, %0 : i32
    %3 = arith.addi %arg3, %2 : i32
    scf.yield %3 : i32
  }
  return %1 : i32
}
