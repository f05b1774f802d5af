// RUN: mlir-opt %s --test-scf-uplift-while-to-for

func.func @f(%arg0: i3) -> index {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %0 = arith.index_castui %arg0 : i3 to index
  %1 = scf.while (%arg1 = %c0) : (index) -> index {
    %2 = arith.cmpi slt, %arg1, %0 : index
    scf.condition(%2) %arg1 : index
  } do {
  ^bb0(%arg1: index):
    %2 = arith.addi %arg1, %c3 : index
    scf.yield %2 : index
  }
  return %1 : index
}
