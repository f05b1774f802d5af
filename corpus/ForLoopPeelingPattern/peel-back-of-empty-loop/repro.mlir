// RUN: mlir-opt %s --scf-for-loop-peeling

func.func @f(%arg0: i32, %arg1: i3) -> i32 {
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %0 = arith.index_castui %arg1 : i3 to index
  %1 = scf.for %arg2 = %c4 to %0 step %c3 iter_args(%arg3 = %arg0) -> (i32) {
    %2 = arith.addi %arg3, %arg3 : i32
    scf.yield %2 : i32
  }
  return %1 : i32
}
