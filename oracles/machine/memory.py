"""Byte-addressed memory, one copy for each input, and the views that memrefs are."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.types import Type, VectorType, element_of, shape_of
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Unsupported, dtype, full, junk, signed, spread, wrap

# An address is a buffer's number and then an offset from the middle of its range. It fits a descriptor's 48 bits.
_NUMBER_SHIFT = 34
_MIDDLE = 1 << 33
_MAX_BUFFERS = 1 << 14
# Of all buffers of one run together.
_MAX_BYTES = 1 << 28


@dataclass
class Buffer:
    """`data` and `marks` have a row of bytes for each owner. `rows` is where each batch entry's row starts."""

    data: Array
    marks: Array | None
    rows: Array
    size: Array
    constant: bool = False
    # For each byte of workgroup memory, 1 + the lane that wrote it since the last barrier, or 0.
    writers: Array | None = None

    def watch_for_races(self) -> None:
        self.writers = np.zeros_like(self.data)


class View(NamedTuple):
    """A memref, laid out as its LLVM descriptor. Offset, sizes and strides are 64-bit and count elements.

    A pointer is 64-bit `Lanes`, or a tuple with its own `read` and `write` (an AMD buffer).
    """

    allocated: Any
    aligned: Any
    offset: Lanes
    sizes: tuple[Lanes, ...]
    strides: tuple[Lanes, ...]


def size_of(type_: Type) -> int:
    """Bytes from one element of a memref to the next, as in LLVM: a sub-byte scalar takes a byte."""
    width = width_of(type_)
    if width > 64:
        raise Unsupported(f"{type_} in memory")
    *outer, inner = shape_of(type_) or (1,)
    return math.prod(outer) * (1 << (inner * dtype(width).itemsize - 1).bit_length())


def lane_offsets(type_: Type) -> Array:
    """The byte offset of each lane of a memref element, with a batch axis."""
    shape = shape_of(type_)
    if not shape:
        return np.zeros(1, np.int64)
    row = size_of(VectorType(shape[-1:], element_of(type_)))
    rows = np.arange(math.prod(shape[:-1])).reshape(*shape[:-1], 1) * row
    offsets: Array = (rows + np.arange(shape[-1]) * dtype(width_of(type_)).itemsize)[..., None]
    return offsets


def allocate(m: Machine, size: Array, shared: bool = False) -> Lanes:
    """A pointer to `size` new bytes (int64, for each entry of the batch). The lanes of a wave may share them.

    They are poison in a source. In a target they are arbitrary, as lowerings pack into them.
    """
    m.undefined_if(size < 0, "a negative size")
    too_large = size > 8 * LIMITS.memref_elements
    owners = m.batch // m.wave if shared else m.batch
    # A size that comes from an input drops that input; a fixed one cannot be run at all.
    m.give_up(too_large | (size * owners > _MAX_BYTES >> 4) if size.size > 1 else np.zeros(1, bool))
    size = np.where(m.running(), size, 0) if size.size > 1 else np.maximum(size, 0)
    # Spare bytes let a masked-off lane read at offset 0 of an empty buffer.
    capacity = int(size.max()) + 8
    m.state["bytes"] = m.state.get("bytes", 0) + owners * capacity
    if m.state["bytes"] > _MAX_BYTES or len(m.buffers) + 1 >= _MAX_BUFFERS:
        raise Unsupported("buffers past the limits on their size or number")
    data = np.full((owners, capacity), junk(8).bits[0], np.uint8)
    marks = np.full_like(data, POISON) if m.latitude else None
    m.buffers.append(Buffer(data, marks, np.arange(m.batch) // (m.batch // owners) * capacity, size))
    return full((len(m.buffers) << _NUMBER_SHIFT) + _MIDDLE, 64)


def buffer_at(m: Machine, pointer: Lanes) -> Buffer:
    """The buffer of a pointer that `allocate` returned."""
    return m.buffers[(int(pointer.bits.flat[0]) >> _NUMBER_SHIFT) - 1]


def extent(m: Machine, pointer: Lanes) -> tuple[Array, Array]:
    """How far into its allocation a pointer is, and the allocation's size, which is negative where there is none."""
    address = signed(pointer.bits, 64)
    numbers, sizes = address >> _NUMBER_SHIFT, np.full(1, -1)
    for number in numbers.ravel() if numbers.size == 1 else np.unique(numbers):
        if 0 < number <= len(m.buffers):
            sizes = np.where(numbers == number, m.buffers[number - 1].size, sizes)
    return address - (numbers << _NUMBER_SHIFT) - _MIDDLE, sizes


def release(m: Machine, pointer: Lanes) -> None:
    for buffer, _, chosen in _locate(m, pointer, np.zeros(1, np.int64), 0, None):
        buffer.size = np.where(chosen, -1, buffer.size)


def _locate(
    m: Machine, pointer: Lanes, offsets: Array, size: int, mask: Array | None
) -> Iterator[tuple[Buffer, Array, Array]]:
    """Each buffer that is accessed, with every lane's place in it and the lanes that access it."""
    address = signed(m.known(pointer, "an address", mask), 64)
    wanted = m.running(mask)
    numbers = address >> _NUMBER_SHIFT
    offsets = offsets + (address - (numbers << _NUMBER_SHIFT) - _MIDDLE)
    placed = np.zeros(1, bool)
    for number in numbers.ravel() if numbers.size == 1 else np.unique(numbers):
        if 0 < number <= len(m.buffers):
            buffer = m.buffers[number - 1]
            inside = (numbers == number) & (offsets >= 0) & (offsets <= buffer.size - size)
            placed = placed | inside
            yield buffer, offsets * inside + buffer.rows, inside & wanted
    m.undefined_if(wanted & ~placed, "an access out of bounds")


def _words(data: Array, word: np.dtype[Any]) -> Array:
    """The word that starts at each byte."""
    return np.ndarray((data.size - word.itemsize + 1,), word, data.data, strides=(1,))


def read(m: Machine, pointer: Any, offsets: Array, width: int, mask: Array | None = None) -> Lanes:
    """One `width`-bit lane at each byte offset (int64, with a batch axis). Lanes outside `mask` are arbitrary."""
    if not isinstance(pointer, Lanes):
        found: Lanes = pointer.read(m, offsets, width, mask)
        return found
    word = dtype(width)
    bits = marks = None
    for buffer, places, chosen in _locate(m, pointer, offsets, word.itemsize, mask):
        loaded = _words(buffer.data, word)[places]
        if buffer.writers is not None and m.wave > 1:
            writers = buffer.writers.take(places)
            foreign = chosen & (writers != 0) & (writers != m.lane() + 1)
            m.undefined_if(foreign, "a read of another lane's write with no barrier between them")
        bits = loaded if bits is None else np.where(chosen, loaded, bits)
        if buffer.marks is not None:
            folded = _words(buffer.marks, word)[places] * chosen
            for shift in (32, 16, 8)[4 - word.itemsize.bit_length() :]:
                folded = folded | folded >> shift
            marks = folded.astype(np.uint8) | (0 if marks is None else marks)
    if bits is None:
        return junk(width, np.broadcast_shapes(offsets.shape, pointer.bits.shape)[:-1])
    return Lanes(wrap(bits, width), marks if marks is not None and marks.any() else None)


def write(m: Machine, pointer: Any, offsets: Array, value: Lanes, mask: Array | None = None) -> None:
    """The reverse of `read`. Where lanes overlap, the last one wins."""
    if not isinstance(pointer, Lanes):
        pointer.write(m, offsets, value, mask)
        return
    word = value.bits.dtype
    if m.punned:
        value = Lanes(value.bits, spread(value, by_bits=True))
    for buffer, places, chosen in _locate(m, pointer, offsets, word.itemsize, mask):
        if buffer.constant:
            m.undefined_if(chosen, "a write to a constant")
        if buffer.marks is None and value.marks is not None:
            buffer.marks = np.zeros_like(buffer.data)
        every_byte = word.type(int("01" * word.itemsize, 16))
        places, chosen, bits, marks = np.broadcast_arrays(places, chosen, value.bits, value.all_marks() * every_byte)
        lanes = ... if chosen.all() else chosen
        _words(buffer.data, word)[places[lanes]] = bits[lanes]
        if buffer.marks is not None:
            _words(buffer.marks, word)[places[lanes]] = marks[lanes]
        if buffer.writers is not None:
            writers = np.broadcast_to((m.lane() + 1).astype(word) * every_byte, places.shape)
            _words(buffer.writers, word)[places[lanes]] = writers[lanes]


def element_offsets(view: View, indices: Sequence[Array], element: Type) -> Array:
    """Byte offsets from `view.aligned` of the elements at `indices` (int64, broadcast together). No bounds check."""
    linear = signed(view.offset.bits, 64)
    for index, stride in zip(indices, view.strides, strict=True):
        linear = linear + index * signed(stride.bits, 64)
    return linear * size_of(element)


def grid(shape: Sequence[int]) -> list[Array]:
    """For each dimension, every lane's index along it, with a batch axis."""
    return [axis[..., None] for axis in np.indices(tuple(shape), np.int64, sparse=True)]
