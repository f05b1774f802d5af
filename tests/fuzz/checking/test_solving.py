"""`check --prove`. The solver is held against enumeration by numpy, input by input, on narrow types."""

import random
import signal
import sys
from functools import reduce

import numpy as np
import pytest
from tests.oracles.dialects.evaluating import one_op, program

from mxfuzz import check as check_text
from mxfuzz.fuzz.checking.proof import Enumeration, prove
from mxfuzz.fuzz.checking.solving import Solver, settle
from mxfuzz.fuzz.inputs import enumerate_inputs, input_bits
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.compiled import solver as solvers
from mxfuzz.oracles.compiled.solver import Effort, Undecided, solve
from mxfuzz.oracles.machine.values import Untraceable
from mxfuzz.oracles.readings import Semantics

pytest.importorskip("bitwuzla")

I4, F8, F4 = "i4", "f8E5M2", "f4E2M1FN"
NEGATED = "%z = arith.constant 0 : i4; arith.subi %z, %a : i4"
IF = "%c = arith.cmpi TEST, %b, %z : i4; scf.if %c -> i4 {\n%q = arith.divui %a, %b : i4\nscf.yield %q : i4\n} else {"
IF = f"%z = arith.constant 0 : i4; {IF}\nscf.yield %z : i4\n}}"
ROUND_TRIP = f"%n = arith.truncf %a FLAG : {F8} to {F4}; arith.extf %n FLAG : {F4} to {F8}"
PLAIN_TRIP, FOLDABLE_TRIP = (ROUND_TRIP.replace("FLAG", flag) for flag in ("", "fastmath<contract>"))
OVERFLOW = "%w = arith.extf %a : f8E5M2 to f16; CLAMP arith.truncf %VALUE : f16 to f8E4M3FN"
CLAMP = "%k = arith.constant LIMIT : f16; %c = arith.minimumf %w, %k : f16;"
OVERFLOWS = OVERFLOW.replace("CLAMP", "").replace("VALUE", "w")
SATURATES = OVERFLOW.replace("CLAMP", CLAMP).replace("VALUE", "c")
UNDEF = '%u = "llvm.mlir.undef"() : () -> i4; %k = arith.constant MASK : i4; %m = arith.andi %u, %k : i4'
UNDEF += "; arith.ori %a, %m : i4"
FREEZE = '%s = arith.shli %a, %b : i4; "llvm.freeze"(%s) : (i4) -> i4'
SHIFT_OR_BITS = "%s = arith.shli %a, %b : i4; %k = arith.constant 4 : i4; %c = arith.cmpi ult, %b, %k : i4"
SHIFT_OR_BITS += "; arith.select %c, %s, %a : i4"
STORED = "%m = memref.alloca() : memref<3xi4>; %i = arith.index_castui %b : i4 to index; %o = arith.constant 1 : index"
STORED += "; memref.store %b, %m[%o] : memref<3xi4>; memref.store %a, %m[%i] : memref<3xi4>"
STORED += "; memref.load %m[%o] : memref<3xi4>"
CHOSEN = "%k = arith.constant NUMBER : i4; %c = arith.cmpi eq, %b, %k : i4; arith.select %c, %a, %b : i4"
# A remainder, and the same from a quotient, with a subtraction that is spelled in bits.
HARD = (
    "arith.remui %a, %b : i32",
    "%q = arith.divui %a, %b : i32; %p = arith.muli %q, %b : i32; %n = arith.xori %p, %a : i32"
    "; %m = arith.andi %n, %p : i32; %w = arith.addi %m, %m : i32; arith.subi %n, %w : i32",
)
# Two functions with their types, and the verdicts with the first as the source and with the second.
PAIRS = {
    "poison": ("arith.addi %a, %b overflow<nsw> : i4", "arith.addi %a, %b : i4", [I4, I4], I4, "proved divergent"),
    "a shift too far": (SHIFT_OR_BITS, "arith.shli %a, %b : i4", [I4, I4], I4, "divergent proved"),
    "undefined behaviour": ("arith.divui %a, %b : i4", IF.replace("TEST", "ne"), [I4, I4], I4, "proved divergent"),
    "a wrong guard": (IF.replace("TEST", "ne"), IF.replace("TEST", "sgt"), [I4, I4], I4, "divergent divergent"),
    "signed overflow": (
        "%m = arith.constant -1 : i4; arith.divsi %a, %m : i4",
        *(NEGATED, [I4], I4, "proved divergent"),
    ),
    "rounding division": ("arith.ceildivsi %a, %b : i4", "arith.divsi %a, %b : i4", [I4, I4], I4, "divergent " * 2),
    "an abort": (
        f'%c = arith.trunci %a : i4 to i1; cf.assert %c, "odd"; {NEGATED}',
        NEGATED,
        [I4],
        I4,
        "divergent " * 2,
    ),
    "any NaN": (
        "%k = arith.constant 1.0 : f8E5M2; arith.mulf %a, %k : f8E5M2",
        *("%n = arith.negf %a : f8E5M2; arith.negf %n : f8E5M2", [F8], F8, "proved proved"),
    ),
    "the bits of a NaN": (
        "%n = arith.addf %a, %a : f8E5M2; arith.bitcast %n : f8E5M2 to i8",
        "%k = arith.constant 2.0 : f8E5M2; %n = arith.mulf %a, %k : f8E5M2; arith.bitcast %n : f8E5M2 to i8",
        *([F8], "i8", "proved proved"),
    ),
    "the sign of zero": (
        "%z = arith.constant 0.0 : f8E5M2; arith.subf %z, %a fastmath<nsz> : f8E5M2",
        *("arith.negf %a : f8E5M2", [F8], F8, "proved divergent"),
    ),
    "nnan": ("math.sqrt %a fastmath<nnan> : f8E5M2", "math.sqrt %a : f8E5M2", [F8], F8, "proved divergent"),
    "either zero": (f"arith.maxnumf %a, %b : {F4}", f"arith.maximumf %a, %b : {F4}", [F4] * 2, F4, "proved divergent"),
    "a new flag": (PLAIN_TRIP, FOLDABLE_TRIP, [F8], F8, "divergent proved"),
    "either overflow": (OVERFLOWS, SATURATES.replace("LIMIT", "448.0"), [F8], "f8E4M3FN", "proved divergent"),
    "no allowed overflow": (OVERFLOWS, SATURATES.replace("LIMIT", "416.0"), [F8], "f8E4M3FN", "divergent divergent"),
    "masked undef": ("arith.ori %a, %a : i4", UNDEF.replace("MASK", "0"), [I4], I4, "proved undefined"),
    "undef that shows": ("arith.ori %a, %a : i4", UNDEF.replace("MASK", "2"), [I4], I4, "divergent undefined"),
    "freeze": (SHIFT_OR_BITS, FREEZE, [I4, I4], I4, "divergent agrees"),
    "memory": (STORED, CHOSEN.replace("NUMBER", "1"), [I4, I4], I4, "proved divergent"),
    "wrong memory": (STORED, CHOSEN.replace("NUMBER", "2"), [I4, I4], I4, "divergent divergent"),
    "a contested cast": (
        "%w = arith.extf %a : f8E5M2 to f16; arith.truncf %w : f16 to f8E8M0FNU",
        "%w = arith.extf %a : f8E5M2 to f16; arith.truncf %w toward_zero : f16 to f8E8M0FNU",
        *([F8], "f8E8M0FNU", "divergent divergent"),
    ),
}


def lowered(source, target, arguments, result):
    return Lowered(*(program(one_op(text, arguments, result)) for text in (source, target)), Semantics())


def by_enumeration(pair):
    return prove(Enumeration.of(pair), pair.judge(0)[0], None, None)


def by_solver(pair, seconds=60):
    """From a sample of one input, so that the solver must find the rest."""
    zeros = [bits[..., :1] for bits in enumerate_inputs(pair.source, 0, 1)]
    return settle(pair, pair.judge(zeros)[0], seconds)


def assert_same_wrong_inputs(pair):
    """The solver's question must hold on just the inputs that numpy calls wrong."""
    solver = Solver(pair, Effort(60))
    g, inputs = solver.questions.graph, enumerate_inputs(pair.source, 0, 1 << input_bits(pair.source))
    wrong = np.flatnonzero(pair.compare(inputs).judgement.wrong)

    def is_input(index):
        pairs = zip(solver._variables, inputs, strict=True)
        equal = (g.apply("eq", node.item(), g.constant(int(bits[index]), node.item().width)) for node, bits in pairs)
        return reduce(lambda a, b: g.apply("and", a, b), equal)

    listed = reduce(lambda a, b: g.apply("or", a, b), map(is_input, wrong), g.constant(0, 1))
    assert solve(g.apply("and", listed, g.negated(solver.questions.wrong)), Effort(60)) is None
    if len(solver.questions.trials) == 1:
        assert solve(g.apply("and", g.negated(listed), solver.questions.wrong), Effort(60)) is None


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("way", [0, 1])
def test_the_solver_gives_the_verdict_of_enumeration(name, way):
    *texts, arguments, result, verdicts = PAIRS[name]
    pair = lowered(texts[way], texts[1 - way], arguments, result)
    enumerated, solved = by_enumeration(pair), by_solver(pair)
    assert enumerated.verdict == solved.verdict == verdicts.split()[way]
    assert enumerated.readings == solved.readings
    assert_same_wrong_inputs(pair)


INTEGER_OPS = [
    *(f"{name}i" for name in ("add", "sub", "mul", "and", "xor", "shl", "shrs", "divs", "remu", "floordivs", "mins")),
    *("addi FLAG overflow<nuw>", "muli FLAG overflow<nsw>", "shli FLAG overflow<nsw>"),
]
FLOAT_OPS = ["addf", "subf", "mulf", "minnumf", "maximumf"]
FLOAT_OPS += [f"{name} FLAG fastmath<{flag}>" for name in FLOAT_OPS[:3] for flag in ("nsz", "ninf", "nnan")]


@pytest.mark.parametrize(("ops", "type_", "count"), [(INTEGER_OPS, I4, 30), (FLOAT_OPS, F4, 3)])
def test_the_solver_and_enumeration_agree_on_random_trees(ops, type_, count):
    rng, verdicts = random.Random(1), set()

    def text(first, second, operands):
        inner, outer = (op if "FLAG" in op else f"{op} FLAG" for op in (first, second))
        inner, outer = inner.replace("FLAG", "%a, %b"), outer.replace("FLAG", operands)
        return f"%t = arith.{inner} : {type_}; arith.{outer} : {type_}"

    for turn in range(count):
        first, second, other = rng.sample(ops, 3)
        swapped, unflagged = (first, second, "%a, %t"), (first.split()[0], second.split()[0], "%t, %a")
        changed = [swapped, unflagged, (first, other, "%t, %a")][turn % 3]
        target = f"%unused = arith.constant true; {text(*changed)}"
        pair = lowered(text(first, second, "%t, %a"), target, [type_] * 2, type_)
        verdicts.add(verdict := by_enumeration(pair).verdict)
        assert by_solver(pair).verdict == verdict, (first, second, changed)
        assert_same_wrong_inputs(pair)
    assert {"proved", "divergent"} <= verdicts


def test_a_lane_that_nothing_bounds_rules_out_a_proof():
    source = "%p = arith.remf %a, %a fastmath<reassoc> : f8E5M2; arith.addf %p, %a : f8E5M2"
    pair = lowered(source, "arith.negf %a : f8E5M2", [F8], F8)
    assert {by_enumeration(pair).verdict, settle(pair, pair.judge(0)[0], 20).verdict} <= {"agrees", "undefined"}


def test_a_source_that_is_defined_on_one_input_is_proved_on_it():
    guard = "%k = arith.constant 123456789 : i64; %s = arith.addi %a, %k : i64"
    guard += "; %t = arith.muli %k, %k : i64; %c = arith.cmpi eq, %s, %t : i64; %d = arith.extui %c : i1 to i64"
    pair = lowered(f"{guard}; arith.divui %a, %d : i64", "arith.ori %a, %a : i64", ["i64"], "i64")
    assert pair.judge(0)[0].verdict == "undefined" and by_solver(pair).verdict == "proved"


def test_cvc5_settles_a_wide_product_and_finds_a_wrong_one():
    product = "%s = arith.addi %a, %b : i64; arith.muli %s, %a : i64"
    expanded = "%x = arith.muli %a, %a : i64; %y = arith.muli %a, %b : i64; arith.addi %x, %LAST : i64"
    right, wrong = (Solver(lowered(product, expanded.replace("LAST", x), ["i64"] * 2, "i64"), Effort()) for x in "yb")
    assert solvers._by_cvc5(right.questions.wrong, 20) is None
    model = solvers._by_cvc5(wrong.questions.wrong, 20)
    a, b = (model[nodes.item()] for nodes in wrong._variables)
    assert (a * b - b) % 2**64


def test_a_loop_whose_trips_depend_on_an_argument_is_not_proved():
    loop = "%z = arith.constant 0 : i32; %o = arith.constant 1 : i32"
    loop += "; scf.for %i = %z to %a step %o iter_args(%s = %z) -> i32 : i32 {\nscf.yield %i : i32\n}"
    pair = lowered(loop, f"%unused = arith.constant true; {loop}", ["i32"], "i32")
    with pytest.raises(Untraceable, match=r"^the function is too large, or has a loop"):
        Solver(pair, Effort(), work=20_000).refutation()


def test_ctrl_c_stops_the_solver():
    class Interrupted(Effort):
        def poll(self):
            if self.polls == 10**9 - 200:
                signal.raise_signal(signal.SIGINT)
            return super().poll()

    with pytest.raises(KeyboardInterrupt):
        Solver(lowered(*HARD, ["i32"] * 2, "i32"), Interrupted(60, polls=10**9)).refutation()


def test_a_budget_of_polls_ends_at_the_same_point_in_every_run():
    pair = lowered(*HARD, ["i32"] * 2, "i32")
    left = []
    for polls in (10**9, 10**9):
        effort = Effort(polls=polls)
        solve(Solver(lowered(*PAIRS["rounding division"][:4]), effort).questions.wrong, effort)
        left.append(effort.polls)
    assert left[0] == left[1] < 10**9
    with pytest.raises(Undecided, match="ran out of time"):
        Solver(pair, Effort(polls=20)).refutation()


HASHED = "%k = arith.constant 6364136223846793005 : i64; %h = arith.muli %a, %k : i64; %o = arith.constant 99 : i64"
HASHED += "; %c = arith.cmpi eq, %h, %o : i64; arith.select %c, %k, %a : i64"


def check(mxfuzz, tmp_path, source, target, arguments, result, *options, code=0):
    for name, text in ("source.mlir", source), ("target.mlir", target):
        (tmp_path / name).write_text(one_op(text, arguments, result))
    command = tmp_path / "source.mlir", "--against", tmp_path / "target.mlir", "--compiler", "builtin"
    return mxfuzz.json("check", *command, *options, code=code)["results"][0]


def test_prove_finds_a_fault_on_one_input_in_2_to_the_64(mxfuzz, tmp_path):
    functions = "arith.ori %a, %a : i64", HASHED, ["i64"], "i64"
    assert check(mxfuzz, tmp_path, *functions)["verdict"] == "agrees"
    result = check(mxfuzz, tmp_path, *functions, "--prove", code=1)
    assert result["by_solver"] and int(result["counterexample"]["inputs"][0], 16) * 6364136223846793005 % 2**64 == 99


@pytest.mark.parametrize(
    ("source", "target", "types", "reason"),
    [
        ("math.erf %a : f32", "%e = math.erf %a : f32; arith.maximumf %e, %e : f32", ["f32"], "math.erf is not traced"),
        (*HARD, ["i32", "i32"], "ran out of time"),
        ("arith.ori %a, %a : i32", "arith.andi %a, %a : i32", ["i32", "memref<?xi8>"], "dynamic sizes"),
    ],
)
def test_what_is_not_settled_agrees_and_says_why(mxfuzz, tmp_path, source, target, types, reason):
    result = check(mxfuzz, tmp_path, source, target, types, types[0], "--prove", "--prove-time", "0.05")
    assert result["verdict"] == "agrees" and result["message"].startswith("not proved") and reason in result["message"]


def test_the_api_proves_a_cast_on_a_vector():
    text = one_op("arith.truncf %a : vector<4xf32> to vector<4xbf16>", ["vector<4xf32>"], "vector<4xbf16>")
    (result,) = check_text(text, "--convert-to-llvm", compiler="builtin", prove=True)
    assert result.verdict == "proved" and result.by_solver and "on all inputs by the solver" in str(result)


def test_without_the_extra_prove_says_what_to_install(mxfuzz, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitwuzla", None)
    (tmp_path / "f.mlir").write_text(one_op(NEGATED, [I4], I4))
    assert "mxfuzz[prove]" in mxfuzz.refusal(
        "check", tmp_path / "f.mlir", "--compiler", "builtin", "--prove", "--", "--cse"
    )
