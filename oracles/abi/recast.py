"""Gives a value the type that a lowering uses for the same bits."""

from __future__ import annotations

import math

import numpy as np

from mxfuzz.compiler.ir.types import (
    INDEX,
    ArrayType,
    FloatType,
    IntType,
    MemRefType,
    TensorType,
    Type,
    element_of,
    shape_of,
)
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import (
    Aggregate,
    Lanes,
    Runtime,
    Unsupported,
    as_bits,
    combine,
    full,
    members_of,
    rebuild,
    repack,
    signed,
    spread,
    wrap,
)

_NO_VIEW = View(full(0, 64), full(0, 64), full(0, 64), (), ())


def flat_type(type_: Type) -> tuple[tuple[int, ...], Type]:
    """Shape and scalar of a value, through LLVM's arrays of vectors."""
    if isinstance(type_, ArrayType):
        shape, element = flat_type(type_.element)
        return (type_.length, *shape), element
    return shape_of(type_), element_of(type_)


def _has_own_sizes(type_: Type) -> bool:
    return isinstance(type_, MemRefType) or (isinstance(type_, TensorType) and not type_.is_static)


def require_same_bits(source: Type, target: Type) -> None:
    (old_shape, old), (new_shape, new) = flat_type(source), flat_type(target)
    reinterpreted = isinstance(old, FloatType) and isinstance(new, FloatType) and old is not new
    sizes = math.prod(old_shape) * width_of(old), math.prod(new_shape) * width_of(new)
    if reinterpreted or sizes[0] != sizes[1] or any(map(_has_own_sizes, (source, target))):
        raise Unsupported(f"a signature that turns {source} into {target}")


def recast(value: Runtime, source: Type, target: Type) -> Runtime:
    """The same bits as another type: f4 as i4, i64 as `vector<2xi32>`, a 2-D vector as an array of vectors."""
    if source is target:
        same: Runtime = value
        return same
    require_same_bits(source, target)
    (_, old), (shape, new) = flat_type(source), flat_type(target)
    lanes = joined(value)
    lanes = lanes if old is new else as_bits(lanes)
    if width_of(old) != width_of(new):
        lanes = repack(lanes, width_of(old), width_of(new), shape)
    return _split(lanes.move(lambda a: a.reshape(*shape, a.shape[-1])), target)


def at_width(value: Runtime, width: int) -> Runtime:
    """Indices, each cut or sign-extended to a width that is a whole dtype."""
    if not isinstance(value, Lanes):
        return tuple(at_width(member, width) for member in value)
    old = 8 * value.bits.itemsize
    return value if old == width else Lanes(wrap(signed(value.bits, old), width), spread(value))


def converted(m: Machine, value: Runtime, source: Type, target: Type) -> Runtime:
    """As `recast`, but a narrow `index` may also become the integer of its width, or come from it."""
    if m.index_width < 64:
        (old_shape, old), (new_shape, new) = flat_type(source), flat_type(target)
        if {old, new} == {INDEX, IntType(m.index_width)} and math.prod(old_shape) == math.prod(new_shape):
            lanes = joined(at_width(value, width_of(new)))
            return _split(lanes.move(lambda a: a.reshape(*new_shape, a.shape[-1])), target)
    return recast(value, source, target)


def descriptor_of(m: Machine, view: View, index: Type) -> Aggregate:
    """The five members of a memref's LLVM descriptor, whose integers have the type `index`."""
    if width_of(index) not in (64, m.index_width):
        raise Unsupported(f"a descriptor with indices of {width_of(index)} bits")
    return view.allocated, view.aligned, *(at_width(member, width_of(index)) for member in view[2:])


def view_of(descriptor: Runtime) -> View:
    """The reverse of `descriptor_of`. A descriptor of rank 0 has no sizes and strides."""
    members = [*members_of(descriptor), (), ()]
    return rebuild(_NO_VIEW, [*members[:2], *(at_width(member, 64) for member in members[2:5])])


def joined(value: Runtime) -> Lanes:
    return value if isinstance(value, Lanes) else combine(np.stack, [joined(member) for member in value])


def _split(lanes: Lanes, type_: Type) -> Runtime:
    if not isinstance(type_, ArrayType):
        return lanes
    return tuple(_split(lanes.move(lambda a, i=i: a[i]), type_.element) for i in range(type_.length))  # type: ignore[misc]
