// RUN: mlir-opt %s --math-expand-ops

func.func @f(%arg0: f32) -> f32 {
  %0 = math.ceil %arg0 : f32
  return %0 : f32
}
