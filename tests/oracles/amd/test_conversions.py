import itertools

import ml_dtypes
import numpy as np
import pytest

from mxfuzz.compiler.ir.attributes import IntArray, integer
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.formats import F8E4M3FN, F16, F32
from mxfuzz.compiler.ir.types import I1, I32, VectorType
from mxfuzz.oracles.amd import instructions
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import UNSPECIFIED, Unsupported
from mxfuzz.oracles.readings import Semantics

WORD = VectorType((4,), F8E4M3FN)
ONE = 0x3F800000


def f32(*values):
    return np.array(values, np.float32).view(np.uint32)


def run(b, result, *inputs, chip="gfx950", latitude=False, choices=None):
    return execute(b.finish([result]), inputs, Setup(Semantics(chip), latitude, choices or {}))


def bits(outcome):
    return outcome.outputs[0].value.bits


@pytest.mark.parametrize(
    ("chip", "small", "other"),
    [
        ("gfx950", "fp8", ml_dtypes.float8_e4m3fn),
        ("gfx950", "bf8", ml_dtypes.float8_e5m2),
        ("gfx942", "fp8", ml_dtypes.float8_e4m3fnuz),
        ("gfx942", "bf8", ml_dtypes.float8_e5m2fnuz),
    ],
)
@pytest.mark.parametrize("as_operand", [False, True])
def test_the_chip_decides_the_format_and_rounds_as_ml_dtypes(chip, small, other, as_operand):
    b, values = Builder(), np.arange(1 << 16, dtype=np.uint32) << 16
    operands = [b.constant(0, F32), b.argument(F32), b.constant(0x1234, I32), *[b.constant(1, I1)] * as_operand]
    word = b.value(f"rocdl.cvt.pk.{small}.f32", operands, I32, **({} if as_operand else {"wordSel": integer(1, I1)}))
    result = bits(run(b, word, values, chip=chip))
    with np.errstate(all="ignore"):
        expected = values.view(np.float32).astype(other).astype(np.float32)
    assert (result & 0xFFFFFF == 0x1234).all()
    np.testing.assert_array_equal((result >> 24).astype(np.uint8).view(other).astype(np.float32), expected)


@pytest.mark.parametrize(("chip", "name"), [("cpu", "f32.fp8"), ("gfx90a", "f32.fp8"), ("gfx942", "scalef32.f32.fp8")])
def test_an_instruction_that_the_target_lacks_asks_for_a_target(chip, name):
    b = Builder()
    result = b.value(f"rocdl.cvt.{name}", [b.constant(0, I32)], F32, byteSel=integer(0, I32))
    with pytest.raises(Unsupported, match="pass --target"):
        run(b, result, chip=chip)


def test_only_the_exponent_of_a_scale_counts():
    b = Builder()
    operands = [b.constant(0x3800, I32), b.argument(F32)]
    result = b.value("rocdl.cvt.scalef32.f32.fp8", operands, F32, srcSelIndex=integer(1, I32))
    assert bits(run(b, result, f32(1.6, -3, 0))).tolist() == f32(1, 2, 2.0**-127).tolist()


def test_a_widening_into_one_half_keeps_the_other():
    b = Builder()
    operands = [b.constant([7, 9], VectorType((2,), F16)), b.constant(0x380000, I32), b.constant(ONE, F32)]
    selectors = {"srcSelIndex": integer(2, I32), "dstLoHiSel": integer(1, I1)}
    result = b.value("rocdl.cvt.scalef32.f16.fp8", operands, operands[0].type, **selectors)
    assert bits(run(b, result)).ravel().tolist() == [7, 0x3C00]


def test_two_vectors_are_interleaved_into_six_bit_fields():
    b, values = Builder(), np.arange(32) / 8 % 2
    halves = [b.constant(f32(*values[start::2]).tolist(), VectorType((16,), F32)) for start in (0, 1)]
    scale = b.constant(ONE, F32)
    packed = b.value("rocdl.cvt.scalef32.2xpk16.fp6.f32", [*halves, scale], VectorType((6,), I32))
    result = b.value("rocdl.cvt.scalef32.pk32.f32.fp6", [packed, scale], VectorType((32,), F32))
    assert bits(run(b, result)).ravel().tolist() == f32(*values).tolist()


def test_pkrtz_rounds_toward_zero_and_keeps_inf():
    b = Builder()
    result = b.value("rocdl.cvt.pkrtz", [b.argument(F32), b.argument(F32)], VectorType((2,), F16))
    assert bits(run(b, result, f32(1e6, 1.0009), f32(np.inf, -1.0009))).tolist() == [[0x7BFF, 0x3C00], [0x7C00, 0xBC00]]


def test_med3_is_the_median_and_the_least_of_the_others_beside_a_nan():
    rows = np.array([*itertools.product([-240, 0.5, 240, np.inf, np.nan], repeat=3)][:-1], np.float32)
    expected = np.where(np.isnan(rows).any(1), np.nanmin(rows, 1), np.sort(rows, 1)[:, 1])
    assert instructions.median(*rows.T.copy().view(np.uint32), F32).view(np.float32).tolist() == expected.tolist()


def truncation(b, value):
    sizes = IntArray((1, 0, 0), 32)
    return b.value("amdgpu.packed_trunc_2xfp8", [value], WORD, wordIndex=integer(1, I32), operandSegmentSizes=sizes)


def test_lanes_that_a_packed_op_does_not_define_are_unspecified():
    b = Builder()
    value = run(b, truncation(b, b.constant(ONE, F32)), latitude=True).outputs[0].value
    assert value.marked(UNSPECIFIED).ravel().tolist() == [True, True, False, True]
    assert value.bits[2] == 0x38


@pytest.mark.parametrize(("value", "asked"), [(448, False), (449, True), (464, True), (465, False), (1e-40, False)])
def test_the_unknown_overflow_band_is_asked_about_only_inside_it(value, asked):
    b = Builder()
    word = b.value("vector.extract", [truncation(b, b.argument(F32))], F8E4M3FN, static_position=IntArray((2,)))
    model, strict = (
        execute(program, [f32(value)], Setup(latitude=False, choices=choices))
        for program in [b.finish([word])]
        for choices in ({}, {"narrowing-edges": "strict"})
    )
    assert ("narrowing-edges" in model.machine.consulted) == asked
    assert (bits(model) != bits(strict)).all() == asked


def stochastic(shift):
    b = Builder()
    value = b.value("arith.addf", [b.argument(F32), b.constant(int(f32(shift)[0]), F32)])
    return b.finish(
        [b.value("amdgpu.packed_stoch_round_fp8", [value, b.argument(I32)], WORD, storeIndex=integer(0, I32))]
    )


@pytest.mark.parametrize(("shift", "wrong"), [(0, False), (0.125, True)])
def test_stochastic_rounding_may_give_either_neighbour_and_nothing_else(shift, wrong):
    values, seeds = f32(1.03, 1.03, -1.1, -1.1, 1, 1), np.array([0, 0xFFFFFFFF] * 3, np.uint32)
    comparison = Comparison(stochastic(0), stochastic(shift), [values, seeds], Semantics("gfx950"))
    assert comparison.judgement.wrong.any() == wrong
    assert wrong or bits(comparison.actual)[0].tolist() == [0x38, 0x39, 0xB8, 0xB9, 0x38, 0x38]
