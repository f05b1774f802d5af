"""The records of IREE's `iree_tensor_ext` dialect."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("iree_tensor_ext.bitcast", may_trap=True)
op("iree_tensor_ext.{dispatch.workload.ordinal,dispatch.workgroup_count_from_slice,compute_barrier.{start,end}}")
# The dispatch tensor, its dynamic sizes, and the offsets, sizes and strides of the slice.
_SLICE = (Role.DATA, Role.DATA, Role.INDEX, Role.SIZE, Role.INDEX)
op("iree_tensor_ext.dispatch.tensor.load", may_trap=True, effects=Effect.READ, segment_roles=_SLICE)
op("iree_tensor_ext.dispatch.tensor.store", may_trap=True, effects=Effect.WRITE, segment_roles=(Role.DATA, *_SLICE))
