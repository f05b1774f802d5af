"""The storage of one allocation: its bytes and marks for every input, with a cache of single cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.folding import Folding
from mxfuzz.oracles.machine.values import Array, Lanes, Planes, dtype, wrap

# Bytes at the end of each row. They let a masked-off lane read at offset 0 of an empty buffer.
SPARE = 8
# By the size of a word, the word whose bytes are all 1.
EVERY_BYTE = {size: dtype(8 * size).type(int("01" * size, 16)) for size in (1, 2, 4, 8)}

# Until when a buffer has storage: to the end of the run, until it is freed, or to the end of a scope or a function.
Lifetime: TypeAlias = Literal["run", "heap", "scope", "function"]


class Watcher(Protocol):
    """Sees each access of a buffer: the place of each lane's first byte, and the lanes `chosen` that take part.

    It may return lanes that are to be poison.
    """

    def before_read(self, m: Machine, places: Array, size: int, chosen: Array) -> Array | None: ...

    def before_write(self, m: Machine, places: Array, bits: Array, chosen: Array) -> Array | None: ...


@dataclass(eq=False)
class Buffer:
    """One allocation.

    `data` and `marks` have a row of bytes for each owner, and `rows` is where each batch entry's row starts.
    """

    data: Array
    marks: Array | None
    rows: Array
    size: Array
    number: int
    lifetime: Lifetime
    # The entries that were running when it was allocated.
    allocated: Array
    constant: bool = False
    # For each byte of workgroup memory, 1 + the lane that wrote it since the last barrier, or 0.
    writers: Array | None = None
    # In a source, for memory that outlives the call: the bytes at which a written lane starts.
    written: Array | None = None
    # The largest alignment that an access claimed.
    alignment: int = 1
    # The largest that an allocation of the program is sure to have. `None` for any other buffer.
    sure_alignment: int | None = None
    # The planes of the stored lanes, with an entry for every `lane_size` bytes of `data`.
    planes: dict[str, Array] = field(default_factory=dict)
    lane_size: int = 1
    # Names the cell at an offset, for a buffer that stands for something else.
    name_cell: Callable[[int], str] | None = None
    # A cache of scalars of `cell_width` bits by offset, for accesses to one address on all inputs. It holds the newest
    # values of the `dirty` offsets, which reach the arrays above in `flush`. Any other access calls that first.
    cells: dict[int, Lanes] = field(default_factory=dict)
    dirty: set[int] = field(default_factory=set)
    cell_width: int = 0
    # Set where `data` is smaller than `size`.
    folding: Folding | None = None
    # It rules out the cache.
    watcher: Watcher | None = None
    # Whether a target got it with no contents.
    began_unwritten: bool = False

    def note_read(self, m: Machine, words: Array, chosen: Array | bool = True) -> None:
        """Tell the machine if a word that it read looks unwritten. One that only looks so costs a needless run."""
        if self.began_unwritten and not m.read_unwritten:
            unwritten = EVERY_BYTE[words.itemsize] * words.dtype.type(m.setup.scenario.unwritten)
            m.read_unwritten = bool(np.count_nonzero((words == unwritten) & chosen))

    def flush(self) -> None:
        for offset in self.dirty:
            self.store_cell(offset, self.cells[offset])
        self.dirty.clear()
        self.cells.clear()

    def load_cell(self, m: Machine, offset: int, width: int) -> Lanes:
        """The scalar at one offset of every row."""
        word, marks = dtype(width), None
        if self.marks is not None and np.count_nonzero(words := _column(self.marks, offset, word)):
            marks = fold_marks(words)
        planes = self.load_planes(self.rows + offset, word.itemsize) if self.planes else None
        self.note_read(m, bits := _column(self.data, offset, word).copy())
        return Lanes(wrap(bits, width), marks, planes or None)

    def store_cell(self, offset: int, value: Lanes, where: Array | bool = True) -> None:
        word = value.bits.dtype
        np.copyto(_column(self.data, offset, word), value.bits, where=where)
        if self.marks is None and value.marks is not None:
            self.marks = np.zeros_like(self.data)
        if self.marks is not None:
            marks = 0 if value.marks is None else value.marks * EVERY_BYTE[word.itemsize]
            np.copyto(_column(self.marks, offset, word), marks, where=where)
        if self.planes or value.planes:
            self.store_planes(self.rows + offset, value, where if isinstance(where, np.ndarray) else ...)
        if self.written is not None:
            np.copyto(self.written[:, offset], True, where=where)

    def words(self, word: np.dtype[Any], count: int) -> tuple[Array, Array]:
        """The bits and the marks of the first words of each row."""
        self.flush()
        marks = np.zeros((1, count), np.uint8) if self.marks is None else fold_marks(_columns(self.marks, word, count))
        return _columns(self.data, word, count), marks

    def set_words(self, chosen: Array, bits: Array, marks: Array) -> None:
        """Store the words `chosen` among the first of each row."""
        self.flush()
        word, count, columns = bits.dtype, len(chosen), slice(None) if chosen.all() else chosen
        _columns(self.data, word, count)[:, columns] = bits
        if self.marks is None and marks.any():
            self.marks = np.zeros_like(self.data)
        if self.marks is not None:
            _columns(self.marks, word, count)[:, columns] = marks * EVERY_BYTE[word.itemsize]
        if self.written is not None:
            self.written[:, : count * word.itemsize : word.itemsize][:, columns] = True

    def load_planes(self, places: Array, lane_size: int) -> Planes:
        found = self.planes if lane_size == self.lane_size else {}
        return {name: plane[places // lane_size] for name, plane in found.items()}

    def store_planes(self, places: Array, value: Lanes, lanes: Array | EllipsisType) -> None:
        """Storing lanes of another size drops the old planes, which leaves their ranges unbounded."""
        if value.bits.itemsize != self.lane_size:
            self.planes, self.lane_size = {}, value.bits.itemsize
        for name in {*self.planes, *(value.planes or ())}:
            if name not in self.planes:
                self.planes[name] = np.zeros(self.data.size // self.lane_size + 1)
            self.planes[name][places[lanes] // self.lane_size] = np.broadcast_to(value.plane(name), places.shape)[lanes]

    def clear(self) -> None:
        """Give up the storage. Every access is then out of bounds."""
        self.data, self.rows, self.size = np.zeros((1, SPARE), np.uint8), np.zeros(1, np.int64), np.full(1, -1)
        self.marks = self.writers = self.written = None
        self.planes, self.cells, self.dirty, self.lifetime = {}, {}, set(), "run"

    def watch_for_writes(self) -> None:
        self.written = np.zeros_like(self.data, bool)

    def watch_for_races(self) -> None:
        self.writers = np.zeros_like(self.data)


def _column(data: Array, offset: int, word: np.dtype[Any]) -> Array:
    """The word at one offset of each row."""
    return np.ndarray((len(data),), word, data.data, offset, data.strides[:1])


def _columns(data: Array, word: np.dtype[Any], count: int) -> Array:
    """The first words of each row."""
    return np.ndarray((len(data), count), word, data.data, 0, (data.strides[0], word.itemsize))


def fold_marks(words: Array) -> Array:
    """The marks of each word's bytes, joined."""
    for shift in (32, 16, 8)[4 - words.itemsize.bit_length() :]:
        words = words | words >> shift
    return words.astype(np.uint8)
