"""Between bit patterns and float64, which holds every value of every format exactly."""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mxfuzz.compiler.ir.formats import BF16, F32, F64
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.machine.arrays import as_array, is_traced
from mxfuzz.oracles.machine.values import Array, choose, dtype


class Mode(IntEnum):
    """Rounding modes, numbered and named as in `arith`."""

    to_nearest_even = 0
    downward = 1
    upward = 2
    toward_zero = 3
    to_nearest_away = 4


def is_nan(bits: Array, fmt: FloatType) -> Array:
    if fmt.nan == "negative-zero":
        return as_array(bits == fmt.sign_mask)
    return as_array(bits & fmt.magnitude_mask > (fmt.inf_code or fmt.max_code))


def is_subnormal(bits: Array, fmt: FloatType) -> Array:
    magnitude = bits & fmt.magnitude_mask
    subnormal: Array = (magnitude != 0) & (magnitude < fmt.has_zero << fmt.mantissa_bits)
    return subnormal


def _decode(bits: Array, fmt: FloatType) -> Array:
    """Move the fields to their places in a float64. It does no float arithmetic, which solvers find hard."""
    magnitude, precision = (bits & fmt.magnitude_mask).astype(np.uint64), fmt.mantissa_bits
    moved = (magnitude << (52 - precision)) + ((1023 - fmt.bias) << 52)
    if fmt.has_zero:
        for top in range(precision):
            # A subnormal's top bit lands in the exponent, and adds 1 to it.
            exponent = 1022 + fmt.min_exponent - precision + top
            moved = np.where(magnitude >> top == 1, (magnitude << (52 - top)) + (exponent << 52), moved)
        moved = moved * (magnitude != 0)
    values: Array = moved.view(np.float64)
    if fmt.inf_code:
        values = np.where(magnitude == fmt.inf_code, np.inf, values)
    return np.where(is_nan(bits, fmt), np.nan, np.where(bits & fmt.sign_mask != 0, -values, values))


@cache
def _table(fmt: FloatType) -> Array:
    return _decode(np.arange(1 << fmt.width), fmt)


def decode(bits: Array, fmt: FloatType) -> Array:
    """The float64 values of bit patterns. Inf and -0 are kept, and every NaN becomes some NaN."""
    if fmt is F64:
        return bits.view(np.float64)
    if fmt is F32:
        with np.errstate(invalid="ignore"):
            return bits.view(np.float32).astype(np.float64)
    return _table(fmt).take(bits) if fmt.width <= 19 and not is_traced(bits) else _decode(bits, fmt)


def computes_in_f32(fmt: FloatType) -> bool:
    """Whether `+`, `-`, `*` and `/` to nearest give the same if they are rounded to f32 first.

    By Figueroa's theorem they do in a format of under half the precision, while f32 does not underflow. bf16 is the
    one format that has the same results there too: f32 keeps 16 more bits, and a product has at most 16.
    """
    lowest, highest = fmt.min_exponent - fmt.mantissa_bits, (fmt.max_code >> fmt.mantissa_bits) - fmt.bias
    return fmt in (F32, BF16) or (fmt.mantissa_bits <= 10 and fmt.width <= 16 and lowest > -60 and highest < 60)


@cache
def _float32_table(fmt: FloatType) -> Array | None:
    return _table(fmt).astype(np.float32) if computes_in_f32(fmt) else None


def decode_native(bits: Array, fmt: FloatType) -> Array:
    """As `decode`, but as float32 where the format computes in it, which is faster."""
    if fmt is F32:
        return bits.view(np.float32)
    table = None if is_traced(bits) else _float32_table(fmt)
    return decode(bits, fmt) if table is None else table.take(bits)


class Rounded(NamedTuple):
    """The bits of rounded values.

    `overflow` is where the value, Inf included, rounds past the largest finite one with an unbounded exponent.
    """

    bits: Array
    overflow: Array


@cache
def _is_within(fmt: FloatType, host: FloatType) -> bool:
    """Whether `host` has more precision, and at least the range."""
    largest_exponent = (fmt.max_code >> fmt.mantissa_bits) - fmt.bias
    wider = host.min_exponent <= fmt.min_exponent <= 0 and largest_exponent <= host.bias
    return wider and 0 < fmt.mantissa_bits < host.mantissa_bits and fmt.has_zero


def _nearest_code(values: Array, fmt: FloatType, host: FloatType) -> Array:
    """The code of each magnitude under ties-to-even, counting on past the largest. This is the hot path."""
    magnitude = values.view(dtype(host.width)) & host.magnitude_mask
    dropped = host.mantissa_bits - fmt.mantissa_bits
    smallest_normal = (host.bias + fmt.min_exponent) << host.mantissa_bits
    # The code is the sum of a normal part, rounded by a carry, and a subnormal part. One of the two is constant.
    low = np.minimum(magnitude, smallest_normal)
    magnitude -= low
    code: Array = magnitude >> dropped
    code &= 1
    code += (1 << (dropped - 1)) - 1
    code += magnitude
    code >>= dropped
    # The last place of this number is the smallest subnormal, so adding it makes the host round.
    low.view(values.dtype)[...] += 2.0 ** (fmt.min_exponent + dropped)
    low -= smallest_normal + (dropped << host.mantissa_bits)
    code += low
    return code


def _inward(values: Array, mode: Mode) -> Array:
    """Where the mode points toward zero."""
    if mode in (Mode.upward, Mode.downward):
        return as_array(np.signbit(values) == (mode is Mode.upward))
    return np.full(1, mode is Mode.toward_zero)


def _any_code(values: Array, fmt: FloatType, mode: Mode) -> Array:
    """The code of each magnitude, as `_nearest_code` gives it, but in any mode and format."""
    # Anything in the second binade past the largest value overflows alike. This removes NaN and Inf too.
    ceiling = np.float64(2.0 ** ((fmt.max_code >> fmt.mantissa_bits) - fmt.bias + 2))
    finite = np.minimum(values.view(np.int64) & F64.magnitude_mask, ceiling.view(np.int64)).view(np.float64)
    exponent = np.maximum(finite.view(np.int64) >> 52, 1023 + fmt.min_exponent)
    # In units of the last place. The scaling is exact, but for tiny values in a format whose smallest unit exceeds 1.
    units = finite * ((2046 + fmt.mantissa_bits - exponent) << 52).view(np.float64)
    whole = np.rint(units) if mode is Mode.to_nearest_even else np.floor(units)
    if mode is Mode.to_nearest_away:
        whole += units - whole >= 0.5
    elif mode in (Mode.upward, Mode.downward):
        whole += ((units > whole) | ((units == 0) & (finite > 0))) & ~_inward(values, mode)
    code: Array = ((exponent - (1023 + fmt.min_exponent)) << fmt.mantissa_bits) + whole.astype(np.int64)
    return code if fmt.has_zero else np.maximum(code - (1 << fmt.mantissa_bits), 0)


def _host(kind: np.dtype[Any]) -> FloatType:
    """The format of numpy's float32 or float64."""
    return F32 if kind == np.float32 else F64


def _ignored_bits(host: FloatType, fmt: FloatType) -> int:
    """How many low bits of a value of `host` decide a rounding into `fmt` only by whether any of them is set."""
    return host.mantissa_bits - max(fmt.mantissa_bits, 1) - 2


def rounding_classes(values: Array, fmt: FloatType, mode: Mode) -> Array | None:
    """Number the values so that all with one number round alike. `None` where a table of the numbers does not pay.

    The number is a value's top bits, the last of which is sticky.
    """
    host = _host(values.dtype)
    # Among the host's subnormals, the top bits hold less precision.
    in_range = fmt.min_exponent >= host.min_exponent - (not fmt.mantissa_bits)
    if fmt.width > 8 or fmt.mantissa_bits > 3 or not in_range or mode is not Mode.to_nearest_even or is_traced(values):
        return None
    bits, ignored = values.view(dtype(host.width)), _ignored_bits(host, fmt)
    classes: Array = bits & (1 << ignored) - 1
    classes += (1 << ignored) - 1
    classes |= bits
    classes >>= ignored
    return classes.view(np.int64) if host is F64 else classes.astype(np.intp)


def one_of_each_class(kind: np.dtype[Any], fmt: FloatType) -> Array:
    """A value of this dtype for each number that `rounding_classes` gives, in order."""
    host = _host(kind)
    ignored = _ignored_bits(host, fmt)
    bits: Array = np.arange(1 << (host.width - ignored), dtype=dtype(host.width)) << ignored
    return bits.view(kind)


@cache
def _encoded_classes(kind: np.dtype[Any], fmt: FloatType, saturate: bool) -> Rounded:
    with np.errstate(invalid="ignore"):
        return _encode(one_of_each_class(kind, fmt), fmt, Mode.to_nearest_even, saturate)


def encode(values: Array, fmt: FloatType, mode: Mode = Mode.to_nearest_even, saturate: bool = False) -> Rounded:
    """Round float64 or float32 values once.

    Overflow gives Inf, else NaN, else the largest value; always the largest with `saturate`, and from a finite
    value that rounds toward zero. NaN gives the preferred NaN, or the largest value where there is none.
    An unsigned format takes the magnitude, and one with no zero gives its smallest value for less.
    """
    if (classes := rounding_classes(values, fmt, mode)) is None:
        return _encode(values, fmt, mode, saturate)
    bits, overflow = _encoded_classes(values.dtype, fmt, saturate)
    return Rounded(bits.take(classes), overflow.take(classes))


def _encode(values: Array, fmt: FloatType, mode: Mode, saturate: bool) -> Rounded:
    nan, nearest = values != values, mode is Mode.to_nearest_even
    if fmt is F64 or (fmt is F32 and nearest and not saturate):
        with np.errstate(over="ignore", invalid="ignore"):
            native = values.astype(np.float64 if fmt is F64 else np.float32)
        np.putmask(native, nan, np.nan)
        return Rounded(native.view(dtype(fmt.width)), np.isinf(native))
    negative, host = np.signbit(values), _host(values.dtype)
    if nearest and _is_within(fmt, host):
        code = _nearest_code(values, fmt, host)
    else:
        with np.errstate(invalid="ignore"):
            code = _any_code(values.astype(np.float64, copy=False), fmt, mode)
    overflow = code > fmt.max_code
    bits = np.minimum(code, fmt.max_code).astype(dtype(fmt.width))
    if fmt.signed:
        one_zero = fmt.has_zero and not fmt.has_negative_zero
        bits |= (negative & (bits != 0) if one_zero else negative) * bits.dtype.type(fmt.sign_mask)
    if fmt.nan_code is not None and np.count_nonzero(overflow):
        if not saturate:
            past = overflow if nearest else overflow & ~(_inward(values, mode) & np.isfinite(values))
            bits = bits + past if fmt.inf_code else choose(past, np.array(fmt.nan_code, bits.dtype), bits)
        np.putmask(bits, nan, fmt.nan_code)
    return Rounded(bits, overflow & ~nan)
