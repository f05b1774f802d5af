"""The `vector` ops that read and write tensors. A write returns the new tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import TensorType, shape_of
from mxfuzz.oracles.dialects.vector import enclosing_mask
from mxfuzz.oracles.dialects.vector_memory import Transfer, repeats
from mxfuzz.oracles.machine import tensors
from mxfuzz.oracles.machine.access import numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, overload, width_of
from mxfuzz.oracles.machine.tensors import expanded, sizes_of, tensor_type
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, all_lanes, merge, of_kind, signed
from mxfuzz.oracles.machine.views import index_lanes


def _on_tensor(name: str) -> Callable[[Form], bool]:
    return lambda form: form.name == name and any(isinstance(type_, TensorType) for type_ in form.operands)


@overload(_on_tensor("vector.transfer_read"))
def transfer_read(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    shape, (_, at, padding, mask) = shape_of(spec.result), spec.segments()
    transfer = Transfer(spec, shape)

    def run(m: Machine, *operands: Runtime) -> Lanes:
        outer, start = enclosing_mask(m), numbers(m, all_lanes(operands[at]))
        indices, active = transfer.locate(
            m, start, index_lanes(sizes_of(operands[0])), [*all_lanes(operands[mask]), outer]
        )
        value = expanded(tensors.read(m, operands[0], indices, active), shape)
        if active is not None:
            value = merge(active, value, expanded(of_kind(Lanes, operands[padding.start]), shape))
        return m.allow(value, transfer.by_vector_axes(outer.bits == 0)) if outer else value

    return run


@overload(_on_tensor("vector.transfer_write"))
def transfer_write(spec: Spec) -> Kernel:
    tensor_type(spec.operands[1])
    transfer, (_, _, at, mask) = Transfer(spec, shape_of(spec.operands[0])), spec.segments()

    def run(m: Machine, *operands: Runtime) -> Runtime:
        masks = [*all_lanes(operands[mask]), enclosing_mask(m)]
        indices, active = transfer.locate(
            m, numbers(m, all_lanes(operands[at])), index_lanes(sizes_of(operands[1])), masks
        )
        return tensors.write(m, operands[1], indices, of_kind(Lanes, operands[0]), active)

    return run


def _locate(
    m: Machine, spec: Spec, tensor: Runtime, operands: Sequence[Lanes], outer: Lanes | None
) -> tuple[list[Array], Array]:
    """The indices and the active lanes of a gather or scatter.

    The vectorizer makes offsets that run on past the end of a row, so a target's count in row-major order.
    """
    *at, offsets, mask, _ = operands
    active = m.known(mask, "a mask").view(bool) & (m.known(outer, "a mask").view(bool) if outer else True)
    indices, sizes = numbers(m, at), sizes_of(tensor)
    indices[-1] = indices[-1] + signed(m.known(offsets, "an index", active), width_of(spec.operands[-3])).astype(
        np.int64
    )
    for dim in reversed(range(1, len(indices))) if not m.latitude else ():
        carry, indices[dim] = np.divmod(indices[dim], np.maximum(sizes[dim], 1))
        indices[dim - 1] = indices[dim - 1] + carry
    return indices, active


@overload(_on_tensor("vector.gather"))
def gather(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    spec.ignore("alignment")

    def run(m: Machine, tensor: Runtime, *operands: Lanes) -> Lanes:
        outer = enclosing_mask(m)
        indices, active = _locate(m, spec, tensor, operands, outer)
        result = merge(active, tensors.read(m, tensor, indices, active), operands[-1])
        return m.allow(result, outer.bits == 0) if outer else result

    return run


@overload(_on_tensor("vector.scatter"))
def scatter(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    spec.ignore("alignment")

    def run(m: Machine, tensor: Runtime, *operands: Lanes) -> Runtime:
        indices, active = _locate(m, spec, tensor, operands, enclosing_mask(m))
        if m.latitude:
            m.undefined_if(repeats(indices[-1], active), "a scatter with duplicate indices")
        return tensors.write(m, tensor, indices, operands[-1], active)

    return run
