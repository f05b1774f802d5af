// RUN: mlir-opt %s --int-range-optimizations

func.func @f() -> i32 {
  %0 = arith.constant -2147483648 : i32
  %1 = arith.constant 3 : i32
  %2 = arith.ceildivsi %0, %1 : i32
  return %2 : i32
}
