import numpy as np
import pytest

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.permissions import permissions
from mxfuzz.oracles.compare import AGREES, PLAIN, Comparison, readings_of
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import UNSPECIFIED
from mxfuzz.oracles.readings import Semantics

EMULATE = "--arith-emulate-unsupported-floats=source-types=bf16 target-type=f32"
EVERY_16_BITS = [np.arange(1 << 16, dtype=np.uint16)]


def function(argument, result, *ops):
    body = "\n".join(ops)
    return Program(parse(f"func.func @f(%a: {argument}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"))


def explanations(source, target, inputs, *readings):
    return set(Comparison(source, target, inputs, Semantics("cpu", readings)).judgement.explanations.tolist())


def narrowing(result, mode=""):
    return function(
        "bf16", result, "%w = arith.extf %a : bf16 to f32", f"%r = arith.truncf %w {mode} : f32 to {result}"
    )


def test_permissions_follow_the_flags():
    assert permissions(("--convert-arith-to-amdgpu=saturate-fp8-truncf=true",)) == ("fp8-overflow=saturate",)
    assert permissions(("--convert-arith-to-amdgpu=saturate-fp8-truncf=false",)) == ()
    assert permissions((EMULATE,)) == ("contract-casts=bf16", "through-f32=bf16")
    assert permissions((EMULATE, "--canonicalize")) == ("excess-precision=bf16", "through-f32=bf16")
    assert permissions(("--affine-scalrep", "--cse")) == ("aliasing=none",)
    assert permissions(("--convert-vector-to-llvm=use-vector-alignment=true",)) == ("alignment=assumed",)


def test_rounding_toward_zero_needs_its_permission_and_no_explicit_mode():
    permission, target = "f16-rounding=toward-zero", narrowing("f16", "toward_zero")
    assert explanations(narrowing("f16"), target, EVERY_16_BITS, permission) == {AGREES}
    assert PLAIN in explanations(narrowing("f16"), target, EVERY_16_BITS)
    assert PLAIN in explanations(narrowing("f16", "to_nearest_even"), target, EVERY_16_BITS, permission)
    assert explanations(narrowing("f16"), narrowing("f16", "upward"), EVERY_16_BITS, permission) != {AGREES}


@pytest.mark.parametrize(("bits", "verdict"), [(0x4800, AGREES), (0x7F80, PLAIN), (0x475F, AGREES), (0x3F80, PLAIN)])
def test_saturation_covers_only_finite_overflow(bits, verdict):
    largest, inputs = function("bf16", "f8E5M2", "%r = arith.constant 57344.0 : f8E5M2"), [np.array([bits], np.uint16)]
    assert explanations(narrowing("f8E5M2"), largest, inputs, "fp8-overflow=saturate") == {verdict}


def test_excess_precision_frees_a_chain_but_not_one_op():
    square, wide = "arith.mulf %a, %a : bf16", ("%w = arith.extf %a : bf16 to f32", "%s = arith.mulf %w, %w : f32")
    chain = function("bf16", "bf16", f"%s = {square}", "%r = arith.subf %s, %a : bf16")
    fused = function("bf16", "bf16", *wide, "%d = arith.subf %s, %w : f32", "%r = arith.truncf %d : f32 to bf16")
    assert explanations(chain, fused, EVERY_16_BITS, "excess-precision=bf16") == {AGREES}
    assert PLAIN in explanations(chain, fused, EVERY_16_BITS, "excess-precision=f16")
    single = function("bf16", "bf16", f"%r = {square}")
    chopped = function("bf16", "bf16", *wide, "%r = arith.truncf %s toward_zero : f32 to bf16")
    assert PLAIN in explanations(single, chopped, EVERY_16_BITS, "excess-precision=bf16")


@pytest.mark.parametrize(("lane", "readings"), [(0, ("load-past-end=allowed",)), (1, ())])
def test_a_vector_load_past_the_end_passes_only_if_its_extra_lanes_are_unused(lane, readings):
    memref, last = "memref<2xi8>", "%i = arith.constant 1 : index"
    source = function(memref, "i8", last, f"%r = memref.load %a[%i] : {memref}")
    load = f"%v = vector.load %a[%i] : {memref}, vector<2xi8>"
    target = function(memref, "i8", last, load, f"%r = vector.extract %v[{lane}] : i8 from vector<2xi8>")
    inputs = [np.array([[1], [2]], np.uint8)]
    assert explanations(source, target, inputs) == {PLAIN if lane else AGREES}
    (explanation,) = explanations(source, target, inputs, "load-past-end=undefined")
    assert explanation != AGREES
    assert readings_of(explanation) == readings


def test_wide_int_emulation_may_cut_an_index_but_only_one_that_does_not_fit():
    declared = permissions(("--arith-emulate-wide-int",))
    text = "func.func @f(%x: index) -> i64 {\n%y = arith.index_cast %x : index to i64\nreturn %y : i64\n}"
    values = np.array([-1, 2**31 - 1, 2**31, -(2**31) - 1]).view(np.uint64)
    [output] = execute(Program(parse(text)), [values], Setup(Semantics(readings=declared))).outputs
    assert output.value.marked(UNSPECIFIED).tolist() == [False, False, True, True]


@pytest.mark.parametrize(("off", "inexact"), [(256, None), (257, 257)])
def test_a_transcendental_result_is_inexact_once_it_loses_more_than_the_bits_of_the_exponent(off, inexact):
    source = function("f32", "f32", "%r = math.exp %a : f32")
    target = function("f32", "f32", f"%r = arith.constant 0x{0x402DF854 + off:X} : f32")
    one = [np.ones(1, "f4").view("u4")]
    judgement = Comparison(source, target, one, Semantics()).judgement
    assert (judgement.wrong.any(), judgement.inexact) == (False, inexact)
    assert explanations(source, target, one, "max-ulp=256") == {PLAIN if inexact else AGREES}


def test_a_flag_on_each_documented_step_is_the_stepwise_reading():
    scaling = "%r = arith.scaling_extf %x, %a fastmath<ninf> : f4E2M1FN, f8E8M0FNU to f16"
    source = function("f8E8M0FNU", "f16", "%x = arith.constant 0.0 : f4E2M1FN", scaling)
    target = function("f8E8M0FNU", "f16", "%r = ub.poison : f16")
    [found] = explanations(source, target, [np.array([127 + 16], np.uint8)], "scale-math=exact")
    assert readings_of(found) == ("scale-math=stepwise",)


def test_an_f64_scale_may_be_rounded_to_f32_before_it_is_cut():
    source = function(
        "f64", "f32", "%x = arith.constant 1.5 : f4E2M1FN", "%r = arith.scaling_extf %x, %a : f4E2M1FN, f64 to f32"
    )
    target = function("f64", "f32", "%r = arith.constant 6.0 : f32")
    scales = [np.array([4 - 2.0**-40, 4 - 2.0**-10]).view("u8")]
    judgement = Comparison(source, target, scales, Semantics(readings=("scale=exponent",))).judgement
    assert judgement.wrong.tolist() == [False, True]


def test_a_masked_access_may_run_past_a_row_only_in_a_target():
    def load(body):
        start = "%z = arith.constant 0 : index\n%k = vector.constant_mask [4] : vector<4xi1>"
        start += "\n%p = arith.constant dense<0> : vector<4xi8>"
        return function(
            "memref<2x2xi8>", "vector<4xi8>", start, f"{body}, vector<4xi1>, vector<4xi8> into vector<4xi8>"
        )

    flat = "%c = memref.collapse_shape %a [[0, 1]] : memref<2x2xi8> into memref<4xi8>\n"
    collapsed = load(flat + "%r = vector.maskedload %c[%z], %k, %p : memref<4xi8>")
    folded = load("%r = vector.maskedload %a[%z, %z], %k, %p : memref<2x2xi8>")
    inputs = [np.arange(4, dtype=np.uint8).reshape(2, 2, 1)]
    assert explanations(collapsed, folded, inputs) == {AGREES}
    assert execute(folded, inputs, Setup()).undefined.all()


def test_a_poison_value_does_not_spoil_the_one_that_is_packed_beside_it():
    packed = '%r = "rocdl.cvt.pk.fp8.f32"(%p, %a, %z) <{wordSel = false}> : (f32, f32, i32) -> i32'
    target = function("f32", "i32", "%p = ub.poison : f32", "%z = arith.constant 0 : i32", packed)
    [output] = execute(target, [np.ones(1, "f4").view("u4")], Setup(Semantics("gfx950"), latitude=False)).outputs
    assert output.value.marks is None and output.value.bits[0] >> 8 == 0x38
