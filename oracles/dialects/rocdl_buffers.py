"""The raw buffer instructions of `rocdl`. Their last operands are the descriptor, offset, soffset and cache bits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from compiler.ir.types import Type, shape_of
from oracles.amd.buffers import Resource, describe
from oracles.dialects.amdgpu_buffers import ATOMICS, updater
from oracles.dialects.llvm_memory import HINTS, atomic
from oracles.machine import Machine
from oracles.memory import lane_offsets
from oracles.registry import Kernel, Spec, meaning, width_of
from oracles.values import Array, Lanes, Unsupported, repack

# Of the cache bits, only this one changes where an access goes.
_SWIZZLED = 8


@meaning("rocdl.make.buffer.rsrc")
def make_resource(spec: Spec) -> Kernel:
    return describe


def _from_words(m: Machine, words: Lanes) -> Resource:
    """A descriptor as `vector<4xi32>` or i128."""
    halves = repack(words, 32 if words.bits.ndim > 1 else 128, 16, (8,))

    def field(low: int, high: int) -> Lanes:
        return repack(halves.move(lambda a: a[low // 16 : high // 16]), 16, high - low, ())

    return describe(m, field(0, 48), field(48, 64), field(64, 96), field(96, 128))


def _pointer(m: Machine, operands: Sequence[Any]) -> Resource:
    descriptor, offset, soffset, cache = operands[-4:]
    if np.count_nonzero(cache.bits & _SWIZZLED):
        raise Unsupported("a swizzled buffer access")
    buffer = descriptor if isinstance(descriptor, Resource) else _from_words(m, descriptor)
    return buffer._replace(offset=offset, soffset=soffset)


def _offsets(spec: Spec, type_: Type) -> Array:
    spec.ignore(*HINTS)
    if width_of(type_) not in (8, 16, 32, 64) and (width_of(type_) > 8 or shape_of(type_)):
        raise Unsupported(f"{spec.name} of {type_}")
    return lane_offsets(type_)


@meaning("rocdl.raw.ptr.buffer.load", "rocdl.raw.buffer.load")
def load(spec: Spec) -> Kernel:
    offsets, width = _offsets(spec, spec.result), width_of(spec.result)
    return lambda m, *operands: _pointer(m, operands).read(m, offsets, width)


@meaning("rocdl.raw.ptr.buffer.store", "rocdl.raw.buffer.store")
def store(spec: Spec) -> Kernel:
    offsets = _offsets(spec, spec.operands[0])
    return lambda m, value, *operands: _pointer(m, operands).write(m, offsets, value)


def update_atomically(spec: Spec, name: str) -> Kernel:
    spec.ignore(*HINTS)
    update = atomic(spec.operands[0], updater(name, spec.operands[0]))
    return lambda m, *operands: update(m, _pointer(m, operands), *operands[:-4])


for _name in (*ATOMICS, "cmpswap"):
    _names = f"rocdl.raw.ptr.buffer.atomic.{_name}", f"rocdl.raw.buffer.atomic.{_name}"
    meaning(*_names)(partial(update_atomically, name=_name))
