"""A pass says how much was compared, and needs something to have been."""

import pytest
from tests.oracles.checking import judged

M = "memref<4xi8>"
ZERO = "%0 = arith.constant 0 : index"


def test_a_buffer_that_is_only_read_is_no_evidence():
    result = judged(f"{ZERO}; %v = memref.load %a[%0] : {M}", "", [M])
    assert (result.verdict, result.compared_share, result.message) == ("undefined", 0, "it returns and writes nothing")


def test_a_write_to_such_a_buffer_is_still_a_finding():
    assert judged("", f"{ZERO}; memref.store %b, %a[%0] : {M}", [M, "i8"]).verdict == "divergent"


def test_only_the_lanes_that_the_source_writes_count():
    store = f"{ZERO}; memref.store %b, %a[%0] : {M}"
    result = judged(store, f"{store}; memref.store %b, %a[%0] : {M}", [M, "i8"], count=100)
    assert (result.verdict, result.lanes_compared, result.lanes_total) == ("agrees", 100, 100)


@pytest.mark.parametrize(("op", "share"), [("shli", 8 / 256), ("divui", 255 / 256), ("addi", 1)])
def test_poison_lanes_and_dropped_inputs_lower_the_share(op, share):
    source = f"arith.{op} %a, %b : i8"
    result = judged(source, f"%s = {source}; arith.ori %s, %s : i8", ["i8", "i8"], "i8")
    assert (result.verdict, result.to_json()["compared_share"]) == ("proved", share)


def test_a_proof_needs_every_defined_lane_settled():
    """Nothing bounds the low bit of an approximated result."""
    low_bit = "%i = arith.bitcast %e : f16 to i16; arith.trunci %i : i16 to i1"
    source = f"%e = math.exp %a : f16; {low_bit}"
    steps = "%k = arith.constant 1.4427 : f16; %s = arith.mulf %a, %k : f16; %e = math.exp2 %s : f16"
    result = judged(source, f"{steps}; {low_bit}", ["f16"], "i1")
    assert result.verdict == "agrees" and result.compared_share < 0.95
    assert judged(source, f"%n = arith.negf %a : f16; {source}", ["f16"], "i1").verdict == "proved"


def test_a_branch_on_an_approximated_value_is_followed():
    def function(exp, factor):
        return f"""func.func @f(%a: f32) -> f32 {{
          {exp}
          %two = arith.constant 2.0 : f32
          %c = arith.cmpf olt, %e, %two : f32
          %r = scf.if %c -> f32 {{
            %k = arith.constant {factor} : f32
            %p = arith.mulf %a, %k : f32
            scf.yield %p : f32
          }} else {{ scf.yield %two : f32 }}
          return %r : f32
        }}"""

    other = "%l = arith.constant 1.44269504 : f32\n%s = arith.mulf %a, %l : f32\n%e = math.exp2 %s : f32"
    verdicts = [judged(function("%e = math.exp %a : f32", 3.0), function(other, k), ()).verdict for k in (3.0, 5.0)]
    assert verdicts == ["agrees", "divergent"]


@pytest.mark.parametrize(("readings", "verdict"), [((), "proved"), (("remsi-overflow=zero",), "divergent")])
def test_the_remainder_of_the_smallest_integer_by_minus_one_is_defined_only_when_asked(readings, verdict):
    lowered = '"llvm.srem"(%a, %b) : (i8, i8) -> i8'
    assert judged("arith.remsi %a, %b : i8", lowered, ["i8", "i8"], "i8", readings).verdict == verdict


def test_a_target_may_compute_that_remainder_where_it_does_not_use_it():
    target = "%k = arith.constant -1 : i8; %z = arith.remsi %a, %k : i8; arith.addi %a, %z : i8"
    assert judged("arith.ori %a, %a : i8", target, ["i8"], "i8").verdict == "proved"


@pytest.mark.parametrize(("readings", "verdict"), [((), "undefined"), (("transfer-below-zero=padded",), "divergent")])
def test_a_transfer_that_starts_below_zero_is_defined_only_when_asked(readings, verdict):
    read = f"%i = arith.constant -1 : index; vector.transfer_read %a[%i], %b {{}} : {M}, vector<2xi8>"
    assert (
        judged(read.format(""), read.format("{in_bounds = [true]}"), [M, "i8"], "vector<2xi8>", readings).verdict
        == verdict
    )
