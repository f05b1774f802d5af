// RUN: mlir-opt %s '--arith-expand=include-bf16=true include-f4e2m1=true include-f8e8m0=true'

func.func @f(%arg0: f32, %arg1: f32) -> f32 {
  %0 = arith.maximumf %arg0, %arg1 : f32
  return %0 : f32
}
