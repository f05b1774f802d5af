"""Converts between numbers and the bit patterns of any float format."""

import math
from fractions import Fraction
from functools import lru_cache

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.types import FloatType


@lru_cache(maxsize=4096)
def _magnitude_code(size: float | Fraction, fmt: FloatType) -> int:
    """The nearest code, as if the format had no largest exponent."""
    magnitude = Fraction(size)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    exponent = max(exponent, fmt.min_exponent) if magnitude else fmt.min_exponent
    significand = round(magnitude / Fraction(2) ** (exponent - fmt.mantissa_bits))
    return max(0, ((exponent + fmt.bias - 1) << fmt.mantissa_bits) + significand)


def overflows(value: float | Fraction, fmt: FloatType) -> bool:
    """Whether a number rounds to a magnitude past the largest finite one."""
    return abs(value) == math.inf or (value == value and _magnitude_code(abs(value), fmt) > fmt.max_code)


def float_bits(value: float | Fraction, fmt: FloatType) -> int:
    """The nearest code, ties to even.

    Overflow gives Inf, else NaN, else the largest value. A format without zero takes its smallest value for it.
    Raises `InputError` for a NaN or a sign that the format does not have.
    """
    if value != value:
        if fmt.nan_code is None:
            raise InputError(f"{fmt} has no NaN")
        return fmt.nan_code
    if value < 0 and not fmt.signed:
        raise InputError(f"{fmt} has no negative values")
    sign = fmt.sign_mask if value < 0 or (value == 0 and math.copysign(1, value) < 0) else 0
    code = fmt.max_code + 1 if abs(value) == math.inf else _magnitude_code(abs(value), fmt)
    if code > fmt.max_code:
        return sign | (fmt.inf_code or fmt.nan_code or fmt.max_code)
    return sign | code if code or fmt.has_negative_zero else 0


def float_value(bits: int, fmt: FloatType) -> float:
    """The value of a bit pattern. It is exact for every format that f64 can hold."""
    code = bits & fmt.magnitude_mask
    sign = -1.0 if bits & fmt.sign_mask else 1.0
    if code == fmt.inf_code:
        return sign * math.inf
    if code > fmt.max_code or bits == fmt.nan_code:
        return math.nan
    field, significand = divmod(code, 1 << fmt.mantissa_bits)
    if field or not fmt.has_zero:
        significand += 1 << fmt.mantissa_bits
    return sign * math.ldexp(significand, max(field - fmt.bias, fmt.min_exponent) - fmt.mantissa_bits)
