"""A target may not gain freedom that reaches an output which its source fixes."""

import pytest
from tests.oracles.checking import judged

FMA = '"llvm.intr.fmuladd"(%a, %b, %c) : (f32, f32, f32) -> f32'
UNDEF = '%u = "llvm.mlir.undef"() : () -> {0}'
GAINS = {
    "contract": "%p = arith.mulf %a, %b {} : f32; arith.subf %c, %p {} : f32",
    "reassoc": "%p = arith.mulf %a, %b {} : f32; arith.mulf %p, %c {} : f32",
    "arcp": "arith.divf %a, %b {} : f32",
    "afn": "math.sqrt %a {} : f32",
    "nsz": "arith.mulf %a, %b {} : f32",
    "nnan": "arith.addf %a, %b {} : f32",
    "ninf": "arith.addf %a, %b {} : f32",
}


def verdict(source, target, *readings, types=("f32",) * 3):
    return judged(source, target, types, types[0], readings).verdict


@pytest.mark.parametrize("flag", GAINS)
def test_a_new_fast_math_flag_is_a_finding_unless_it_is_permitted(flag):
    plain, flagged = (GAINS[flag].format(text, text) for text in ("", f"fastmath<{flag}>"))
    assert verdict(plain, flagged) == "divergent"
    assert verdict(plain, flagged, f"fast-math={flag}") == verdict(flagged, plain) == "agrees"
    assert verdict(flagged, f"%z = arith.negf %a : f32; {flagged}") == "agrees"


def test_a_flag_that_cannot_reach_an_output_is_no_finding():
    source = "%p = arith.mulf %a, %b : f32; arith.addf %p, %c : f32"
    assert verdict(source, source.replace("%b :", "%b fastmath<contract> :")) == "agrees"
    assert (
        verdict(
            "%p = arith.mulf %a, %b : f32; math.absf %p : f32",
            "%p = arith.mulf %a, %b fastmath<nsz> : f32; math.absf %p : f32",
        )
        == "agrees"
    )


def test_casts_that_may_be_folded_away_need_their_permission():
    source = "%n = arith.truncf %a {0} : f32 to bf16; arith.extf %n {0} : bf16 to f32"
    plain, flagged = source.format(""), source.format("fastmath<contract>")
    assert (verdict(plain, flagged), verdict(plain, flagged, "contract-casts=bf16")) == ("divergent", "agrees")


def test_fmuladd_is_right_only_for_a_source_that_allows_both_roundings():
    unfused = "%p = arith.mulf %a, %b {0} : f32; arith.addf %p, %c {0} : f32"
    assert verdict("math.fma %a, %b, %c : f32", FMA) == verdict(unfused.format(""), FMA) == "divergent"
    assert verdict(unfused.format("fastmath<contract>"), FMA) == verdict(FMA, unfused.format("")) == "agrees"


@pytest.mark.parametrize("kind", ["max", "min"])
def test_maxnumf_may_give_either_zero(kind):
    source, target = (f"arith.{kind}{name}f %a, %b fastmath<nnan> : f32" for name in ("imum", "num"))
    assert verdict(source, target) == "divergent"
    assert verdict(source.replace("nnan", "nnan,nsz"), target) == verdict(target, source) == "agrees"


def test_a_reduction_may_not_replace_a_sum_in_a_fixed_order():
    source = "%s = arith.addf %a, %b : f32; arith.addf %s, %c : f32"
    target = "%v = vector.from_elements %a, %b, %c : vector<3xf32>; vector.reduction <add>, %v : vector<3xf32> into f32"
    assert (verdict(source, target), verdict(source, target, "fast-math=reassoc")) == ("divergent", "agrees")


@pytest.mark.parametrize(
    ("type_", "ops", "expected"),
    [
        ("i8", "%z = arith.subi %u, %u : i8; arith.addi %a, %z : i8", "divergent"),
        ("i1", "%z = arith.xori %u, %u : i1; arith.ori %a, %z : i1", "divergent"),
        ("i1", "%z = arith.xori %a, %u : i1; arith.xori %z, %u : i1", "divergent"),
        ("i8", '%f = "llvm.freeze"(%u) : (i8) -> i8; %z = arith.subi %f, %f : i8; arith.addi %a, %z : i8', "proved"),
        ("i8", "%k = arith.constant 0 : i8; %z = arith.andi %u, %k : i8; arith.ori %a, %z : i8", "proved"),
        (
            "vector<1xi8>",
            "%e = vector.extract %a[0] : i8 from vector<1xi8>; vector.insert %e, %u[0] : i8 into vector<1xi8>",
            "proved",
        ),
    ],
)
def test_undef_is_a_finding_only_where_it_reaches_an_output(type_, ops, expected):
    assert verdict(f"arith.andi %a, %a : {type_}", f"{UNDEF.format(type_)}; {ops}", types=[type_]) == expected


def test_freeze_is_a_finding_only_of_poison():
    source = "arith.addi %a, %b : i8"
    frozen = '%s = arith.addi %a, %b {} : i8; "llvm.freeze"(%s) : (i8) -> i8'
    assert verdict(source, frozen.format("overflow<nuw>"), types=["i8"] * 2) == "divergent"
    assert verdict(source, frozen.format(""), types=["i8"] * 2) == "proved"


def test_a_failed_assertion_must_still_abort():
    check = '%k = arith.constant {} : i8; %c = arith.cmpi ne, %a, %k : i8; cf.assert %c, "no"; arith.ori %a, %a : i8'
    result = judged(check.format(7), "arith.ori %a, %a : i8", ["i8"], "i8")
    assert result.counterexample.inputs[0].lanes == (7,) and "aborts" in result.counterexample.condition
    assert result.wrong_inputs == {"no abort": 1}
    assert verdict("arith.ori %a, %a : i8", check.format(7), types=["i8"]) == "divergent"
    assert verdict(check.format(7), check.format(7).replace("ori", "andi"), types=["i8"]) == "proved"


def test_a_function_that_only_asserts_is_checked():
    assert judged('cf.assert %a, "no"', "", ["i1"]).verdict == "divergent"


@pytest.mark.parametrize(
    ("flag", "ops"),
    [
        ("afn", "arith.divf %a, %b {0} : f32"),
        ("reassoc", "math.fma %a, %b, %c {0} : f32"),
        ("reassoc", "%p = arith.mulf %a, %b {0} : f32; arith.divf %p, %c {0} : f32"),
        (
            "nsz",
            "%v = vector.from_elements %a, %b : vector<2xf32>; vector.reduction <mul>, %v {0} : vector<2xf32> into f32",
        ),
    ],
)
def test_each_kind_of_op_uses_the_flag_that_it_gains(flag, ops):
    plain, flagged = ops.format(""), ops.format(f"fastmath<{flag}>")
    assert verdict(plain, flagged) == "divergent"
    assert verdict(flagged, f"%z = arith.negf %a : f32; {flagged}") == "agrees"


def test_an_exact_op_may_not_become_an_approximated_one():
    power = "%two = arith.constant 2.0 : f32; math.powf %a, %two : f32"
    assert (verdict("arith.mulf %a, %a : f32", power), verdict(power, "arith.mulf %a, %a : f32")) == (
        "divergent",
        "agrees",
    )


def test_scaling_ops_with_contract_may_be_expanded_to_casts_with_contract():
    scaling = "arith.scaling_{} %{}, %b fastmath<contract> : {}, f8E8M0FNU to {}"
    source = f"%n = {scaling.format('truncf', 'a', 'f32', 'f8E5M2')}; {scaling.format('extf', 'n', 'f8E5M2', 'f32')}"
    steps = [
        "%s = arith.extf %b {} : f8E8M0FNU to f32",
        "%q = arith.divf %a, %s {} : f32",
        "%n = arith.truncf %q {} : f32 to f8E5M2",
        "%w = arith.extf %n {} : f8E5M2 to f32",
        "arith.mulf %w, %s {} : f32",
    ]
    target = ";".join(step.format("fastmath<contract>") for step in steps)
    assert verdict(source, target, types=["f32", "f8E8M0FNU"]) == "agrees"


def test_a_target_may_allocate_a_negative_size_but_not_use_it():
    def function(*lines):
        return "\n".join(["func.func @f(%n: i8) -> i8 {", "%size = arith.index_cast %n : i8 to index", *lines, "}"])

    buffer, zero = "%m = memref.alloca(%size) : memref<?xi8>", "%c0 = arith.constant 0 : index"
    source = function("return %n : i8")
    assert judged(source, function(buffer, "return %n : i8"), ()).verdict == "proved"
    stores = function(buffer, zero, "memref.store %n, %m[%c0] : memref<?xi8>", "return %n : i8")
    assert judged(source, stores, ()).verdict == "divergent"


@pytest.mark.parametrize("identity", ["arith.maxnumf %p, %p", "arith.mulf %p, %one", "arith.minimumf %p, %p"])
def test_to_fold_an_identity_between_two_ops_that_may_fuse_is_no_new_freedom(identity):
    product = "%one = arith.constant 1.0 : f32; %p = arith.mulf %a, %b fastmath<contract> : f32"
    source = f"{product}; %q = {identity} : f32; arith.subf %q, %c fastmath<contract> : f32"
    assert verdict(source, f"{product}; arith.subf %p, %c fastmath<contract> : f32") == "agrees"
    assert verdict(source, f"{product}; arith.addf %p, %c fastmath<contract> : f32") == "divergent"
