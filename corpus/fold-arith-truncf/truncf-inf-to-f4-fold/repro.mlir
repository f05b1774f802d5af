// RUN: mlir-opt %s --canonicalize

func.func @f() -> f4E2M1FN {
  %cst = arith.constant 0x7F800000 : f32
  %0 = arith.truncf %cst : f32 to f4E2M1FN
  return %0 : f4E2M1FN
}
