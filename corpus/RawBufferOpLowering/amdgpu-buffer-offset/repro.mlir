// RUN: mlir-opt %s --convert-amdgpu-to-rocdl=chipset=gfx90a

func.func @f(%arg0: i32, %arg1: memref<2xi32, strided<[1], offset: 2>>) -> i32 {
  %0 = amdgpu.raw_buffer_load %arg1[%arg0] : memref<2xi32, strided<[1], offset: 2>>, i32 -> i32
  return %0 : i32
}
