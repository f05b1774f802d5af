"""Float formats one value at a time, in exact fractions. It shares no algorithm with the reference."""

import math
from fractions import Fraction

import numpy as np

from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.formats import STOCK_FORMATS
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.floats.codec import Mode
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import dtype
from mxfuzz.oracles.readings import Semantics

DECLARED = (
    FloatType("f8E5M3FNU", 5, 3, 15, "all-ones", signed=False),
    FloatType("f6E4M2U", 4, 2, 7, "none", signed=False, has_zero=False),
    FloatType("f5E2M2", 2, 2, 1),
    FloatType("f4E3M0FN", 3, 0, 3, "none"),
    FloatType("f7E3M3B", 3, 3, -9, "negative-zero"),
    FloatType("f24E7M16", 7, 16, 63),
)
EVERY_FORMAT = (*STOCK_FORMATS, *DECLARED)


def size_of(code, fmt):
    """The magnitude of a code without its sign, reading on past the largest finite value."""
    field, fraction = divmod(code, 1 << fmt.mantissa_bits)
    fraction = Fraction(fraction, 1 << fmt.mantissa_bits)
    if field == 0 and fmt.has_zero:
        return fraction * Fraction(2) ** (1 - fmt.bias)
    return (1 + fraction) * Fraction(2) ** (field - fmt.bias)


def value_of(code, fmt):
    negative, rest = divmod(code, 1 << (fmt.exponent_bits + fmt.mantissa_bits))
    field, fraction = divmod(rest, 1 << fmt.mantissa_bits)
    top = field == (1 << fmt.exponent_bits) - 1
    nan = {
        "ieee": top and fraction,
        "all-ones": top and fraction == (1 << fmt.mantissa_bits) - 1,
        "negative-zero": negative and not rest,
        "none": False,
    }[fmt.nan]
    size = math.nan if nan else math.inf if top and fmt.nan == "ieee" else float(size_of(rest, fmt))
    return -size if negative else size


def round_to(exact, fmt, mode):
    """A value of `fmt` for a fraction that is not zero, and whether it overflowed."""
    size, negative = abs(exact), exact < 0
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, fmt.min_exponent) - fmt.mantissa_bits)
    steps, rest = divmod(size, unit)
    outward = {
        Mode.to_nearest_even: 2 * rest > unit or (2 * rest == unit and steps % 2),
        Mode.to_nearest_away: 2 * rest >= unit,
        Mode.toward_zero: False,
        Mode.upward: not negative,
        Mode.downward: negative,
    }[mode]
    result = max((steps + bool(rest and outward)) * unit, size_of(0, fmt))
    overflow = result > size_of(fmt.max_code, fmt)
    if overflow:
        stays = mode in (Mode.toward_zero, Mode.upward if negative else Mode.downward) or fmt.nan == "none"
        result = size_of(fmt.max_code, fmt) if stays else math.inf if fmt.nan == "ieee" else math.nan
    signed = negative and fmt.signed and (result != 0 or fmt.has_negative_zero)
    return -float(result) if signed else float(result), overflow


def assert_same(got, want, *inputs):
    """Equal floats: any NaN matches any NaN, and the sign of zero counts."""
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    wrong = np.flatnonzero((got.view(np.uint64) != want.view(np.uint64)) & ~(np.isnan(got) & np.isnan(want)))
    assert not wrong.size, [[float(column[i]).hex() for column in (*inputs, got, want)] for i in wrong[:3]]


def run_op(name, operands, results, columns, latitude=True, readings=(), **attrs):
    """The outcome of one op on scalars, with a column of bits for each operand."""
    b = Builder()
    program = b.finish(b.op(name, [b.argument(type_) for type_ in operands], results, **attrs).results)
    inputs = [np.array(column, dtype(type_.width)) for column, type_ in zip(columns, operands, strict=True)]
    return execute(program, inputs, Setup(Semantics(readings=readings), latitude))
