import math
import operator
from fractions import Fraction

import gmpy2
import numpy as np
import pytest
from tests.oracles.floats.model import EVERY_FORMAT, assert_same, round_to, run_op

from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.formats import BF16, F8E5M2, F16, F32, F64, TF32
from mxfuzz.compiler.ir.types import I32
from mxfuzz.fuzz.inputs import pools
from mxfuzz.oracles.floats import exact
from mxfuzz.oracles.floats.codec import Mode, decode, encode

OPERATORS = {"addf": operator.add, "subf": operator.sub, "mulf": operator.mul, "divf": operator.truediv}
MPFR_MODES = {
    Mode.to_nearest_even: gmpy2.RoundToNearest,
    Mode.downward: gmpy2.RoundDown,
    Mode.upward: gmpy2.RoundUp,
    Mode.toward_zero: gmpy2.RoundToZero,
}
IEEE = [F8E5M2, BF16, F16, TF32, F32, F64]


def columns(fmt, number, count):
    rng = np.random.default_rng(2)
    families = [pools.edges(fmt), pools.edges(fmt), pools.corners(fmt), pools.random_bits(rng, fmt.width, 4096)]
    pool = np.concatenate([np.resize(family, 8192) for family in families])
    return [rng.choice(pool, count) for _ in range(number)]


def mpfr(function, values, fmt, mode):
    rows = [[gmpy2.mpfr(value, 53) for value in row] for row in zip(*(v.tolist() for v in values), strict=True)]
    precision, least = fmt.mantissa_bits + 1, fmt.min_exponent - fmt.mantissa_bits + 1
    with gmpy2.context(precision=precision, emin=least, emax=fmt.bias + 1, subnormalize=True, round=MPFR_MODES[mode]):
        return [float(function(*row)) for row in rows]


def computed(name, bits, fmt, mode):
    outcome = run_op(f"arith.{name}", [fmt] * 2, [fmt], bits, latitude=False, roundingmode=integer(mode, I32))
    return decode(outcome.outputs[0].value.bits, fmt)


def fused(values, fmt, mode):
    with np.errstate(all="ignore"):
        return decode(encode(exact.fused_multiply_add(*values, fmt, mode), fmt, mode).bits, fmt)


@pytest.mark.parametrize("fmt", IEEE, ids=str)
@pytest.mark.parametrize("mode", MPFR_MODES)
def test_arithmetic_agrees_with_mpfr(fmt, mode):
    bits = columns(fmt, 2, 500)
    values = [decode(column, fmt) for column in bits]
    for name, function in {**OPERATORS, "remf": gmpy2.fmod}.items():
        assert_same(computed(name, bits, fmt, mode), mpfr(function, values, fmt, mode), *values)


@pytest.mark.parametrize("fmt", EVERY_FORMAT, ids=str)
@pytest.mark.parametrize("mode", Mode)
def test_arithmetic_rounds_the_exact_fraction_once(fmt, mode):
    bits = np.array(columns(fmt, 3, 100))
    bits = bits[:, (np.isfinite(decode(bits, fmt)) & (decode(bits, fmt) != 0)).all(axis=0)]
    values = decode(np.ascontiguousarray(bits), fmt)
    cases = [(computed(name, bits[:2], fmt, mode), function, 2) for name, function in OPERATORS.items()]
    for got, function, arity in [*cases, (fused(values, fmt, mode), lambda a, b, c: a * b + c, 3)]:
        fractions = [function(*map(Fraction, row)) for row in values[:arity].T.tolist()]
        kept = [i for i, fraction in enumerate(fractions) if fraction]
        assert_same(got[kept], [round_to(fractions[i], fmt, mode)[0] for i in kept], *values[:, kept])


@pytest.mark.parametrize("fmt", IEEE, ids=str)
@pytest.mark.parametrize("mode", MPFR_MODES)
def test_fma_agrees_with_mpfr_also_where_the_terms_cancel(fmt, mode):
    count = 30_000 if fmt is F64 and mode is Mode.to_nearest_even else 1000
    a, b, c = (decode(column, fmt) for column in columns(fmt, 3, count))
    with np.errstate(all="ignore"):
        c[::3] = decode(encode(-a * b, fmt).bits, fmt)[::3]
    assert_same(fused([a, b, c], fmt, mode), mpfr(gmpy2.fma, [a, b, c], fmt, mode), a, b, c)


@pytest.mark.parametrize(
    ("fmt", "mode", "operands", "result"),
    [
        (F32, Mode.to_nearest_even, (1 + 2**-12, 1 + 2**-12, 2.0**-100), float.fromhex("0x1.002002p0")),
        (BF16, Mode.to_nearest_even, (1.5, 1 + 3 * 2**-7, 2.0**-100), float.fromhex("0x1.8ap0")),
        (F16, Mode.upward, (2**-24, 2**-24, 32768), 32800),
        (F8E5M2, Mode.to_nearest_even, (96, 96, 2**-16), 10240),
        (F64, Mode.to_nearest_even, (2.0**1023, 2, -(2.0**1023)), 2.0**1023),
        (F64, Mode.to_nearest_even, (2.0**1023, 4, -math.inf), -math.inf),
        (F64, Mode.to_nearest_even, (2.0**-600, -(2.0**-600), 0), -0.0),
        # To 53 bits this is a tie between two subnormals, and exactly it is below.
        (F64, Mode.to_nearest_even, (2.0**-537 * (1 + 2**-30), 2.0**-538 * (1 - 2**-30), 5e-324), 5e-324),
    ],
)
def test_fma_does_not_round_twice(fmt, mode, operands, result):
    assert_same(fused([np.array([float(operand)]) for operand in operands], fmt, mode), [result])
