// RUN: mlir-opt %s --affine-loop-fusion

func.func private @poke(%arg0: memref<4xi32>, %arg1: i32) {
  %c1 = arith.constant 1 : index
  memref.store %arg1, %arg0[%c1] : memref<4xi32>
  return
}
func.func @f(%arg0: memref<4xi32>, %arg1: memref<4xi32>, %arg2: memref<4xi32>, %arg3: i32) {
  affine.for %arg4 = 0 to 4 {
    %0 = affine.load %arg0[%arg4] : memref<4xi32>
    affine.store %0, %arg1[%arg4] : memref<4xi32>
  }
  call @poke(%arg1, %arg3) : (memref<4xi32>, i32) -> ()
  affine.for %arg4 = 0 to 4 {
    %0 = affine.load %arg1[%arg4] : memref<4xi32>
    affine.store %0, %arg2[%arg4] : memref<4xi32>
  }
  return
}
