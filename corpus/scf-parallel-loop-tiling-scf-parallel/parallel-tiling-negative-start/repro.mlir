// RUN: mlir-opt %s '--scf-parallel-loop-tiling=parallel-loop-tile-sizes=2 no-min-max-bounds=true'

func.func @f(%arg0: memref<3xi8>, %arg1: i8) {
  %c-1 = arith.constant -1 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.parallel (%arg2) = (%c-1) to (%c2) step (%c1) {
    %0 = arith.addi %arg2, %c1 : index
    memref.store %arg1, %arg0[%0] : memref<3xi8>
    scf.reduce 
  }
  return
}
