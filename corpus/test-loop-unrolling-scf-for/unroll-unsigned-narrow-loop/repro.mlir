// RUN: mlir-opt %s --test-loop-unrolling=unroll-factor=2

func.func @f(%arg0: i32) -> i32 {
  %c125_i8 = arith.constant 125 : i8
  %c-128_i8 = arith.constant -128 : i8
  %c1_i8 = arith.constant 1 : i8
  %0 = scf.for unsigned %arg1 = %c125_i8 to %c-128_i8 step %c1_i8 iter_args(%arg2 = %arg0) -> (i32)  : i8 {
    %1 = arith.addi %arg2, %arg2 : i32
    scf.yield %1 : i32
  }
  return %0 : i32
}
