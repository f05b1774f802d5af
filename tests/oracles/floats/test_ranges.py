"""The ranges of a source are tested against executions that numpy makes on its own: each must lie inside."""

import math
import random

import numpy as np
import pytest
from tests.oracles.checking import judged
from tests.oracles.dialects.evaluating import one_op, program

from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Lanes
from mxfuzz.oracles.refinement import wrong_lanes

COUNT = 2000
BOUND = {"f16": 32, "f32": 256}
APPROXIMATED = {"exp": np.exp, "log": np.log, "sin": np.sin, "cos": np.cos, "tan": np.tan, "tanh": np.tanh}
APPROXIMATED |= {"asin": np.arcsin, "cosh": np.cosh, "rsqrt": lambda x: 1 / np.sqrt(x)}
UNARY = {"arith.negf": np.negative, "math.absf": np.abs, "math.sqrt": np.sqrt, "math.floor": np.floor}
BINARY = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide, "remf": np.fmod}


def host(fmt):
    return np.dtype(f"f{int(fmt[1:]) // 8}")


def columns(rng, fmt, count):
    """Values of every size, with many small whole ones, and some that cancel."""
    size = rng.choice([0.01, 1, 1, 3, 100], (count, COUNT)) ** rng.choice([1, 1, 2, 9], (count, COUNT))
    values = rng.normal(size=(count, COUNT)) * size
    values = np.where(rng.random(COUNT) < 0.3, rng.integers(-9, 9, values.shape), values)
    values[1] = np.where(rng.random(COUNT) < 0.2, -values[0], values[1])
    return list(values.astype(host(fmt)))


def assert_allowed(ops, fmt, inputs, executions):
    source = program(one_op(";".join(ops), [fmt] * len(inputs), fmt))
    output = execute(source, [x.view(f"u{x.itemsize}") for x in inputs], Setup()).outputs[0]
    for values in executions:
        wrong = wrong_lanes(output.value, Lanes(values.view(f"u{values.itemsize}")), output.element)
        assert not wrong.any(), (ops, [x[wrong][0] for x in inputs], values[wrong][0])
    return output.value


def moved(values, rng, steps):
    """Each normal number up to so many steps off, and often exactly that many."""
    bits, info = values.view(f"u{values.itemsize}"), np.finfo(values.dtype)
    offsets = rng.integers(-2 * steps, 2 * steps, COUNT).clip(-steps, steps)
    ordinary = (np.abs(values) > info.tiny) & (np.abs(values) < info.max / 2) & (np.abs(values) != 1)
    return (bits + offsets * ordinary).astype(bits.dtype).view(values.dtype)


@pytest.mark.parametrize("fmt", BOUND)
@pytest.mark.parametrize("seed", range(4))
@np.errstate(all="ignore")
def test_whatever_follows_approximated_ops_allows_each_of_their_results(fmt, seed):
    choose, rng, bounded = random.Random(seed), np.random.default_rng(seed), []
    for _ in range(12):
        inputs, names, ops, steps = columns(rng, fmt, 2), ["%a", "%b"], [], []
        for position in range(5):
            name = choose.choice([*APPROXIMATED] if position < 2 else [*APPROXIMATED, *UNARY, *BINARY, *BINARY])
            operands = [len(names) - 1, choose.randrange(len(names))][: 1 + (name in BINARY)]
            operands = [position] if position < 2 else operands
            spelled = name if name in UNARY else f"arith.{name}" if name in BINARY else f"math.{name}"
            ops.append(f"%v{position} = {spelled} {', '.join(names[i] for i in operands)} : {fmt}")
            names.append(f"%v{position}")
            steps.append((name, operands))
        executions = []
        for _ in range(6):
            values = list(inputs)
            for name, operands in steps:
                given = [values[i] for i in operands]
                if name in APPROXIMATED:
                    values.append(moved(APPROXIMATED[name](given[0].astype("f8")).astype(host(fmt)), rng, BOUND[fmt]))
                else:
                    values.append((UNARY | BINARY)[name](*given))
            executions.append(values[-1])
        ops[-1] = ops[-1].partition(" = ")[2]
        bounded.append(1 - assert_allowed(ops, fmt, inputs, executions).unbounded().mean())
    assert np.mean(bounded) > 0.65


def in_some_order(terms, combine, choose):
    terms = list(terms)
    while len(terms) > 1:
        terms.append(combine(*(terms.pop(choose.randrange(len(terms))) for _ in range(2))))
    return terms[0]


REWRITES = {
    "sum": (
        "%s = addf %a, %b; %t = addf %s, %c; %u = subf %t, %d; addf %u, %e",
        lambda r, a, b, c, d, e: in_some_order([a, b, c, -d, e], np.add, r),
    ),
    "product": (
        "%s = mulf %a, %b; %t = mulf %s, %c; mulf %t, %d",
        lambda r, a, b, c, d, e: in_some_order([a, b, c, d], np.multiply, r),
    ),
    "distributed": (
        "%s = addf %a, %b; %t = mulf %s, %c; addf %t, %d",
        lambda r, a, b, c, d, e: in_some_order([a * c, b * c, d], np.add, r),
    ),
    "factored": (
        "%s = mulf %a, %c; %t = mulf %b, %c; addf %s, %t",
        lambda r, a, b, c, d, e: (a + b) * c,
    ),
    "quotients": (
        "%s = divf %a, %b; %t = divf %s, %c; mulf %t, %d",
        lambda r, a, b, c, d, e: r.choice([a * d / (b * c), a * (d / c) * (1 / b), a / (b / d) / c]),
    ),
    "divisor": ("%s = divf %b, %c; divf %a, %s", lambda r, a, b, c, d, e: r.choice([a * (c / b), a * c / b])),
}


@pytest.mark.parametrize("fmt", ["f16", "f32", "f64"])
@pytest.mark.parametrize("name", REWRITES)
@np.errstate(all="ignore")
def test_reassoc_and_arcp_allow_every_rearrangement_and_nothing_where_nothing_rounds(name, fmt):
    text, rewrite = REWRITES[name]
    ops = [op.replace("= ", "= arith.") if "=" in op else f"arith.{op.strip()}" for op in text.split(";")]
    ops, choose = [f"{op} fastmath<reassoc,arcp> : {fmt}" for op in ops], random.Random(0)
    inputs = columns(np.random.default_rng(1), fmt, 5)
    assert assert_allowed(ops, fmt, inputs, [rewrite(choose, *inputs) for _ in range(12)]).unbounded().mean() < 0.7
    exact = [np.full(1, value, host(fmt)) for value in (3, 2, 4, 5, 7)]
    # A rewrite may divide by 3, which rounds.
    assert (assert_allowed(ops, fmt, exact, []).marks is None) == ("divf" not in text)


@np.errstate(all="ignore")
def test_contract_allows_a_fused_product_through_a_negation_and_a_broadcast():
    a, b, c = columns(np.random.default_rng(2), "f16", 3)
    ops = ["%p = arith.mulf %a, %b fastmath<contract> : f16", "%n = arith.negf %p : f16"]
    ops += ["%v = vector.broadcast %n : f16 to vector<2xf16>", "%e = vector.extract %v[1] : f16 from vector<2xf16>"]
    fused = (c.astype("f8") - a.astype("f8") * b).astype("f2")
    assert_allowed([*ops, "arith.addf %e, %c fastmath<contract> : f16"], "f16", [a, b, c], [fused, c - a * b])


def chain(flag, *ops, fmt="f32"):
    return ";".join(f"{op} fastmath<{flag}> : {fmt}" for op in ops)


@pytest.mark.parametrize(("flag", "verdict"), [("contract", "divergent"), ("afn", "divergent"), ("reassoc", "agrees")])
def test_only_reassoc_allows_another_order(flag, verdict):
    source = chain(flag, "%s = arith.addf %a, %b", "arith.addf %s, %c")
    target = chain(flag, "%s = arith.addf %b, %c", "arith.addf %a, %s")
    assert judged(source, target, ["f32"] * 3, "f32").verdict == verdict


@pytest.mark.parametrize("flag", ["contract", "reassoc", "arcp", "afn", "fast"])
@pytest.mark.parametrize(("op", "other"), [("addf", "subf"), ("mulf", "addf"), ("divf", "mulf")])
def test_no_flag_allows_other_arithmetic(flag, op, other):
    source, target = (chain(flag, "%s = arith.mulf %a, %b", f"arith.{name} %s, %c") for name in (op, other))
    assert judged(source, target, ["f32"] * 3, "f32").verdict == "divergent"


def test_a_term_that_a_long_reduction_drops_is_found():
    total = "%s = vector.reduction <add>, {} : vector<{}xf32> into f32; arith.negf %s : f32"
    short = "%t = vector.extract_strided_slice %a {offsets = [0], sizes = [63], strides = [1]}"
    short += " : vector<64xf32> to vector<63xf32>;"
    result = judged(total.format("%a", 64), short + total.format("%t", 63), ["vector<64xf32>"], "f32")
    assert result.verdict == "divergent"


def test_a_range_survives_memory_and_a_loop():
    def function(op):
        return f"""func.func @f(%x: memref<8xf32>, %out: memref<f32>) {{
          %0 = arith.constant 0 : index
          %1 = arith.constant 1 : index
          %8 = arith.constant 8 : index
          scf.for %i = %0 to %8 step %1 {{
            %v = memref.load %x[%i] : memref<8xf32>
            {op}
            %old = memref.load %out[] : memref<f32>
            %new = arith.addf %old, %e : f32
            memref.store %new, %out[] : memref<f32>
          }}
          return
        }}"""

    def by_exp2(factor):
        return function(f"%k = arith.constant {factor} : f32\n%s = arith.mulf %v, %k : f32\n%e = math.exp2 %s : f32")

    source = function("%e = math.exp %v : f32")
    assert judged(source, by_exp2(1 / math.log(2)), ()).verdict == "agrees"
    assert judged(source, by_exp2(1.443), ()).verdict == "inexact"
    assert judged(source, by_exp2(math.log(2)), ()).verdict == "divergent"


def test_a_value_that_is_added_to_a_reduction_may_become_its_accumulator():
    source = "%s = vector.reduction <add>, %a : vector<4xf32> into f32; arith.addf %s, %b : f32"
    target = "vector.reduction <add>, %a, %b : vector<4xf32> into f32"
    assert judged(source, target, ["vector<4xf32>", "f32"], "f32").verdict == "agrees"
    assert judged(source, source.replace("addf", "subf"), ["vector<4xf32>", "f32"], "f32").verdict == "divergent"
