"""The memory behind memref arguments and globals: where the elements lie, and what they hold at the end."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mxfuzz.compiler.ir.types import (
    IntType,
    MemRefType,
    PointerType,
    Scalar,
    TensorType,
    Type,
)
from mxfuzz.oracles.abi.recast import flat_type, require_same_bits
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import allocate, buffer_at, extent, grid, size_of
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.storage import fold_marks
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Unsupported,
    any_lane,
    dtype,
    full,
    junk,
    repack,
    wrap,
)

# A whole number of bytes for every packed element type.
_DYNAMIC_OFFSET = 8
# The innermost gap multiplies the size of a buffer.
_DIFFERENT_GAPS = 4


def layout_for(type_: MemRefType, shape: Sequence[int], argument: int = 0) -> tuple[int, list[int]]:
    """An offset and strides that fit the type, for the argument at this position.

    Those left open get gaps, so that ignoring one shows, or taking it from another dimension or argument.
    """
    if type_.layout is None:
        return 0, [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
    strides = [stride or 0 for stride in type_.layout.strides]
    if min([type_.layout.offset or 0, *strides]) < 0:
        raise Unsupported(f"an argument of type {type_}")
    for dim in reversed(range(len(shape))):
        if type_.layout.strides[dim] is None:
            span = sum(size * stride for size, stride in zip(shape, strides, strict=True))
            strides[dim] = span + 2 + argument % _DIFFERENT_GAPS
    return _DYNAMIC_OFFSET * (1 + argument) if type_.layout.offset is None else type_.layout.offset, strides


def places_of(shape: Sequence[int], offset: int, strides: Sequence[int]) -> Array:
    """The cell of each element."""
    steps = (axis[..., 0] * stride for axis, stride in zip(grid(shape), strides, strict=True))
    return as_array(offset + sum(steps, np.zeros(shape, int)))


def _describes(type_: MemRefType, shape: Sequence[int], offset: int, strides: Sequence[int]) -> bool:
    """Whether a view could have this type. The stride of a dimension with one element is never used."""
    if len(type_.shape) != len(shape):
        return False
    steps = (type_.layout.strides if type_.layout else layout_for(type_, shape)[1], strides, shape)
    pairs = [(stated, real) for stated, real, size in zip(*steps, strict=True) if size > 1 and 0 not in shape]
    pairs += [(type_.strided.offset, offset), *zip(type_.shape, shape, strict=True)]
    return all(stated in (None, real) for stated, real in pairs)


@dataclass
class ArgumentBuffer:
    """`count` cells, of which those at `places` are the elements of a memref of the source."""

    type: MemRefType
    places: Array
    count: int
    # Bits from one cell to the next: fewer than 8 where a lowering has packed them.
    pitch: int
    # How many cells one element of the target's memref holds.
    unit: int = 1
    # In cells.
    offset: int = 0
    strides: Sequence[int] = ()
    # To the first cell, once there is memory.
    pointer: Lanes = field(default_factory=lambda: full(0, 64))
    # The parameters of the running function that receive it.
    parameters: range = range(0)

    @staticmethod
    def of(source: MemRefType, shape: Sequence[int], target: Type, position: int) -> ArgumentBuffer:
        """For an argument of these sizes. `target` is the type of the first parameter that receives it."""
        if not isinstance(source.element, Scalar) or not isinstance(target, MemRefType | PointerType):
            raise Unsupported(f"a signature that turns {source} into {target}")
        if "fat_raw_buffer" in (source.space or ""):
            raise Unsupported(f"an argument of type {source}")
        offset, strides = layout_for(source, shape, position)
        places = places_of(shape, offset, strides)
        count, width = int(places.max(initial=-1)) + 1, source.element.width
        pitch, unit = 8 * size_of(source.element), 1
        if isinstance(target, MemRefType):
            if is_packed(source, target):
                pitch, unit = width, width_of(target) // width
            elif target is source or _describes(target, shape, offset, strides):
                require_same_bits(source.element, target.element)
            else:
                raise Unsupported(f"a signature that turns {source} into {target}")
        return ArgumentBuffer(source, places, -(-count // unit) * unit, pitch, unit, offset, strides)

    @property
    def size(self) -> int:
        return self.count * self.pitch // 8

    def _bytes(self, m: Machine) -> slice:
        start = int(extent(m, self.pointer)[0][0])
        return slice(start, start + self.size)

    def fill(self, m: Machine, contents: Array) -> None:
        filler = junk(width_of(self.type)).bits[0]
        cells = np.full_like(m.prototype, filler, filler.dtype, shape=(self.count, contents.shape[-1]))
        cells[self.places] = contents
        if self.pitch < 8:
            cells = repack(Lanes(cells), self.pitch, 8, (self.size,)).bits
        buffer = buffer_at(m, self.pointer)
        buffer.data[:, self._bytes(m)], buffer.marks = cells.T.copy().view(np.uint8), None
        buffer.began_unwritten = False
        if m.latitude:
            buffer.watch_for_writes()

    def contents(self, m: Machine) -> tuple[Lanes, Lanes | None]:
        """The elements, and the cells between them if there are any. Memory that was freed is poison."""
        buffer, width, span = buffer_at(m, self.pointer), width_of(self.type), self._bytes(m)
        word = dtype(width)
        bits = buffer.data[:, span].copy().view(word).T
        marks = planes = None
        if buffer.marks is not None:
            marks = fold_marks(buffer.marks[:, span].copy().view(word)).T
        if buffer.planes and not m.punned:
            starts = np.arange(span.start, span.stop, word.itemsize)[:, None] + buffer.rows[:: m.wave]
            planes = buffer.load_planes(starts, word.itemsize)
        cells = Lanes(bits, marks, planes)
        if self.pitch < 8:
            cells = repack(cells, 8, self.pitch, (self.count,))
        freed = any_lane(np.broadcast_to(buffer.size < 0, m.batch).reshape(-1, m.wave).T)
        cells = Lanes(wrap(cells.bits, width), cells.marks, cells.planes).mark(freed, POISON)
        # Packing rounds the count up, so the gaps end at the last element.
        gaps = np.setdiff1d(np.arange(self.places.max(initial=0)), self.places) if self.type.layout else ()
        return cells.move(lambda a: a[self.places]), cells.move(lambda a: a[gaps]) if len(gaps) else None

    def was_written(self, m: Machine) -> bool:
        written = buffer_at(m, self.pointer).written
        return written is not None and bool(written.any())

    def written(self, m: Machine) -> Array:
        """Which elements a source wrote, on each input."""
        buffer = buffer_at(m, self.pointer)
        if buffer.written is None or not buffer.written.any():
            return np.zeros(1, bool)
        starts = buffer.written[:, self._bytes(m)][:, :: max(1, self.pitch // 8)]
        return as_array(starts.T[self.places])


def _placed(m: Machine, starts: Sequence[tuple[ArgumentBuffer, int]]) -> None:
    """Put the arguments into one new allocation, each at so many bytes from its start."""
    base = allocate(m, np.array([max(start + buffer.size for buffer, start in starts)]), shared=True)
    for buffer, start in starts:
        buffer.pointer = Lanes(base.bits + np.uint64(start))


def place(m: Machine, buffers: Mapping[int, ArgumentBuffer]) -> None:
    """Give each argument its memory, where the scenario puts it."""
    overlap, misalignment = m.setup.scenario.overlap, m.setup.scenario.misalignment
    for position, buffer in buffers.items():
        if overlap and position == overlap.first:
            other = buffers[overlap.second]
            apart = (buffer.offset + overlap.shift - other.offset) * buffer.pitch // 8
            _placed(m, [(buffer, max(0, -apart)), (other, max(0, apart))])
        elif not overlap or position != overlap.second:
            _placed(m, [(buffer, misalignment.bytes if misalignment and position == misalignment.argument else 0)])


def is_packed(source: MemRefType | TensorType, target: MemRefType) -> bool:
    """Whether narrow-type emulation has made a flat array of integers, each of which holds several elements."""
    old, new = width_of(source), width_of(target)
    widened = source.shape == target.shape and math.prod(size or 1 for size in source.shape) > 1
    holds_several = isinstance(target.element, IntType) and new % 8 == 0 and new > old and new % old == 0
    return holds_several and len(target.shape) <= 1 and not widened


def global_buffer(source: MemRefType, target: Type, pointer: Lanes) -> ArgumentBuffer:
    """The buffer of a global.

    `target` is its lowered type: a memref, or LLVM's arrays. That may be flat, and packed.
    """
    shape, element = (target.shape, target.element) if isinstance(target, MemRefType) else flat_type(target)
    sizes = [size or 0 for size in source.shape]
    count, cells = math.prod(sizes), math.prod(size or 0 for size in shape)
    pitch, unit = 8 * size_of(source.element), 1
    if is_packed(source, MemRefType(shape, element)):
        pitch, unit = width_of(source), width_of(element) // width_of(source)
    else:
        require_same_bits(source.element, element)
    if source.layout or cells != -(-count // unit):
        raise Unsupported(f"a global that turns {source} into {target}")
    return ArgumentBuffer(source, np.arange(count).reshape(sizes), cells * unit, pitch, unit, pointer=pointer)
