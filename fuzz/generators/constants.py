"""Bit patterns that make folders and rewrites fire."""

import math
from functools import cache

from mxfuzz.compiler.ir.types import FloatType, Scalar

_VALUES = (0.0, 1.0, -1.0, 2.0, 0.5, -0.5, 1.5, 2.5, -2.5, 3.0, -2.0, 0.75, 4.0, 0.3, 6.0, 2.0**31, -(2.0**63))


def code_of(value: float, fmt: FloatType) -> int:
    """The code of a finite value, rounded toward zero and clamped to the format's range."""
    if value == 0:
        return 0
    exponent = max(math.frexp(value)[1] - 1, fmt.min_exponent)
    significand = int(math.ldexp(abs(value), fmt.mantissa_bits - exponent))
    code = min(max(((exponent + fmt.bias - 1) << fmt.mantissa_bits) + significand, 0), fmt.max_code)
    return code | fmt.sign_mask if value < 0 and (code or fmt.has_negative_zero) else code


def _midpoint_above(code: int, fmt: FloatType) -> float:
    exponent = max((code >> fmt.mantissa_bits) - fmt.bias, fmt.min_exponent)
    significand = code - ((exponent + fmt.bias - 1) << fmt.mantissa_bits)
    return math.ldexp(2 * significand + 1, exponent - fmt.mantissa_bits - 1)


@cache
def specials(type_: Scalar) -> tuple[int, ...]:
    """Identities, limits and non-finite values, the most telling first."""
    if not isinstance(type_, FloatType):
        top = 1 << (type_.width - 1)
        edges = (0, 1, -1, top, top - 1, 2, 3, -2, *extremes(type_), top >> 1, 4, 7, 8, -3, type_.width - 1)
        narrower = (edge for bits in (7, 8, 16, 31, 32) if bits < type_.width - 1 for edge in (2**bits - 1, 2**bits))
        return tuple(dict.fromkeys(value % (2 * top) for value in (*edges, *narrower)))
    sign, inf, normal = type_.sign_mask, type_.inf_code, 1 << type_.mantissa_bits
    zero, one, *plain = (code_of(value, type_) for value in _VALUES)
    unusual = (type_.nan_code, sign, inf, inf and inf | sign, type_.max_code, type_.max_code | sign, 1, 1 | sign)
    # The last value below a half, and the first odd integer with no fraction bits.
    rounding = (max(code_of(0.5, type_) - 1, 0), code_of(normal + 1, type_))
    return tuple(dict.fromkeys(code for code in (zero, one, *unusual, *plain, normal, *rounding) if code is not None))


@cache
def extremes(type_: Scalar) -> tuple[int, ...]:
    """Values at and near the ends of the signed range, any two of which are likely to overflow."""
    if isinstance(type_, FloatType):
        return tuple(code | sign for code in (type_.max_code, 1) for sign in (0, type_.sign_mask))
    top = 1 << (type_.width - 1)
    large = top - (top >> 2)
    return tuple(value % (2 * top) for value in (top, top - 1, top + 1, top - 2, large, -large))


@cache
def ties(source: FloatType, result: FloatType) -> tuple[int, ...]:
    """Values of `source` at and beside midpoints of `result`, from underflow to overflow."""
    one = code_of(1.0, result)
    below = (0, 1, (1 << result.mantissa_bits) - 1, one, one + 1, result.max_code - 1, result.max_code)
    middles = [code_of(_midpoint_above(code, result), source) for code in below]
    near = [code + step for step in (0, 1, -1) for code in middles if 0 < code < source.max_code]
    return tuple(dict.fromkeys(near + [code | source.sign_mask for code in near[: len(below)]]))
