// RUN: mlir-opt %s --arith-int-range-narrowing=int-bitwidths-supported=8,16,32

func.func @f(%arg0: i32) -> i32 {
  %0 = arith.constant 33 : i32
  %1 = arith.constant -128 : i32
  %2 = arith.maxui %arg0, %1 : i32
  %3 = arith.remui %2, %0 : i32
  return %3 : i32
}
