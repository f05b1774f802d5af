"""The one place that maps a source function's values to a lowered signature, and back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxfuzz.compiler.ir.types import (
    ArrayType,
    Elementwise,
    FloatType,
    IntType,
    MemRefType,
    PointerType,
    Scalar,
    StructType,
    Type,
    element_of,
    shape_of,
)
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, allocate, buffer_at, element_offsets, grid, read, size_of, write
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    any_lane,
    combine,
    dtype,
    full,
    junk,
    repack,
    signed,
    wrap,
)

# A whole number of bytes for every packed element type.
_DYNAMIC_OFFSET = 8


def _flat(type_: Type) -> tuple[tuple[int, ...], Type]:
    """Shape and scalar of a value, through LLVM's arrays of vectors."""
    if isinstance(type_, ArrayType):
        shape, element = _flat(type_.element)
        return (type_.length, *shape), element
    return shape_of(type_), element_of(type_)


def _require_same_bits(source: Type, target: Type) -> None:
    (old_shape, old), (new_shape, new) = _flat(source), _flat(target)
    reinterpreted = isinstance(old, FloatType) and isinstance(new, FloatType) and old is not new
    sizes = math.prod(old_shape) * width_of(old), math.prod(new_shape) * width_of(new)
    if reinterpreted or sizes[0] != sizes[1] or isinstance(target, MemRefType):
        raise Unsupported(f"a signature that turns {source} into {target}")


def recast(value: Any, source: Type, target: Type) -> Runtime:
    """The same bits as another type: f4 as i4, i64 as `vector<2xi32>`, a 2-D vector as an array of vectors."""
    if source is target:
        same: Runtime = value
        return same
    _require_same_bits(source, target)
    (_, old), (shape, new) = _flat(source), _flat(target)
    lanes = _joined(value)
    if width_of(old) != width_of(new):
        lanes = repack(lanes, width_of(old), width_of(new), shape)
    return _split(lanes.move(lambda a: a.reshape(*shape, a.shape[-1])), target)


def _joined(value: Runtime) -> Lanes:
    return value if isinstance(value, Lanes) else combine(np.stack, [_joined(member) for member in value])


def _split(lanes: Lanes, type_: Type) -> Runtime:
    if not isinstance(type_, ArrayType):
        return lanes
    return tuple(_split(lanes.move(lambda a, i=i: a[i]), type_.element) for i in range(type_.length))  # type: ignore[misc]


def _layout(type_: MemRefType, shape: Sequence[int]) -> tuple[int, list[int]]:
    """An offset and strides that fit the type. Those left open get gaps, so that ignoring one shows."""
    if type_.layout is None:
        return 0, [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
    strides = [stride or 0 for stride in type_.layout.strides]
    if min([type_.layout.offset or 0, *strides]) < 0:
        raise Unsupported(f"an argument of type {type_}")
    for dim in reversed(range(len(shape))):
        if type_.layout.strides[dim] is None:
            strides[dim] = 2 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return _DYNAMIC_OFFSET if type_.layout.offset is None else type_.layout.offset, strides


def _indices(values: Sequence[int]) -> tuple[Lanes, ...]:
    return tuple(full(value, 64) for value in values)


@dataclass
class ArgumentBuffer:
    """The memory behind a memref argument or a global: `count` cells, of which those at `places` are its elements."""

    type: MemRefType
    pointer: Lanes
    places: Array
    count: int
    # Bits from one cell to the next: fewer than 8 where a lowering has packed them.
    pitch: int

    def fill(self, m: Machine, contents: Array) -> None:
        cells = np.repeat(junk(width_of(self.type), (self.count,)).bits, contents.shape[-1], axis=-1)
        cells[self.places] = contents
        if self.pitch < 8:
            cells = repack(Lanes(cells), self.pitch, 8, (self.count * self.pitch // 8,)).bits
        buffer = buffer_at(m, self.pointer)
        data = np.ascontiguousarray(cells.T).view(np.uint8)
        buffer.data[:, : data.shape[1]], buffer.marks = data, None

    def contents(self, m: Machine) -> tuple[Lanes, Lanes | None]:
        """The elements, and the cells between them if there are any. Memory that was freed is poison."""
        buffer, width = buffer_at(m, self.pointer), width_of(self.type)
        word, size = dtype(width), self.count * self.pitch // 8
        bits = np.ascontiguousarray(buffer.data[:, :size]).view(word).T
        marks = None
        if buffer.marks is not None:
            marks = np.bitwise_or.reduce(buffer.marks[:, :size].reshape(len(buffer.marks), -1, word.itemsize), -1).T
        cells = Lanes(bits, marks)
        if self.pitch < 8:
            cells = repack(cells, 8, self.pitch, (self.count,))
        freed = any_lane(np.broadcast_to(buffer.size < 0, m.batch).reshape(-1, m.wave).T)
        cells = Lanes(cells.bits & ((1 << width) - 1), cells.marks).mark(freed, POISON)
        # Packing rounds the count up, so the gaps end at the last element.
        gaps = np.setdiff1d(np.arange(self.places.max(initial=0)), self.places) if self.type.layout else ()
        return cells.move(lambda a: a[self.places]), cells.move(lambda a: a[gaps]) if len(gaps) else None


def _is_packed(source: MemRefType, target: MemRefType) -> bool:
    """Whether narrow-type emulation has made a flat array of integers, each of which holds several elements."""
    old, new = width_of(source), width_of(target)
    widened = source.shape == target.shape and math.prod(size or 1 for size in source.shape) > 1
    holds_several = isinstance(target.element, IntType) and new % 8 == 0 and new > old and new % old == 0
    return holds_several and len(target.shape) <= 1 and not widened


def global_buffer(source: MemRefType, target: Type, pointer: Lanes) -> ArgumentBuffer:
    """`target` is the type of the lowered global: a memref, or LLVM's arrays. It may be flat, and packed."""
    shape, element = (target.shape, target.element) if isinstance(target, MemRefType) else _flat(target)
    sizes = [size or 0 for size in source.shape]
    count, cells = math.prod(sizes), math.prod(size or 0 for size in shape)
    pitch, unit = 8 * size_of(source.element), 1
    if _is_packed(source, MemRefType(shape, element)):
        pitch, unit = width_of(source), width_of(element) // width_of(source)
    else:
        _require_same_bits(source.element, element)
    if source.layout or cells != -(-count // unit):
        raise Unsupported(f"a global that turns {source} into {target}")
    return ArgumentBuffer(source, pointer, np.arange(count).reshape(sizes), cells * unit, pitch)


def _pass_memref(
    m: Machine, contents: Array, source: MemRefType, targets: Iterator[Type], bare: bool
) -> tuple[list[Runtime], ArgumentBuffer]:
    target, shape = next(targets), contents.shape[:-1]
    if not isinstance(source.element, Scalar) or not isinstance(target, MemRefType | PointerType):
        raise Unsupported(f"a signature that turns {source} into {target}")
    if "fat_raw_buffer" in (source.space or ""):
        raise Unsupported(f"an argument of type {source}")
    offset, strides = _layout(source, shape)
    places = offset + sum(
        (axis[..., 0] * s for axis, s in zip(grid(shape), strides, strict=True)), np.zeros(shape, int)
    )
    count, width = int(places.max(initial=-1)) + 1, source.element.width
    pitch, unit = 8 * size_of(source.element), 1
    if isinstance(target, MemRefType):
        if _is_packed(source, target):
            pitch, unit = width, width_of(target) // width
        elif len(target.shape) == len(shape):
            _require_same_bits(source.element, target.element)
        else:
            raise Unsupported(f"a signature that turns {source} into {target}")
    count = -(-count // unit) * unit
    pointer = allocate(m, np.array([count * pitch // 8]), shared=True)
    buffer = ArgumentBuffer(source, pointer, places, count, pitch)
    buffer.fill(m, contents)
    if isinstance(target, MemRefType):
        if unit > 1:
            shape = tuple(size or (count - offset) // unit for size in target.shape)
            offset, strides = offset // unit, [1] * len(shape)
        return [View(pointer, pointer, full(offset, 64), _indices(shape), _indices(strides))], buffer
    descriptor: list[Runtime] = [] if bare else [pointer, *_indices([offset, *shape, *strides])]
    if any(width_of(next(targets)) != 64 for _ in descriptor):
        raise Unsupported("an index that is not 64 bits wide")
    return [pointer, *descriptor], buffer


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
    arguments: list[Runtime] = []
    buffers = {}
    remaining = iter(targets)
    for position, (bits, source) in enumerate(zip(inputs, sources, strict=True)):
        if isinstance(source, MemRefType):
            passed, buffers[position] = _pass_memref(m, bits, source, remaining, bare)
            arguments += passed
        else:
            value = Lanes(bits if m.wave == 1 else np.repeat(bits, m.wave, axis=-1))
            value, target = Lanes(wrap(m.lane(), 64)) if position == lane_id else value, next(remaining)
            arguments.append(_in_buffer(m, value, source) if kernel else recast(value, source, target))
    return arguments, buffers


def call_kernel(m: Machine, arguments: Sequence[Runtime], sources: Sequence[Type]) -> list[Lanes]:
    """Results of these types, from the buffers that follow the arguments. A lane that is not written is poison."""
    pointers = [_in_buffer(m, full(0, width_of(t), shape_of(t), POISON), t) for t in sources]
    m.call(m.program.function, [*arguments, *pointers] if m.program.body.args else [])
    return [read(m, pointer, _lane_places(t), width_of(t)) for pointer, t in zip(pointers, sources, strict=True)]


def _returned_memref(m: Machine, value: Any, source: MemRefType, target: Type) -> Lanes:
    shape = [size for size in source.shape if size is not None]
    same = isinstance(target, StructType) or (isinstance(target, MemRefType) and width_of(target) == width_of(source))
    if len(shape) != len(source.shape) or not same:
        raise Unsupported(f"a result of type {source}")
    view = View(*value, *[()] * (5 - len(value)))
    for size, expected in zip(view.sizes, shape, strict=True):
        m.undefined_if(signed(size.bits, 64) != expected, "a returned memref of the wrong size")
    offsets = element_offsets(view, grid(shape), source.element)
    return read(m, view.aligned, offsets, width_of(source))


def take_results(m: Machine, values: Sequence[Any], sources: Sequence[Type], targets: Sequence[Type]) -> list[Lanes]:
    """What the target returned, as values of the source's result types. A memref gives its contents."""
    if len(values) != len(targets):
        raise Unsupported("a return that does not match its function's type")
    if len(sources) > 1 and len(targets) == 1 and isinstance(targets[0], StructType):
        values, targets = values[0], targets[0].members
    if len(sources) != len(targets):
        raise Unsupported(f"a signature that turns {len(sources)} results into {len(targets)}")
    results = []
    for value, source, target in zip(values, sources, targets, strict=True):
        if isinstance(source, MemRefType):
            results.append(_returned_memref(m, value, source, target))
        elif isinstance(source, Scalar | Elementwise):
            results.append(_joined(recast(value, target, source)))
        else:
            raise Unsupported(f"a result of type {source}")
    return results
