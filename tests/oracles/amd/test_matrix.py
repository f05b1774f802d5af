"""Matrix and lane instructions on a wave whose lanes hold different values."""

import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.formats import F4E2M1FN, F8E4M3FN, F8E8M0FNU, F16, F32
from mxfuzz.compiler.ir.ops import Program, Value
from mxfuzz.compiler.ir.types import I32, PointerType, VectorType
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.judging.selection import pipeline_of
from mxfuzz.oracles.amd import matrix
from mxfuzz.oracles.amd.products import Factor, float_products
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine import memory
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import kernel_of
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, Lanes, full
from mxfuzz.oracles.refinement import wrong_lanes

LANE = np.arange(64)


def wave():
    return Machine(Program(parse("func.func @f() {\n return\n}")), Setup(latitude=False), 1, 64)


def floats(values, fmt):
    return Lanes(encode(np.asarray(values, np.float64), fmt).bits)


@pytest.mark.parametrize("fmt", [F4E2M1FN, F8E4M3FN])
def test_a_scaled_mfma_multiplies_matrices_with_a_scale_for_each_32_along_k(fmt):
    rng, element = np.random.default_rng(0), np.arange(32)[:, None]
    a, b = rng.integers(-3, 4, (2, 16, 128))
    of_a, of_b = 2.0 ** rng.integers(-2, 3, (2, 16, 4))
    c = rng.integers(-9, 9, (16, 16))
    k = 32 * (LANE // 16) + element if fmt.width == 4 else 64 * (element // 16) + 16 * (LANE // 16) + element % 16
    cells = 4 * (LANE // 16) + element[:4], LANE % 16
    scales = tuple(floats(scale[LANE % 16, LANE // 16], F8E8M0FNU) for scale in (of_a, of_b))
    inputs = floats(a[LANE % 16, k], fmt), floats(b[LANE % 16, k], fmt), floats(c[cells], F32)
    result = matrix.f8f6f4(16, fmt, fmt).run(wave(), *inputs, scales)
    expected = c + (a * of_a.repeat(32, 1)) @ (b * of_b.repeat(32, 1)).T
    assert (decode(result.bits, F32) == expected[cells]).all()


def test_poison_in_a_reaches_one_row():
    ones = floats(np.ones((4, 64)), F16)
    instruction = matrix.mfma(16, 16, 1, (F16, F16, F32), 0, 0, 0, False)
    result = instruction.run(wave(), ones.mark(LANE == 21, POISON), ones, full(0, 32, (4,)))
    assert (result.marked(POISON) == (4 * (LANE // 16) + np.arange(4)[:, None] == 5)).all()


@pytest.mark.parametrize(
    ("a", "allowed", "wrong"),
    [
        ([3, 4], [7], [7.0000005, 6.9999995]),
        ([3, -3], [0.0, -0.0], [1e-45]),
        ([2**24, 1], [2**24, 2**24 + 2], [2**24 + 32]),
        ([np.inf, 1], [np.inf], [np.nan, 1e38]),
        ([np.inf, -np.inf], [np.nan], [np.inf, 0]),
    ],
)
def test_a_sum_is_exact_where_no_order_rounds_and_bounded_elsewhere(a, allowed, wrong):
    factors = (Factor.of(floats([row], F32), F32, latitude=True) for row in (a, [1, 1]))
    with np.errstate(all="ignore"):
        expected = float_products(*factors, floats([[0]], F32), F32)
    found = wrong_lanes(expected, floats([allowed + wrong], F32), F32)
    assert found[0].tolist() == [False] * len(allowed) + [True] * len(wrong)


def run(m, name, operands, results, **attrs):
    """`operands` are pairs of a type and a value."""
    attrs = {key: integer(value, I32) for key, value in attrs.items()}
    m.op = make_op(name, [Value(type_) for type_, _ in operands], results, attrs)
    return kernel_of(m.op.form)(m, *(value for _, value in operands))


@pytest.mark.parametrize(
    ("control", "rows", "bound", "expected"),
    [
        (0xB1, 15, 0, LANE ^ 1),
        (0x140, 15, 0, LANE ^ 15),
        (0x141, 15, 0, LANE ^ 7),
        (0x111, 15, 0, np.where(LANE % 16, LANE - 1, 99)),
        (0x101, 15, 1, np.where(LANE % 16 < 15, LANE + 1, 0)),
        (0x142, 10, 0, np.where(LANE & 16, LANE // 16 * 16 - 1, 99)),
        (0x143, 12, 0, np.where(LANE >= 32, 31, 99)),
    ],
)
def test_dpp_reads_the_lane_that_its_control_names(control, rows, bound, expected):
    operands = [(I32, full(99, 32)), (I32, Lanes(LANE.astype(np.uint32)))]
    result = run(
        wave(), "rocdl.update.dpp", operands, [I32], dppCtrl=control, rowMask=rows, bankMask=15, boundCtrl=bound
    )
    assert result.bits.tolist() == expected.tolist()


def test_a_load_to_lds_and_a_transposed_read_move_the_documented_elements():
    m, halves = wave(), np.arange(512, dtype=np.uint16)
    source, lds = (memory.allocate(m, np.array([1024]), shared=True) for _ in range(2))
    memory.write(m, source, 2 * np.arange(512)[:, None], Lanes(halves[:, None]))
    backwards = Lanes(source.bits + (16 * (63 - LANE)).astype(np.uint64))
    run(m, "rocdl.load.to.lds", [(PointerType(1), backwards), (PointerType(3), lds)], [], size=16, offset=0)
    own = Lanes(lds.bits + (8 * LANE).astype(np.uint64))
    result = run(m, "rocdl.ds.read.tr16.b64", [(PointerType(3), own)], [VectorType((4,), F16)])
    loaded = halves.reshape(64, 8)[::-1].reshape(-1, 4)
    assert (result.bits == loaded[LANE - LANE % 16 + 4 * np.arange(4)[:, None] + LANE % 16 // 4, LANE % 4]).all()


def function(op, *types):
    arguments = ", ".join(f"%{name}: {type_}" for name, type_ in zip("abcst", types, strict=False))
    return f"func.func @f({arguments}) -> {types[2]} {{\n%d = {op}\nreturn %d : {types[2]}\n}}\n"


FP4, FP8, SCALES, F32X4 = "vector<32xf4E2M1FN>", "vector<32xf8E5M2>", "vector<4xf8E8M0FNU>", "vector<4xf32>"
SCALED = function(
    f"amdgpu.scaled_mfma 16x16x128 (%s[1] * %a) * (%t[3] * %b) + %c : {SCALES}, {FP4}, {SCALES}, {FP8}, {F32X4}",
    *(FP4, FP8, F32X4, SCALES, SCALES),
)
BLOCKS = function(
    "amdgpu.mfma 16x16x4 %a * %b + %c {blocks = 4 : i32, cbsz = 2 : i32, abid = 1 : i32} blgp = rotate_16_right"
    " : vector<4xf16>, vector<4xf16>, vector<16xf32>",
    *("vector<4xf16>", "vector<4xf16>", "vector<16xf32>"),
)
WMMA = function(
    "amdgpu.wmma 16x16x16 %a * %b + %c {unsignedA} : vector<8xi8>, vector<8xi8>, vector<8xi32>",
    *("vector<8xi8>", "vector<8xi8>", "vector<8xi32>"),
)


@pytest.mark.parametrize(
    ("text", "chip", "right", "wrong"),
    [
        (SCALED, "gfx950", "%s[1]", "%s[2]"),
        (BLOCKS, "gfx942", "rotate_16_right", "bcast_first_32"),
        (BLOCKS, "gfx942", "abid = 1", "abid = 2"),
        (WMMA, "gfx1201", "unsignedA", "unsignedB"),
    ],
    ids=["scale byte", "blgp", "abid", "signedness"],
)
def test_a_lowering_agrees_and_another_modifier_diverges(tool, tmp_path, text, chip, right, wrong):
    compiler = find_compiler(tool("mlir-opt-22"))
    source, changed = tmp_path / "source.mlir", tmp_path / "changed.mlir"
    source.write_text(text)
    changed.write_text(text.replace(right, wrong))
    checker, pipeline = Checker(compiler), pipeline_of((f"--convert-amdgpu-to-rocdl=chipset={chip}",), compiler)
    assert [result.verdict for result in checker.check_file(source, [pipeline])] == ["agrees"]
    assert [result.verdict for result in checker.check_against(source, changed)] == ["divergent"]


def test_two_constant_least_scales_lower_to_the_instruction_without_scales(tool, tmp_path):
    compiler, source = find_compiler(tool("mlir-opt-22")), tmp_path / "source.mlir"
    op = f"amdgpu.scaled_mfma 16x16x128 (%s[0] * %a) * (%s[0] * %b) + %c : f8E8M0FNU, {FP4}, f8E8M0FNU, {FP4}, {F32X4}"
    source.write_text(function(op, FP4, FP4, F32X4).replace("%d =", "%s = arith.constant 0x00 : f8E8M0FNU\n%d ="))
    pipeline = pipeline_of(("--convert-amdgpu-to-rocdl=chipset=gfx950",), compiler)
    assert [result.verdict for result in Checker(compiler).check_file(source, [pipeline])] == ["divergent"]
