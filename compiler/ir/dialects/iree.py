"""The records of IREE's `hal`, `flow`, `iree_codegen`, `iree_gpu`, `iree_linalg_ext` and `iree_vector_ext` dialects."""

from mxfuzz.compiler.ir.facts import Effect, Role, op

op("hal.interface.{binding.subspan,constant.load}", "hal.interface.workgroup.{id,count,size}")
op(
    "hal.executable",
    "hal.executable.{variant,variant_end,export}",
    "hal.executable_end",
    "iree_codegen.dispatch_config",
)
op("{hal,flow}.return", "iree_{codegen,gpu,linalg_ext}.yield", terminator=True)

op("flow.tensor.{clone,tie_shape,barrier,transfer}", "flow.dispatch.region", "iree_gpu.barrier_region")
op("flow.tensor.{empty,splat}", may_trap=True, index_operands=Role.SIZE)
op("flow.tensor.reshape", may_trap=True, segment_roles=(Role.DATA, Role.DATA, Role.SIZE))
op("flow.dispatch")

op("iree_codegen.{swizzle_hint,fusion_barrier}", "iree_vector_ext.to_layout", same_sizes=True)
op("iree_codegen.index_hint", "iree_gpu.{value_barrier,buffer_resource_cast}")
op("iree_codegen.load_from_buffer", may_trap=True, same_sizes=True, effects=Effect.READ)
op("iree_codegen.store_to_buffer", may_trap=True, same_sizes=True, effects=Effect.WRITE)
op("iree_linalg_ext.scan", may_trap=True, effects=Effect.READ | Effect.WRITE, hides_arithmetic=True)
