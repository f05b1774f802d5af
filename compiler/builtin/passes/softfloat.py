"""Unpacks and rounds floats with integer ops, for any format and rounding mode."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum

from mxfuzz.compiler.builtin.passes.emit import Int, bits_of, format_of, int_attr, scalar_of
from mxfuzz.compiler.builtin.passes.rewrite import Declined, Rewriter
from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.formats import F64
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, I32, I64, FloatType, IntType, with_element

CASTS = ("arith.extf", "arith.truncf", "arith.convertf")


class Mode(IntEnum):
    """`arith`'s rounding modes."""

    NEAREST_EVEN = 0
    DOWNWARD = 1
    UPWARD = 2
    TOWARD_ZERO = 3
    NEAREST_AWAY = 4


def mode_of(op: Op) -> Mode:
    return Mode(int_attr(op, "roundingmode"))


def precision(fmt: FloatType) -> int:
    return fmt.mantissa_bits + 1


def max_exponent(fmt: FloatType) -> int:
    return (fmt.max_code >> fmt.mantissa_bits) - fmt.bias


def least_exponent(fmt: FloatType) -> int:
    """The exponent of the format's smallest step. Every finite value is a multiple of two to this power."""
    return fmt.min_exponent - fmt.mantissa_bits


def fits(narrow: FloatType, wide: FloatType) -> bool:
    """Whether the IEEE format `wide` has every value of `narrow`."""
    return (
        precision(narrow) <= precision(wide)
        and max_exponent(narrow) <= max_exponent(wide)
        and least_exponent(narrow) >= least_exponent(wide)
    )


def convert(b: Rewriter, value: Value, fmt: FloatType, mode: Mode = Mode.NEAREST_EVEN) -> Value:
    """`arith.extf` or `arith.truncf`, as the widths demand."""
    source, result = format_of(value), with_element(value.type, fmt)
    if source is fmt:
        return value
    if source.width == fmt.width:
        return cast_in_integers(b, value, fmt, mode)
    if source.width < fmt.width:
        return b.value("arith.extf", [value], result)
    if mode is Mode.NEAREST_EVEN:
        return b.value("arith.truncf", [value], result)
    return b.value("arith.truncf", [value], result, roundingmode=integer(mode, I32))


@dataclass(frozen=True)
class Parts:
    """A float taken apart: `significand * 2 ** (exponent - top)`.

    The significand is zero, or has its leading one at bit `top`.
    """

    negative: Int
    significand: Int
    exponent: Int
    top: int
    nan: Int
    infinite: Int

    @property
    def zero(self) -> Int:
        """Whether the value is zero. The answer is meaningless for NaN."""
        return self.significand.compare("eq", 0)


def word_for(*formats: FloatType) -> IntType:
    """The integer type in which to work on these formats."""
    for fmt in formats:
        if fmt.mantissa_bits > F64.mantissa_bits or fmt.magnitude_mask >> 63 or fmt.exponent_bits > 24:
            raise Declined(f"{fmt} is too wide to work on in 64-bit integers")
    return I32 if all(fmt.magnitude_mask >> 31 == 0 and fmt.mantissa_bits <= 28 for fmt in formats) else I64


def _false(like: Int) -> Int:
    return Int(like.b, like.b.constant(0, with_element(like.value.type, I1)))


def _normalize(significand: Int, exponent: Int, top: int) -> tuple[Int, Int]:
    shift = significand.leading_zeros() - (scalar_of(significand.value.type).width - 1 - top)
    return significand << shift, exponent - shift


def _shift_sticky(value: Int, count: int) -> Int:
    """Shift right, and set bit 0 if anything was lost, so that a later rounding sees the value as inexact."""
    return _with_sticky(value >> count, value & ((1 << count) - 1)) if count else value


def _with_sticky(value: Int, lost: Int) -> Int:
    return value | lost.compare("ne", 0).to(scalar_of(value.value.type))


def unpack(b: Rewriter, value: Value, word: IntType) -> Parts:
    fmt, bits = format_of(value), bits_of(b, value).to(word)
    top, magnitude, never = fmt.mantissa_bits, bits & fmt.magnitude_mask, _false(bits)
    field, fraction = magnitude >> top, magnitude & ((1 << top) - 1)
    significand, exponent = fraction | 1 << top, field - fmt.bias
    if fmt.has_zero:
        subnormal = field.compare("eq", 0)
        significand, exponent = _normalize(
            significand.where(subnormal, fraction), exponent.where(subnormal, fmt.min_exponent), top
        )
    if fmt.nan == "negative-zero":
        nan = bits.compare("eq", fmt.sign_mask)
    else:
        nan = never if fmt.nan == "none" else magnitude.compare("ugt", fmt.inf_code or fmt.max_code)
    infinite = magnitude.compare("eq", fmt.inf_code) if fmt.inf_code else never
    return Parts(bits.compare("ne", magnitude) if fmt.signed else never, significand, exponent, top, nan, infinite)


def unpack_integer(b: Rewriter, value: Value, signed: bool) -> Parts:
    wide = Int(b, value).to(I64, "extsi" if signed else "extui")
    never = _false(wide)
    negative = wide.compare("slt", 0) if signed else never
    magnitude = wide.where(negative, wide.like(0) - wide)
    # Setting bit 0 keeps the shift of a zero below 64.
    shift = (magnitude | 1).leading_zeros()
    return Parts(negative, _shift_sticky(magnitude << shift, 3), wide.like(63) - shift, 60, never, never)


def _widen(parts: Parts, top: int) -> Parts:
    return parts if top <= parts.top else replace(parts, significand=parts.significand << (top - parts.top), top=top)


def pack(parts: Parts, fmt: FloatType, mode: Mode) -> Value:
    """Round the parts to a format.

    Overflow gives Inf, else NaN, else the largest value. A mode that rounds toward zero for this sign gives the largest
    value.
    """
    parts = _widen(parts, precision(fmt))
    significand, negative, mantissa = parts.significand, parts.negative, fmt.mantissa_bits
    exponent = parts.exponent.apply("maxsi", fmt.min_exponent)
    # Dropping top + 2 bits leaves less than half a unit, as dropping more would.
    drop = (exponent - parts.exponent + (parts.top - mantissa)).apply("minsi", parts.top + 2)
    half = significand.like(1) << (drop - 1)
    beyond = fmt.inf_code or (fmt.max_code if fmt.nan_code is None else fmt.nan_code)
    overflowed = significand.like(fmt.max_code if mode is Mode.TOWARD_ZERO else beyond)
    if mode is Mode.NEAREST_EVEN:
        significand += half - 1 + (significand >> drop & 1)
    elif mode is Mode.NEAREST_AWAY:
        significand += half
    elif mode is not Mode.TOWARD_ZERO:
        inward = negative if mode is Mode.UPWARD else ~negative
        significand += (half + half - 1).where(inward, 0)
        overflowed = overflowed.where(inward, fmt.max_code)

    # The leading one, and any carry out of the rounding, add into the exponent field.
    binade = exponent.apply("minsi", max_exponent(fmt) + 1) - fmt.min_exponent
    code = (binade << mantissa) + (significand >> drop)
    if not fmt.has_zero:
        code = code.apply("maxui", 1 << mantissa) - (1 << mantissa)
    code = code.where(code.compare("ugt", fmt.max_code), overflowed).where(parts.zero, 0).where(parts.infinite, beyond)

    nan = parts.nan
    if not fmt.has_negative_zero and (fmt.has_zero or fmt.nan == "negative-zero"):
        negative &= code.compare("ne", 0)
    if fmt.signed:
        code = code.where(negative, code | fmt.sign_mask)
    else:
        nan |= negative
    return code.where(nan, fmt.max_code if fmt.nan_code is None else fmt.nan_code).as_type(fmt)


def cast_in_integers(b: Rewriter, value: Value, fmt: FloatType, mode: Mode) -> Value:
    return pack(unpack(b, value, word_for(format_of(value), fmt)), fmt, mode)


CLASS_TESTS = ("math.isnan", "math.isinf", "math.isfinite", "math.isnormal")


def classify(b: Rewriter, op: Op) -> Value:
    """The rewrite pattern for the ops of `CLASS_TESTS`."""
    fmt = format_of(op.operands[0])
    parts = unpack(b, op.operands[0], word_for(fmt))
    finite = ~(parts.nan | parts.infinite)
    normal = finite & ~parts.zero & parts.exponent.compare("sge", fmt.min_exponent)
    return (parts.nan, parts.infinite, finite, normal)[CLASS_TESTS.index(op.name)].value


def multiply(x: Parts, y: Parts) -> Parts:
    """The product of 64-bit parts, exact enough to round to any format."""
    x, y = sorted((x, y), key=lambda parts: parts.top)
    # The product must fit in 61 bits, so the low `cut` bits of `y` are multiplied separately.
    cut = max(x.top + y.top + 2 - 61, 0)
    if x.top + 1 + cut > 64:
        raise Declined("the product of these significands does not fit in 64-bit integers")
    low = x.significand * (y.significand & ((1 << cut) - 1))
    product = _with_sticky(x.significand * (y.significand >> cut) + (low >> cut), low & ((1 << cut) - 1))
    top = x.top + y.top + 1 - cut
    significand, exponent = _normalize(product, x.exponent + y.exponent + 1, top)
    nan = x.nan | y.nan | (x.infinite & y.zero) | (x.zero & y.infinite)
    return Parts(x.negative ^ y.negative, significand, exponent, top, nan, x.infinite | y.infinite)


def divide(x: Parts, y: Parts, bits: int) -> Parts:
    """The quotient of 64-bit parts by long division, exact enough to round to `bits` bits.

    It takes one bit at a time, as `divui` by a poison scale would be undefined behaviour.
    """
    x, y = _widen(x, y.top), _widen(y, x.top)
    by_zero, top = y.zero, bits + 3
    quotient, remainder = x.significand.like(0), x.significand
    for _ in range(top + 1):
        fits = remainder.compare("uge", y.significand)
        quotient = quotient + quotient + fits.to(I64)
        remainder = remainder.where(fits, remainder - y.significand)
        remainder += remainder
    significand, exponent = _normalize(_with_sticky(quotient, remainder), x.exponent - y.exponent, top)
    nan = x.nan | y.nan | (x.zero & by_zero) | (x.infinite & y.infinite)
    return Parts(x.negative ^ y.negative, significand.where(y.infinite, 0), exponent, top, nan, x.infinite | by_zero)
