import numpy as np
import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.oracles.compare import readings_of

MODES = ("", "downward", "upward", "toward_zero", "to_nearest_away")
ELEMENTS = ("f4E2M1FN", "f8E4M3FN", "f8E5M2")
ROCDL = "--convert-amdgpu-to-rocdl=chipset=gfx950"


def scaling(op, source, scale, result, mode=""):
    return f"""func.func @f(%x: {source}, %s: {scale}) -> {result} {{
      %y = arith.scaling_{op} %x, %s {mode} : {source}, {scale} to {result}
      return %y : {result}
    }}"""


def gfx950(policy):
    return f"--convert-arith-to-amdgpu=chipset=gfx950 scale-policy={policy}"


@pytest.mark.parametrize("flags", [("--arith-expand",), (gfx950("guarded"), ROCDL)], ids=["generic", "gfx950"])
@pytest.mark.parametrize("wide", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("element", ELEMENTS)
def test_extension_is_proved_for_every_e8m0_scale(lower, flags, element, wide):
    lowered = lower(scaling("extf", element, "f8E8M0FNU", wide), *flags)
    assert not lowered.ops["arith.scaling_extf"] and lowered.proved()


@pytest.mark.parametrize("scale", ["f8E8M0FNU", "f8E4M3FN", "bf16", "f32", "f64"])
@pytest.mark.parametrize(("narrow", "wide"), [("f4E2M1FN", "f16"), ("f8E5M2", "f32"), ("bf16", "f64"), ("f32", "f64")])
def test_the_expansion_uses_the_whole_scale_and_rounds_once(lower, narrow, wide, scale):
    texts = [scaling("extf", narrow, scale, wide), *(scaling("truncf", wide, scale, narrow, mode) for mode in MODES)]
    assert [text for text in texts if not lower(text, "--arith-expand").agrees(1024)] == []


@pytest.mark.parametrize("shape", ["{}", "vector<2x2x{}>"])
def test_a_division_in_integers_by_a_poison_scale_gives_only_poison(lower, shape):
    wide, narrow = shape.format("f64"), shape.format("f32")
    text = f"""func.func @f(%x: {wide}, %s: {wide}) -> {narrow} {{
      %scale = arith.truncf %s fastmath<nnan> : {wide} to {narrow}
      %y = arith.scaling_truncf %x, %scale : {wide}, {narrow} to {narrow}
      return %y : {narrow}
    }}"""
    assert lower(text, "--arith-expand").agrees(1024)


@pytest.mark.parametrize(("policy", "result"), [("guarded", 14.0), ("approximate", 8.0), ("unguarded", 8.0)])
def test_policies_differ_on_a_scale_of_seven(lower, policy, result):
    lowered = lower(scaling("extf", "f4E2M1FN", "f32", "f32"), gfx950(policy), ROCDL)
    comparison = lowered.on([np.array([0x4], np.uint8), np.array([7.0], np.float32).view(np.uint32)])
    assert comparison.actual.outputs[0].value.bits.view(np.float32).tolist() == [result]
    assert readings_of(comparison.judgement.explanations[0]) == (() if policy == "guarded" else ("scale=exponent",))


def test_guarded_hands_a_scale_cut_toward_zero_straight_to_the_instruction(lower):
    lowered = lower(
        """func.func @f(%x: f32, %s: f32) -> f4E2M1FN {
          %e = arith.truncf %s toward_zero : f32 to f8E8M0FNU
          %y = arith.scaling_truncf %x, %e : f32, f8E8M0FNU to f4E2M1FN
          return %y : f4E2M1FN
        }""",
        gfx950("guarded"),
    )
    (instruction,) = lowered.find("amdgpu.packed_scaled_trunc")
    assert instruction.operands[1] is lowered.target.body.args[1] and not lowered.ops["arith.truncf"]
    assert lowered.agrees()


def test_lanes_of_one_block_share_instructions(lower):
    lowered = lower(
        """func.func @f(%x: vector<6xf8E5M2>, %s: vector<2x1xf8E8M0FNU>) -> vector<6xf32> {
          %b = vector.broadcast %s : vector<2x1xf8E8M0FNU> to vector<2x3xf8E8M0FNU>
          %c = vector.shape_cast %b : vector<2x3xf8E8M0FNU> to vector<6xf8E8M0FNU>
          %y = arith.scaling_extf %x, %c : vector<6xf8E5M2>, vector<6xf8E8M0FNU> to vector<6xf32>
          return %y : vector<6xf32>
        }""",
        gfx950("guarded"),
    )
    assert lowered.ops["amdgpu.scaled_ext_packed"] == 4 and lowered.agrees()


def test_the_instruction_is_not_used_for_another_rounding_mode(lower):
    lowered = lower(scaling("truncf", "f32", "f8E8M0FNU", "f8E5M2", "upward"), gfx950("guarded"))
    assert not lowered.ops["amdgpu.packed_scaled_trunc"] and lowered.agrees()


@pytest.mark.parametrize("scale", ["f16", "f32", "f64"])
@pytest.mark.parametrize("element", ["f4E2M1FN", "f6E2M3FN"])
def test_approximate_keeps_to_its_declared_reading(lower, element, scale):
    flags = (gfx950("approximate"), ROCDL)
    text = scaling("extf", element, scale, "f32")
    assert lower(text, *flags, readings=BuiltinCompiler().declared_readings(flags)).agrees()
    assert not lower(text, *flags).agrees()


def test_saturation_clamps_only_finite_values(lower):
    text = "func.func @f(%x: f32) -> f8E5M2 {\n%y = arith.truncf %x : f32 to f8E5M2\nreturn %y : f8E5M2\n}"
    lowered = lower(text, "--convert-arith-to-amdgpu=chipset=gfx950 saturate-fp8-truncf=true", ROCDL)
    comparison = lowered.on([np.array([1e9, -1e9, np.inf, 1.0], np.float32).view(np.uint32)])
    assert comparison.actual.outputs[0].value.bits.tolist() == [0x7B, 0xFB, 0x7C, 0x3C]
