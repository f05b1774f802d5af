// RUN: mlir-opt %s '--arith-expand=include-f8e8m0=true include-f4e2m1=true'

func.func @f(%arg0: f4E2M1FN, %arg1: f32) -> f32 {
  %0 = arith.scaling_extf %arg0, %arg1 : f4E2M1FN, f32 to f32
  return %0 : f32
}
