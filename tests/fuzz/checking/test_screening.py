"""Sweeps through the JIT, against the same sweeps by numpy alone."""

from dataclasses import replace

import pytest
from tests.oracles.dialects.evaluating import one_op, program

from mxfuzz.fuzz.checking import proof, screening
from mxfuzz.fuzz.checking.proof import Enumeration, prove
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.compiled.llvm_ir import Body
from mxfuzz.oracles.readings import Semantics

CAST = "arith.truncf %a MODE : tf32 to f8E4M3FN"
SUM = "arith.addi %a, %b FLAG : i9"
RARE = "%s = arith.addi %a, %b : i9; %p = arith.muli %a, %b : i9; %k = arith.constant 77 : i9"
RARE += "; %c = arith.cmpi eq, %a, %k : i9; %d = arith.cmpi eq, %p, %k : i9; %e = arith.andi %c, %d : i1"
RARE += "; arith.select %e, %k, %s : i9"
NINES = ["i9", "i9"], "i9"
PAIRS = {
    "proved": (SUM.replace("FLAG", "overflow<nsw>"), SUM.replace("FLAG", ""), *NINES),
    "dropped inputs": ("arith.divui %a, %b : i9", "%x = arith.divui %a, %b : i9; arith.ori %x, %x : i9", *NINES),
    "one wrong input": (SUM.replace("FLAG", ""), RARE, *NINES),
    "much poison": (SUM.replace("FLAG", ""), SUM.replace("FLAG", "overflow<nuw>"), *NINES),
    "many classes": (CAST.replace("MODE", ""), CAST.replace("MODE", "upward"), ["tf32"], "f8E4M3FN"),
    "contested": (*(f"arith.truncf %a {m} : tf32 to f8E8M0FNU" for m in ("", "toward_zero")), ["tf32"], "f8E8M0FNU"),
}


def swept(name, monkeypatch, jit):
    source, target, *types = PAIRS[name]
    pair = Lowered(*(program(one_op(text, *types)) for text in (source, target)), Semantics())
    monkeypatch.setattr(proof, "_LANES_WORTH_COMPILING", 0 if jit else 1 << 60)
    monkeypatch.setattr(screening, "_EVERY_DIFFERENCE", 100)
    sampled = pair.judge([bits[..., :1] * 0 for bits in pair.sample(0)])[0]
    return prove(Enumeration.of(pair), sampled, None, None)


@pytest.mark.parametrize("name", PAIRS)
def test_the_jit_gives_the_verdict_and_the_counts_of_numpy(name, monkeypatch):
    compiled = proof._screen.cache_info().misses
    ours, numpys = (swept(name, monkeypatch, jit) for jit in (True, False))
    assert proof._screen.cache_info().misses == compiled + 1
    assert ours.lanes_total == pytest.approx(numpys.lanes_total, rel=0.01)
    assert replace(ours, counterexample=None, lanes_total=0) == replace(numpys, counterexample=None, lanes_total=0)
    assert ours.verdict == ("proved" if name in ("proved", "dropped inputs") else "divergent")


@pytest.mark.parametrize(("right", "wrong"), [("add", "sub"), ("icmp eq", "icmp ne")])
def test_a_jit_that_miscompiles_is_noticed_and_numpy_decides(right, wrong, monkeypatch):
    value = Body.value

    def miscompiled(body, instruction):
        is_hit = instruction.startswith(f"{right} <16 x i16>")
        return value(body, instruction.replace(right, wrong, is_hit))

    monkeypatch.setattr(Body, "value", miscompiled)
    result = swept("one wrong input", monkeypatch, jit=True)
    assert result.wrong_inputs == {"wrong value": 1} and "the JIT disagreed with numpy" in result.message
