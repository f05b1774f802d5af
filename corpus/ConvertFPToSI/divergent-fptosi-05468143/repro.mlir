// RUN: mlir-opt %s --arith-emulate-wide-int=widest-int-supported=32

func.func @f(%arg0: f4E2M1FN) -> i64 {
  %0 = arith.fptosi %arg0 : f4E2M1FN to i64
  return %0 : i64
}
