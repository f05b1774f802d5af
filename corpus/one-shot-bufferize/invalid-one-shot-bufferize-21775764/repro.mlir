// RUN: iree-opt %s '--one-shot-bufferize=bufferize-function-boundaries=true allow-return-allocs-from-loops=true analysis-heuristic=top-down'

func.func @f(%arg0: tensor<1x1x1x1xi32>) -> tensor<?x?x1xi32> {
  %c0 = arith.constant 0 : index
  %extracted_slice = tensor.extract_slice %arg0[%c0, 0, %c0, %c0] [%c0, %c0, 1, 1] [1, 1, 1, 1] : tensor<1x1x1x1xi32> to tensor<?x?x1xi32>
  return %extracted_slice : tensor<?x?x1xi32>
}
