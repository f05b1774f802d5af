// RUN: mlir-opt %s --scf-for-loop-range-folding

func.func @f(%arg0: index) -> index {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %0 = scf.for %arg1 = %c2 to %c4 step %c1 iter_args(%arg2 = %arg0) -> (index) {
    %1 = arith.muli %arg1, %c4 : index
    %2 = arith.addi %arg2, %1 : index
    scf.yield %2 : index
  }
  return %0 : index
}
