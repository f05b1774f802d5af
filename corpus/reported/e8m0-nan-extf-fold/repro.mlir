// RUN: mlir-opt %s --canonicalize

func.func @f() -> f32 {
  %0 = arith.constant 0xFF : f8E8M0FNU
  %1 = arith.extf %0 : f8E8M0FNU to f32
  return %1 : f32
}
