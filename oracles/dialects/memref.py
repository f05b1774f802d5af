"""The `memref` ops that allocate, read and write."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.attributes import Dense, Symbol, Unit, elided_note
from mxfuzz.compiler.ir.custom.dialects.memref import ATOMIC_KINDS
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import MemRefType, VectorType, shape_of
from mxfuzz.oracles.amd.barriers import Barriers
from mxfuzz.oracles.dialects.arith import constant_lanes
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.floats.reductions import scalar_kernel
from mxfuzz.oracles.machine import heap
from mxfuzz.oracles.machine.access import Access, memref_type, numbers
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import (
    HEAP_ALIGNMENT,
    View,
    allocate,
    atomically,
    buffer_at,
    element_offsets,
    grid,
    lane_offsets,
    size_of,
)
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.storage import Lifetime
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Unsupported,
    full,
    merge,
    of_kind,
    signed,
    uniform,
)
from mxfuzz.oracles.machine.views import contiguous

WORKGROUP = ("3", "3 : i32", "3 : i64", "#gpu.address_space<workgroup>")


def new_view(
    m: Machine, type_: MemRefType, given: Sequence[Lanes] = (), shared: bool = False, lifetime: Lifetime = "run"
) -> View:
    sizes = filled(m, type_.shape, given)
    # Passes size a buffer by a trip count, which is negative for an inverted range. It is then empty, and never used.
    for size in sizes if m.latitude else ():
        m.undefined_if(size < 0, "a negative size")
    # In floats, which do not wrap.
    count = math.prod((np.maximum(size, 0) for size in sizes), start=np.ones(1))
    if type_.layout:
        offset, *strides = layout = [n for n in (type_.layout.offset, *type_.layout.strides) if n is not None]
        if len(strides) != len(sizes) or min(layout) < 0:
            raise Unsupported(f"an allocation of type {type_}")
        count = (count > 0) * (offset + 1 + sum((n - 1.0) * s for n, s in zip(sizes, strides, strict=True)))
    workgroup = type_.space in WORKGROUP
    # A launch of many waves sets up its LDS beforehand.
    if (pointer := m.state.get(m.op) if workgroup and m.op.name == "memref.alloc" else None) is None:
        size = np.clip(count * size_of(type_.element), 0, 2.0**40).astype(np.int64)
        pointer = allocate(m, size, shared or workgroup, lifetime)
        if workgroup:
            buffer_at(m, pointer).watch_for_races()
    view = contiguous(pointer, pointer, sizes)
    if type_.layout:
        return view._replace(offset=full(offset, 64), strides=tuple(full(stride, 64) for stride in strides))
    return view


@meaning("memref.alloc", "memref.alloca")
def alloc(spec: Spec) -> Kernel:
    type_ = memref_type(spec.result)
    spec.ignore("operandSegmentSizes")
    lifetime: Lifetime = "scope" if spec.name == "memref.alloca" else "heap"
    alignment = max(spec.integer("alignment", 1), size_of(type_.element), HEAP_ALIGNMENT if lifetime == "heap" else 1)

    def run(m: Machine, *sizes: Lanes) -> View:
        view = new_view(m, type_, sizes, lifetime=lifetime)
        if spec.name != "gpu.alloc" and type_.space is None:
            buffer_at(m, view.aligned).sure_alignment = alignment
        return view

    return run


@meaning("memref.dealloc")
def dealloc(spec: Spec) -> Kernel:
    """In a launch of many waves, LDS lasts as long as its workgroup. IREE drops a dealloc of it."""
    in_lds = getattr(spec.operands[0], "space", None) in WORKGROUP
    return lambda m, view: None if in_lds and Barriers in m.state else heap.free(m, view.allocated)


@meaning("memref.realloc")
def realloc(spec: Spec) -> Kernel:
    type_, access = memref_type(spec.result), Access.of(spec, spec.operands[0])

    def run(m: Machine, old: View, *given: Lanes) -> View:
        moved = new_view(m, type_, given, lifetime="heap")
        _copy(m, access, old, moved, [np.minimum(*numbers(m, [*old.sizes, *moved.sizes]))])
        heap.free(m, old.allocated)
        return moved

    return run


def _initialized(m: Machine, definition: Op, type_: MemRefType) -> View:
    value = definition.attrs.get("initial_value")
    if not isinstance(value, Dense | Unit | None):
        raise Unsupported(f"this form of 'initial_value' on {definition.name}{elided_note(value)}")
    with m.before_the_call():
        view = new_view(m, type_, shared=True)
        if isinstance(value, Dense):
            contents = constant_lanes(value, VectorType(shape_of(value.type), type_.element))
            Access(type_.element, lane_offsets(type_.element)).write(m, view, grid(shape_of(value.type)), contents)
    buffer_at(m, view.aligned).constant = "constant" in definition.attrs
    buffer_at(m, view.aligned).watch_for_writes()
    return view


def global_view(m: Machine, definition: Op, type_: MemRefType) -> View:
    if definition not in m.state:
        m.state[definition] = _initialized(m, definition, type_)
    view: View = m.state[definition]
    return view


@meaning("memref.get_global")
def get_global(spec: Spec) -> Kernel:
    name, type_ = spec.attr("name", Symbol), memref_type(spec.result)
    return lambda m: global_view(m, m.lookup(name), type_)


@meaning("memref.load")
def load(spec: Spec) -> Kernel:
    access = Access.of(spec, spec.operands[0])
    return lambda m, view, *at: (
        access.read_uniform(m, view, uniform(at)) or access.read(m, view, access.start(m, view, at))
    )


@meaning("memref.store")
def store(spec: Spec) -> Kernel:
    access = Access.of(spec, spec.operands[1])

    def run(m: Machine, value: Lanes, view: View, *at: Lanes) -> None:
        if not access.write_uniform(m, view, uniform(at), value):
            access.write(m, view, access.start(m, view, at), value)

    return run


def _updating(access: Access, m: Machine, view: View, at: Sequence[Lanes], update: Callable[[Lanes], Lanes]) -> Lanes:
    """Update a cell, and return its old value.

    The lanes of a wave take turns, in an order that a source may not rely on.
    """
    indices, lane = access.start(m, view, at), m.lane()
    result = access.read(m, view, indices)
    for turn in range(m.wave):
        with m.only(mask := m.running(lane == turn)):
            if turn:
                result = merge(mask, access.read(m, view, indices), result)
            access.write(m, view, indices, update(result))
            m.synchronize()
    return m.allow(result, np.full(1, m.wave > 1))


@meaning("memref.atomic_rmw")
def atomic_rmw(spec: Spec) -> Kernel:
    access, number = Access.of(spec, spec.operands[1]), spec.integer("kind")
    if not 0 <= number < len(ATOMIC_KINDS):
        raise Unsupported(f"this kind of {spec.name}")
    kind = ATOMIC_KINDS[number]
    name = f"arith.{kind}i" if kind.endswith(("s", "u")) else f"arith.{kind}"
    compute = None if kind == "assign" else scalar_kernel(name, spec.result)

    def run(m: Machine, value: Lanes, view: View, *at: Lanes) -> Lanes:
        update = partial(_updating, access, m, view, at, lambda old: compute(m, old, value) if compute else value)
        return atomically(m, kind, update)

    return run


@meaning("memref.generic_atomic_rmw")
def generic_atomic_rmw(spec: Spec) -> Kernel:
    access = Access.of(spec, spec.operands[0])

    def run(m: Machine, view: View, *at: Lanes) -> Lanes:
        body = m.op.regions[0]
        return atomically(
            m, spec.name, partial(_updating, access, m, view, at, lambda old: of_kind(Lanes, m.run(body, [old])[0]))
        )

    return run


def _overlap(a: View, b: View, indices: Sequence[Array], mask: Array, access: Access) -> Array:
    """Whether the address ranges of two different views meet."""
    x, y, mask = np.broadcast_arrays(
        *(
            signed(of_kind(Lanes, view.aligned).bits, 64) + element_offsets(view, indices, access.element)
            for view in (a, b)
        ),
        mask,
    )
    axes = tuple(range(mask.ndim - 1))
    low, high = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    first = np.maximum(*(v.min(axes, where=mask, initial=high) for v in (x, y)))
    last = np.minimum(*(v.max(axes, where=mask, initial=low) for v in (x, y)))
    return as_array((first <= last) & (x != y) & mask)


def _copy(m: Machine, access: Access, source: View, target: View, sizes: Sequence[Array]) -> None:
    shape = [int(np.max(size * m.running(), initial=0)) for size in sizes]
    if math.prod(shape) * m.batch > 16 * LIMITS.memref_elements:
        raise Unsupported("a copy past the limit on elements")
    if 0 in shape:
        return
    indices, mask = grid(shape), np.ones(1, bool)
    for index, size in zip(indices, sizes, strict=True):
        mask = mask & (index < size)
    if m.latitude and isinstance(source.aligned, Lanes) and isinstance(target.aligned, Lanes):
        m.undefined_if(_overlap(source, target, indices, mask, access), "a copy between overlapping memrefs")
    access.write(m, target, indices, access.read(m, source, indices, mask), mask)


@meaning("memref.copy")
def copy(spec: Spec) -> Kernel:
    access = Access.of(spec, spec.operands[0])
    memref_type(spec.operands[1])

    def run(m: Machine, source: View, target: View) -> None:
        sizes = numbers(m, source.sizes)
        for size, other in zip(sizes, numbers(m, target.sizes), strict=True):
            m.undefined_if(size != other, "a copy between different sizes")
        _copy(m, access, source, target, sizes)

    return run


@meaning("memref.prefetch")
def prefetch(spec: Spec) -> Kernel:
    spec.ignore("isWrite", "localityHint", "isDataCache")
    return lambda m, *operands: None
