module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %sm = transform.structured.match ops{["linalg.softmax"]} in %root : (!transform.any_op) -> !transform.any_op
    %d = transform.structured.decompose_interface %sm : (!transform.any_op) -> !transform.any_op
    %pk = transform.structured.match ops{["linalg.pack"]} in %root : (!transform.any_op) -> !transform.op<"linalg.pack">
    transform.foreach %pk : !transform.op<"linalg.pack"> { ^bb0(%o: !transform.op<"linalg.pack">):
    %p:3 = transform.structured.lower_pack %o : (!transform.op<"linalg.pack">) -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">) }
    %up = transform.structured.match ops{["linalg.unpack"]} in %root : (!transform.any_op) -> !transform.op<"linalg.unpack">
    transform.foreach %up : !transform.op<"linalg.unpack"> { ^bb0(%o: !transform.op<"linalg.unpack">):
    %u:4 = transform.structured.lower_unpack %o : (!transform.op<"linalg.unpack">) -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">) }
    %all = transform.structured.match ops{["linalg.generic", "linalg.matmul", "linalg.quantized_matmul", "linalg.reduce", "linalg.conv_2d_nhwc_hwcf", "linalg.conv_1d_nwc_wcf","linalg.pooling_nhwc_max", "linalg.transpose"]} in %root : (!transform.any_op) -> !transform.any_op
    %t, %l:2 = transform.structured.tile_using_for %all tile_sizes [2, 3] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.foreach %t : !transform.any_op { ^bb0(%o: !transform.any_op):
    transform.sequence %o : !transform.any_op failures(suppress) { ^bb0(%x: !transform.any_op): transform.structured.vectorize %x vector_sizes [2, 3] {vectorize_nd_extract} : !transform.any_op }
    }
    %mm = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %t2, %l2 = transform.structured.tile_using_for %mm tile_sizes [0, 0, 3] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.structured.vectorize %t2 vector_sizes [2, 3, 3] : !transform.any_op
    transform.yield
  }
}
