"""Makes the views of buffers whose elements lie in row-major order."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from mxfuzz.oracles.machine.memory import Pointer, View
from mxfuzz.oracles.machine.values import Array, Lanes

_ZERO, _ONE = np.zeros(1, np.int64), np.ones(1, np.int64)


def index_lanes(values: Iterable[Array]) -> tuple[Lanes, ...]:
    return tuple(Lanes(value.view(np.uint64)) for value in values)


def row_major(sizes: Sequence[Array], innermost: Array = _ONE) -> list[Array]:
    return [math.prod(sizes[dim + 1 :], start=innermost) for dim in range(len(sizes))]


def contiguous(allocated: Pointer, aligned: Pointer, sizes: Sequence[Array]) -> View:
    return View(allocated, aligned, Lanes(_ZERO.view(np.uint64)), index_lanes(sizes), index_lanes(row_major(sizes)))
