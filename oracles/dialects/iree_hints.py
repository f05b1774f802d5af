"""IREE's ops that only guide or stop an optimization, and the `flow` ops that make and reshape tensors."""

from __future__ import annotations

from mxfuzz.oracles.dialects import arith, control, tensor
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.tensors import tensor_type
from mxfuzz.oracles.machine.values import Lanes, Runtime, all_lanes, spread, wrap

meaning("flow.return", "iree_gpu.yield", "iree_linalg_ext.yield")(control.yields)
meaning("util.unfoldable_constant")(arith.constant)
meaning("flow.tensor.empty")(tensor.empty)
meaning("flow.tensor.splat")(tensor.splat)


@meaning("iree_codegen.swizzle_hint", "iree_codegen.fusion_barrier", "iree_codegen.index_hint")
@meaning("iree_gpu.value_barrier", "iree_gpu.buffer_resource_cast", "iree_vector_ext.to_layout")
@meaning("iree_tensor_ext.compute_barrier.start", "iree_tensor_ext.compute_barrier.end")
@meaning("iree_tensor_ext.dispatch.workload.ordinal")
@meaning("flow.tensor.clone", "flow.tensor.tie_shape", "flow.tensor.barrier", "flow.tensor.transfer")
def hint(spec: Spec) -> Kernel:
    """The results are the first operands. The other operands and all attributes only describe them."""
    spec.ignore(*spec.form.attrs)
    return lambda m, *operands: list(operands[: len(spec.results)])


@meaning("iree_gpu.barrier_region")
def barrier_region(spec: Spec) -> Kernel:
    return lambda m, *operands: m.run(m.op.regions[0], operands)


@meaning("flow.dispatch.region")
def dispatch_region(spec: Spec) -> Kernel:
    """Its second region only counts workgroups."""
    spec.ignore("operandSegmentSizes")
    return lambda m, *sizes: m.run(m.op.regions[0])


@meaning("flow.tensor.reshape")
def reshape(spec: Spec) -> Kernel:
    shape, given = tensor_type(spec.result).shape, spec.segments()[2]

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        return tensor.one_tensor(m, spec, operands[:1], filled(m, shape, all_lanes(operands[given])), tensor.to_sizes)

    return run


@meaning("util.align")
def align(spec: Spec) -> Kernel:
    """Rounds up to a multiple of a power of two."""
    width = width_of(spec.result)

    def run(m: Machine, value: Lanes, alignment: Lanes) -> Lanes:
        low = wrap(m.known(alignment, "an alignment") - 1, width)
        m.undefined_if((alignment.bits == 0) | (alignment.bits & low != 0), "an alignment that is no power of two")
        return Lanes(wrap((value.bits + low) & ~low, width), spread(value))

    return run


@meaning("util.call")
def call(spec: Spec) -> Kernel:
    spec.ignore("tied_operands")
    return control.call(spec)
