import itertools
import math
import operator
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from tests.oracles.floats.model import EVERY_FORMAT, assert_same, round_to, run_op

from mxfuzz.compiler.ir.attributes import DialectAttr, integer, to_signed
from mxfuzz.compiler.ir.formats import BF16, F4E2M1FN, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E8M0FNU, F16, F32, F64
from mxfuzz.compiler.ir.types import I1, I32, IntType
from mxfuzz.fuzz.inputs import pools
from mxfuzz.oracles.floats.codec import Mode, decode, encode
from mxfuzz.oracles.machine.values import ANYTHING, NAN_BITS, POISON, Lanes
from mxfuzz.oracles.refinement import wrong_lanes

F4, E8M0 = F4E2M1FN, F8E8M0FNU
ANY = "anything"


def bits_of(values, fmt):
    return encode(np.array(values, np.float64), fmt).bits


def result_of(name, operands, result, columns, **options):
    return run_op(f"arith.{name}", operands, [result], columns, **options).outputs[0].value


def allowed(name, operands, result, values, **options):
    """Every value that a target may give, by asking the refinement check about each code of the result."""
    value = result_of(name, operands, result, map(bits_of, ([v] for v in values), operands), **options)
    if value.marked(ANYTHING).all():
        return ANY
    codes = np.arange(1 << result.width).astype(value.bits.dtype)
    return set(map(str, decode(codes[~wrong_lanes(value, Lanes(codes), result)], result).tolist()))


def expect(values):
    return ANY if values == ANY else {str(float(value)) for value in values}


def sample(pool, count):
    return np.random.default_rng(3).choice(pool, count)


@pytest.mark.parametrize("source", EVERY_FORMAT, ids=str)
def test_a_cast_between_any_two_formats_rounds_once(source):
    for result, mode in zip(EVERY_FORMAT * 2, itertools.cycle(Mode)):
        bits = np.concatenate([sample(pools.edges(source), 15), sample(pools.rounding(source, result), 25)])
        bits = bits[np.isfinite(decode(bits, source)) & (decode(bits, source) != 0)]
        values = decode(bits, source)
        got = result_of("truncf", [source], result, [bits], latitude=False, roundingmode=integer(mode, I32))
        assert_same(decode(got.bits, result), [round_to(Fraction(v), result, mode)[0] for v in values.tolist()], values)


@pytest.mark.parametrize(
    ("result", "value", "values"),
    [
        (F4, 2.5, [2]),
        (F4, -0.2, [-0.0]),
        (F4, 1e9, [6]),
        (F4, -inf, [-6]),
        (F4, nan, ANY),
        (F8E4M3FN, 464, [448]),
        (F8E4M3FN, -465, [-448, nan]),
        (F8E4M3FN, inf, [448, nan]),
        (F8E4M3FN, nan, [nan]),
        (F8E4M3FNUZ, -1e-9, [0]),
        (F8E4M3FNUZ, 1e9, [240, nan]),
        (F8E5M2, 61440, [inf]),
        (E8M0, 1.75, [2]),
        (E8M0, 3, [2, 4]),
        (E8M0, 2.0**-127, [2.0**-127]),
        (E8M0, nan, [nan]),
        *((E8M0, value, ANY) for value in (0, -2, 2.0**-128, inf, 1.75 * 2.0**127)),
    ],
)
def test_truncation_allows_just_what_the_format_leaves_open(result, value, values):
    assert allowed("truncf", [F32], result, [value]) == expect(values)


def test_the_exponent_reading_applies_only_without_a_rounding_mode():
    cast, reading = ("truncf", [F32], E8M0, [1.75]), ("e8m0-rounding=exponent",)
    assert allowed(*cast, readings=reading) == expect([1])
    assert allowed(*cast, readings=reading, roundingmode=integer(0, I32)) == expect([2])


def test_flushing_zeroes_subnormal_operands_and_results():
    for operands in ([-(2.0**-24), 1024], [-(2.0**-14), 0.5]):
        assert allowed("mulf", [F16] * 2, F16, operands) == expect([math.prod(operands)])
        assert allowed("mulf", [F16] * 2, F16, operands, readings=("subnormals=flush",)) == expect([-0.0])


def test_only_the_source_side_leaves_the_bits_of_a_computed_nan_open():
    zeros = ("divf", [F32] * 2, F32, [[0], [0]])
    assert result_of(*zeros).marks.tolist() == [NAN_BITS]
    assert result_of(*zeros, latitude=False).marks is None


@pytest.mark.parametrize(
    ("name", "operands", "values"),
    [
        ("maximumf", [0.0, -0.0], [0.0]),
        ("maximumf", [-0.0, 0.0], [0.0]),
        ("minimumf", [0.0, -0.0], [-0.0]),
        ("minimumf", [-0.0, 0.0], [-0.0]),
        ("maxnumf", [0.0, -0.0], [0.0, -0.0]),
        ("minnumf", [0.0, 0.0], [0.0]),
        ("maxnumf", [nan, nan], [nan]),
        *((name, pair, [nan]) for name in ("maximumf", "minimumf") for pair in ([nan, 1], [1, nan])),
        *((name, pair, [1]) for name in ("maxnumf", "minnumf") for pair in ([nan, 1], [1, nan])),
        *((name, [-3, 2], [2]) for name in ("maximumf", "maxnumf")),
        *((name, [-3, 2], [-3]) for name in ("minimumf", "minnumf")),
    ],
)
def test_extrema_treat_nan_and_zeros_as_documented(name, operands, values):
    assert allowed(name, [F8E5M2] * 2, F8E5M2, operands) == expect(values)


def test_maxnumf_may_return_nan_for_a_signalling_operand():
    value = result_of("maxnumf", [F16] * 2, F16, [[0x7C01, 0x7E01], [0x3C00] * 2])
    assert wrong_lanes(value, Lanes(np.full(2, 0x7E00, np.uint16)), F16).tolist() == [False, True]


@pytest.mark.parametrize("fmt", [F4, F8E4M3FN, F8E4M3FNUZ, F8E5M2], ids=str)
def test_negation_never_turns_zero_into_nan(fmt):
    codes = np.arange(1 << fmt.width)
    want = -decode(codes, fmt) if fmt.has_negative_zero else 0 - decode(codes, fmt)
    assert_same(decode(result_of("negf", [fmt], fmt, [codes]).bits, fmt), want)


@pytest.mark.parametrize("fmt", [F4, F8E4M3FNUZ, E8M0, BF16, F32, F64], ids=str)
def test_comparisons_agree_with_python(fmt):
    names = [
        "false",
        "oeq",
        "ogt",
        "oge",
        "olt",
        "ole",
        "one",
        "ord",
        "ueq",
        "ugt",
        "uge",
        "ult",
        "ule",
        "une",
        "uno",
        "true",
    ]
    columns = list(zip(*itertools.product(pools.corners(fmt), repeat=2), strict=True))
    pairs = list(zip(*(decode(np.array(column), fmt).tolist() for column in columns), strict=True))
    for number, name in enumerate(names):
        relation = getattr(operator, name[1:], lambda x, y, name=name: name in ("true", "ord"))
        want = [name[0] in "ut" if math.isnan(x) or math.isnan(y) else relation(x, y) for x, y in pairs]
        assert result_of("cmpf", [fmt] * 2, I1, columns, predicate=integer(number)).bits.tolist() == want


@pytest.mark.parametrize(
    ("flag", "name", "fmt", "operands", "values"),
    [
        ("nnan", "maxnumf", F16, [nan, 1], ANY),
        ("nnan", "subf", F16, [inf, inf], ANY),
        ("nnan", "addf", F16, [inf, 1], [inf]),
        ("nnan", "mulf", F8E4M3FN, [448, 2], ANY),
        ("ninf", "divf", F16, [1, inf], ANY),
        ("ninf", "mulf", F16, [256, 256], ANY),
        ("ninf", "addf", F16, [nan, 1], [nan]),
        ("ninf", "divf", F4, [2, 0], ANY),
        ("ninf", "divf", F4, [2, 0.5], [4]),
        ("nsz", "mulf", F16, [0, 1], [0.0, -0.0]),
        ("nsz", "addf", F16, [0, 1], [1]),
        ("nsz", "addf", F16, [0, inf], [inf]),
        ("nsz", "divf", F16, [1, 0], [inf, -inf]),
        ("nsz", "divf", F4, [1, 0], [6, -6]),
        ("nsz", "divf", F8E4M3FN, [1, 0], [448, -448, nan]),
        *((flag, "addf", F16, [1, 1], [2]) for flag in ("reassoc", "contract", "arcp", "afn", "fast")),
        ("arcp", "divf", F16, [3, 4], [0.75]),
        (
            "arcp",
            "divf",
            F16,
            [3, 3],
            [0.998046875, 0.99853515625, 0.9990234375, 0.99951171875, 1, 1.0009765625, 1.001953125],
        ),
    ],
)
def test_fast_math_flags_widen_what_is_allowed(flag, name, fmt, operands, values):
    assert allowed(name, [fmt] * 2, fmt, operands, fastmath=DialectAttr("arith.fastmath", flag)) == expect(values)


@pytest.mark.parametrize(
    ("name", "types", "operands", "by_reading"),
    [
        ("extf", (F4, F32, F16), (2, 1.75), {"scale=value": [3.5], "scale=exponent": [2], "scale=nearest": [4]}),
        ("truncf", (F32, F32, F4), (6, 1.75), {"scale=value": [3], "scale=exponent": [6], "scale=nearest": [3]}),
        ("extf", (F4, F32, F16), (2, -2), {"scale=value": [-4], "scale=exponent": ANY}),
        ("extf", (F4, E8M0, F16), (0.5, 2.0**16), {"scale-math=exact": [32768], "scale-math=stepwise": [inf]}),
        ("extf", (F4, E8M0, F16), (6, 2.0**-25), {"scale-math=exact": [3 * 2.0**-24], "scale-math=stepwise": [0]}),
        (
            "truncf",
            (F16, E8M0, F8E5M2),
            (257 * 2.0**-24, 2),
            {"scale-math=exact": [2.0**-16], "scale-math=stepwise": [0]},
        ),
        ("extf", (F4, E8M0, F16), (0, nan), {"scale-math=exact": [nan], "scale-math=stepwise": [nan]}),
    ],
)
def test_each_reading_gives_a_scaling_op_its_own_value(name, types, operands, by_reading):
    for reading, values in by_reading.items():
        assert allowed(f"scaling_{name}", types[:2], types[2], operands, readings=(reading,)) == expect(values)


@pytest.mark.parametrize("scale", [E8M0, BF16, F32, F64], ids=str)
@pytest.mark.parametrize(("wide", "narrow"), [(F16, F4), (BF16, F8E4M3FN), (F32, F8E5M2), (F64, F8E4M3FN), (F64, F32)])
def test_scaling_rounds_the_exact_quotient_or_product_once(wide, narrow, scale):
    scales = np.concatenate([sample(pools.moderate(scale), 50), sample(pools.edges(scale), 30)])
    with np.errstate(all="ignore"):
        near_ties = bits_of(decode(sample(pools.rounding(wide, narrow), 80), wide) * decode(scales, scale), wide)
    cases = [("truncf", wide, narrow, near_ties, operator.truediv, mode) for mode in Mode]
    cases.append(("extf", narrow, wide, sample(pools.edges(narrow), 80), operator.mul, Mode.to_nearest_even))
    for name, source, result, bits, apply, mode in cases:
        values = np.array([decode(bits, source), decode(scales, scale)])
        kept = (np.isfinite(values) & (values != 0)).all(axis=0)
        want = [round_to(apply(*map(Fraction, row)), result, mode)[0] for row in values.T[kept].tolist()]
        options = {"latitude": False, "roundingmode": integer(mode, I32)}
        got = result_of(f"scaling_{name}", [source, scale], result, [bits[kept], scales[kept]], **options)
        assert_same(decode(got.bits, result), want, *values[:, kept])


@pytest.mark.parametrize("fmt", [F4, F8E4M3FNUZ, BF16, F16, F32, F64], ids=str)
@pytest.mark.parametrize("width", [1, 4, 8, 25, 32, 54, 64])
@pytest.mark.parametrize("sign", "su")
def test_integers_round_once_and_floats_truncate_or_are_poison(fmt, width, sign):
    type_ = IntType(width)
    bits = np.concatenate([pools.corners(type_), sample(pools.rounding(type_, fmt), 60)])
    numbers = [to_signed(n, width) if sign == "s" else n for n in bits.tolist()]
    want = [round_to(Fraction(n), fmt, Mode.to_nearest_even)[0] if n else 0.0 for n in numbers]
    assert_same(decode(result_of(f"{sign}itofp", [type_], fmt, [bits], latitude=False).bits, fmt), want, numbers)

    bits = np.concatenate([pools.corners(fmt), pools.limits(fmt, width)])
    low = -(1 << (width - 1)) if sign == "s" else 0
    whole = [math.trunc(value) if math.isfinite(value) else low - 1 for value in decode(bits, fmt).tolist()]
    got = result_of(f"fpto{sign}i", [fmt], type_, [bits])
    assert np.where(got.marked(POISON), None, got.bits).tolist() == [
        n % (1 << width) if low <= n < low + (1 << width) else None for n in whole
    ]
