// RUN: mlir-opt %s --test-expand-math

func.func @f(%arg0: f32) -> f32 {
  %0 = math.floor %arg0 : f32
  return %0 : f32
}
