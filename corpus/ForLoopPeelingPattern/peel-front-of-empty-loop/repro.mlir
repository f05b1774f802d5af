// RUN: mlir-opt %s --scf-for-loop-peeling=peel-front=true

func.func @f(%arg0: i32, %arg1: i3) -> i32 {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %0 = arith.index_castui %arg1 : i3 to index
  %1 = scf.for %arg2 = %c0 to %0 step %c2 iter_args(%arg3 = %arg0) -> (i32) {
    %2 = arith.addi %arg3, %arg3 : i32
    scf.yield %2 : i32
  }
  return %1 : i32
}
