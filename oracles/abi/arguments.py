"""Passes a source function's arguments to the parameters of a lowered one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import Elementwise, MemRefType, Scalar, Strided, TensorType, Type, element_of, shape_of
from mxfuzz.oracles.abi.buffers import ArgumentBuffer, place
from mxfuzz.oracles.abi.promises import buffer_layout
from mxfuzz.oracles.abi.recast import converted, descriptor_of, require_same_bits
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.index_width import within_width
from mxfuzz.oracles.machine.memory import View, allocate, read, size_of, write
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.tensors import Undefined, as_type
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Runtime, Unsupported, full, members_of, wrap


def _indices(values: Sequence[int]) -> tuple[Lanes, ...]:
    return tuple(full(value, 64) for value in values)


def view_parameters(m: Machine, view: View, targets: Sequence[Type]) -> list[Runtime]:
    """A memref, a bare pointer, or the fields of a descriptor."""
    if len(targets) == 1:
        return [view if isinstance(targets[0], MemRefType) else view.aligned]
    *first, sizes, strides = descriptor_of(m, view, targets[2])
    return [*first, *members_of(sizes), *members_of(strides)]


def _view(buffer: ArgumentBuffer, target: Type) -> View:
    offset, shape, strides = buffer.offset, buffer.places.shape, buffer.strides
    if isinstance(target, MemRefType) and buffer.unit > 1:
        shape = tuple(size or (buffer.count - offset) // buffer.unit for size in target.shape)
        offset, strides = offset // buffer.unit, [1] * len(shape)
    return View(buffer.pointer, buffer.pointer, full(offset, 64), _indices(shape), _indices(strides))


def _memory_type(source: Type, target: Type, stated: Strided | None) -> MemRefType | None:
    """The memref that holds an argument, if the target takes it in memory.

    A tensor gets the layout that the target asks for. LLVM's types show none, so there it gets the one that the source
    has `stated` for its buffer, or else row-major order.
    """
    if not isinstance(source, TensorType) or isinstance(target, TensorType):
        return source if isinstance(source, MemRefType) else None
    if isinstance(target, MemRefType):
        stated = target.layout if len(target.shape) == len(source.shape) else None
    return MemRefType(source.shape, source.element, stated)


def _as_value(m: Machine, value: Lanes, source: Type, target: Type) -> Runtime:
    if not isinstance(source, TensorType) or not isinstance(target, TensorType):
        return converted(m, value, source, target)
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
    function: Op,
    targets: Sequence[Type],
    parameters: Sequence[range],
    lane_id: int | None = None,
    kernel: bool = False,
) -> tuple[list[Runtime], Mapping[int, ArgumentBuffer]]:
    """The values of the target's `parameters`, and the buffer of each argument that is in memory, by position.

    `function` is the source. The argument at `lane_id` is each lane's number. A `kernel` takes its values
    through buffers.
    """
    sources = [argument.type for argument in function.regions[0][0].args]
    buffers, overlap = {}, m.setup.scenario.overlap
    for position, (source, own) in enumerate(zip(sources, parameters, strict=True)):
        stated = buffer_layout(function, position) if isinstance(source, TensorType) else None
        if type_ := _memory_type(source, targets[own.start], stated):
            laid_out_as = overlap.first if overlap and position == overlap.second else position
            buffers[position] = ArgumentBuffer.of(type_, inputs[position].shape[:-1], targets[own.start], laid_out_as)
            buffers[position].parameters = own
    place(m, buffers)
    arguments: list[Runtime] = []
    for position, (bits, source, own) in enumerate(zip(inputs, sources, parameters, strict=True)):
        if buffer := buffers.get(position):
            buffer.fill(m, bits)
            arguments += view_parameters(m, _view(buffer, targets[own.start]), targets[own.start : own.stop])
        else:
            value = Lanes(bits if m.wave == 1 else np.repeat(bits, m.wave, axis=-1))
            value = Lanes(wrap(m.lane(), 64)) if position == lane_id else value
            passed = _in_buffer(m, value, source) if kernel else _as_value(m, value, source, targets[own.start])
            arguments.append(within_width(passed, source, m.index_width) if m.narrows else passed)
    return arguments, buffers


def call_kernel(m: Machine, arguments: Sequence[Runtime], sources: Sequence[Type]) -> list[Lanes]:
    """Call a kernel, and read results of these types from the buffers after its arguments.

    A lane that is not written is poison.
    """
    pointers = [_in_buffer(m, full(0, width_of(t), shape_of(t), POISON), t) for t in sources]
    m.call(m.program.function, [*arguments, *pointers] if m.program.body.args else [])
    return [read(m, pointer, _lane_places(t), width_of(t)) for pointer, t in zip(pointers, sources, strict=True)]
