"""The arithmetic of the conversion instructions, on bit patterns. `scale` is the f32 operand, where there is one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.formats import F8E8M0FNU, F16
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats.codec import Mode, decode, encode, is_nan
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.values import Array


def factor(scale: Array | None) -> Array:
    """The power of two that a scale stands for: only its bits 30:23 count, and 0 is 2^-127.

    Multiplying or dividing by it is exact in float64.
    """
    return np.ones(1) if scale is None else decode(scale >> 23 & 0xFF, F8E8M0FNU)


def widen(bits: Array, source: FloatType, result: FloatType, scale: Array | None) -> Array:
    """Widen and scale, with one rounding to nearest even. The scale is not narrowed to `result` first."""
    return encode(decode(bits, source) * factor(scale), result).bits


def quotient(bits: Array, source: FloatType, scale: Array | None) -> Array:
    """The exact value that a narrowing instruction rounds."""
    return as_array(decode(bits, source) / factor(scale))


def narrow(values: Array, result: FloatType, fp16_ovfl: bool = False) -> Array:
    """To nearest even. Overflow gives Inf, else NaN, unless MODE.FP16_OVFL is set; kernels start with it clear.

    fp4 and fp6 always saturate, and turn NaN into the largest value.
    """
    return encode(values, result, saturate=fp16_ovfl).bits


class Neighbours(NamedTuple):
    """The two results that stochastic rounding can give. They are equal for an exact value."""

    inward: Array
    outward: Array


def neighbours(values: Array, result: FloatType) -> Neighbours:
    up, down = (encode(values, result, mode).bits for mode in (Mode.upward, Mode.downward))
    return Neighbours(np.where(values < 0, up, down), np.where(values < 0, down, up))


def narrow_toward_zero(values: Array) -> Array:
    """One half of `v_cvt_pkrtz_f16_f32`."""
    return encode(values, F16, Mode.toward_zero).bits


def _pick(a: Array, b: Array, fmt: FloatType, largest: bool) -> Array:
    """`v_min` or `v_max` in IEEE mode: a quiet NaN loses, a signalling one wins quieted, and -0 is below +0."""
    x, y = decode(a, fmt), decode(b, fmt)
    picked = np.where((x > y if largest else x < y) | ((x == y) & (np.signbit(y) == largest)) | np.isnan(y), a, b)
    quiet = 1 << (fmt.mantissa_bits - 1)
    for operand in (b, a):
        picked = np.where(is_nan(operand, fmt) & (operand & quiet == 0), operand | quiet, picked)
    return picked


def median(a: Array, b: Array, c: Array, fmt: FloatType) -> Array:
    """`v_med3`. With a NaN operand it is min(min(a, b), c)."""
    low, high = (_pick(a, b, fmt, largest) for largest in (False, True))
    middle = _pick(low, _pick(high, c, fmt, largest=False), fmt, largest=True)
    return np.where(is_nan(a, fmt) | is_nan(b, fmt) | is_nan(c, fmt), _pick(low, c, fmt, largest=False), middle)
