// RUN: mlir-opt %s --canonicalize

func.func @f() -> f4E2M1FN {
  %0 = arith.constant 0x7F800000 : f32
  %1 = arith.truncf %0 : f32 to f4E2M1FN
  return %1 : f4E2M1FN
}
