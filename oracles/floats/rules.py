"""What every float op shares: rounding with its latitude, and flushing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from mxfuzz.compiler.ir.formats import F32, F64, FORMATS
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats import exact
from mxfuzz.oracles.floats.codec import (
    Mode,
    decode,
    decode_native,
    encode,
    is_nan,
    is_subnormal,
    one_of_each_class,
    rounding_classes,
)
from mxfuzz.oracles.floats.fastmath import Algebra, with_fast_math
from mxfuzz.oracles.floats.ranges import Monotone, either
from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import FAST_MATH, LaneKernel, Spec, format_of
from mxfuzz.oracles.machine.values import (
    NAN_BITS,
    OR_BELOW,
    OR_NAN,
    UNSPECIFIED,
    Array,
    Lanes,
    Unsupported,
    dtype,
    inherit,
    spread,
)

# To nearest, these are right in the host's own format and, by Figueroa's theorem, in any of under half its precision.
_NATIVE: dict[object, Callable[[Array, Array], Array]] = {
    exact.add: np.add,
    exact.subtract: np.subtract,
    exact.multiply: np.multiply,
    exact.divide: np.divide,
}
# As an array, which numpy need not convert for each op.
_NAN_BITS = np.array(NAN_BITS, np.uint8)


def flushed(m: Machine, value: Lanes, fmt: FloatType) -> Lanes:
    """Replace each subnormal with a zero of the same sign, if the reading is `subnormals=flush`."""
    if fmt.width < 16 or m.reading("subnormals") == "keep":
        return value
    return Lanes(np.where(is_subnormal(value.bits, fmt), value.bits & fmt.sign_mask, value.bits), value.marks)


def _looked_up(table: Lanes, rows: Array) -> Lanes:
    return Lanes(table.bits.take(rows), None if table.marks is None else table.marks.take(rows))


@cache
def _rounded_classes(kind: np.dtype[Any], fmt: FloatType, latitude: bool) -> Lanes:
    with np.errstate(invalid="ignore"):
        return _rounded_each(one_of_each_class(kind, fmt), fmt, Mode.to_nearest_even, latitude)


def _of_host(values: Array, fmt: FloatType, latitude: bool) -> Lanes:
    """A new array of the host's f32 or f64, in which every NaN becomes the preferred one."""
    if not np.count_nonzero(nan := np.isnan(values)):
        return Lanes(values.view(dtype(fmt.width)))
    np.putmask(values, nan, np.nan)
    return Lanes(values.view(dtype(fmt.width)), nan.view(np.uint8) * _NAN_BITS if latitude else None)


def _rounded(values: Array, fmt: FloatType, mode: Mode, latitude: bool) -> Lanes:
    if fmt is F32 and mode is Mode.to_nearest_even:
        return _of_host(values.astype(np.float32), fmt, latitude)
    if (classes := rounding_classes(values, fmt, mode)) is None:
        return _rounded_each(values, fmt, mode, latitude)
    return _looked_up(_rounded_classes(values.dtype, fmt, latitude), classes)


def _rounded_each(values: Array, fmt: FloatType, mode: Mode, latitude: bool) -> Lanes:
    open_overflow = fmt.inf_code is None and fmt.nan_code is not None
    bits, overflow = encode(values, fmt, mode, saturate=latitude and open_overflow)
    result = Lanes(bits)
    if not latitude:
        return result
    result = result.mark(values != values, UNSPECIFIED if fmt.nan_code is None else NAN_BITS)
    if not fmt.signed:
        result = result.mark(values < 0, UNSPECIFIED)
    if not fmt.has_zero:
        result = result.mark(overflow | (np.abs(values) < np.float64(2.0**fmt.min_exponent)), UNSPECIFIED)
    elif open_overflow:
        result = result.mark(overflow, OR_NAN)
    if fmt.mantissa_bits == 0 and mode is Mode.to_nearest_even:
        # With no mantissa, "even" can mean the larger value or the even code.
        result = result.mark((np.abs(np.frexp(values)[0]) == 0.75) & ~result.marked(UNSPECIFIED), OR_BELOW)
    return result


def rounded(m: Machine, values: Array, fmt: FloatType, mode: Mode = Mode.to_nearest_even) -> Lanes:
    """Round into `fmt`, with the latitude that the format leaves."""
    result = _rounded(values, fmt, mode, m.latitude)
    for wider in m.setup.semantics.wider_formats.get(fmt.name, ()) if m.latitude else ():
        first = decode(encode(values, FORMATS[wider], mode).bits, FORMATS[wider])
        twice = _rounded(first, fmt, mode, latitude=True)
        if (twice.bits != result.bits).any():
            result = either(result, twice, fmt)
    if m.permits("excess-precision", fmt.name):
        kept = decode(result.bits, fmt)
        m.inexact.append(((kept != values) | (np.signbit(kept) != np.signbit(values))) & (values == values))
    return result


@cache
def _conversions(source: FloatType, result: FloatType, mode: Mode, latitude: bool) -> Lanes:
    return _rounded(decode(np.arange(1 << source.width), source), result, mode, latitude)


def convert(m: Machine, value: Lanes, source: FloatType, result: FloatType, mode: Mode) -> Lanes:
    if source.width > 8 or m.permits("excess-precision", result.name):
        return inherit(rounded(m, decode_native(value.bits, source), result, mode), spread(value))
    if is_traced(value.bits):
        return inherit(_rounded(decode(value.bits, source), result, mode, m.latitude), spread(value))
    converted = _looked_up(_conversions(source, result, mode, m.latitude), value.bits.astype(np.intp))
    return inherit(converted, spread(value))


def rounding_mode(spec: Spec) -> Mode:
    number = spec.integer("roundingmode", 0)
    if not 0 <= number < len(Mode):
        raise Unsupported(f"rounding mode {number} on {spec.name}")
    return Mode(number)


def arithmetic(
    m: Machine, compute: Callable[..., Array], operands: Sequence[Lanes], fmt: FloatType, mode: Mode
) -> Lanes:
    """Apply a function with the signature of those in `exact` to values of one format."""
    bits = [flushed(m, operand, fmt).bits for operand in operands]
    if mode is Mode.to_nearest_even and compute in _NATIVE and (fmt.mantissa_bits <= 23 or fmt is F64):
        # What a wider type may keep is judged by the value in f64.
        as_floats = decode if m.setup.semantics.loosens_floats and fmt is not F32 else decode_native
        values = _NATIVE[compute](*[as_floats(operand, fmt) for operand in bits])
    else:
        values = compute(*(decode(operand, fmt) for operand in bits), fmt, mode)
    return inherit(flushed(m, rounded(m, values, fmt, mode), fmt), spread(*operands))


def float_op(
    spec: Spec, compute: Callable[..., Array], algebra: Algebra = Algebra.OTHER, monotone: Monotone | None = None
) -> LaneKernel:
    """The kernel of an op that states only its arithmetic."""
    fmt, mode = format_of(spec.result), rounding_mode(spec)
    general = with_fast_math(spec, lambda m, *values: arithmetic(m, compute, values, fmt, mode), algebra, monotone)
    if compute in _NATIVE and fmt in (F32, F64) and mode is Mode.to_nearest_even and not spec.flags(*FAST_MATH):
        return _on_host(_NATIVE[compute], fmt, general)
    return general


def _on_host(compute: Callable[[Array, Array], Array], fmt: FloatType, general: LaneKernel) -> LaneKernel:
    """The same as `general`, several times as fast where no operand has several values. Loops spend their time here."""
    host = np.dtype(f"f{fmt.width // 8}")

    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes:
        if a.planes or b.planes or m.setup.semantics.loosens_floats or m.reading("subnormals") != "keep":
            return general(m, a, b)
        # Any mark but that of a computed NaN, which a result does not inherit.
        if a.has(~NAN_BITS) or b.has(~NAN_BITS):
            return general(m, a, b)
        return _of_host(compute(a.bits.view(host), b.bits.view(host)), fmt, m.latitude)

    return run


def with_sign(m: Machine, value: Lanes, sign: Array, fmt: FloatType) -> Lanes:
    """`value` with its sign bit set as in `sign`, for `negf`, `absf` and `copysign`."""
    magnitude = value.bits & fmt.magnitude_mask
    bits = magnitude | sign & fmt.sign_mask
    if fmt.signed and fmt.has_zero and not fmt.has_negative_zero:
        # Zero and NaN have one code each.
        bits = np.where(magnitude == 0, value.bits, bits)
    # An emulated type passes through a wider one, which need not keep a NaN's bits.
    return m.allow(inherit(Lanes(bits), spread(value)), is_nan(bits, fmt), NAN_BITS)
