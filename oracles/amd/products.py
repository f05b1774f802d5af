"""Sums of products in an order and a precision that no one documents, as matrix cores compute them.

The usual result is the float64 sum, rounded once. Where no order can round, a source allows only that. Elsewhere it
allows (n + 1) (4u S + the least normal value) to each side, for n products whose sizes and C's add up to S.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.floats.ranges import Range, largest, nearest, range_of, widened
from mxfuzz.oracles.machine.values import (
    EITHER_SIGN,
    NAN_BITS,
    OR_NAN,
    POISON,
    UNBOUNDED,
    UNSPECIFIED,
    Array,
    Lanes,
    inherit,
    signed,
    spread,
    wrap,
)


class Factor(NamedTuple):
    """A matrix as float64, with k as its last axis. Only a source has `size` and `slack`."""

    values: Array
    # The marks that each element passes on to the results that it reaches.
    marks: Array | None
    # Each element's magnitude. A subnormal counts as the least normal, since chips align products by exponent.
    size: Array | None = None
    # How far an element that has a range may be from its usual value.
    slack: Array | None = None

    @staticmethod
    def of(value: Lanes, fmt: FloatType, latitude: bool) -> Factor:
        values = decode(value.bits, fmt)
        if not latitude:
            return Factor(values, spread(value))
        size = np.where(values == 0, 0, np.maximum(np.abs(values), 2.0**fmt.min_exponent))
        if value.marks is None:
            return Factor(values, None, size)
        span = range_of(value, fmt)
        slack = np.where(span.low < span.high, np.maximum(span.high - values, values - span.low), 0)
        endless = ~np.isfinite(slack) | value.marked(OR_NAN) | value.unbounded()
        marks = np.where(endless, np.uint8(UNBOUNDED), np.uint8(0)) | value.marks & (POISON | UNSPECIFIED)
        slack = np.where(endless, 0, slack)
        return Factor(values, marks, size + slack, slack if slack.any() else None)

    def scaled(self, scale: Factor) -> Factor:
        """Times powers of two of the same shape. That is exact in float64."""
        marks = spread(Lanes(self.values, self.marks), Lanes(scale.values, scale.marks))
        if scale.slack is not None:
            marks = (scale.slack > 0) * np.uint8(UNBOUNDED) | (np.uint8(0) if marks is None else marks)
        size, slack = (None if part is None else part * scale.values for part in (self.size, self.slack))
        return Factor(self.values * scale.values, marks, size, slack)


def _times(a: Array, b: Array) -> Array:
    return np.asarray(a @ b.swapaxes(-1, -2))


def _reached(a: Array | None, b: Array | None, c: Array | None, result: Lanes) -> Lanes:
    """A mark in A reaches a row of the result, one in B a column, and one in C a cell."""
    rows, columns = (None if marks is None else np.bitwise_or.reduce(marks, -1, keepdims=True) for marks in (a, b))
    for marks in (rows, None if columns is None else columns.swapaxes(-1, -2), c):
        if marks is not None and marks.any():
            result = inherit(result, np.broadcast_to(marks, result.bits.shape))
    return result


def _unit(factor: Factor) -> Array:
    """A power of two that divides each element. It is Inf for zero, and 0 for an element that has a range."""
    fraction, exponent = np.frexp(_finite(factor.values))
    significand = np.ldexp(fraction, 53).astype(np.int64)
    unit = np.where(significand == 0, np.inf, np.ldexp((significand & -significand).astype(np.float64), exponent - 53))
    return unit if factor.slack is None else np.where(factor.slack > 0, 0, unit)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def float_products(a: Factor, b: Factor, c: Lanes, fmt: FloatType) -> Lanes:
    """C[..., i, j] plus the sum over k of A[..., i, k] B[..., j, k]. `c` is in `fmt`, and has the result's shape."""
    start = Factor.of(c, fmt, a.size is not None)
    total = start.values + _times(a.values, b.values)
    result = Lanes(encode(total, fmt).bits)
    if a.size is None or b.size is None or start.size is None:
        return _reached(a.marks, b.marks, start.marks, result)
    a_size, b_size = _finite(a.size), _finite(b.size)
    size = _finite(start.size) + _times(a_size, b_size)
    # A row of zeros has the unit Inf, and times a unit of 0 that is NaN, which `fmin` passes over.
    unit = np.fmin(_unit(start), _unit(a).min(-1)[..., :, None] * _unit(b).min(-1)[..., None, :])
    least = 2.0**fmt.min_exponent
    exact = (unit >= least) & (size < unit * 2.0 ** (fmt.mantissa_bits + 1))
    distance = (a.values.shape[-1] + 1) * (2.0 ** (1 - fmt.mantissa_bits) * size + least)
    for slack, other, flipped in ((a.slack, b_size, False), (b.slack, a_size, True)):
        if slack is not None:
            distance = distance + (_times(other, slack) if flipped else _times(slack, other))
    distance = distance if start.slack is None else distance + start.slack
    # A partial sum may overflow in one order and not in another.
    overflows = ~(size + np.where(exact, 0, distance) <= largest(fmt)) & ~np.isnan(total)
    if (inexact := ~exact & ~overflows & np.isfinite(total)).any():
        result = widened(result, fmt, Range(nearest(total - distance, fmt), nearest(total + distance, fmt)), inexact)
    result = result.mark(exact & (total == 0), EITHER_SIGN).mark(np.isnan(total), NAN_BITS).mark(overflows, UNBOUNDED)
    return _reached(a.marks, b.marks, start.marks, result)


def integer_products(a: Factor, b: Factor, c: Lanes, clamp: bool, latitude: bool) -> Lanes:
    """The same in i32, which wraps or with `clamp` saturates. The factors have at most 8 bits."""
    start = signed(c.bits, 32).astype(np.float64)
    total = start + _times(a.values, b.values)
    result = Lanes(wrap((np.clip(total, -(2**31), 2**31 - 1) if clamp else total).astype(np.int64), 32))
    if clamp and latitude:
        # Terms of both signs may saturate a partial sum that the total comes back from.
        size = np.abs(start) + _times(np.abs(a.values), np.abs(b.values))
        result = result.mark((size >= 2**31) & (size != np.abs(total)), UNBOUNDED)
    return _reached(a.marks, b.marks, spread(c), result)
