"""Passes a source function's arguments to the parameters of a lowered one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mxfuzz.compiler.ir.types import Elementwise, MemRefType, Scalar, TensorType, Type, element_of, shape_of
from mxfuzz.oracles.abi.buffers import ArgumentBuffer, place
from mxfuzz.oracles.abi.recast import recast, require_same_bits
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, allocate, read, size_of, write
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.tensors import Undefined, as_type
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Runtime, Unsupported, full, wrap


def _indices(values: Sequence[int]) -> tuple[Lanes, ...]:
    return tuple(full(value, 64) for value in values)


def view_parameters(view: View, targets: Sequence[Type]) -> list[Runtime]:
    """A memref, a bare pointer, or the fields of a descriptor."""
    if isinstance(targets[0], MemRefType):
        return [view]
    if any(width_of(type_) != 64 for type_ in targets):
        raise Unsupported("an index that is not 64 bits wide")
    return [view.aligned] if len(targets) == 1 else [*view[:3], *view.sizes, *view.strides]


def _view(buffer: ArgumentBuffer, target: Type) -> View:
    offset, shape, strides = buffer.offset, buffer.places.shape, buffer.strides
    if isinstance(target, MemRefType) and buffer.unit > 1:
        shape = tuple(size or (buffer.count - offset) // buffer.unit for size in target.shape)
        offset, strides = offset // buffer.unit, [1] * len(shape)
    return View(buffer.pointer, buffer.pointer, full(offset, 64), _indices(shape), _indices(strides))


def _memory_type(source: Type, target: Type) -> MemRefType | None:
    """The memref that holds an argument, if the target takes it in memory.

    A tensor gets the layout that the target asks for. LLVM's types do not show one, and row-major order fits any.
    """
    if not isinstance(source, TensorType) or isinstance(target, TensorType):
        return source if isinstance(source, MemRefType) else None
    same_rank = isinstance(target, MemRefType) and len(target.shape) == len(source.shape)
    return MemRefType(
        source.shape, source.element, target.layout if isinstance(target, MemRefType) and same_rank else None
    )


def _as_value(value: Lanes, source: Type, target: Type) -> Runtime:
    if not isinstance(source, TensorType) or not isinstance(target, TensorType):
        return recast(value, source, target)
    require_same_bits(source.element, target.element)
    try:
        return as_type(value, target)
    except Undefined:
        raise Unsupported(f"a signature that turns {source} into {target}") from None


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
    parameters: Sequence[range],
    lane_id: int | None = None,
    kernel: bool = False,
) -> tuple[list[Runtime], Mapping[int, ArgumentBuffer]]:
    """The values of the target's `parameters`, and the buffer of each argument that is in memory, by position.

    The argument at `lane_id` is each lane's number. A `kernel` takes its values through buffers.
    """
    buffers = {}
    for position, (source, own) in enumerate(zip(sources, parameters, strict=True)):
        if type_ := _memory_type(source, targets[own.start]):
            buffers[position] = ArgumentBuffer.of(type_, inputs[position].shape[:-1], targets[own.start])
            buffers[position].parameters = own
    place(m, buffers)
    arguments: list[Runtime] = []
    for position, (bits, source, own) in enumerate(zip(inputs, sources, parameters, strict=True)):
        if buffer := buffers.get(position):
            buffer.fill(m, bits)
            arguments += view_parameters(_view(buffer, targets[own.start]), targets[own.start : own.stop])
        else:
            value = Lanes(bits if m.wave == 1 else np.repeat(bits, m.wave, axis=-1))
            value = Lanes(wrap(m.lane(), 64)) if position == lane_id else value
            arguments.append(_in_buffer(m, value, source) if kernel else _as_value(value, source, targets[own.start]))
    return arguments, buffers


def call_kernel(m: Machine, arguments: Sequence[Runtime], sources: Sequence[Type]) -> list[Lanes]:
    """Call a kernel, and read results of these types from the buffers after its arguments.

    A lane that is not written is poison.
    """
    pointers = [_in_buffer(m, full(0, width_of(t), shape_of(t), POISON), t) for t in sources]
    m.call(m.program.function, [*arguments, *pointers] if m.program.body.args else [])
    return [read(m, pointer, _lane_places(t), width_of(t)) for pointer, t in zip(pointers, sources, strict=True)]
