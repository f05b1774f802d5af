// RUN: mlir-opt %s --test-scalar-vector-transfer-lowering=allow-multiple-uses=true

func.func @f(%arg0: memref<2x3x2xi32>, %arg1: vector<1xi32>, %arg2: vector<1xi1>) {
  %c0 = arith.constant 0 : index
  vector.mask %arg2 { vector.transfer_write %arg1, %arg0[%c0, %c0, %c0] {in_bounds = [true]} : vector<1xi32>, memref<2x3x2xi32> } : vector<1xi1>
  return
}
