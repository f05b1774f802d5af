"""The buffer ops of `amdgpu`. A target runs the hardware's range check; a source promises only what the op says."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.types import MemRefType, Type, shape_of
from mxfuzz.oracles.amd.buffers import Resource
from mxfuzz.oracles.dialects.llvm import borrowed
from mxfuzz.oracles.dialects.llvm_memory import swap_if_equal
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, atomically, lane_offsets, size_of
from mxfuzz.oracles.machine.registry import Kernel, LaneKernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Runtime,
    Unsupported,
    all_lanes,
    full,
    of_kind,
    signed,
    spread,
    wrap,
)

# A memref gives a sub-byte element a byte, but a lowering may take it as packed. Only the first is then in one place.
SUB_BYTE = "sub-byte-buffer", ("bytes", "packed")


def _element_size(type_: Type) -> int:
    if not isinstance(type_, MemRefType) or "fat_raw_buffer" in (type_.space or ""):
        raise Unsupported(f"a buffer descriptor for {type_}")
    return size_of(type_.element)


def _dims(view: View) -> list[tuple[Array, Array]]:
    return [(signed(n.bits, 64), signed(step.bits, 64)) for n, step in zip(view.sizes, view.strides, strict=True)]


def _resource(view: View, size: int, from_offset: bool) -> Resource:
    """The buffer resource of a memref.

    Its bound is one byte count, the largest size times stride, and so covers the padding between rows.
    """
    records = reduce(np.maximum, [n * step for n, step in _dims(view)] or [np.ones(1, np.int64)]) * size
    start = of_kind(Lanes, view.aligned)
    base = Lanes(start.bits + view.offset.bits * size, spread(start, view.offset))
    return Resource(base if from_offset else start, Lanes(wrap(records, 32)))


@meaning("amdgpu.fat_raw_buffer_cast")
def fat_cast(spec: Spec) -> Kernel:
    size, reset, valid_bytes = _element_size(spec.operands[0]), spec.has("resetOffset"), spec.segments()[1]
    if width_of(spec.result) % 8:
        raise Unsupported(f"a fat pointer to {spec.operands[0]}, whose elements a lowering may take as packed")
    # Only RDNA chips can switch the check off.
    spec.ignore("boundsCheck")

    def run(m: Machine, *operands: Runtime) -> View:
        view = of_kind(View, operands[0])
        pointer = _resource(view, size, reset)
        for given in all_lanes(operands[valid_bytes]):
            m.undefined_if((given.bits >> 32 != 0) & m.latitude, "a buffer size that does not fit 32 bits")
            pointer = pointer._replace(records=Lanes(wrap(given.bits, 32), given.marks))
        return View(pointer, pointer, full(0, 64) if reset else view.offset, view.sizes, view.strides)

    return run


class _Access(NamedTuple):
    """One access to a buffer.

    In a source, `mask` is where it is surely in range, and `unsure` where chips and lowerings may differ.
    """

    buffer: Resource
    offsets: Array
    mask: Array | None = None
    unsure: Array = np.zeros(1, bool)

    def read(self, m: Machine, width: int) -> Lanes:
        return m.allow(self.buffer.read(m, self.offsets, width, self.mask), self.unsure)

    def write(self, m: Machine, value: Lanes) -> None:
        m.undefined_if(self.unsure, "a buffer store that is neither in range nor out of it")
        self.buffer.write(m, self.offsets, value, self.mask)


def _addressing(spec: Spec, type_: Type) -> Callable[[Machine, Sequence[Runtime]], _Access]:
    """Make a function from an op's operands to its access of a value of `type_`."""
    *_, memref, indices, sgpr = spec.segments()
    size, extra = _element_size(spec.operands[memref.start]), spec.integer("indexOffset", 0)
    checked = spec.get("boundsCheck") is None or spec.has("boundsCheck")
    lanes, total = lane_offsets(type_), size * math.prod(shape_of(type_))

    def run(m: Machine, operands: Sequence[Runtime]) -> _Access:
        view, zero = of_kind(View, operands[memref.start]), np.zeros(1, np.int64)
        at, shift = (
            [signed(m.known(v, "an index"), 32) + zero for v in all_lanes(operands[group])] for group in (indices, sgpr)
        )
        dims, soffset = _dims(view), sum(shift, zero) * size
        start = sum((index * step for index, (_, step) in zip(at, dims, strict=True)), zero + extra) * size
        buffer = _resource(view, size, from_offset=True)._replace(soffset=Lanes(wrap(soffset, 32)))
        if not m.latitude:
            return _Access(buffer, start + lanes)
        end = sum(((n - 1) * step for n, step in dims), zero + 1) * size
        inside = (start >= 0) & (soffset >= 0) & (start + soffset + total <= end)
        for index, (n, _) in zip(at, dims, strict=True):
            inside = inside & (index >= 0) & (index < n)
        # Offsets wrap at 32 bits, and `sgprOffset` "may or may not" count in the check.
        outside = (start >= buffer.records.bits) | ((start + total <= 0) & (soffset == 0))
        outside = outside & (np.abs(start) + soffset < 1 << 31) & (soffset >= 0)
        m.undefined_if(~inside & (not checked), "an unchecked buffer access out of range")
        unsure = ~inside & ~outside
        if width_of(type_) % 8 and m.unknown(*SUB_BYTE) == "packed":
            unsure = unsure | (start + soffset + lanes + signed(view.offset.bits, 64) != 0)
        return _Access(buffer, start + lanes, inside, unsure)

    return run


@meaning("amdgpu.raw_buffer_load")
def load(spec: Spec) -> Kernel:
    address, width = _addressing(spec, spec.result), width_of(spec.result)
    return lambda m, *operands: address(m, operands).read(m, width)


@meaning("amdgpu.raw_buffer_store")
def store(spec: Spec) -> Kernel:
    address = _addressing(spec, spec.operands[0])
    return lambda m, *operands: address(m, operands).write(m, operands[0])


# What each atomic does with the old value and its operand.
ATOMICS = {"fadd": "arith.addf", "fmax": "arith.maxnumf", "smax": "arith.maxsi", "umin": "arith.minui"}


def updater(name: str, type_: Type) -> LaneKernel:
    """The update of an atomic op. It takes the old value and then the op's leading operands."""
    if name == "cmpswap":
        return lambda m, old, new, expected, *rest: swap_if_equal(m, old, expected, new)
    compute = borrowed(ATOMICS[name], [type_] * 2, type_)
    return lambda m, old, value, *rest: compute(m, old, value)


def atomic(spec: Spec, name: str) -> Kernel:
    type_ = spec.operands[0]
    address, update = _addressing(spec, type_), updater(name, type_)

    def run(m: Machine, *operands: Runtime) -> Lanes:
        if m.wave > 1:
            raise Unsupported("an atomic op that the lanes of a wave run together")
        access = address(m, operands)

        def exchange() -> Lanes:
            old = access.read(m, width_of(type_))
            access.write(m, update(m, old, *operands))
            return old

        old = atomically(m, spec.name, exchange)
        # The op does not say what an atomic that is ignored returns.
        return old if access.mask is None else m.allow(old, ~access.mask)

    return run


for _name in (*ATOMICS, "cmpswap"):
    meaning(f"amdgpu.raw_buffer_atomic_{_name}")(partial(atomic, name=_name))
