import pytest
from tests.oracles.checking import judged

EXP = "math.exp %a : f32"


def verdict(source, target, *readings, fmt="f32"):
    return judged(source, target, [fmt], fmt, readings).verdict


def times(factor):
    """An `exp` that is no call of `exp`, and is off by this factor."""
    product = "%k = arith.constant 1.44269504 : f32; %s = arith.mulf %a, %k : f32; %e = math.exp2 %s : f32"
    return f"{product}; %f = arith.constant {factor} : f32; %t = arith.mulf %e, %f : f32; arith.minimumf %t, %e : f32"


def test_an_approximation_past_the_bound_is_inexact_and_max_ulp_makes_it_a_finding():
    result = judged(EXP, times(0.999), ["f32"], "f32")
    assert result.verdict == "inexact" and result.verdict.passes and 8000 < result.worst_ulp < 20000
    assert verdict(EXP, times(0.999), "max-ulp=1000") == "divergent"
    assert verdict(EXP, times(0.999), "max-ulp=20000") == "divergent", "exp(0) is exactly 1"
    assert verdict(EXP, times(0.9)) == "divergent"


@pytest.mark.parametrize(
    ("name", "other"),
    [("exp", "exp2"), ("exp", "expm1"), ("sin", "tan"), ("erf", "tanh"), ("log", "log2"), ("sin", "cos")],
)
@pytest.mark.parametrize("fmt", ["f16", "f32", "f64"])
def test_another_function_is_a_finding(name, other, fmt):
    assert verdict(f"math.{name} %a : {fmt}", f"math.{other} %a : {fmt}", fmt=fmt) == "divergent"


@pytest.mark.parametrize(("at", "value"), [("0x7F800000", "3.0e38"), ("0xFF800000", "1.0e-38"), ("2.0", "0x7F800000")])
def test_a_wrong_special_value_is_a_finding(at, value):
    *before, last = times(1.0).split(";")
    constants = f"%at = arith.constant {at} : f32; %v = arith.constant {value} : f32"
    choice = "%c = arith.cmpf oeq, %a, %at : f32; arith.select %c, %v, %u : f32"
    target = ";".join([*before, f"%u = {last}", constants, choice])
    assert verdict(EXP, target) == "divergent"


def test_the_same_call_has_the_same_value_so_the_next_op_is_exact():
    source = f"%e = {EXP}; arith.truncf %e : f32 to tf32"
    assert judged(source, source.replace("%e :", "%e toward_zero :"), ["f32"], "tf32").verdict == "divergent"
    one_step = f"%e = {EXP}; %k = arith.constant 1.0000001 : f32; arith.mulf %e, %k : f32"
    assert verdict(EXP, one_step) == "divergent"


def test_a_fault_before_a_call_that_the_target_keeps_is_not_taken_for_inexactness():
    source = f"%k = arith.constant 0.5 : f32; %s = arith.mulf %a, %k : f32; {EXP.replace('%a', '%s')}"
    assert verdict(source, source.replace("0.5", "0.5001")) == "divergent"


@pytest.mark.parametrize(
    ("name", "steps"),
    [("log1p", "%s = arith.addf %a, %k : f32; math.log %s : f32"), ("expm1", f"%e = {EXP}; arith.subf %e, %k : f32")],
)
def test_a_documented_formula_agrees_unless_accuracy_is_asked_for(name, steps):
    source, target = f"math.{name} %a : f32", f"%k = arith.constant 1.0 : f32; {steps}"
    assert (verdict(source, target), verdict(source, target, "max-ulp=256")) == ("agrees", "divergent")


def test_a_pass_that_computes_through_f32_may_round_twice():
    source, target = "arith.sitofp %a : i32 to bf16", "%w = arith.sitofp %a : i32 to f32; arith.truncf %w : f32 to bf16"
    assert judged(source, target, ["i32"], "bf16", count=8192).verdict == "divergent"
    assert judged(source, target, ["i32"], "bf16", ["through-f32=bf16"], count=8192).verdict == "agrees"
    chopped = target.replace("%w :", "%w toward_zero :")
    assert judged(source, chopped, ["i32"], "bf16", ["through-f32=bf16"]).verdict == "divergent"
