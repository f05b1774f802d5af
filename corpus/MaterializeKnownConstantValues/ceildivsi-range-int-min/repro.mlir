// RUN: mlir-opt %s --int-range-optimizations

func.func @f() -> i32 {
  %c-2147483648_i32 = arith.constant -2147483648 : i32
  %c3_i32 = arith.constant 3 : i32
  %0 = arith.ceildivsi %c-2147483648_i32, %c3_i32 : i32
  return %0 : i32
}
