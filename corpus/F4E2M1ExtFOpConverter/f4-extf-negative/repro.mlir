// RUN: mlir-opt %s --arith-expand=include-f4e2m1=true

func.func @f(%arg0: f4E2M1FN) -> f32 {
  %0 = arith.extf %arg0 : f4E2M1FN to f32
  return %0 : f32
}
