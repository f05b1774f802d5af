"""Run-time values: bit patterns for every input at once, with a mark on each lane that is not exactly known."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from mxfuzz.oracles.machine.arrays import as_array, is_traced

Array: TypeAlias = NDArray[Any]

POISON = 1
# The rest is latitude, which only the source side tracks. Data movement carries it along.
UNSPECIFIED = 2
# A computed NaN: its sign and payload are free.
NAN_BITS = 4
# These bits, or any NaN.
OR_NAN = 8
EITHER_SIGN = 16
# These bits, or the next value toward zero.
OR_BELOW = 32
# Any value between the planes `low` and `high`.
RANGE = 64
# Exactly these bits as an output, but an op that consumes them may see the value before it was rounded.
EXCESS = 128

ANYTHING = POISON | UNSPECIFIED
# These bits are allowed, and so are others that we cannot bound. Unlike an unspecified lane, this one has wrong values.
UNBOUNDED = UNSPECIFIED | RANGE
SEVERAL_VALUES = OR_NAN | EITHER_SIGN | OR_BELOW | RANGE | EXCESS

# As a float of any width it is negative, and in f32 and wider nearly zero.
JUNK_BYTE = 0xA5

# Numbers that travel with each lane, by name. They are float64 arrays, and a plane that is absent is all zeros.
Planes: TypeAlias = Mapping[str, Array]


class Unsupported(Exception):
    """The evaluator does not model something. The message names it."""


class Untraceable(Unsupported):
    """A kernel did something with a traced array that only numpy can do. The message says what."""


class TraceTooLarge(Untraceable):
    """A trace passed its limit on work, which is no fault of the op that was running."""


class KernelBug(Unsupported):
    """One of our kernels raised an exception. No result follows, and the fault is ours."""


def broadcast_lanes(array: Array, shape: tuple[int, ...]) -> Array:
    """An array with a batch axis, for a value of this shape."""
    return array if array.shape[:-1] == shape else np.broadcast_to(array, (*shape, array.shape[-1]))


class Lanes:
    """A scalar, vector or pointer.

    `bits` has the value's shape and then the batch axis, which has length 1 where all inputs share the value.
    Its dtype is `dtype(width)`, and bits above the width are 0. `marks` is uint8 and shaped by the same rule,
    or `None` for no mark. So is each of the `planes`. No array is ever changed in place.
    """

    __slots__ = ("_present", "bits", "marks", "planes")

    def __init__(self, bits: Array, marks: Array | None = None, planes: Planes | None = None) -> None:
        self.bits = bits
        self.marks = marks
        self.planes = planes
        self._present: int | None = None

    def has(self, marks: int) -> int:
        """Those of `marks` that any lane has. Only the first call looks at the lanes."""
        if self.marks is None:
            return 0
        if self._present is None:
            self._present = int(np.bitwise_or.reduce(self.marks, axis=None))
        return self._present & marks

    def move(self, how: Callable[[Array], Array]) -> Lanes:
        """Rearrange the lanes."""
        planes = self.planes and {name: how(plane) for name, plane in self.planes.items()}
        return Lanes(how(self.bits), None if self.marks is None else how(self.marks), planes)

    def mark(self, where: Array, mark: int) -> Lanes:
        if not np.count_nonzero(where):
            return self
        added = broadcast_lanes(where, self.bits.shape[:-1]) * np.uint8(mark)
        return Lanes(self.bits, added if self.marks is None else added | self.marks, self.planes)

    def without(self, marks: int) -> Lanes:
        """The same bits with these marks cleared, and no planes."""
        return Lanes(self.bits, None if self.marks is None else self.marks & (0xFF ^ marks))

    def plane(self, name: str) -> Array:
        return self.planes[name] if self.planes and name in self.planes else np.zeros((*self.bits.shape[:-1], 1))

    def with_planes(self, planes: Planes) -> Lanes:
        added = {name: broadcast_lanes(plane, self.bits.shape[:-1]) for name, plane in planes.items()}
        return Lanes(self.bits, self.marks, {**(self.planes or {}), **added})

    def unbounded(self) -> Array:
        if self.has(UNBOUNDED) != UNBOUNDED:
            return self.marked(0)
        return as_array(self.all_marks() & (POISON | UNBOUNDED) == UNBOUNDED)

    def marked(self, marks: int) -> Array:
        if self.marks is None or not self.has(marks):
            return np.zeros((*self.bits.shape[:-1], 1), bool)
        return (self.marks & marks).astype(bool)

    def all_marks(self) -> Array:
        return np.zeros((*self.bits.shape[:-1], 1), np.uint8) if self.marks is None else self.marks


class DynamicTensor(NamedTuple):
    """A tensor whose type leaves a size open. `elements` has room for every input, and `sizes` are 64-bit."""

    elements: Lanes
    sizes: tuple[Lanes, ...]


def resized(value: Lanes, shape: Sequence[int]) -> Lanes:
    """Cut, or padded with zeros, at the end of each axis."""
    if value.bits.shape[:-1] == tuple(shape):
        return value
    value = value.move(lambda a: a[tuple(slice(size) for size in shape)])
    widths = [(0, size - old) for size, old in zip(shape, value.bits.shape, strict=False)]
    return value.move(lambda a: np.pad(a, [*widths, (0, 0)])) if any(after for _, after in widths) else value


# Any value of a running program. A memref is a `memory.View`, which is such a tuple too.
Runtime: TypeAlias = "Lanes | Aggregate"
# A struct or an array, by member.
Aggregate: TypeAlias = "tuple[Runtime, ...]"

_V = TypeVar("_V", bound=Runtime)


def of_kind(kind: type[_V], value: Runtime) -> _V:
    """`value`, which the op's type says is of this kind."""
    assert isinstance(value, kind), f"a {type(value).__name__} in place of a {kind.__name__}"
    return value


def all_lanes(values: Sequence[Runtime]) -> list[Lanes]:
    """Operands that are all scalars or vectors."""
    return [of_kind(Lanes, value) for value in values]


def members_of(value: Runtime) -> Aggregate:
    assert not isinstance(value, Lanes), "lanes in place of an aggregate"
    return value


_DTYPES = [np.dtype(f"u{1 if width <= 8 else 2 if width <= 16 else 4 if width <= 32 else 8}") for width in range(65)]


def dtype(width: int) -> np.dtype[Any]:
    """The smallest unsigned type that holds `width` bits; Python integers past 64."""
    return _DTYPES[width] if width <= 64 else np.dtype(object)


def wrap(values: Array, width: int) -> Array:
    """The low `width` bits of integers of any dtype."""
    mask = (1 << width) - 1
    if width > 64 or values.dtype == object:
        return as_array(values.astype(object) & mask).astype(dtype(width), copy=False)
    values = values.astype(_DTYPES[width], copy=False)
    return values if width in (8, 16, 32, 64) else values & mask


def signed(bits: Array, width: int) -> Array:
    """Two's complement values, in the signed dtype of the same size."""
    if width in (8, 16, 32, 64):
        return bits.view(f"i{width // 8}")
    sign = 1 << (width - 1)
    extended = (bits ^ sign) - sign
    return extended if width > 64 else extended.view(f"i{bits.itemsize}")


def full(bits: int, width: int, shape: tuple[int, ...] = (), mark: int = 0) -> Lanes:
    """The same bits in every lane, on every input."""
    marks = np.full((*shape, 1), mark, np.uint8) if mark else None
    return Lanes(np.full((*shape, 1), bits & ((1 << width) - 1), dtype(width)), marks)


def junk(width: int, shape: tuple[int, ...] = (), byte: int = JUNK_BYTE) -> Lanes:
    """Arbitrary bits that a correct program never depends on."""
    return full(int.from_bytes([byte] * (width // 8 + 1)), width, shape)


def uniform(values: Sequence[Lanes]) -> list[int] | None:
    """Scalars as unsigned Python integers, if each is the same on all inputs and has no mark."""
    found = []
    for value in values:
        if value.marks is not None or value.bits.size != 1:
            return None
        found.append(value.bits.item())
    return found


def any_lane(condition: Array) -> Array:
    """For each input, whether the condition holds in any lane."""
    if condition.ndim == 1:
        return condition.astype(bool)
    return as_array(np.logical_or.reduce(condition, axis=tuple(range(condition.ndim - 1))))


def rebuild(like: _V, members: Sequence[Runtime]) -> _V:
    """A plain or named tuple of the same class."""
    make: Callable[..., _V] = type(like)
    return make(members) if type(like) is tuple else make(*members)


def choose(condition: Array, a: Array, b: Array) -> Array:
    """`np.where` for two arrays of one unsigned dtype. Arithmetic is several times faster on random conditions."""
    chosen: Array = b ^ ((a ^ b) * condition)
    return chosen


def _plane_names(values: Sequence[Lanes]) -> list[str]:
    return sorted({name for value in values for name in value.planes or ()})


def merge(condition: Array, a: _V, b: _V) -> _V:
    """`a` where the boolean `condition` holds and `b` elsewhere, marks included, for any run-time values."""
    if a is b:
        return a
    if isinstance(a, Lanes) and isinstance(b, Lanes):
        plain = a.marks is None and b.marks is None
        marks = None if plain else choose(condition, a.all_marks(), b.all_marks())
        planes = None
        if a.planes or b.planes:
            planes = {name: np.where(condition, a.plane(name), b.plane(name)) for name in _plane_names((a, b))}
        return cast(_V, Lanes(choose(condition, a.bits, b.bits), marks, planes))
    if isinstance(a, DynamicTensor) and isinstance(b, DynamicTensor):
        room = list(map(max, a.elements.bits.shape[:-1], b.elements.bits.shape[:-1]))
        elements = merge(condition, resized(a.elements, room), resized(b.elements, room))
        return cast(_V, DynamicTensor(elements, merge(condition, a.sizes, b.sizes)))
    if isinstance(a, Lanes) or isinstance(b, Lanes):
        raise Unsupported("a choice between pointers of different kinds")
    return rebuild(a, [merge(condition, x, y) for x, y in zip(members_of(a), members_of(b), strict=True)])


def combine(how: Callable[[list[Array]], Array], values: Sequence[Lanes]) -> Lanes:
    """Rearrange the lanes of several values into one. `how` gets arrays with batch axes of one length."""

    def apply(arrays: list[Array]) -> Array:
        batch = max(array.shape[-1] for array in arrays)
        return how([a if a.shape[-1] == batch else np.repeat(a, batch, axis=-1) for a in arrays])

    plain = all(value.marks is None for value in values)
    marks = None if plain else apply([value.all_marks() for value in values])
    planes = {name: apply([value.plane(name) for value in values]) for name in _plane_names(values)}
    return Lanes(apply([value.bits for value in values]), marks, planes or None)


def _passed_on(marks: Array, by_bits: bool) -> Array:
    """The marks that a result gets from those of an operand."""
    passed: Array = marks & ANYTHING | (marks & SEVERAL_VALUES != 0) * np.uint8(UNBOUNDED)
    passed |= (marks & NAN_BITS != 0) * np.uint8(UNSPECIFIED * by_bits)
    return passed


_BY_VALUE, _BY_BITS = (_passed_on(np.arange(256, dtype=np.uint8), by_bits) for by_bits in (False, True))


def spread(*operands: Lanes, by_bits: bool = False) -> Array | None:
    """The marks of a result computed lane by lane: poison stays, and a lane with several values becomes unbounded.

    With `by_bits` the op sees the bits of a NaN, so a computed one is unspecified. Float ops do better than this
    with a lane of several values: see `floats.ranges`.
    """
    marks, seen = None, 0
    for operand in operands:
        if operand.marks is not None and operand.has(0xFF if by_bits else 0xFF ^ NAN_BITS):
            marks, seen = operand.marks if marks is None else marks | operand.marks, seen | operand.has(0xFF)
    if marks is None or not seen & ~ANYTHING:
        return marks
    if not seen & SEVERAL_VALUES and not by_bits:
        return marks & ANYTHING
    return _passed_on(marks, by_bits) if is_traced(marks) else (_BY_BITS if by_bits else _BY_VALUE).take(marks)


def as_bits(value: Lanes) -> Lanes:
    """For use as another type, to which a range of floats does not carry over."""
    return Lanes(value.bits, spread(value, by_bits=True)) if value.planes and "low" in value.planes else value


def inherit(result: Lanes, marks: Array | None) -> Lanes:
    """`result` with `marks` added."""
    if marks is None:
        return result
    marks = broadcast_lanes(marks, result.bits.shape[:-1])
    return Lanes(result.bits, marks if result.marks is None else marks | result.marks, result.planes)


def repack(value: Lanes, old: int, new: int, shape: tuple[int, ...]) -> Lanes:
    """The same bits as `new`-bit lanes of `shape`, little-endian. A marked lane marks every lane that it touches."""
    bits, marks = (None if a is None else a.reshape(-1, a.shape[-1]) for a in (value.bits, spread(value, by_bits=True)))
    assert bits is not None
    piece = math.gcd(old, new)
    if old > piece:
        shifts = np.arange(0, old, piece).astype(bits.dtype)[:, None]
        bits = wrap(bits[:, None] >> shifts, piece).reshape(-1, bits.shape[-1])
        marks = None if marks is None else np.repeat(marks, old // piece, axis=0)
    if (count := new // piece) > 1:
        pieces = wrap(bits, new)
        bits = pieces[::count]
        for index in range(1, count):
            bits = bits | pieces[index::count] << (index * piece)
        marks = None if marks is None else np.bitwise_or.reduce(marks.reshape(-1, count, marks.shape[-1]), axis=1)
    return Lanes(bits, marks).move(lambda a: a.reshape(*shape, a.shape[-1]))
