// RUN: mlir-opt %s '--async-parallel-for=async-dispatch=false num-workers=1'

func.func @f(%arg0: memref<1xi8>, %arg1: i8, %arg2: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = arith.index_castui %arg2 : i1 to index
  scf.parallel (%arg3, %arg4) = (%c1, %c1) to (%0, %0) step (%c1, %c1) {
    memref.store %arg1, %arg0[%c0] : memref<1xi8>
    scf.reduce 
  }
  return
}
