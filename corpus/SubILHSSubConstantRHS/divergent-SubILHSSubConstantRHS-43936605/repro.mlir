// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: i32) -> i32 {
  %c-2147483648_i32 = arith.constant -2147483648 : i32
  %0 = arith.subi %arg0, %c-2147483648_i32 overflow<nuw> : i32
  %1 = arith.subi %c-2147483648_i32, %0 overflow<nuw> : i32
  return %1 : i32
}
