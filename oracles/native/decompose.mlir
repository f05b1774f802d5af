// Rewrites the linalg ops that no pass lowers into ops that bufferize and become loops.
!any = !transform.any_op
!pack = !transform.op<"linalg.pack">
!unpack = !transform.op<"linalg.unpack">

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !any {transform.readonly}) {
    %softmax = transform.structured.match ops{["linalg.softmax"]} in %root : (!any) -> !any
    %steps = transform.structured.decompose_interface %softmax : (!any) -> !any
    %packs = transform.structured.match ops{["linalg.pack"]} in %root : (!any) -> !pack
    %padded:3 = transform.structured.lower_pack %packs : (!pack)
        -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
    %unpacks = transform.structured.match ops{["linalg.unpack"]} in %root : (!any) -> !unpack
    %cut:4 = transform.structured.lower_unpack %unpacks : (!unpack)
        -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">,
            !transform.op<"tensor.extract_slice">)
    transform.yield
  }
}
