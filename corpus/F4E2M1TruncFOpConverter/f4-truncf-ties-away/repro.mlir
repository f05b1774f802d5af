// RUN: mlir-opt %s --arith-expand=include-f4e2m1=true

func.func @f(%arg0: f32) -> f4E2M1FN {
  %0 = arith.truncf %arg0 : f32 to f4E2M1FN
  return %0 : f4E2M1FN
}
