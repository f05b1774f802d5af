"""Which lane and slot of a 64-lane wave holds each element of a tile."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol, Self, TypeVar

from mxfuzz.compiler.ir.types import BlockedLayout, Scalar, TileType

WAVE_SIZE = 64


class _Arithmetic(Protocol):
    def __add__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: int, /) -> Self: ...
    def __floordiv__(self, other: int, /) -> Self: ...
    def __mod__(self, other: int, /) -> Self: ...


# An `int`, or a value whose operators emit ops.
N = TypeVar("N", bound=_Arithmetic)


class _Digit(NamedTuple):
    """A digit of one coordinate, which is also a digit of the lane's number or else of the slot's."""

    dim: int
    radix: int
    in_lane: bool


# An accumulator's digits, most significant first (AMD's matrix instruction calculator):
#   16x16  lane = 16(i/4) + j      slot = i%4
#   32x32  lane = 32(i/4%2) + j    slot = 4(i/8) + i%4
_MFMA = {
    16: (_Digit(0, 4, True), _Digit(0, 4, False), _Digit(1, 16, True)),
    32: (_Digit(0, 4, False), _Digit(0, 2, True), _Digit(0, 4, False), _Digit(1, 32, True)),
}


def _block(tile: TileType) -> Sequence[_Digit]:
    layout = tile.layout
    if not isinstance(layout, BlockedLayout):
        return _MFMA[layout.size]
    lanes = [_Digit(dim, radix, True) for dim, radix in enumerate(layout.lanes)]
    return lanes + [_Digit(dim, radix, False) for dim, radix in enumerate(layout.per_lane)]


def _block_shape(tile: TileType) -> list[int]:
    return [math.prod(digit.radix for digit in _block(tile) if digit.dim == dim) for dim in range(len(tile.shape))]


def tile_problem(tile: TileType) -> str | None:
    """Why the type is not valid, if it is not."""
    layout = tile.layout
    if not isinstance(tile.element, Scalar):
        return f"the elements of a tile are integers or floats, not {tile.element}"
    if isinstance(layout, BlockedLayout):
        if not len(layout.lanes) == len(layout.per_lane) == len(tile.shape):
            return f"{layout} does not have the rank of the tile"
        if math.prod(layout.lanes) != WAVE_SIZE or min(*layout.lanes, *layout.per_lane) < 1:
            return f"{layout} must give each of {WAVE_SIZE} lanes an element"
    elif layout.size not in _MFMA or len(tile.shape) != 2:
        return "an MFMA layout is mfma<16> or mfma<32>, on a 2-D tile"
    block = _block_shape(tile)
    if any(size < 1 or size % part for size, part in zip(tile.shape, block, strict=True)):
        return f"the shape of a tile with {layout} is a multiple of {'x'.join(map(str, block))}"
    return None


@lru_cache(maxsize=1024)
def _digits(tile: TileType) -> list[_Digit]:
    """A tile larger than its layout's block repeats it, in further slots."""
    repeats = [_Digit(dim, tile.shape[dim] // part, False) for dim, part in enumerate(_block_shape(tile))]
    return [digit for digit in (*repeats, *_block(tile)) if digit.radix > 1]


def slot_count(tile: TileType) -> int:
    return tile.size // WAVE_SIZE


def _regroup(numbers: Sequence[N], moves: Sequence[tuple[int, int, int]], count: int) -> list[N]:
    """Move each (source number, radix, result number) digit, most significant first."""
    results = [numbers[0] * 0] * count
    for at, (source, radix, result) in enumerate(moves):
        below = math.prod(move[1] for move in moves[at + 1 :] if move[0] == source)
        results[result] = results[result] * radix + numbers[source] // below % radix
    return results


def position_of(tile: TileType, lane: N, slot: N) -> list[N]:
    """The coordinates of the element in a lane's slot. They are the sum of those for (lane, 0) and (0, slot)."""
    return _regroup([slot, lane], [(digit.in_lane, digit.radix, digit.dim) for digit in _digits(tile)], len(tile.shape))


def owner_of(tile: TileType, position: Sequence[N]) -> tuple[N, N]:
    """The lane and the slot that hold an element."""
    slot, lane = _regroup(position, [(digit.dim, digit.radix, digit.in_lane) for digit in _digits(tile)], 2)
    return lane, slot
