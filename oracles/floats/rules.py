"""What every float op shares: rounding with its latitude, fast-math flags and flushing."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from compiler.ir.types import FloatType, element_of
from oracles.floats.codec import Mode, decode, encode, is_nan, is_subnormal
from oracles.machine import Machine
from oracles.registry import FAST_MATH, Kernel, Spec, format_of
from oracles.values import (
    EITHER_SIGN,
    NAN_BITS,
    OR_BELOW,
    OR_NAN,
    POISON,
    UNSPECIFIED,
    Array,
    Lanes,
    Unsupported,
    inherit,
    spread,
)

_VALUE_CHANGING = frozenset({"reassoc", "contract", "arcp", "afn"})


def flushed(m: Machine, value: Lanes, fmt: FloatType) -> Lanes:
    """Under `subnormals=flush`, with a zero of the same sign for each subnormal."""
    if fmt.width < 16 or m.reading("subnormals") == "keep":
        return value
    return Lanes(np.where(is_subnormal(value.bits, fmt), value.bits & fmt.sign_mask, value.bits), value.marks)


def rounded(m: Machine, values: Array, fmt: FloatType, mode: Mode = Mode.to_nearest_even) -> Lanes:
    """Round into `fmt`, with the latitude that the format leaves."""
    open_overflow = fmt.inf_code is None and fmt.nan_code is not None
    bits, overflow = encode(values, fmt, mode, saturate=m.latitude and open_overflow)
    result = Lanes(bits)
    if not m.latitude:
        return result
    result = result.mark(values != values, UNSPECIFIED if fmt.nan_code is None else NAN_BITS)
    if not fmt.signed:
        result = result.mark(values < 0, UNSPECIFIED)
    if not fmt.has_zero:
        result = result.mark(overflow | (np.abs(values) < 2.0**fmt.min_exponent), UNSPECIFIED)
    elif open_overflow:
        result = result.mark(overflow, OR_NAN)
    if fmt.mantissa_bits == 0 and mode is Mode.to_nearest_even:
        # With no mantissa, "even" can mean the larger value or the even code.
        result = result.mark(np.abs(np.frexp(values)[0]) == 0.75, OR_BELOW)
    return result


def convert(m: Machine, value: Lanes, source: FloatType, result: FloatType, mode: Mode) -> Lanes:
    return inherit(rounded(m, decode(value.bits, source), result, mode), spread(value))


def rounding_mode(spec: Spec) -> Mode:
    number = spec.integer("roundingmode", 0)
    if not 0 <= number < len(Mode):
        raise Unsupported(f"rounding mode {number} on {spec.name}")
    return Mode(number)


def with_fast_math(spec: Spec, kernel: Kernel) -> Kernel:
    """Add the meaning of the op's fast-math flags to a kernel with one result."""
    flags = spec.flags(*FAST_MATH)
    if not flags:
        return kernel
    formats = [element_of(type_) for type_ in (*spec.operands, spec.result)]

    def run(m: Machine, *operands: Lanes) -> Lanes:
        result: Lanes = kernel(m, *operands)
        floats = [(v, fmt) for v, fmt in zip((*operands, result), formats, strict=True) if isinstance(fmt, FloatType)]
        values = [decode(value.bits, fmt) for value, fmt in floats]
        for (value, _), numbers in zip(floats, values, strict=True):
            if "nnan" in flags:
                result = result.mark(np.isnan(numbers) | value.marked(OR_NAN), POISON)
            if "ninf" in flags:
                result = result.mark(np.isinf(numbers), POISON)
        if "nsz" in flags and isinstance(formats[-1], FloatType):
            result = m.allow(result, values[-1] == 0, EITHER_SIGN)
            for numbers in values[:-1]:
                result = m.allow(result, (numbers == 0) & np.isinf(values[-1]), EITHER_SIGN)
        return m.allow(result, np.full(1, bool(flags & _VALUE_CHANGING)))

    return run


def arithmetic(
    m: Machine, compute: Callable[..., Array], operands: Sequence[Lanes], fmt: FloatType, mode: Mode
) -> Lanes:
    """Apply a function with the signature of those in `exact` to values of one format."""
    values = compute(*(decode(flushed(m, operand, fmt).bits, fmt) for operand in operands), fmt, mode)
    return inherit(flushed(m, rounded(m, values, fmt, mode), fmt), spread(*operands))


def float_op(spec: Spec, compute: Callable[..., Array]) -> Kernel:
    """The kernel of an op that states only its arithmetic."""
    fmt, mode = format_of(spec.result), rounding_mode(spec)
    return with_fast_math(spec, lambda m, *operands: arithmetic(m, compute, operands, fmt, mode))


def with_sign(m: Machine, value: Lanes, sign: Array, fmt: FloatType) -> Lanes:
    """`value` with its sign bit set as in `sign`, for `negf`, `absf` and `copysign`."""
    magnitude = value.bits & fmt.magnitude_mask
    bits = magnitude | sign & fmt.sign_mask
    if not fmt.has_negative_zero and fmt.signed:
        # Zero and NaN have one code each.
        bits = np.where(magnitude == 0, value.bits, bits)
    # An emulated type passes through a wider one, which need not keep a NaN's bits.
    return m.allow(inherit(Lanes(bits), spread(value)), is_nan(bits, fmt), NAN_BITS)
