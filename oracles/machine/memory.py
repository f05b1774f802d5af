"""Byte-addressed memory, one copy for each input, and the views that memrefs are."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.types import Type, VectorType, element_of, shape_of
from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.storage import EVERY_BYTE, SPARE, Buffer, Lifetime, fold_marks
from mxfuzz.oracles.machine.values import (
    POISON,
    UNBOUNDED,
    Array,
    Lanes,
    Unsupported,
    as_bits,
    dtype,
    full,
    junk,
    of_kind,
    signed,
    spread,
    wrap,
)
from mxfuzz.oracles.machine.words import load_words, store_words

# An address is a buffer's number and then an offset from the middle of its range. It fits a descriptor's 48 bits.
_NUMBER_SHIFT = 34
_MIDDLE = 1 << 33
_MAX_BUFFERS = 1 << 14
# Of all buffers of one run together.
_MAX_BYTES = 1 << 28
# A cached cell costs some hundred bytes besides its arrays.
_MOST_CELLS = 1 << 14
# The address space of workgroup memory.
LDS = 3
# What `malloc` gives, on a 64-bit system.
HEAP_ALIGNMENT = 16
# With these a program can align a pointer itself.
_SEE_ADDRESSES = frozenset({"llvm.ptrtoint", "llvm.intr.ptrmask", "memref.extract_aligned_pointer_as_index"})


class FatPointer(NamedTuple):
    """A descriptor of `records` bytes, with the two 32-bit offsets of an access. A chip defines its accesses."""

    base: Lanes
    records: Lanes
    offset: Lanes = full(0, 32)
    soffset: Lanes = full(0, 32)

    def read(self, m: Machine, offsets: Array, width: int, mask: Array | None = None) -> Lanes:
        raise NotImplementedError

    def write(self, m: Machine, offsets: Array, value: Lanes, mask: Array | None = None) -> None:
        raise NotImplementedError


# A plain pointer is 64-bit lanes.
Pointer: TypeAlias = Lanes | FatPointer


class View(NamedTuple):
    """A memref, laid out as its LLVM descriptor. Offset, sizes and strides are 64-bit and count elements."""

    allocated: Pointer
    aligned: Pointer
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


def allocate(m: Machine, size: Array, shared: bool = False, lifetime: Lifetime = "run") -> Lanes:
    """A pointer to `size` new bytes (int64, for each entry of the batch). The lanes of a wave may share them.

    They are poison in a source. In a target they are arbitrary, as lowerings pack into them.
    """
    m.undefined_if(size < 0, "a negative size")
    too_large = size > 8 * LIMITS.memref_elements
    owners = m.batch // m.wave if shared else m.batch
    # A size that comes from an input drops that input; a fixed one cannot be run at all.
    m.give_up(too_large | (size * owners > _MAX_BYTES >> 4) if size.size > 1 else np.zeros(1, bool))
    size = np.where(m.running(), size, 0) if size.size > 1 else np.maximum(size, 0)
    capacity = int(size.max()) + SPARE
    m.bytes += owners * capacity
    has_number = len(m.buffers) + 1 < _MAX_BUFFERS
    if m.bytes > _MAX_BYTES or not (has_number or m.dropped):
        raise Unsupported("buffers past the limits on their size or number")
    # A number is used again as late as possible, so that a stale pointer stays out of bounds.
    number = len(m.buffers) + 1 if has_number else m.dropped.popleft()
    data = np.full_like(m.prototype, m.setup.scenario.unwritten, np.uint8, shape=(owners, capacity))
    marks = np.full_like(data, POISON) if m.latitude else None
    rows = np.arange(m.batch) // (m.batch // owners) * (0 if is_traced(data) else capacity)
    buffer = Buffer(data, marks, rows, size, number, lifetime, m.running(), began_unwritten=not m.latitude)
    buffer.watcher = m.setup.new_watcher() if m.setup.new_watcher else None
    m.buffers[number - 1 : number] = [buffer]
    if lifetime in ("scope", "function"):
        m.stack.append(buffer)
    return start_of(buffer)


def start_of(buffer: Buffer) -> Lanes:
    return full((buffer.number << _NUMBER_SHIFT) + _MIDDLE, 64)


def register(m: Machine, buffer: Buffer) -> Lanes:
    """A pointer to the start of a buffer that outlives the machine."""
    m.buffers.append(buffer)
    buffer.number = len(m.buffers)
    return full((buffer.number << _NUMBER_SHIFT) + _MIDDLE, 64)


def number_of(pointer: Lanes) -> int:
    """The number of the buffer that the first lane of a pointer is in."""
    return int(pointer.bits.flat[0]) >> _NUMBER_SHIFT


def buffer_at(m: Machine, pointer: Pointer) -> Buffer:
    """The buffer of a pointer that `allocate` returned."""
    buffer = m.buffers[number_of(of_kind(Lanes, pointer)) - 1]
    buffer.flush()
    return buffer


def _distinct(m: Machine, numbers: Array) -> Array:
    """The buffers' numbers that occur. A traced one could be any."""
    if is_traced(numbers):
        return np.arange(1, len(m.buffers) + 1)
    return numbers.ravel() if numbers.size == 1 else np.unique(numbers)


def extent(m: Machine, pointer: Lanes) -> tuple[Array, Array]:
    """How far into its allocation a pointer is, and the allocation's size, which is negative where there is none."""
    address = signed(pointer.bits, 64)
    numbers, sizes = address >> _NUMBER_SHIFT, np.full(1, -1)
    for number in _distinct(m, numbers):
        if 0 < number <= len(m.buffers):
            sizes = np.where(numbers == number, m.buffers[number - 1].size, sizes)
    return address - (numbers << _NUMBER_SHIFT) - _MIDDLE, sizes


def moved_inside(m: Machine, address: int, offset: int) -> int | None:
    """`address + offset`, if that moves forward and stays inside a buffer of a fixed size."""
    number, start = divmod(address, 1 << _NUMBER_SHIFT)
    if offset < 0 or not 0 < number <= len(m.buffers) or (size := m.buffers[number - 1].size).size > 1:
        return None
    return address + offset if 0 <= start - _MIDDLE <= size.item() - offset else None


def require_alignment(m: Machine, address: Array, alignment: int, active: Array | bool = True) -> None:
    """An access claims that each active `address` (int64) is a multiple of `alignment`."""
    if not m.latitude and m.setup.semantics.permitted["alignment"]:
        return
    for number in _distinct(m, address >> _NUMBER_SHIFT):
        if 0 < number <= len(m.buffers):
            buffer = m.buffers[number - 1]
            buffer.alignment = max(buffer.alignment, alignment)
            if alignment > (buffer.sure_alignment or alignment) and not m.program.names & _SEE_ADDRESSES:
                inside = (address >> _NUMBER_SHIFT == number) & active
                if m.setup.checks_allocations:
                    m.undefined_if(inside, "an access that claims more alignment than its allocation has")
                m.claims_too_much |= bool(np.count_nonzero(m.running(inside)))
    m.undefined_if((address % alignment != 0) & active, "a misaligned access")


def in_one_buffer(a: Lanes, b: Lanes) -> Array:
    return np.asarray(a.bits >> _NUMBER_SHIFT == b.bits >> _NUMBER_SHIFT)


def release(m: Machine, pointer: Pointer) -> None:
    for buffer, _, chosen in _locate(m, of_kind(Lanes, pointer), np.zeros(1, np.int64), 0, None):
        if buffer.constant and not m.latitude:
            m.undefined_if(chosen, "a free of a constant")
        buffer.size = np.where(chosen, -1, buffer.size)
        if buffer.lifetime == "heap" and ((buffer.size < 0) | m.undefined).all():
            m.drop(buffer)


def describe_cell(m: Machine, buffer: Buffer, offset: int, size: int, entry: int) -> str:
    """Name the `size` bytes at an offset of a buffer, on one entry of the batch."""
    if buffer.name_cell:
        return buffer.name_cell(offset)
    address = (buffer.number << _NUMBER_SHIFT) + _MIDDLE + offset
    for position, view in enumerate(m.arguments):
        if isinstance(view, View) and isinstance(view.aligned, Lanes):
            parts = (view.aligned, view.offset, *view.sizes, *view.strides)
            base, start, *layout = (int(signed(part.bits, 64).take(entry, mode="clip")) for part in parts)
            rank, rest = len(view.sizes), (address - base) // size - start
            index = [0] * rank
            for dim in sorted(range(rank), key=lambda dim: -layout[rank + dim]):
                if layout[dim] > 1:
                    index[dim], rest = divmod(rest, layout[rank + dim] or 1)
            if not rest and all(0 <= at < limit for at, limit in zip(index, layout, strict=False)):
                return f"element {index} of argument {position}" if rank else f"argument {position}"
    return f"element {offset // size} of a buffer that is no argument"


def _locate(
    m: Machine, pointer: Lanes, offsets: Array, size: int, mask: Array | None, writes: bool = False
) -> Iterator[tuple[Buffer, Array, Array]]:
    """Each buffer that is accessed, with every lane's place in it and the lanes that access it."""
    address = signed(m.known(pointer, "an address", mask), 64)
    wanted = m.running(mask)
    numbers = address >> _NUMBER_SHIFT
    offsets = offsets + (address - (numbers << _NUMBER_SHIFT) - _MIDDLE)
    placed = np.zeros(1, bool)
    for number in _distinct(m, numbers):
        if 0 < number <= len(m.buffers):
            buffer = m.buffers[number - 1]
            buffer.flush()
            inside = (numbers == number) & (offsets >= 0) & (offsets <= buffer.size - size)
            placed = placed | inside
            kept = buffer.folding.fold(m, offsets, inside & wanted, writes) if buffer.folding else offsets
            yield buffer, kept * inside + buffer.rows, inside & wanted
    m.undefined_if(wanted & ~placed, "an access out of bounds")


def _cell(m: Machine, address: int, width: int, writes: bool) -> tuple[Buffer, int] | None:
    """The buffer and offset of an access that is aligned and in bounds on every input, and may use the cache."""
    number = address >> _NUMBER_SHIFT
    if not 0 < number <= len(m.buffers) or m.wave > 1 or m.punned:
        return None
    buffer, offset = m.buffers[number - 1], address - (number << _NUMBER_SHIFT) - _MIDDLE
    if (writes and buffer.constant) or buffer.folding or buffer.watcher:
        return None
    if buffer.cell_width != width or offset not in buffer.cells:
        size = dtype(width).itemsize
        if is_traced(buffer.data):
            return None
        if buffer.writers is not None or offset % size or not 0 <= offset <= int(buffer.size.min()) - size:
            return None
        if buffer.cell_width != width or len(buffer.cells) >= _MOST_CELLS:
            buffer.flush()
            buffer.cell_width = width
    if m.races and not m.races.note_uniform(buffer, offset, dtype(width).itemsize, writes):
        return None
    return buffer, offset


def read_uniform(m: Machine, address: int, width: int) -> Lanes | None:
    """A fast `read` of a scalar at an address that all inputs share. `None` where it does not apply."""
    if not (cell := _cell(m, address, width, False)):
        return None
    buffer, offset = cell
    if (value := buffer.cells.get(offset)) is None:
        value = buffer.cells[offset] = buffer.load_cell(m, offset, width)
    return value


def write_uniform(m: Machine, address: int, value: Lanes, width: int) -> bool:
    """The reverse of `read_uniform`. False, with nothing done, where it does not apply."""
    if not (cell := _cell(m, address, width, True)):
        return False
    buffer, offset = cell
    if m.active is None:
        buffer.cells[offset] = value
        buffer.dirty.add(offset)
        return True
    if offset in buffer.dirty:
        buffer.dirty.remove(offset)
        buffer.store_cell(offset, buffer.cells[offset])
    buffer.cells.pop(offset, None)
    buffer.store_cell(offset, value, m.active)
    return True


def _uniform_address(pointer: Lanes, offsets: Array, mask: Array | None) -> int | None:
    if mask is None and pointer.marks is None and pointer.bits.shape == offsets.shape == (1,):
        return int(pointer.bits.item() + offsets.item())
    return None


def read(m: Machine, pointer: Pointer, offsets: Array, width: int, mask: Array | None = None) -> Lanes:
    """One `width`-bit lane at each byte offset (int64, with a batch axis). Lanes outside `mask` are arbitrary."""
    if not isinstance(pointer, Lanes):
        return pointer.read(m, offsets, width, mask)
    if m.recorder:
        return m.recorder.read(pointer, offsets, width)
    if (address := _uniform_address(pointer, offsets, mask)) and (found := read_uniform(m, address, width)):
        return found
    word = dtype(width)
    bits = marks = None
    planes: dict[str, Array] = {}
    for buffer, places, chosen in _locate(m, pointer, offsets, word.itemsize, mask):
        if buffer.watcher and (racing := buffer.watcher.before_read(m, places, word.itemsize, chosen)) is not None:
            marks = racing * np.uint8(POISON) | (0 if marks is None else marks)
        buffer.note_read(m, loaded := load_words(buffer.data, word, places), chosen)
        if m.races:
            m.races.note(buffer, places, word.itemsize, chosen, writes=False)
        if buffer.writers is not None and m.wave > 1:
            writers = buffer.writers.take(places)
            foreign = chosen & (writers != 0) & (writers != m.lane() + 1)
            m.undefined_if(foreign, "a read of another lane's write with no barrier between them")
        bits = loaded if bits is None else np.where(chosen, loaded, bits)
        for name, plane in buffer.load_planes(places, word.itemsize).items() if buffer.planes else ():
            planes[name] = np.where(chosen, plane, planes.get(name, 0))
        if buffer.marks is not None:
            marks = fold_marks(load_words(buffer.marks, word, places) * chosen) | (0 if marks is None else marks)
    if bits is None:
        return junk(width, np.broadcast_shapes(offsets.shape, pointer.bits.shape)[:-1])
    value = Lanes(wrap(bits, width), marks if marks is not None and marks.any() else None, planes or None)
    return as_bits(value) if m.punned else value


def write(m: Machine, pointer: Pointer, offsets: Array, value: Lanes, mask: Array | None = None) -> None:
    """The reverse of `read`. Where lanes overlap, the last one wins."""
    if not isinstance(pointer, Lanes):
        pointer.write(m, offsets, value, mask)
        return
    if m.recorder:
        m.recorder.write(pointer, offsets, value)
        return
    address = _uniform_address(pointer, offsets, mask) if value.bits.ndim == 1 else None
    if address and write_uniform(m, address, value, 8 * value.bits.itemsize):
        return
    word = value.bits.dtype
    if m.punned:
        value = Lanes(value.bits, spread(value, by_bits=True))
    for buffer, places, chosen in _locate(m, pointer, offsets, word.itemsize, mask, writes=True):
        if buffer.constant:
            m.undefined_if(chosen, "a write to a constant")
        if m.races:
            value = value.mark(m.races.note(buffer, places, word.itemsize, chosen, writes=True), UNBOUNDED)
        if buffer.marks is None and value.marks is not None:
            buffer.marks = np.zeros_like(buffer.data)
        every_byte = EVERY_BYTE[word.itemsize]
        places, chosen, bits, marks = np.broadcast_arrays(places, chosen, value.bits, value.all_marks() * every_byte)
        if buffer.watcher and (racing := buffer.watcher.before_write(m, places, bits, chosen)) is not None:
            buffer.marks = np.zeros_like(buffer.data) if buffer.marks is None else buffer.marks
            marks = marks | racing * (every_byte * word.type(POISON))
        lanes = ... if chosen.all() else chosen
        store_words(buffer.data, places, bits, lanes)
        if buffer.marks is not None:
            store_words(buffer.marks, places, marks, lanes)
        if buffer.planes or value.planes:
            buffer.store_planes(places, value, lanes)
        if buffer.written is not None:
            store_words(buffer.written, places, np.broadcast_to(True, places.shape), lanes)
        if buffer.writers is not None:
            writers = np.broadcast_to((m.lane() + 1).astype(word) * every_byte, places.shape)
            store_words(buffer.writers, places, writers, lanes)


def atomically(m: Machine, kind: str, update: Callable[[], Lanes]) -> Lanes:
    """Run a read and a write as one atomic update, which returns the old value. `kind` names the operation."""
    if not m.races:
        return update()
    with m.races.atomically(kind):
        # Other iterations may come first.
        return m.allow(update(), np.ones(1, bool), UNBOUNDED)


def element_offsets(view: View, indices: Sequence[Array], element: Type) -> Array:
    """Byte offsets from `view.aligned` of the elements at `indices` (int64, broadcast together). No bounds check."""
    linear = signed(view.offset.bits, 64)
    for index, stride in zip(indices, view.strides, strict=True):
        linear = linear + index * signed(stride.bits, 64)
    return linear * size_of(element)


def grid(shape: Sequence[int]) -> list[Array]:
    """For each dimension, every lane's index along it, with a batch axis."""
    return [axis[..., None] for axis in np.indices(tuple(shape), np.int64, sparse=True)]
