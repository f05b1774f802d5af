// RUN: mlir-opt %s --affine-loop-coalescing

func.func @f(%arg0: i32, %arg1: i2) -> i32 {
  %c1 = arith.constant 1 : index
  %0 = arith.index_castui %arg1 : i2 to index
  %1 = scf.for %arg2 = %c1 to %0 step %c1 iter_args(%arg3 = %arg0) -> (i32) {
    %2 = scf.for %arg4 = %c1 to %0 step %c1 iter_args(%arg5 = %arg3) -> (i32) {
      %3 = arith.addi %arg5, %arg5 : i32
      scf.yield %3 : i32
    }
    scf.yield %2 : i32
  }
  return %1 : i32
}
