import math
from fractions import Fraction

import gfloat
import ml_dtypes
import numpy as np
import pytest
from tests.oracles.floats.model import EVERY_FORMAT, assert_same, round_to, size_of, value_of

from mxfuzz.compiler.ir.formats import F8E4M3FN, F8E8M0FNU, F32, F64, FORMATS, STOCK_FORMATS
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats.codec import (
    Mode,
    _encode,
    decode,
    decode_native,
    encode,
    is_nan,
    is_subnormal,
    one_of_each_class,
)
from mxfuzz.oracles.machine.values import wrap

ML_DTYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    **{n: getattr(ml_dtypes, f"float{n[1]}_{n[2:].lower()}") for n, fmt in FORMATS.items() if fmt.width <= 8},
}
GFLOAT_MODES = dict(
    zip(Mode, ["TiesToEven", "TowardNegative", "TowardPositive", "TowardZero", "TiesToAway"], strict=True)
)
NARROWER = [fmt for fmt in EVERY_FORMAT if fmt is not F64]


def gfloat_format(fmt):
    return gfloat.FormatInfo(
        fmt.name,
        k=fmt.width,
        precision=fmt.mantissa_bits + 1,
        bias=fmt.bias,
        is_signed=fmt.signed,
        domain=gfloat.Domain.Extended if fmt.nan == "ieee" else gfloat.Domain.Finite,
        has_nz=fmt.has_negative_zero,
        num_high_nans={"ieee": (1 << fmt.mantissa_bits) - 1, "all-ones": 1}.get(fmt.nan, 0),
        has_subnormals=fmt.has_zero,
        is_twos_complement=False,
    )


def codes(fmt, limit):
    """All of them, or a sample with the ends of each range."""
    if 1 << fmt.width <= limit:
        return wrap(np.arange(1 << fmt.width), fmt.width)
    ends = [abs(end + step) for end in (2, 1 << fmt.mantissa_bits, fmt.max_code) for step in range(-2, 3)]
    sample = np.random.default_rng(1).integers(0, 1 << 64, limit, np.uint64)
    return wrap(np.concatenate([sample, np.array(ends, np.uint64)]), fmt.width)


def probes(fmt, limit, host=np.float64):
    """Each value and each tie with its neighbours, and values far out of range."""
    below = np.unique(np.minimum(codes(fmt, limit) & fmt.magnitude_mask, fmt.max_code))
    low = decode(below, fmt)
    high = decode(np.minimum(below + np.uint64(1), fmt.max_code).astype(below.dtype), fmt)
    high[-1] = size_of(fmt.max_code + 1, fmt)
    with np.errstate(over="ignore"):
        far = [high[-1], 2 * high[-1], np.finfo(host).max, np.finfo(host).smallest_subnormal, high[0] / 5]
        points = np.concatenate([low, (low + high) / 2, far]).astype(host)
        points = np.concatenate([points, np.nextafter(points, host(0)), np.nextafter(points, host(np.inf))])
    points = points[np.isfinite(points) & (points != 0)]
    return np.concatenate([points, -points]) if fmt.signed else points


@pytest.mark.parametrize("fmt", EVERY_FORMAT, ids=str)
def test_codes_decode_as_exact_fractions_say(fmt):
    bits = codes(fmt, 1024)
    values = np.array([value_of(code, fmt) for code in bits.tolist()])
    assert_same(decode(bits, fmt), values)
    assert (is_nan(bits, fmt) == np.isnan(values)).all()
    assert (is_subnormal(bits, fmt) == ((values != 0) & (np.abs(values) < 2.0**fmt.min_exponent))).all()


@pytest.mark.parametrize("name", ML_DTYPES)
def test_every_code_decodes_as_in_ml_dtypes(name):
    bits = codes(FORMATS[name], 1 << 16)
    with np.errstate(invalid="ignore"):
        assert_same(decode(bits, FORMATS[name]), bits.view(ML_DTYPES[name]).astype(np.float64))


@pytest.mark.parametrize("fmt", EVERY_FORMAT, ids=str)
@pytest.mark.parametrize("mode", Mode)
def test_every_value_encodes_to_its_own_code(fmt, mode):
    bits = codes(fmt, 1 << 16)
    again = encode(decode(bits, fmt), fmt, mode).bits
    assert again.dtype == bits.dtype
    assert (again == np.where(is_nan(bits, fmt), fmt.nan_code or 0, bits)).all()


@pytest.mark.parametrize("fmt", NARROWER, ids=str)
@pytest.mark.parametrize("mode", Mode)
def test_ties_and_their_neighbours_round_as_exact_fractions_say(fmt, mode):
    values = probes(fmt, 48)
    bits, overflow = encode(values, fmt, mode)
    want, overflows = zip(*(round_to(Fraction(value), fmt, mode) for value in values.tolist()), strict=True)
    assert_same(decode(bits, fmt), want, values)
    assert overflow.tolist() == list(overflows)


@pytest.mark.parametrize("fmt", [fmt for fmt in STOCK_FORMATS if fmt not in (F8E8M0FNU, F64)], ids=str)
@pytest.mark.parametrize("mode", Mode)
def test_every_tie_rounds_as_in_gfloat(fmt, mode):
    values = probes(fmt, 1 << 16 if fmt.width <= 16 else 4096)
    for saturate in (False, True) if fmt.nan_code else (True,):
        with np.errstate(all="ignore"):
            want = gfloat.round_ndarray(gfloat_format(fmt), values, gfloat.RoundMode[GFLOAT_MODES[mode]], saturate)
        assert_same(decode(encode(values, fmt, mode, saturate).bits, fmt), want, values)


@pytest.mark.parametrize("name", ML_DTYPES)
@pytest.mark.parametrize("host", [np.float32, np.float64])
def test_every_tie_rounds_as_in_ml_dtypes(name, host):
    fmt = FORMATS[name]
    values = np.append(probes(fmt, 1 << 16, host), host(np.inf))
    with np.errstate(all="ignore"):
        want = values.astype(ML_DTYPES[name]).astype(np.float64)
    assert_same(decode(encode(values, fmt).bits, fmt), want, values)


@pytest.mark.parametrize("fmt", EVERY_FORMAT, ids=str)
def test_float32_values_round_as_their_float64_copies_do(fmt):
    values = np.concatenate([probes(F32 if fmt is F64 else fmt, 1024, np.float32), codes(F32, 4096).view(np.float32)])
    for mode in Mode:
        narrow, wide = encode(values, fmt, mode), encode(decode(values.view(np.uint32), F32), fmt, mode)
        assert (narrow.bits == wide.bits).all() and (narrow.overflow == wide.overflow).all()


@pytest.mark.parametrize("fmt", NARROWER, ids=str)
@pytest.mark.parametrize("mode", Mode)
def test_infinity_and_nan_take_the_best_code_there_is(fmt, mode):
    largest = value_of(fmt.max_code, fmt)
    past = {"ieee": math.inf, "none": largest}.get(fmt.nan, math.nan)
    values = np.array([math.inf, -math.inf, math.nan])
    bits, overflow = encode(values, fmt, mode)
    assert_same(decode(bits, fmt), [past, -past if fmt.signed else past, math.nan if fmt.nan_code else largest])
    assert overflow.tolist() == [True, True, False]
    assert decode(encode(values, fmt, mode, saturate=True).bits, fmt)[0] == largest


def test_the_tie_above_448_does_not_overflow_e4m3fn():
    assert_same(decode(encode(np.array([464, 464.001]), F8E4M3FN).bits, F8E4M3FN), [448, math.nan])


def test_a_signed_format_with_no_zero_keeps_the_sign_of_its_smallest_value():
    fmt, codes = FloatType("f4E2M1NZ", 2, 1, 1, "none", True, False), np.arange(16, dtype=np.uint8)
    assert encode(decode(codes, fmt), fmt).bits.tolist() == codes.tolist()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("fmt", [fmt for fmt in EVERY_FORMAT if fmt.width <= 8], ids=str)
def test_the_table_of_roundings_is_right_at_both_ends_of_each_row(fmt, kind):
    first = one_of_each_class(np.dtype(kind), fmt)
    words = first.view(f"u{first.itemsize}")
    # The odd rows stand for every value between their two neighbours.
    values = np.concatenate([words[::2] + 1, words[::2] - 1, words]).view(kind)
    with np.errstate(all="ignore"):
        for found, computed in zip(encode(values, fmt), _encode(values, fmt, Mode.to_nearest_even, False), strict=True):
            assert (found == computed).all()


@pytest.mark.parametrize("fmt", [fmt for fmt in EVERY_FORMAT if fmt.width <= 16], ids=str)
def test_arithmetic_through_f32_rounds_as_through_f64(fmt):
    a, b = np.random.default_rng(0).integers(0, 1 << fmt.width, (2, 200_000))
    # A subnormal operand makes results that f32 holds only as subnormals too.
    a[::2] &= fmt.sign_mask | (1 << fmt.mantissa_bits) - 1
    with np.errstate(all="ignore"):
        for compute in (np.add, np.subtract, np.multiply, np.divide):
            fast, slow = (encode(compute(how(a, fmt), how(b, fmt)), fmt).bits for how in (decode_native, decode))
            assert (fast == slow).all()
