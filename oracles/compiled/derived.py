"""numpy's other elementwise functions, written with the basic ones. The operands of a ufunc have one dtype."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.values import Array


def _bits(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _sign_bit(x: Array) -> int:
    return 1 << (8 * x.itemsize - 1)


def _negative(x: Array) -> Array:
    return as_array((_bits(x) ^ _sign_bit(x)).view(x.dtype) if x.dtype.kind == "f" else 0 - x)


def _absolute(x: Array) -> Array:
    return as_array((_bits(x) & _sign_bit(x) - 1).view(x.dtype)) if x.dtype.kind == "f" else np.where(x < 0, -x, x)


def _extremum(a: Array, b: Array, is_max: bool, nan_wins: bool) -> Array:
    first = a > b if is_max else a < b
    return np.where(first | np.isnan(a if nan_wins else b), a, b)


def _frexp(x: Array) -> tuple[Array, Array]:
    wide = x.astype(np.float64)
    tiny = np.abs(wide) < 2.0**-1022
    bits = _bits(np.where(tiny, wide * 2.0**54, wide) if x.itemsize == 8 else wide)
    fraction = (bits & (1 << 63 | (1 << 52) - 1) | 1022 << 52).view(np.float64).astype(x.dtype)
    exponent = (bits >> 52 & 0x7FF).astype(np.int32) - np.where(tiny, np.int32(1076), np.int32(1022))
    ordinary = np.isfinite(x) & (x != 0)
    return np.where(ordinary, fraction, x), exponent * ordinary


def _ldexp(x: Array, exponent: Array) -> Array:
    """Multiply by three powers of two. A step down stops short of the subnormals, so only the last product rounds."""
    wide, left = x.astype(np.float64), exponent.astype(np.int64)
    for _ in range(2):
        step = np.where(left > 1023, 1023, np.where(left < -1022, 53 - 1022, 0))
        wide, left = wide * ((step + 1023) << 52).view(np.float64), left - step
    return as_array((wide * ((np.clip(left, -1022, 1023) + 1023) << 52).view(np.float64)).astype(x.dtype))


def _nextafter(x: Array, toward: Array) -> Array:
    outward = (x < toward) == (x > 0)
    moved = np.where(x == 0, _bits(toward) & _sign_bit(x) | 1, np.where(outward, _bits(x) + 1, _bits(x) - 1))
    return np.where(np.isnan(x), x, np.where(np.isnan(toward) | (x == toward), toward, moved.view(x.dtype)))


UFUNCS: dict[str, Callable[..., Any]] = {
    "not_equal": lambda a, b: ~(a == b),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "logical_and": lambda a, b: a.astype(bool) & b.astype(bool),
    "logical_or": lambda a, b: a.astype(bool) | b.astype(bool),
    "logical_not": lambda a: ~a.astype(bool),
    "negative": _negative,
    "absolute": _absolute,
    "sign": lambda x: np.where(x == x, (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype), x),
    "divmod": lambda a, b: (a // b, a % b),
    "isnan": lambda x: x != x,
    "isinf": lambda x: np.abs(x) == np.inf,
    "isfinite": lambda x: np.abs(x) < np.inf,
    "signbit": lambda x: _bits(x) >= _sign_bit(x),
    "copysign": lambda x, sign: (_bits(np.abs(x)) | _bits(sign) & _sign_bit(x)).view(x.dtype),
    "minimum": lambda a, b: _extremum(a, b, is_max=False, nan_wins=True),
    "maximum": lambda a, b: _extremum(a, b, is_max=True, nan_wins=True),
    "fmin": lambda a, b: _extremum(a, b, is_max=False, nan_wins=False),
    "fmax": lambda a, b: _extremum(a, b, is_max=True, nan_wins=False),
    "frexp": _frexp,
    "ldexp": _ldexp,
    "nextafter": _nextafter,
}


def clip(x: Array, low: Any = None, high: Any = None) -> Array:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def nan_to_num(x: Array, *, posinf: float, neginf: float) -> Array:
    return np.where(np.isnan(x), 0, np.where(x == np.inf, posinf, np.where(x == -np.inf, neginf, x)))


def isin(x: Array, values: Iterable[int]) -> Array:
    found = np.zeros(x.shape, bool)
    for value in values:
        found = found | (x == value)
    return found


def sort(x: Array, axis: int) -> Array:
    """Sort integers, by insertion."""
    rows = list(np.moveaxis(x, axis, 0))
    for last in range(1, len(rows)):
        for at in reversed(range(last)):
            rows[at : at + 2] = np.minimum(*rows[at : at + 2]), np.maximum(*rows[at : at + 2])
    return as_array(np.stack(rows, axis))


def regrouped(x: Array, new: np.dtype[Any]) -> Array:
    """`x.view(new)` for unsigned integers of another size, little-endian."""
    if new.itemsize < x.itemsize:
        parts = [(x >> (8 * byte)).astype(new) for byte in range(0, x.itemsize, new.itemsize)]
        return as_array(np.stack(parts, -1).reshape(*x.shape[:-1], -1))
    count = new.itemsize // x.itemsize
    parts = [x[..., part::count].astype(new) << (8 * x.itemsize * part) for part in range(count)]
    return as_array(reduce(np.bitwise_or, parts))


def take_along_axis(array: Array, indices: Array, axis: int) -> Array:
    """Choose among the rows of an axis, for indices that are in range and not negative."""
    first, *others = (np.take(array, [index], axis) for index in range(array.shape[axis]))
    for index, row in enumerate(others, 1):
        first = np.where(indices == index, row, first)
    return first if others else np.broadcast_arrays(first, indices)[0]
