// RUN: mlir-opt %s '--convert-arith-to-amdgpu=chipset=gfx950 saturate-fp8-truncf=true'

func.func @f(%arg0: vector<f32>) -> vector<f8E4M3FN> {
  %0 = arith.truncf %arg0 : vector<f32> to vector<f8E4M3FN>
  return %0 : vector<f8E4M3FN>
}
