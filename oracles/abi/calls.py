"""Passes a source function's arguments to a lowered signature, and takes its results back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.types import (
    Elementwise,
    MemRefType,
    Scalar,
    StructType,
    Type,
    element_of,
    shape_of,
)
from mxfuzz.oracles.abi.buffers import ArgumentBuffer, place
from mxfuzz.oracles.abi.recast import joined, recast
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, allocate, element_offsets, grid, read, size_of, view_of, write
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    full,
    members_of,
    signed,
    wrap,
)


def _indices(values: Sequence[int]) -> tuple[Lanes, ...]:
    return tuple(full(value, 64) for value in values)


def _memref_arguments(buffer: ArgumentBuffer, targets: Sequence[Type]) -> list[Runtime]:
    """A memref, a bare pointer, or the fields of a descriptor."""
    pointer, offset, shape, strides = buffer.pointer, buffer.offset, buffer.places.shape, buffer.strides
    if isinstance(target := targets[0], MemRefType):
        if buffer.unit > 1:
            shape = tuple(size or (buffer.count - offset) // buffer.unit for size in target.shape)
            offset, strides = offset // buffer.unit, [1] * len(shape)
        return [View(pointer, pointer, full(offset, 64), _indices(shape), _indices(strides))]
    if any(width_of(type_) != 64 for type_ in targets):
        raise Unsupported("an index that is not 64 bits wide")
    return [pointer] if len(targets) == 1 else [pointer, pointer, *_indices([offset, *shape, *strides])]


def _exploded_count(types: Sequence[Type]) -> int:
    """How many arguments these become where each memref is passed as the fields of its descriptor."""
    return sum(3 + 2 * len(type_.shape) if isinstance(type_, MemRefType) else 1 for type_ in types)


def _lane_places(type_: Type) -> Array:
    shape = shape_of(type_)
    return np.arange(math.prod(shape)).reshape(*shape, 1) * size_of(element_of(type_))


def _in_buffer(m: Machine, value: Lanes, source: Type) -> Lanes:
    """A pointer to the value. Each lane of a wave has a copy, as it would have a register."""
    if not isinstance(source, Scalar | Elementwise):
        raise Unsupported(f"a kernel that passes {source}")
    places = _lane_places(source)
    pointer = allocate(m, np.array([places.size * size_of(element_of(source))]))
    write(m, pointer, places, value)
    return pointer


def pass_arguments(
    m: Machine,
    inputs: Sequence[Array],
    sources: Sequence[Type],
    targets: Sequence[Type],
    lane_id: int | None = None,
    kernel: bool = False,
) -> tuple[list[Runtime], dict[int, ArgumentBuffer]]:
    """The target's arguments, and the buffer behind each memref of the source, by position.

    The argument at `lane_id` is each lane's number. A `kernel` takes its values through buffers.
    """
    bare = len(sources) == len(targets)
    lowered = not any(isinstance(type_, MemRefType) for type_ in targets)
    if not bare and not (lowered and _exploded_count(sources) == len(targets)):
        raise Unsupported(f"a signature that turns {len(sources)} arguments into {len(targets)}")
    starts = list(itertools.accumulate((1 if bare else _exploded_count([type_]) for type_ in sources), initial=0))
    buffers = {}
    for position, source in enumerate(sources):
        if isinstance(source, MemRefType):
            buffers[position] = ArgumentBuffer.of(source, inputs[position].shape[:-1], targets[starts[position]])
            buffers[position].parameters = range(starts[position], starts[position + 1])
    place(m, buffers)
    arguments: list[Runtime] = []
    for position, (bits, source, start) in enumerate(zip(inputs, sources, starts[:-1], strict=True)):
        if position in buffers:
            buffers[position].fill(m, bits)
            arguments += _memref_arguments(buffers[position], targets[start : starts[position + 1]])
        else:
            value = Lanes(bits if m.wave == 1 else np.repeat(bits, m.wave, axis=-1))
            value = Lanes(wrap(m.lane(), 64)) if position == lane_id else value
            arguments.append(_in_buffer(m, value, source) if kernel else recast(value, source, targets[start]))
    return arguments, buffers


def call_kernel(m: Machine, arguments: Sequence[Runtime], sources: Sequence[Type]) -> list[Lanes]:
    """Results of these types, from the buffers that follow the arguments. A lane that is not written is poison."""
    pointers = [_in_buffer(m, full(0, width_of(t), shape_of(t), POISON), t) for t in sources]
    m.call(m.program.function, [*arguments, *pointers] if m.program.body.args else [])
    return [read(m, pointer, _lane_places(t), width_of(t)) for pointer, t in zip(pointers, sources, strict=True)]


def _returned_memref(m: Machine, value: Runtime, source: MemRefType, target: Type) -> Lanes:
    shape = [size for size in source.shape if size is not None]
    same = isinstance(target, StructType) or (isinstance(target, MemRefType) and width_of(target) == width_of(source))
    if len(shape) != len(source.shape) or not same:
        raise Unsupported(f"a result of type {source}")
    view = view_of(value)
    for size, expected in zip(view.sizes, shape, strict=True):
        m.undefined_if(signed(size.bits, 64) != expected, "a returned memref of the wrong size")
    offsets = element_offsets(view, grid(shape), source.element)
    return read(m, view.aligned, offsets, width_of(source))


def take_results(
    m: Machine, values: Sequence[Runtime], sources: Sequence[Type], targets: Sequence[Type]
) -> list[Lanes]:
    """What the target returned, as values of the source's result types. A memref gives its contents."""
    if len(values) != len(targets):
        raise Unsupported("a return that does not match its function's type")
    if len(sources) > 1 and len(targets) == 1 and isinstance(targets[0], StructType):
        values, targets = members_of(values[0]), targets[0].members
    if len(sources) != len(targets):
        raise Unsupported(f"a signature that turns {len(sources)} results into {len(targets)}")
    results = []
    for value, source, target in zip(values, sources, targets, strict=True):
        if isinstance(source, MemRefType):
            results.append(_returned_memref(m, value, source, target))
        elif isinstance(source, Scalar | Elementwise):
            results.append(joined(recast(value, target, source)))
        else:
            raise Unsupported(f"a result of type {source}")
    return results
