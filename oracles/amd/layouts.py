"""Which lane and vector element hold each cell of a matrix instruction's operands.

D = A B + C. B[k][j] sits where A[j][k] would, and C where D does, so only A, D and the scales have layouts.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from mxfuzz.oracles.machine.values import Array

# A `copy` digit tells apart lanes that hold the same cell. A `half` digit picks one half of a 32-bit register.
Axis: TypeAlias = Literal["block", "row", "column", "copy", "half"]
# One digit of a lane number or an element index: how many values it has, the axis that it moves along, and how far.
Digit: TypeAlias = tuple[int, Axis, int]


class Layout(NamedTuple):
    """The digits of the lane number and of the index in that lane's vector, lowest first. A's column is k."""

    lane: tuple[Digit, ...]
    element: tuple[Digit, ...]

    @property
    def lanes(self) -> int:
        return math.prod(count for count, _, _ in self.lane)

    @property
    def length(self) -> int:
        return math.prod(count for count, _, _ in self.element)

    def along(self, axis: Axis) -> Array:
        """The coordinate of each element of each lane, indexed by element and then lane."""
        rest = np.arange(self.length * self.lanes).reshape(self.length, self.lanes)
        found = np.zeros_like(rest)
        for count, moves, step in (*self.lane, *self.element):
            rest, digit = np.divmod(rest, count)
            found += digit * step * (moves == axis)
        return found


@cache
def places(layout: Layout) -> Array:
    """For each block, row and column, `element * lanes + lane`."""
    cells = (layout.along("block"), layout.along("row"), layout.along("column"))
    found = np.zeros([int(axis.max()) + 1 for axis in cells], np.intp)
    found[cells] = np.arange(cells[0].size).reshape(cells[0].shape)
    return found


def mfma_input(size: int, k: int, blocks: int = 1) -> Layout:
    """Each lane holds consecutive k. `size` is M and N."""
    length = k * size * blocks // 64
    lane: tuple[Digit, ...] = (size, "row", 1), (blocks, "block", 1), (64 // (size * blocks), "column", length)
    return Layout(lane, ((length, "column", 1),))


def f8f6f4_input(size: int, width: int) -> Layout:
    """With 8-bit elements a lane holds 16 from each half of k, so most of them meet the scale of another lane."""
    k = 2048 // size
    if width < 8:
        return mfma_input(size, k)
    return Layout(((size, "row", 1), (64 // size, "column", 16)), ((16, "column", 1), (2, "column", k // 2)))


def mfma_scales(size: int) -> Layout:
    """The column is the block of 32 along k."""
    return Layout(((size, "row", 1), (64 // size, "column", 1)), ())


# By M and the number of blocks.
MFMA_RESULTS: dict[tuple[int, int], Layout] = {
    (4, 16): Layout(((4, "column", 1), (16, "block", 1)), ((4, "row", 1),)),
    (16, 1): Layout(((16, "column", 1), (4, "row", 4)), ((4, "row", 1),)),
    (16, 4): Layout(((16, "column", 1), (4, "row", 4)), ((4, "row", 1), (4, "block", 1))),
    (32, 1): Layout(((32, "column", 1), (2, "row", 4)), ((4, "row", 1), (4, "row", 8))),
    (32, 2): Layout(((32, "column", 1), (2, "row", 4)), ((4, "row", 1), (4, "row", 8), (2, "block", 1))),
}
MFMA_F64_RESULTS: dict[tuple[int, int], Layout] = {
    (4, 4): Layout(((4, "column", 1), (4, "block", 1), (4, "row", 1)), ()),
    (16, 1): Layout(((16, "column", 1), (4, "row", 1)), ((4, "row", 4),)),
}

# By generation, lanes, element width and K. No simulated chip is of generation 11.
WMMA_INPUTS: dict[tuple[int, int, int, int], Layout] = {
    **{
        (11, lanes, width, 16): Layout(((16, "row", 1), (lanes // 16, "copy", 1)), ((16, "column", 1),))
        for lanes in (32, 64)
        for width in (4, 8, 16)
    },
    (12, 32, 16, 16): Layout(((16, "row", 1), (2, "column", 4)), ((4, "column", 1), (2, "column", 8))),
    (12, 32, 8, 16): Layout(((16, "row", 1), (2, "column", 8)), ((8, "column", 1),)),
    (12, 32, 4, 16): Layout(((16, "row", 1), (2, "column", 8)), ((8, "column", 1),)),
    (12, 32, 4, 32): Layout(((16, "row", 1), (2, "column", 16)), ((16, "column", 1),)),
    (12, 64, 16, 16): Layout(((16, "row", 1), (4, "column", 4)), ((4, "column", 1),)),
    (12, 64, 8, 16): Layout(((16, "row", 1), (2, "column", 8), (2, "column", 4)), ((4, "column", 1),)),
    (12, 64, 4, 32): Layout(((16, "row", 1), (2, "column", 16), (2, "column", 8)), ((8, "column", 1),)),
}
# By generation, lanes and element width.
WMMA_RESULTS: dict[tuple[int, int, int], Layout] = {
    (11, 32, 32): Layout(((16, "column", 1), (2, "row", 1)), ((8, "row", 2),)),
    (11, 32, 16): Layout(((16, "column", 1), (2, "row", 1)), ((2, "half", 1), (8, "row", 2))),
    (11, 64, 32): Layout(((16, "column", 1), (4, "row", 1)), ((4, "row", 4),)),
    **{(12, 32, width): Layout(((16, "column", 1), (2, "row", 8)), ((8, "row", 1),)) for width in (16, 32)},
    **{
        (12, 64, width): Layout(((16, "column", 1), (2, "row", 8), (2, "row", 4)), ((4, "row", 1),))
        for width in (16, 32)
    },
}

_LANE = np.arange(64)
# The values of `blgp` in order, each with the lane that every lane takes B from.
B_PERMUTATIONS: dict[str, Array] = {
    "none": _LANE,
    "bcast_first_32": _LANE % 32,
    "bcast_second_32": _LANE % 32 + 32,
    "rotate_16_right": (_LANE + 16) % 64,
    **{f"bcast_{name}_16": _LANE % 16 + 16 * i for i, name in enumerate(("first", "second", "third", "fourth"))},
}


def broadcast_by_block(size: int, blocks: int, cbsz: int, abid: int) -> Array:
    """The lane that each lane takes A from, if each group of 2^cbsz blocks uses its block `abid`."""
    block = _LANE // size % blocks
    return _LANE + ((block >> cbsz << cbsz) + abid - block) * size


def broadcast_by_lane(cbsz: int, abid: int) -> Array:
    """The same, if the wave is cut into 2^cbsz runs of lanes that all use the run `abid`."""
    run = 64 >> cbsz
    return _LANE % run + run * abid
