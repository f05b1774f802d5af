"""The raw buffer instructions of `rocdl`. Their last operands are the descriptor, offset, soffset and cache bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.types import Type, shape_of
from mxfuzz.oracles.amd.buffers import Resource, describe
from mxfuzz.oracles.dialects.amdgpu_buffers import ATOMICS, updater
from mxfuzz.oracles.dialects.llvm_memory import HINTS, atomic
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import lane_offsets
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import Lanes, Runtime, Unsupported, all_lanes, of_kind, repack

# Of the cache bits, only this one changes where an access goes.
_SWIZZLED = 8


@meaning("rocdl.make.buffer.rsrc")
def make_resource(spec: Spec) -> Kernel:
    return describe


def _from_words(m: Machine, words: Lanes) -> Resource:
    """Read a buffer descriptor from a `vector<4xi32>` or an i128."""
    halves = repack(words, 32 if words.bits.ndim > 1 else 128, 16, (8,))

    def field(low: int, high: int) -> Lanes:
        return repack(halves.move(lambda a: a[low // 16 : high // 16]), 16, high - low, ())

    return describe(m, field(0, 48), field(48, 64), field(64, 96), field(96, 128))


def _addressing(spec: Spec, type_: Type, values: int) -> Callable[[Machine, Sequence[Runtime]], Resource]:
    """Make a function from an op's operands, of which the first `values` are data, to the pointer that it accesses."""
    if width_of(type_) not in (8, 16, 32, 64) and (width_of(type_) > 8 or shape_of(type_)):
        raise Unsupported(f"{spec.name} of {type_}")
    spec.ignore(*HINTS)
    # The cache bits are an operand up to MLIR 22, and a property later.
    given = spec.integer("aux", 0)

    def run(m: Machine, operands: Sequence[Runtime]) -> Resource:
        descriptor, (offset, soffset, *cache) = operands[values], all_lanes(operands[values + 1 :])
        if np.count_nonzero((cache[0].bits if cache else given) & _SWIZZLED):
            raise Unsupported("a swizzled buffer access")
        buffer = descriptor if isinstance(descriptor, Resource) else _from_words(m, of_kind(Lanes, descriptor))
        return buffer._replace(offset=offset, soffset=soffset)

    return run


@meaning("rocdl.raw.ptr.buffer.load", "rocdl.raw.buffer.load")
def load(spec: Spec) -> Kernel:
    pointer, offsets, width = _addressing(spec, spec.result, 0), lane_offsets(spec.result), width_of(spec.result)
    return lambda m, *operands: pointer(m, operands).read(m, offsets, width)


@meaning("rocdl.raw.ptr.buffer.store", "rocdl.raw.buffer.store")
def store(spec: Spec) -> Kernel:
    pointer, offsets = _addressing(spec, spec.operands[0], 1), lane_offsets(spec.operands[0])
    return lambda m, *operands: pointer(m, operands).write(m, offsets, operands[0])


def update_atomically(spec: Spec, name: str) -> Kernel:
    type_ = spec.operands[0]
    pointer, update = _addressing(spec, type_, 2 if name == "cmpswap" else 1), atomic(type_, updater(name, type_))
    return lambda m, *operands: update(m, pointer(m, operands), *operands)


for _name in (*ATOMICS, "cmpswap"):
    _names = f"rocdl.raw.ptr.buffer.atomic.{_name}", f"rocdl.raw.buffer.atomic.{_name}"
    meaning(*_names)(partial(update_atomically, name=_name))
