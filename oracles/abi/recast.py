"""Gives a value the type that a lowering uses for the same bits."""

from __future__ import annotations

import math

import numpy as np

from mxfuzz.compiler.ir.types import (
    ArrayType,
    FloatType,
    MemRefType,
    TensorType,
    Type,
    element_of,
    shape_of,
)
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import (
    Lanes,
    Runtime,
    Unsupported,
    as_bits,
    combine,
    repack,
)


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


def joined(value: Runtime) -> Lanes:
    return value if isinstance(value, Lanes) else combine(np.stack, [joined(member) for member in value])


def _split(lanes: Lanes, type_: Type) -> Runtime:
    if not isinstance(type_, ArrayType):
        return lanes
    return tuple(_split(lanes.move(lambda a, i=i: a[i]), type_.element) for i in range(type_.length))  # type: ignore[misc]
