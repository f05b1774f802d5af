"""Between bit patterns and float64, which holds every value of every format exactly."""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from compiler.ir.formats import F32, F64
from compiler.ir.types import FloatType
from oracles.values import Array, dtype


class Mode(IntEnum):
    """Rounding modes, numbered and named as in `arith`."""

    to_nearest_even = 0
    downward = 1
    upward = 2
    toward_zero = 3
    to_nearest_away = 4


def is_nan(bits: Array, fmt: FloatType) -> Array:
    if fmt.nan == "negative-zero":
        return np.asarray(bits == fmt.sign_mask)
    return np.asarray(bits & fmt.magnitude_mask > (fmt.inf_code or fmt.max_code))


def is_subnormal(bits: Array, fmt: FloatType) -> Array:
    magnitude = bits & fmt.magnitude_mask
    subnormal: Array = (magnitude != 0) & (magnitude < fmt.has_zero << fmt.mantissa_bits)
    return subnormal


def _decode(bits: Array, fmt: FloatType) -> Array:
    magnitude = (bits & fmt.magnitude_mask).astype(np.int64)
    field = magnitude >> fmt.mantissa_bits
    normal = (field > 0) | (not fmt.has_zero)
    significand = (magnitude & ((1 << fmt.mantissa_bits) - 1)) + (normal.astype(np.int64) << fmt.mantissa_bits)
    values = np.ldexp(
        significand.astype(np.float64), np.maximum(field - fmt.bias, fmt.min_exponent) - fmt.mantissa_bits
    )
    values[magnitude == fmt.inf_code] = np.inf
    values[is_nan(bits, fmt)] = np.nan
    return np.where(bits & fmt.sign_mask, -values, values)


@cache
def _table(fmt: FloatType) -> Array:
    return _decode(np.arange(1 << fmt.width), fmt)


def decode(bits: Array, fmt: FloatType) -> Array:
    """Inf and -0 are kept. Every NaN becomes some NaN."""
    if fmt is F64:
        return bits.view(np.float64)
    if fmt is F32:
        with np.errstate(invalid="ignore"):
            return bits.view(np.float32).astype(np.float64)
    return _table(fmt).take(bits) if fmt.width <= 19 else _decode(bits, fmt)


class Rounded(NamedTuple):
    """`overflow` is where the value, Inf included, rounds past the largest finite one with an unbounded exponent."""

    bits: Array
    overflow: Array


def encode(values: Array, fmt: FloatType, mode: Mode = Mode.to_nearest_even, saturate: bool = False) -> Rounded:
    """Round once.

    Overflow gives Inf, else NaN, else the largest value; always the largest with `saturate`, and from a finite
    value that rounds toward zero. NaN gives the preferred NaN, or the largest value where there is none.
    An unsigned format takes the magnitude, and one with no zero gives its smallest value for less.
    """
    if fmt is F64 or (fmt is F32 and mode is Mode.to_nearest_even and not saturate):
        with np.errstate(over="ignore", invalid="ignore"):
            native = np.where(values != values, np.nan, values).astype(np.float64 if fmt is F64 else np.float32)
        return Rounded(native.view(dtype(fmt.width)), np.isinf(native))
    negative, magnitude = np.signbit(values), np.abs(values)
    # Anything in the second binade past the largest value overflows alike. This removes NaN and Inf too.
    finite = np.fmin(magnitude, 2.0 ** ((fmt.max_code >> fmt.mantissa_bits) - fmt.bias + 2))
    exponent = np.maximum(finite.view(np.int64) >> 52, 1023 + fmt.min_exponent)
    # In units of the last place. The scaling is exact, but for tiny values in a format whose smallest unit exceeds 1.
    units = finite * ((2046 + fmt.mantissa_bits - exponent) << 52).view(np.float64)
    inward = np.full(1, mode is Mode.toward_zero)
    if mode is Mode.to_nearest_even:
        whole = np.rint(units)
    else:
        whole = np.floor(units)
        if mode is Mode.to_nearest_away:
            whole += units - whole >= 0.5
        elif mode is not Mode.toward_zero:
            inward = negative == (mode is Mode.upward)
            whole += ((units > whole) | ((units == 0) & (finite > 0))) & ~inward
    code = ((exponent - (1023 + fmt.min_exponent)) << fmt.mantissa_bits) + whole.astype(np.int64)
    if not fmt.has_zero:
        code = np.maximum(code - (1 << fmt.mantissa_bits), 0)
    overflow = code > fmt.max_code
    bits = np.minimum(code, fmt.max_code).astype(dtype(fmt.width))
    nan = values != values
    if fmt.signed:
        bits |= (negative if fmt.has_negative_zero else negative & (bits != 0)) * bits.dtype.type(fmt.sign_mask)
    if fmt.nan_code is not None and overflow.any():
        past = overflow & (not saturate) & ~(inward & (magnitude != np.inf))
        if fmt.inf_code:
            bits += past & ~nan
        np.putmask(bits, nan if fmt.inf_code else nan | past, fmt.nan_code)
    return Rounded(bits, overflow & ~nan)
