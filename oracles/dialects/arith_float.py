"""The float ops of `arith`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.formats import F8E8M0FNU, F16, F32, F64
from mxfuzz.compiler.ir.types import FloatType, Type
from mxfuzz.oracles.floats import exact
from mxfuzz.oracles.floats.codec import Mode, decode, decode_native, is_nan
from mxfuzz.oracles.floats.fastmath import Algebra, flags_in_force, with_fast_math
from mxfuzz.oracles.floats.ranges import Range, largest
from mxfuzz.oracles.floats.rules import (
    arithmetic,
    convert,
    float_op,
    flushed,
    rounded,
    rounding_mode,
    with_sign,
)
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import (
    FAST_MATH,
    Kernel,
    Spec,
    format_of,
    meaning,
    width_of,
)
from mxfuzz.oracles.machine.values import (
    EITHER_SIGN,
    NAN_BITS,
    OR_BELOW,
    OR_NAN,
    POISON,
    UNBOUNDED,
    Array,
    Lanes,
    Unsupported,
    choose,
    inherit,
    signed,
    spread,
    wrap,
)

_ARITHMETIC: dict[str, tuple[Callable[..., Array], Algebra]] = {
    "addf": (exact.add, Algebra.ADD),
    "subf": (exact.subtract, Algebra.SUBTRACT),
    "mulf": (exact.multiply, Algebra.MULTIPLY),
    "divf": (exact.divide, Algebra.DIVIDE),
}
for _name, (_compute, _algebra) in _ARITHMETIC.items():
    meaning(f"arith.{_name}")(partial(float_op, compute=_compute, algebra=_algebra))


@meaning("arith.remf")
def remf(spec: Spec) -> Kernel:
    def has_one_quotient(a: Range, b: Range) -> Array:
        first, *others = (np.rint((x - np.fmod(x, y)) / y) for x in a for y in b)
        return as_array(
            np.stack([q == first for q in others]).all(0) & (np.abs(first) < 2.0**50) & (b.low * b.high > 0)
        )

    return float_op(spec, lambda a, b, fmt, mode: np.fmod(a, b), Algebra.REMAINDER, has_one_quotient)


@meaning("arith.negf")
def negf(spec: Spec) -> Kernel:
    fmt = format_of(spec.result)
    unsigned = np.full(1, not fmt.signed)
    return with_fast_math(spec, lambda m, x: m.allow(with_sign(m, x, ~x.bits, fmt), unsigned), Algebra.NEGATE)


def extremum(spec: Spec, is_max: bool, nan_wins: bool) -> Kernel:
    fmt = format_of(spec.result)
    # Only a format with Inf has signalling NaNs.
    quiet = 1 << (fmt.mantissa_bits - 1) if fmt.inf_code else 0

    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes:
        a, b = flushed(m, a, fmt), flushed(m, b, fmt)
        x, y = decode_native(a.bits, fmt), decode_native(b.bits, fmt)
        first = (x > y if is_max else x < y) | ((x == y) & (np.signbit(y) == is_max))
        may_ignore_nan = nan_wins and m.permits("extrema", "ignore-nan")
        first |= np.isnan(x if nan_wins and not may_ignore_nan else y)
        if nan_wins:
            result = Lanes(choose(first, a.bits, b.bits))
            result = result.mark(np.isnan(x) != np.isnan(y), OR_NAN) if may_ignore_nan else result
        else:
            zeros, signalling = (x == y) & (a.bits != b.bits), np.zeros(1, bool)
            for operand in (a, b) if quiet else ():
                signalling = signalling | is_nan(operand.bits, fmt) & (operand.bits & quiet == 0)
            result = Lanes(choose(first ^ zeros if m.takes_second_choice(zeros) else first, a.bits, b.bits))
            result = m.allow(m.allow(result, zeros, EITHER_SIGN), signalling, OR_NAN)
        if m.latitude:
            result = result.mark(is_nan(result.bits, fmt), NAN_BITS)
        return inherit(result, spread(a, b))

    return with_fast_math(spec, run)


for _name in ("maximumf", "minimumf", "maxnumf", "minnumf"):
    meaning(f"arith.{_name}")(partial(extremum, is_max="max" in _name, nan_wins="imum" in _name))

# The ordered predicates by number. The unordered ones, from 8 on, also hold for NaN.
_ORDERED: list[Callable[[Array, Array], Array]] = [
    lambda x, y: (x < y) & False,
    *(operator.eq, operator.gt, operator.ge, operator.lt, operator.le),
    lambda x, y: (x < y) | (x > y),
    lambda x, y: (x == x) & (y == y),
]
# For 8 to 15, the ordered predicate of which each is the negation.
_NEGATED = (6, 5, 4, 3, 2, 1, 7, 0)


@meaning("arith.cmpf")
def cmpf(spec: Spec) -> Kernel:
    fmt, number = format_of(spec.operands[0]), spec.integer("predicate")
    compare = _ORDERED[number if number < 8 else _NEGATED[number - 8]]

    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes:
        holds = compare(*(decode_native(flushed(m, operand, fmt).bits, fmt) for operand in (a, b)))
        return Lanes((holds if number < 8 else ~holds).view(np.uint8), spread(a, b))

    def cannot_meet(a: Range, b: Range) -> Array:
        """Two ranges that overlap may be equal away from their corners."""
        return as_array((a.high < b.low) | (b.high < a.low) | (a.low == a.high) & (b.low == b.high) | (a.low != a.low))

    tests_equality = number in (1, 6, 8, 13)
    return with_fast_math(spec, run, monotone=cannot_meet if tests_equality else None)


def _as_permitted(m: Machine, x: Lanes, source: FloatType, nearest: Lanes, result: FloatType) -> Lanes:
    """Also allow the next value toward zero, where a pass option permits it for a narrowing with no rounding mode."""
    if result is F16 and m.permits("f16-rounding", "toward-zero"):
        return nearest.mark(np.abs(decode(nearest.bits, result)) > np.abs(decode(x.bits, source)), OR_BELOW)
    if result.width == 8 and m.permits("fp8-overflow", "saturate"):
        return nearest.mark(np.isinf(decode(nearest.bits, result)) & np.isfinite(decode(x.bits, source)), OR_BELOW)
    return nearest


def float_cast(spec: Spec, mode: Mode | None) -> Kernel:
    source, result = format_of(spec.operands[0]), format_of(spec.result)

    def run(m: Machine, x: Lanes) -> Lanes:
        chosen = mode or Mode.to_nearest_even
        if mode is None and result.mantissa_bits == 0 and m.reading("e8m0-rounding") == "exponent":
            chosen = Mode.toward_zero
        converted = convert(m, flushed(m, x, source), source, result, chosen)
        if mode is None:
            converted = _as_permitted(m, x, source, converted, result)
        return flushed(m, converted, result) if result.width < source.width else converted

    return with_fast_math(spec, run, Algebra.CAST)


@meaning("arith.extf", "arith.truncf", "arith.convertf")
def cast(spec: Spec) -> Kernel:
    return float_cast(spec, None if spec.get("roundingmode") is None else rounding_mode(spec))


def _power_of_two(m: Machine, scale: Lanes, fmt: FloatType, mode: Mode) -> Lanes:
    """Round a scale to E8M0. An f64 scale may be rounded to f32 on its way, as for the AMD instructions."""
    power = convert(m, scale, fmt, F8E8M0FNU, mode)
    if fmt is not F64:
        return power
    through_f32 = convert(m, convert(m, scale, F64, F32, Mode.to_nearest_even), F32, F8E8M0FNU, mode)
    return m.allow(power, power.bits != through_f32.bits)


@meaning("arith.scaling_extf", "arith.scaling_truncf")
def scaling(spec: Spec) -> Kernel:
    source, given, result = map(format_of, (*spec.operands, spec.result))
    mode, inverse = rounding_mode(spec), spec.name == "arith.scaling_truncf"
    flags = spec.flags(*FAST_MATH)
    compute, working = (exact.divide, source) if inverse else (exact.multiply, result)

    def run(m: Machine, x: Lanes, scale: Lanes) -> Lanes:
        result = scaled(m, x, scale)
        if m.latitude and inverse and flags_in_force(m, flags) & {"arcp", "afn"}:
            # A product with the reciprocal is the same only where the reciprocal is exact in the working type.
            power = np.abs(decode(scale.bits, given))
            in_range = (power <= 2.0**-working.min_exponent) & (1 / power <= largest(working))
            result = result.mark(~((np.frexp(power)[0] == 0.5) & in_range), UNBOUNDED)
        return result

    def scaled(m: Machine, x: Lanes, scale: Lanes) -> Lanes:
        x, scale_format = flushed(m, x, source), given
        if given is not F8E8M0FNU and (reading := m.reading("scale")) != "value":
            cut = Mode.toward_zero if reading == "exponent" else Mode.to_nearest_even
            scale, scale_format = _power_of_two(m, scale, given, cut), F8E8M0FNU
        if m.reading("scale-math") == "stepwise":
            nearest = Mode.to_nearest_even
            operands = convert(m, x, source, working, nearest), convert(m, scale, scale_format, working, nearest)
            step = arithmetic(m, compute, operands, working, nearest)
            # Each step has the op's flags.
            for values in (decode(value.bits, working) for value in (*operands, step) if flags):
                step = step.mark(
                    (np.isinf(values) & ("ninf" in flags)) | (np.isnan(values) & ("nnan" in flags)), POISON
                )
            return convert(m, step, working, result, mode)
        a, b = decode(x.bits, source), decode(scale.bits, scale_format)
        wide = F64 in (source, scale_format) and result is not F64
        values = exact.scale_wide(a, b, inverse) if wide else compute(a, b, result, mode)
        return inherit(flushed(m, rounded(m, values, result, mode), result), spread(x, scale))

    return with_fast_math(spec, run, Algebra.SCALED_CAST if inverse else Algebra.MULTIPLY)


def _integer_width(type_: Type) -> int:
    if (width := width_of(type_)) > 64:
        raise Unsupported(f"a conversion between a float and {type_}")
    return width


def int_to_float(spec: Spec, is_signed: bool) -> Kernel:
    fmt = format_of(spec.result)
    width, nonnegative = _integer_width(spec.operands[0]), spec.flags("nneg")

    def run(m: Machine, x: Lanes) -> Lanes:
        number = signed(x.bits, width).astype(np.int64)
        magnitude = exact.from_integer(np.abs(number).view(np.uint64) if is_signed else wrap(x.bits, 64), fmt)
        result = rounded(m, np.where(number < 0, -magnitude, magnitude) if is_signed else magnitude, fmt)
        return inherit(result.mark(number < 0, POISON) if nonnegative else result, spread(x))

    return run


def float_to_int(spec: Spec, is_signed: bool) -> Kernel:
    fmt = format_of(spec.operands[0])
    width = _integer_width(spec.result)
    low, high = (-(2.0 ** (width - 1)), 2.0 ** (width - 1)) if is_signed else (0.0, 2.0**width)

    def run(m: Machine, x: Lanes) -> Lanes:
        whole = np.trunc(decode(x.bits, fmt))
        fits = (whole >= low) & (whole < high)
        number = np.where(fits, whole, 0).astype(np.int64 if is_signed else np.uint64)
        result = Lanes(wrap(number, width), spread(x))
        # Polynomials reduce their argument with this op, even a NaN, and are judged by the bits that come out.
        return result if m.setup.approximated and not m.latitude else result.mark(~fits, POISON)

    return with_fast_math(spec, run)


meaning("arith.sitofp")(partial(int_to_float, is_signed=True))
meaning("arith.uitofp")(partial(int_to_float, is_signed=False))
meaning("arith.fptosi")(partial(float_to_int, is_signed=True))
meaning("arith.fptoui")(partial(float_to_int, is_signed=False))
