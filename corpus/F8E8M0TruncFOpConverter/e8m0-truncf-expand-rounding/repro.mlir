// RUN: mlir-opt %s --arith-expand=include-f8e8m0=true

func.func @f(%arg0: f32) -> f8E8M0FNU {
  %0 = arith.truncf %arg0 : f32 to f8E8M0FNU
  return %0 : f8E8M0FNU
}
