"""Arithmetic on float64 values, whose result needs just one more rounding to be right in `fmt` and `mode`.

For a format narrower than f64 an inexact result is rounded to odd: it stays on its side of every tie and every
representable value (Boldo and Melquiond, 2008). An f64 result is already final.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from mxfuzz.compiler.ir.formats import F64
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats.codec import Mode
from mxfuzz.oracles.machine.values import Array


def _to_odd(nearest: Array, error: Array) -> Array:
    """Round to odd, given the nearest value.

    `error` has the sign of exact minus nearest, and is NaN where that is not finite.
    """
    inexact = (error > 0) | (error < 0)
    beyond = inexact & (np.signbit(error) != np.signbit(nearest))
    odd: Array = ((nearest.view(np.uint64) - beyond) | inexact).view(np.float64)
    return odd


def sum_error(a: Array, b: Array, total: Array) -> Array:
    """The rounding error of `total = a + b`, by Knuth's two-sum."""
    b_part = total - a
    error: Array = (a - (total - b_part)) + (b - b_part)
    return error


def product_error(a: Array, b: Array, product: Array) -> Array:
    """The rounding error of `product = a * b`, by Dekker's method. It is exact for operands near 1."""
    a_high, b_high = (x * (2.0**27 + 1) - (x * (2.0**27 + 1) - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    error: Array = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return error


def _fraction_to_f64(exact: Fraction, mode: Mode) -> float:
    largest, sign = sys.float_info.max, -1.0 if exact < 0 else 1.0
    size = abs(exact)
    below = largest if size > largest else float(size)
    below = math.nextafter(below, 0) if below > size else below
    excess = (size - Fraction(below)) / Fraction(math.ulp(below))
    outward = {
        Mode.to_nearest_even: excess > 0.5 or (excess == 0.5 and below / math.ulp(below) % 2 == 1),
        Mode.to_nearest_away: excess >= 0.5,
        Mode.upward: excess > 0 and sign > 0,
        Mode.downward: excess > 0 and sign < 0,
    }.get(mode, False)
    return sign * (math.nextafter(below, math.inf) if outward else below)


def _by_fractions(function: Callable[..., Fraction], operands: tuple[Array, ...], rough: Array, mode: Mode) -> Array:
    """Compute an f64 result slowly, with fractions. `rough` has the results that are zero or have a special operand."""
    result = rough.copy()
    columns = np.broadcast_arrays(*operands)
    finite = np.all(np.isfinite(columns), axis=0)
    if function is operator.truediv:
        finite &= columns[1] != 0
    exact = [function(*map(Fraction, row)) for row in zip(*(c[finite].tolist() for c in columns), strict=True)]
    result[finite] = [_fraction_to_f64(q, mode) if q else zero for q, zero in zip(exact, rough[finite], strict=True)]
    return result


def add(a: Array, b: Array, fmt: FloatType, mode: Mode) -> Array:
    # Exact cancellation gives -0 only when rounding downward.
    total: Array = -(-a - b) if mode is Mode.downward else a + b
    if fmt is F64:
        return total if mode is Mode.to_nearest_even else _by_fractions(operator.add, (a, b), total, mode)
    return _to_odd(total, sum_error(a, b, total))


def subtract(a: Array, b: Array, fmt: FloatType, mode: Mode) -> Array:
    return add(a, -b, fmt, mode)


def multiply(a: Array, b: Array, fmt: FloatType, mode: Mode) -> Array:
    """Multiply. Float64 holds the product of two values of at most 32 bits exactly."""
    product: Array = a * b
    directed = fmt is F64 and mode is not Mode.to_nearest_even
    return _by_fractions(operator.mul, (a, b), product, mode) if directed else product


def divide(a: Array, b: Array, fmt: FloatType, mode: Mode) -> Array:
    """Divide. For operands of at most 32 bits, float64's error never moves a quotient across a rounding boundary."""
    quotient: Array = a / b
    directed = fmt is F64 and mode is not Mode.to_nearest_even
    return _by_fractions(operator.truediv, (a, b), quotient, mode) if directed else quotient


def scale_wide(a: Array, b: Array, inverse: bool) -> Array:
    """`a * b` or `a / b` where an operand is f64 and the result is narrower."""
    (a, a_exponent), (b, b_exponent) = np.frexp(a), np.frexp(b)
    if inverse:
        result = a / b
        back = result * b
        error = ((a - back) - product_error(result, b, back)) * b
    else:
        result = a * b
        error = product_error(a, b, result)
    # Far outside every narrower format, yet neither zero nor Inf.
    exponent = np.clip(a_exponent - b_exponent if inverse else a_exponent + b_exponent, -900, 900)
    scaled: Array = np.ldexp(_to_odd(result, error), exponent)
    return scaled


def _fma_to_nearest(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """An f64 fma of finite nonzero operands, by Boldo and Melquiond's method. Also returns where it may be wrong."""
    (a, a_exponent), (b, b_exponent), (c, c_exponent) = np.frexp(a), np.frexp(b), np.frexp(c)
    # Of two terms this far apart, only the sign of the smaller counts.
    gap = c_exponent - (a_exponent + b_exponent)
    exponent = a_exponent + b_exponent + np.maximum(gap - 200, 0)
    c, product = np.ldexp(c, gap.clip(-200, 200)), a * b
    high = c + product
    tails = sum_error(c, product, high), product_error(a, b, product)
    low = tails[0] + tails[1]
    scaled = high + _to_odd(low, sum_error(*tails, low))
    result = np.ldexp(scaled, exponent)
    # A subnormal result is rounded twice, which matters only on a tie.
    return result, np.abs(scaled - np.ldexp(result, -exponent)) == np.ldexp(
        1.0, np.minimum(-1075 - exponent, 9).clip(-500)
    )


def fused_multiply_add(a: Array, b: Array, c: Array, fmt: FloatType, mode: Mode) -> Array:
    if fmt is not F64:
        return add(a * b, c, fmt, mode)
    # A product of finite values is finite, however large.
    product = np.where(np.isfinite(a) & np.isfinite(b) & ~np.isfinite(c), 0.0, a * b)
    result, slow = add(product, c, fmt, mode), np.ones(1, bool)
    if mode is Mode.to_nearest_even:
        fused, slow = _fma_to_nearest(a, b, c)
        ordinary = np.isfinite(a) & np.isfinite(b) & np.isfinite(c) & (a != 0) & (b != 0)
        result = np.where(ordinary, np.where(c == 0, product, fused), result)
    a, b, c, slow = np.broadcast_arrays(a, b, c, slow)
    result[slow] = _by_fractions(lambda x, y, z: x * y + z, (a[slow], b[slow], c[slow]), result[slow], mode)
    return result


def from_integer(magnitude: Array, fmt: FloatType) -> Array:
    """Convert uint64 values. Past 2^53, the bits that f64 would round away become one sticky bit."""
    if fmt is not F64:
        sticky = (magnitude & ~np.uint64(0x7FF)) | (magnitude & 0x7FF != 0) * np.uint64(0x800)
        magnitude = np.where(magnitude >> 53, sticky, magnitude)
    return magnitude.astype(np.float64)
