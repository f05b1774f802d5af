"""Lanes that may hold any value of a range, and how float ops carry such ranges on.

A lane keeps the bits of its usual result, and its range lies in the planes `low` and `high`. Those hold float64 values,
and -0 counts as less than +0. An op is run again at the corners of its operands' ranges. That bounds every op that is
monotone on each side of zero, and a narrow cast shrinks most ranges back to one value.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mxfuzz.compiler.ir.types import FloatType, Type
from mxfuzz.oracles.floats.codec import decode, encode, is_nan
from mxfuzz.oracles.machine.arrays import as_array, picked, scattered
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import LaneKernel, width_of
from mxfuzz.oracles.machine.values import (
    ANYTHING,
    EITHER_SIGN,
    EXCESS,
    OR_BELOW,
    OR_NAN,
    RANGE,
    SEVERAL_VALUES,
    UNBOUNDED,
    Array,
    Lanes,
    choose,
    combine,
    dtype,
    signed,
)

NEVER = np.zeros(1, bool)


class Range(NamedTuple):
    """Both ends are NaN for a lane that is NaN."""

    low: Array
    high: Array

    def hull(self, other: Range) -> Range:
        low, high = np.minimum(key(self.low), key(other.low)), np.maximum(key(self.high), key(other.high))
        return Range(_from_key(low), _from_key(high))

    def holds(self, values: Array) -> Array:
        order = key(values)
        return as_array((key(self.low) <= order) & (order <= key(self.high)) & (values == values))

    def where(self, condition: Array, other: Range) -> Range:
        return Range(np.where(condition, self.low, other.low), np.where(condition, self.high, other.high))

    def scattered(self, chosen: Array) -> Range:
        return Range(scattered(self.low, chosen), scattered(self.high, chosen))


# Given each operand's range, where the op has no extreme value strictly inside them, other than at zero.
Monotone: TypeAlias = Callable[..., Array]


def key(values: Array) -> Array:
    """Integers in the order of float64 values."""
    bits = values.view(np.int64)
    ordered: Array = bits ^ (bits >> 63 & (1 << 63) - 1)
    return ordered


def _from_key(keys: Array) -> Array:
    return key(keys).view(np.float64)


def ordinal(bits: Array, fmt: FloatType) -> Array:
    """How many steps a value is from zero, with its sign."""
    magnitude = (bits & fmt.magnitude_mask).astype(np.int64)
    return np.where(bits & fmt.sign_mask, -magnitude, magnitude)


def largest(fmt: FloatType) -> float:
    return float(decode(np.array([fmt.max_code], dtype(fmt.width)), fmt)[0])


def nearest(values: Array, fmt: FloatType) -> Array:
    """The closest values of `fmt`. Past its largest that is Inf, or the largest where there is no Inf."""
    return decode(encode(values, fmt, saturate=fmt.inf_code is None).bits, fmt)


def stepped(values: Array, steps: Array | int, fmt: FloatType) -> Array:
    """The values of `fmt` that lie so many steps above `values`, up to the ends of the format."""
    bits, last = encode(values, fmt).bits, fmt.inf_code or fmt.max_code
    start = ordinal(bits, fmt)
    # The first clip keeps the sum within int64.
    moved = np.clip(start, -last - np.minimum(steps, 0), last - np.maximum(steps, 0)) + steps
    moved = np.clip(moved, -last if fmt.signed else 0, last)
    size = decode(np.abs(moved).astype(bits.dtype), fmt)
    negative = (moved < 0) | (moved == 0) & np.less(steps, 0) & fmt.has_negative_zero
    return np.where(values == values, np.where(negative, -size, size), values)


def around(values: Array, steps: Array | int, fmt: FloatType) -> Range:
    return Range(stepped(values, -steps, fmt), stepped(values, steps, fmt))


def range_of(value: Lanes, fmt: FloatType) -> Range:
    """What a lane may be as an output, apart from NaN. A range whose planes were lost on the way is everything."""
    usual = decode(value.bits, fmt)
    found = Range(usual, usual)
    if value.has(RANGE):
        ranged, stored = value.marked(RANGE), Range(value.plane("low"), value.plane("high"))
        intact = stored.holds(usual) & (key(stored.low) != key(stored.high))
        found = stored.where(intact, Range(np.full(1, -np.inf), np.full(1, np.inf))).where(ranged, found)
    if value.has(OR_BELOW):
        inner = stepped(usual, np.where(usual < 0, 1, -1) * (usual != 0), fmt)
        inner = np.copysign(inner, usual) if fmt.has_negative_zero else inner
        found = found.hull(Range(inner, inner)).where(value.marked(OR_BELOW), found)
    if value.has(EITHER_SIGN) and fmt.signed:
        mirror = Range(-found.high, -found.low) if fmt.has_negative_zero else Range(0 - found.high, 0 - found.low)
        found = found.hull(mirror).where(value.marked(EITHER_SIGN) & (usual == usual), found)
    return found


def with_range(value: Lanes, allowed: Range, where: Array) -> Lanes:
    """`value` with the range `allowed`, which holds its usual result, in the lanes `where`."""
    several = where & (key(allowed.low) != key(allowed.high)) & (allowed.low <= allowed.high)
    if not several.any():
        return value
    old = Range(value.plane("low"), value.plane("high"))
    value = value.with_planes(allowed.where(several, old)._asdict()).mark(several, RANGE)
    return value.mark(several & (allowed.low == -np.inf) & (allowed.high == np.inf), UNBOUNDED)


def widened(value: Lanes, fmt: FloatType, extra: Range, where: Array) -> Lanes:
    """`value`, which may also lie in `extra` in the lanes `where`."""
    own = range_of(value, fmt)
    return with_range(value, own.hull(extra), where & (own.low == own.low) & (extra.low <= extra.high))


def seen_by_op(m: Machine, value: Lanes, fmt: FloatType, unrounded: Array = NEVER) -> Lanes:
    """An operand as an op may see it. Where its rounding may be skipped, that is up to one step to either side."""
    if value.has(EXCESS):
        unrounded = unrounded | value.marked(EXCESS)
    if unrounded is NEVER or not unrounded.any():
        return value
    own = range_of(value, fmt)
    value = widened(value, fmt, Range(stepped(own.low, -1, fmt), stepped(own.high, 1, fmt)), unrounded)
    # Without an Inf, nothing bounds a value that saturated.
    beyond = np.maximum(-own.low, own.high) >= largest(fmt) if fmt.inf_code is None else NEVER
    return value.mark(unrounded & (beyond | (not fmt.has_zero)), UNBOUNDED)


def _hull_of_rows(rows: Lanes, fmt: FloatType) -> tuple[Range, Array]:
    """The range of the rows along axis 0 that are numbers, and for each row where it is NaN."""
    each = range_of(rows, fmt)
    nan = each.low != each.low
    low, high = np.where(nan, np.inf, each.low), np.where(nan, -np.inf, each.high)
    return Range(_from_key(key(low).min(0)), _from_key(key(high).max(0))), nan


def either(usual: Lanes, other: Lanes, fmt: FloatType) -> Lanes:
    """`usual`, which may also be `other` or anything between them."""
    rows = combine(np.stack, [usual, other])
    allowed, (usual_is_nan, other_is_nan) = _hull_of_rows(rows, fmt)
    result = with_range(usual, allowed, ~usual_is_nan)
    result = result.mark((other_is_nan | other.marked(OR_NAN)) & ~usual_is_nan, OR_NAN)
    return result.mark(usual_is_nan & ~other_is_nan | other.marked(ANYTHING) & ~usual.marked(ANYTHING), UNBOUNDED)


def _corners(value: Lanes, span: Range, fmt: FloatType) -> list[tuple[Array, Array]]:
    """The bits to try for one operand, each with the lanes in which it stands for the operand's NaN."""
    ranged = key(span.low) != key(span.high)
    points = list(span) if ranged.any() else []
    if (crosses := (span.low < 0) & (span.high >= 0) | (span.low <= 0) & (span.high > 0)).any():
        zeros = (np.full(1, -0.0), np.full(1, 0.0))
        points += [np.where(crosses & span.holds(zero), zero, span.low) for zero in zeros]
    found = [(np.where(ranged, encode(point, fmt).bits, value.bits), NEVER) for point in points] or [
        (value.bits, NEVER)
    ]
    if fmt.nan_code is not None and (nan := value.marked(OR_NAN)).any():
        found.append((np.where(nan, np.array(fmt.nan_code, value.bits.dtype), value.bits), nan))
    return found


def _integer_hull(rows: Lanes, width: int) -> Range:
    """As signed numbers, or as unsigned ones where that is narrower."""
    ends = [
        Range(numbers.min(0).astype(np.float64), numbers.max(0).astype(np.float64))
        for numbers in (signed(rows.bits, width), rows.bits)
    ]
    return ends[0].where(ends[0].high - ends[0].low <= ends[1].high - ends[1].low, ends[1])


def _at_corners(
    m: Machine, kernel: LaneKernel, operands: Sequence[Lanes], types: Sequence[Type], monotone: Monotone | None
) -> tuple[Range, Array, Array]:
    """For flat operands: the range of the result, where it may also be NaN, and where nothing bounds it."""
    spans, options = [], []
    for value, fmt in zip(operands, types, strict=False):
        if isinstance(fmt, FloatType):
            spans.append(range_of(value, fmt))
        options.append(_corners(value, spans[-1], fmt) if isinstance(fmt, FloatType) else [(value.bits, NEVER)])
    corners = list(itertools.product(*options))
    rounded_before = len(m.inexact)
    rows = kernel(m, *(Lanes(np.stack([corner[i][0] for corner in corners])) for i in range(len(operands))))
    del m.inexact[rounded_before:]
    unbounded = rows.marked(ANYTHING).any(0) | (~monotone(*spans) if monotone else NEVER)
    if not isinstance(result := types[-1], FloatType):
        allowed = _integer_hull(rows, width_of(result))
        return allowed, NEVER, unbounded | (allowed.low != allowed.high) & (width_of(result) == 1)
    allowed, nan = _hull_of_rows(rows, result)
    from_nan = np.stack([np.broadcast_to(sum(n for _, n in corner) > 0, nan.shape[1:]) for corner in corners])
    # A range that leaves the op's domain has its extreme value at the edge of the domain, which is no corner.
    leaves_domain = (nan & ~from_nan).any(0) & ~nan.all(0)
    return allowed, as_array((nan | rows.marked(OR_NAN)).any(0) & ~nan.all(0)), unbounded | leaves_domain


def without_ranges(value: Lanes) -> Lanes:
    """Just the usual result of each lane that has several values. An unbounded lane stays so."""
    if value.marks is None:
        return Lanes(value.bits)
    kept = value.marks & (0xFF ^ SEVERAL_VALUES)
    return Lanes(value.bits, choose(value.marked(ANYTHING), value.marks, kept) if value.has(ANYTHING) else kept)


def over_ranges(
    m: Machine,
    kernel: LaneKernel,
    operands: Sequence[Lanes],
    types: Sequence[Type],
    monotone: Monotone | None = None,
    skip: Array = NEVER,
    keeps_nan: bool = False,
) -> Lanes:
    """Run an elementwise kernel on operands that may have several values.

    `types` has the element type of each operand and then of the result. The lanes `skip` get only their usual result.
    With `keeps_nan`, the kernel gives NaN wherever an operand is NaN.
    """
    plain, ranged = [], NEVER
    for value, type_ in zip(operands, types, strict=False):
        if value.has(SEVERAL_VALUES) and isinstance(type_, FloatType):
            several = value.marked(SEVERAL_VALUES) & ~value.marked(ANYTHING)
            if several.any():
                ranged, value = ranged | several, without_ranges(value)
        plain.append(value)
    result: Lanes = kernel(m, *plain)
    if ranged is NEVER or not (ranged := ranged & ~skip & ~result.marked(ANYTHING)).any():
        return result
    fmt = types[-1]
    if keeps_nan and isinstance(fmt, FloatType) and not any(v.has(SEVERAL_VALUES ^ OR_NAN) for v in operands):
        return result.mark(ranged & ~is_nan(result.bits, fmt), OR_NAN)
    shape = np.broadcast_shapes(ranged.shape, *(a.shape for value in operands for a in _arrays(value)))
    chosen = np.broadcast_to(ranged, shape)

    rows = [value.move(lambda a: picked(a, chosen)) for value in operands]
    allowed, or_nan, unbounded = _at_corners(m, kernel, rows, types, monotone)
    result = result.mark(scattered(or_nan, chosen), OR_NAN).mark(scattered(unbounded, chosen), UNBOUNDED)
    if not isinstance(fmt, FloatType):
        return with_range(result, allowed.scattered(chosen), chosen)
    if m.permits("excess-precision", fmt.name):
        m.inexact.append(chosen)
    usual, has_number = decode(picked(result.bits, chosen), fmt), allowed.low <= allowed.high
    result = result.mark(scattered(np.isnan(usual) & has_number, chosen), UNBOUNDED)
    # Most often the only other result is NaN, which needs no range.
    strays = has_number & ((key(allowed.low) != key(usual)) | (key(allowed.high) != key(usual)))
    return widened(result, fmt, allowed.scattered(chosen), scattered(strays, chosen)) if strays.any() else result


def _arrays(value: Lanes) -> list[Array]:
    return [value.bits, value.all_marks(), *(value.planes or {}).values()]
