"""Calls of functions that have no body. Each result is a hash of the arguments, and a log records the calls made."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.types import (
    I64,
    FloatType,
    MemRefType,
    Scalar,
    TensorType,
    Type,
    VectorType,
    element_of,
    shape_of,
)
from mxfuzz.oracles.floats.codec import is_nan
from mxfuzz.oracles.machine.access import Access, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, grid, lane_offsets
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.tensors import elements_of, expanded, inside, shape, sizes_of
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported, combine, inherit, spread, wrap

# A row for each call: a hash of its name and values, and one of the memory that it gets. Later calls share the last.
LOG = MemRefType((16, 2), I64)
_ENTRY = Access(I64, lane_offsets(I64))


def mixed(bits: Array) -> Array:
    """The finalizer of SplitMix64, on 64-bit lanes."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(bits ^ bits >> np.uint64(31))


def _positions(sizes: Sequence[int]) -> Array:
    """A hash of each lane's indices, which does not depend on the sizes."""
    found = np.zeros((*sizes, 1), np.uint64)
    for index in grid(sizes):
        found = mixed(found ^ index.view(np.uint64))
    return found


def _absorb(digest: Lanes, value: Lanes, element: Type = I64, sizes: Sequence[Array] | None = None) -> Lanes:
    """Add the lanes within `sizes` to a hash. All NaNs count as one value."""
    bits, axes = value.bits.astype(np.uint64), tuple(range(value.bits.ndim - 1))
    if isinstance(element, FloatType):
        bits = np.where(is_nan(value.bits, element), ~np.uint64(0), bits)
    within = np.ones(1, bool) if sizes is None else inside(grid(shape(value)), sizes)
    total = (mixed(bits ^ _positions(shape(value))) * within).sum(axes, np.uint64)
    marks = None if (own := spread(value)) is None else np.bitwise_or.reduce(own * within, axes)
    return inherit(Lanes(mixed(digest.bits) + total, digest.marks), marks)


def _made_from(digest: Lanes, salt: int, element: Type, sizes: Sequence[int]) -> Lanes:
    """Half of all integers are small, so that they can serve as indices."""
    bits = mixed(mixed(digest.bits + np.uint64(salt)) ^ _positions(sizes))
    if not isinstance(element, FloatType):
        bits = np.where(bits >> np.uint64(63), bits % np.uint64(8), bits)
    return inherit(Lanes(wrap(bits, width_of(element))), digest.marks)


def _room(m: Machine, view: View) -> tuple[list[Array], list[int]]:
    sizes = numbers(m, view.sizes, "a size")
    room = [int(np.max(size * m.running(), initial=0)) for size in sizes]
    if math.prod(room) * m.batch > 16 * LIMITS.memref_elements:
        raise Unsupported("a call with a memref past the limit on elements")
    return sizes, room


@meaning("mxfuzz.log_calls")
def log_calls(spec: Spec) -> Kernel:
    def run(m: Machine, log: View) -> None:
        m.state[log_calls] = log, np.zeros(m.batch, np.int64)

    return run


def _log(m: Machine, values: Lanes, memory: Lanes) -> Array:
    """Record a call, and return how many came before it."""
    if m.races or m.wave > 1:
        raise Unsupported("a call of a function with no body, in code that runs in parallel")
    log, count = m.state[log_calls]
    m.state[log_calls] = log, count + m.running()
    indices = [np.minimum(count, (LOG.shape[0] or 0) - 1), *grid([2])]
    before, entry = _ENTRY.read(m, log, indices), combine(np.stack, [values, memory])
    _ENTRY.write(m, log, indices, Lanes(mixed(before.bits) + entry.bits, spread(before, entry)))
    return np.asarray(count)


@meaning("mxfuzz.call")
def unknown_call(spec: Spec) -> Kernel:
    """Unless it is `pure`, the call is logged, overwrites its memrefs, and gives other results each time."""
    name, pure = spec.attr("function", str), spec.has("pure")
    for type_ in (*spec.operands, *spec.results):
        has_lanes = isinstance(type_, Scalar | VectorType) or (isinstance(type_, TensorType) and type_.is_static)
        allowed = has_lanes or (type_ not in spec.results and isinstance(type_, TensorType | MemRefType))
        if not allowed or not isinstance(element_of(type_), Scalar) or width_of(type_) > 64:
            raise Unsupported(f"a call of @{name}, which has no body, with a value of type {type_}")

    def run(m: Machine, *operands: Runtime) -> list[Lanes]:
        values = memory = Lanes(np.array([zlib.crc32(name.encode())], np.uint64))
        buffers = []
        for operand, type_ in zip(operands, spec.operands, strict=True):
            element = element_of(type_)
            if isinstance(operand, View):
                (sizes, room), access = _room(m, operand), Access(element, lane_offsets(element))
                contents = access.read(m, operand, grid(room), inside(grid(room), sizes))
                memory = _absorb(memory, expanded(contents, room), element, sizes)
                buffers.append((operand, access, sizes, room))
            else:
                sizes = sizes_of(operand)
                values = _absorb(values, elements_of(operand), element, sizes)
            for size in sizes:
                values = _absorb(values, Lanes(size.view(np.uint64)))
        digest = _absorb(values, memory if pure else Lanes(_log(m, values, memory).view(np.uint64)))
        for salt, (view, access, sizes, room) in enumerate(() if pure else buffers, len(spec.results)):
            contents = _made_from(digest, salt, access.element, room)
            access.write(m, view, grid(room), contents, inside(grid(room), sizes))
        return [_made_from(digest, salt, element_of(t), shape_of(t)) for salt, t in enumerate(spec.results)]

    return run
