// RUN: mlir-opt %s --canonicalize

func.func @f(%arg0: f16) -> f32 {
  %0 = arith.bitcast %arg0 : f16 to i16
  %1 = arith.bitcast %0 : i16 to bf16
  %2 = arith.extf %1 : bf16 to f32
  return %2 : f32
}
