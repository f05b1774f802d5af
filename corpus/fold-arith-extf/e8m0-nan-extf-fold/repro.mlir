// RUN: mlir-opt %s --canonicalize

func.func @f() -> f32 {
  %cst = arith.constant 0xFF : f8E8M0FNU
  %0 = arith.extf %cst : f8E8M0FNU to f32
  return %0 : f32
}
