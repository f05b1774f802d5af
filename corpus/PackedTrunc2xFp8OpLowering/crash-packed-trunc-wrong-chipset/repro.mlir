// RUN: mlir-opt %s --convert-amdgpu-to-rocdl=chipset=gfx942

func.func @f(%arg0: f32, %arg1: f32) -> vector<4xf8E4M3FN> {
  %0 = amdgpu.packed_trunc_2xfp8 %arg0, %arg1 into undef[word 0] : f32 to vector<4xf8E4M3FN>
  return %0 : vector<4xf8E4M3FN>
}
