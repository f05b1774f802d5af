// RUN: mlir-opt %s --canonicalize

func.func @f() -> f32 {
  %cst = arith.constant 0x7FC00000 : f32
  %cst_0 = arith.constant 5.000000e+00 : f32
  %0 = arith.maxnumf %cst_0, %cst : f32
  return %0 : f32
}
