// RUN: mlir-opt %s --canonicalize

func.func @f() -> f32 {
  %0 = arith.constant 0x7FC00000 : f32
  %1 = arith.constant 5.0 : f32
  %2 = arith.maxnumf %1, %0 : f32
  return %2 : f32
}
