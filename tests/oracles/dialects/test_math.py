import itertools
import math

import gmpy2
import numpy as np
import pytest
from tests.oracles.dialects.evaluating import ANY, UB, P, one_op, program, run, to_inputs

from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import RANGE
from mxfuzz.oracles.readings import Semantics

INF, NAN = math.inf, math.nan
SPECIAL = [0.0, -0.0, 1.0, -1.0, INF, -INF, NAN]
UNARY = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh cbrt exp exp2 expm1 log log2 log10 log1p erf erfc"
MPFR = {name: getattr(gmpy2, name) for name in UNARY.split()} | {"rsqrt": lambda x: 1 / gmpy2.sqrt(x)}
MPFR |= {"powf": pow, "atan2": gmpy2.atan2}
ROUNDINGS = {"ceil": "rint_ceil", "floor": "rint_floor", "trunc": "rint_trunc", "round": "rint_round"}
ROUNDINGS |= {"roundeven": "rint", "sqrt": "sqrt"}


def function(name, type_, arity=1):
    return one_op(f"math.{name} {', '.join(['%a', '%b'][:arity])} : {type_}", [type_] * arity, type_)


def samples(width, count):
    rng = np.random.default_rng(0)
    values = rng.normal(size=count) * 2.0 ** rng.integers(-12, 9, count)
    return [*SPECIAL, 0.5, -2.0, 3.0, *values.astype(f"f{width // 8}").tolist()]


def by_mpfr(compute, row, width):
    with gmpy2.ieee(width):
        return float(compute(*map(gmpy2.mpfr, row)))


@pytest.mark.parametrize("width", [16, 32, 64])
@pytest.mark.parametrize("name", ROUNDINGS)
def test_exact_ops_match_mpfr_to_the_sign_of_zero(name, width):
    below_half = float(np.nextafter(np.dtype(f"f{width // 8}").type(0.5), 0))
    rows = [[x] for x in [*samples(width, 200), below_half, -0.5, 1.5, 2.5, -2.5]]
    results = [value.hex() for (value,) in run(function(name, f"f{width}"), rows)]
    assert results == [by_mpfr(getattr(gmpy2, ROUNDINGS[name]), row, width).hex() for row in rows]


@pytest.mark.parametrize("width", [32, 64])
@pytest.mark.parametrize("name", MPFR)
def test_transcendental_ops_are_near_mpfr_and_equal_where_they_have_no_range(name, width):
    arity = 2 if name in ("powf", "atan2") else 1
    rows = list(itertools.product(samples(width, 200 if arity == 1 else 10), repeat=arity))
    source = program(function(name, f"f{width}", arity))
    value = execute(source, to_inputs(source, rows), Setup()).outputs[0].value
    host, approximate = np.dtype(f"f{width // 8}"), np.broadcast_to(value.marked(RANGE), len(rows))
    for row, got, near in zip(rows, value.bits.view(host), approximate, strict=True):
        expected = host.type(by_mpfr(MPFR[name], row, width))
        if float(got).hex() != float(expected).hex():
            assert near, row
            assert abs(got - expected) <= (2 if name == "erfc" else 1) * abs(np.spacing(expected)), row
        if set(row) <= {0, INF, -INF} and expected in (0, 1, -1, INF, -INF):
            # The documented formulas of these two lose the sign of a zero.
            if name in ("log1p", "expm1") and math.copysign(1, row[0]) < 0 == row[0]:
                continue
            assert not near, row


@pytest.mark.parametrize("width", [1, 5, 8, 33, 64])
def test_bit_counts_and_absi_match_python(width):
    values = sorted({v % 2**width for v in (0, 1, -1, 6, -6, 2 ** (width - 1), 2 ** (width // 2), 0x5A5A5A5A00)})
    models = {
        "ctpop": int.bit_count,
        "ctlz": lambda v: width - v.bit_length(),
        "cttz": lambda v: (v & -v).bit_length() - 1 if v else width,
        "absi": lambda v: min(v, 2**width - v),
    }
    for name, model in models.items():
        results = run(function(name, f"i{width}"), [[v] for v in values])
        assert [r % 2**width for (r,) in results] == list(map(model, values)), name


def test_ipowi_wraps_and_truncates_negative_powers():
    rows = list(itertools.product(range(-8, 8), repeat=2))
    expected = [UB if x == 0 and n < 0 else [(int(x**n) + 8) % 16 - 8] for x, n in rows]
    assert run(function("ipowi", "i4", 2), rows) == expected


def test_fpowi_keeps_the_parity_of_a_huge_power_and_leaves_an_overflowing_product_open():
    rows = [[-1, 2**62 + 1], [-3, 3], [NAN, 0], [2, -20], [1.1, 10000]]
    text = one_op("math.fpowi %a, %b : f32, i64", ["f32", "i64"], "f32")
    assert run(text, rows) == [[-1], [-27], [1], [2**-20], [ANY]]


def test_clampf_clamps_and_leaves_inverted_bounds_open():
    text = one_op('"math.clampf"(%a, %b, %c) : (f32, f32, f32) -> f32', ["f32"] * 3, "f32")
    assert run(text, [[0, 1, 3], [2, 1, 3], [4, 1, 3], [2, 3, 1]]) == [[1], [2], [3], [ANY]]


def test_sincos_keeps_its_fast_math_flags():
    op = '%s, %c = "math.sincos"(%a) <{fastmath = #arith.fastmath<ninf>}> : (f32) -> (f32, f32); arith.negf %c : f32'
    assert run(one_op(op, ["f32"], "f32"), [[0.0], [math.inf]]) == [[-1.0], [P]]


@pytest.mark.parametrize(("power", "exact"), [(1, False), (0, True)])
def test_fpowi_is_exact_only_where_pow_is(power, exact):
    source = program(one_op("math.fpowi %a, %b : f32, i32", ["f32", "i32"], "f32"))
    last_bit = f"arith.constant {96.00001 if power else 1.0000001} : f32"
    target = program(one_op(last_bit, ["f32", "i32"], "f32"))
    inputs = [np.float32([96.0]).view(np.uint32), np.uint32([power])]
    assert Comparison(source, target, inputs, Semantics()).differs.any() == exact
