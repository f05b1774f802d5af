// RUN: mlir-opt %s '--arith-expand=include-bf16=true include-f4e2m1=true include-f8e8m0=true'

func.func @f(%arg0: f8E8M0FNU) -> f64 {
  %0 = arith.constant 1.0 : f4E2M1FN
  %1 = arith.scaling_extf %0, %arg0 : f4E2M1FN, f8E8M0FNU to f64
  return %1 : f64
}
