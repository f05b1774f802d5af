"""How a kernel of IREE gets its buffers, push constants and place in the launch, before it is lowered to `llvm`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mxfuzz.oracles.dialects.launch import THREAD
from mxfuzz.oracles.machine.access import memref_type, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, size_of
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.values import Lanes, Unsupported, full, wrap
from mxfuzz.oracles.machine.views import contiguous

_QUERIES = {"id": "gpu.block_id", "count": "gpu.grid_dim", "size": "gpu.block_dim"}


class Interface(NamedTuple):
    """A launch puts this in `Machine.state`."""

    bindings: Sequence[Lanes]
    constants: Sequence[Lanes]


def _interface(m: Machine) -> Interface:
    if Interface not in m.state:
        raise Unsupported(f"{m.op.name} outside a launch")
    found: Interface = m.state[Interface]
    return found


@meaning("hal.interface.binding.subspan")
def subspan(spec: Spec) -> Kernel:
    type_, binding, (offset, dynamic) = memref_type(spec.result), spec.integer("binding"), spec.segments()
    spec.ignore(*spec.unread)

    def run(m: Machine, *operands: Lanes) -> View:
        pointer, given = _interface(m).bindings[binding], iter(numbers(m, operands[dynamic], "a size"))
        view = contiguous(pointer, pointer, [next(given) if size is None else np.array([size]) for size in type_.shape])
        start = sum(numbers(m, operands[offset]), np.zeros(1, np.int64)) // size_of(type_.element)
        stated = zip(type_.strided.strides, view.strides, strict=True)
        strides = tuple(dense if stride is None else full(stride, 64) for stride, dense in stated)
        return view._replace(offset=Lanes(wrap(start, 64)), strides=strides)

    return run


@meaning("hal.interface.constant.load")
def push_constant(spec: Spec) -> Kernel:
    ordinal = spec.integer("ordinal")
    spec.ignore(*spec.unread)
    return lambda m: _interface(m).constants[ordinal]


@meaning(*(f"hal.interface.workgroup.{name}" for name in _QUERIES))
def workgroup(spec: Spec) -> Kernel:
    query, axis = _QUERIES[spec.name.rpartition(".")[2]], spec.integer("dimension")
    spec.ignore("upper_bound")

    def run(m: Machine) -> Lanes:
        _interface(m)
        return Lanes(wrap(m.state[THREAD][query][axis], 64))

    return run
