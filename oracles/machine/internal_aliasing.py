"""Finds the layouts in which two indices name one element. MLIR forbids them, and does not verify that."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from mxfuzz.compiler.ir.attributes import to_signed
from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.memory import View
from mxfuzz.oracles.machine.values import Array

# Interleaved dimensions with more elements than this are taken to meet, without listing them.
_MOST_LISTED = 1 << 12


@lru_cache(maxsize=1024)
def _repeats_an_element(layout: tuple[int, ...]) -> bool:
    """`layout` is the sizes and then the strides, as unsigned 64-bit numbers."""
    numbers, rank = [to_signed(number, 64) for number in layout], len(layout) // 2
    if min(numbers[:rank], default=1) < 1:
        return False
    axes = sorted((abs(stride), size) for size, stride in zip(numbers[:rank], numbers[rank:], strict=True) if size > 1)
    # A dimension that steps over all the finer ones together cannot meet them.
    while axes and axes[-1][0] > sum(stride * (size - 1) for stride, size in axes[:-1]):
        axes.pop()
    count = math.prod(size for _, size in axes)
    if count > _MOST_LISTED:
        return True
    places = {0}
    for stride, size in axes:
        places = {place + step * stride for place in places for step in range(size)}
    return len(places) < count


def aliases_itself(view: View) -> Array:
    """For each input, whether two indices in bounds name one element.

    A traced layout is taken not to. That is safe, as the evaluator replays each difference that a trace shows.
    """
    layout = [part.bits for part in (*view.sizes, *view.strides)]
    if any(map(is_traced, layout)):
        return np.zeros(1, bool)
    if all(part.size == 1 for part in layout):
        return np.array([_repeats_an_element(tuple(part.item() for part in layout))])
    rows = zip(*(part.tolist() for part in np.broadcast_arrays(*layout)), strict=True)
    return np.array([_repeats_an_element(row) for row in rows])
