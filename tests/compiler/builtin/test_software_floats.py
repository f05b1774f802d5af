import random

import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.builtin.passes.mx import violations
from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.types import I8, FloatType
from mxfuzz.fuzz.generators import PROFILES, generate

MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
EXPAND = "--expand-float-casts=all-formats=true"
EMULATE = "--arith-emulate-unsupported-floats=target=cpu"
E5M3 = FloatType("f8E5M3FNU", 5, 3, 15, "all-ones", signed=False)


def casts(source, formats):
    """Every cast that `arith` allows from `source`, in every rounding mode."""
    for result in formats:
        ops = ["extf %x"] if source.width < result.width else [f"truncf %x {mode}" for mode in MODES]
        for op in ops if source.width != result.width else ():
            yield f"""func.func @f(%x: {source}) -> {result} {{
              %y = arith.{op} : {source} to {result}
              return %y : {result}
            }}"""


def arithmetic(op, fmt, arity):
    names = [f"%{name}" for name in "abc"[:arity]]
    arguments = ", ".join(f"{name}: {fmt}" for name in names)
    return f"func.func @f({arguments}) -> {fmt} {{\n%y = {op} {', '.join(names)} : {fmt}\nreturn %y : {fmt}\n}}"


@pytest.fixture
def declared(monkeypatch):
    monkeypatch.setitem(f.FORMATS, E5M3.name, E5M3)


@pytest.mark.parametrize("source", [fmt for fmt in f.STOCK_FORMATS if fmt.width <= 16], ids=str)
def test_expansions_are_proved_on_every_input(lower, source):
    for text in casts(source, f.STOCK_FORMATS):
        lowered = lower(text, EXPAND)
        assert not lowered.ops["arith.extf"] and not lowered.ops["arith.truncf"]
        assert lowered.proved(), text


@pytest.mark.parametrize("source", [f.TF32, f.F32, f.F64], ids=str)
def test_expansions_from_wide_formats_agree_on_ties_and_edges(lower, source):
    assert [text for text in casts(source, f.STOCK_FORMATS) if not lower(text, EXPAND).agrees(2048)] == []


def test_a_declared_format_needs_no_new_code(lower, declared):
    texts = [*casts(E5M3, f.STOCK_FORMATS), *(text for source in (f.F4E2M1FN, f.F16) for text in casts(source, [E5M3]))]
    assert [text for text in texts if not lower(text, EXPAND).proved()] == []
    assert lower(arithmetic("arith.divf", E5M3, 2), EMULATE, EXPAND).proved()


def test_generated_programs_use_a_declared_format(lower, declared):
    features = BuiltinCompiler().features
    programs = [generate(PROFILES["conversions"], random.Random(seed), features) for seed in range(150)]
    using = [program for program in programs if any(E5M3.name in str(form.results) for form in program.forms)]
    assert using and not any(lower(p, EMULATE, EXPAND).sampled().judgement.wrong.any() for p in using)


@pytest.mark.parametrize("op", ["arith.addf", "arith.mulf", "arith.divf", "arith.maximumf", "math.copysign"])
@pytest.mark.parametrize("fmt", [f.F4E2M1FN, f.F8E4M3FN, f.F8E5M2FNUZ], ids=str)
def test_emulated_arithmetic_is_proved(lower, op, fmt):
    lowered = lower(arithmetic(op, fmt, 2), EMULATE)
    assert all(found.form.results[0] is f.F32 for found in lowered.find(op))
    assert lowered.proved()


@pytest.mark.parametrize(
    ("op", "fmt", "operands"),
    [
        ("math.fma", f.F8E5M2, (96.0, 96.0, 2.0**-16)),
        ("math.fma", f.BF16, (1.5, 1 + 3 * 2.0**-7, 2.0**-100)),
        ("arith.mulf", f.TF32, (1901 * 2.0**-80, 1379 * 2.0**-76)),
    ],
)
def test_emulation_does_not_round_twice(lower, op, fmt, operands):
    constants = "".join(f"%{n} = arith.constant {value:.17e} : {fmt}\n" for n, value in enumerate(operands))
    names = ", ".join(f"%{n}" for n in range(len(operands)))
    text = f"func.func @f() -> {fmt} {{\n{constants}%y = {op} {names} : {fmt}\nreturn %y : {fmt}\n}}"
    lowered = lower(text, EMULATE)
    assert lowered.ops["arith.truncf"] and lowered.proved()


@pytest.mark.parametrize("op", ["isnan", "isinf", "isfinite", "isnormal"])
@pytest.mark.parametrize("fmt", [f.F6E3M2FN, f.F8E5M2, f.F8E4M3FNUZ, f.F8E8M0FNU], ids=str)
def test_class_tests_see_the_software_type(lower, op, fmt):
    lowered = lower(f"func.func @f(%x: {fmt}) -> i1 {{\n%y = math.{op} %x : {fmt}\nreturn %y : i1\n}}", EMULATE)
    assert not lowered.ops[f"math.{op}"] and lowered.proved()


@pytest.mark.parametrize("op", ["sitofp", "uitofp"])
def test_wide_integers_round_once(lower, op):
    text = f"func.func @f(%x: i64) -> bf16 {{\n%y = arith.{op} %x : i64 to bf16\nreturn %y : bf16\n}}"
    lowered = lower(text, EMULATE)
    assert not lowered.ops[f"arith.{op}"] and lowered.agrees(4096)


@pytest.mark.parametrize(("target", "kept"), [("cpu", 0), ("gfx942", 0), ("gfx950", 1)])
def test_the_target_decides_which_types_are_software(lower, target, kept):
    (text,) = casts(f.F8E4M3FN, [f.F32])
    assert lower(text, f"--expand-float-casts=target={target}").ops["arith.extf"] == kept


def test_mx_names_each_violation():
    assert violations(f.F4E2M1FN, f.F8E8M0FNU, 32) == violations(I8, f.F8E8M0FNU, 32) == []
    element, scale, block = violations(f.F8E4M3FNUZ, E5M3, 16)
    assert "f8E4M3FNUZ" in element and "f8E5M3FNU" in scale and "16" in block


def test_verify_mx_reads_the_block_size_from_the_broadcast(lower):
    text = """func.func @f(%x: vector<2xNxf4E2M1FN>, %s: vector<2x1xf8E8M0FNU>) -> vector<2xNxf32> {
      %b = vector.broadcast %s : vector<2x1xf8E8M0FNU> to vector<2xNxf8E8M0FNU>
      %y = arith.scaling_extf %x, %b : vector<2xNxf4E2M1FN>, vector<2xNxf8E8M0FNU> to vector<2xNxf32>
      return %y : vector<2xNxf32>
    }"""
    assert lower(text.replace("xNx", "x32x"), "--verify-mx").ops["arith.scaling_extf"]
    with pytest.raises(InputError, match="the block size is 16, not 32"):
        lower(text.replace("xNx", "x16x"), "--verify-mx")
