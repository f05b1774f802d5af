"""Loop nests as native code, against the same nests by numpy."""

import random

import numpy as np
import pytest
from tests.oracles.dialects.evaluating import program

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.compiled import nests
from mxfuzz.oracles.compiled.llvm_ir import compile_function
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Overlap, Scenario, Setup
from mxfuzz.oracles.readings import Semantics

NEST = """func.func @f(%a: memref<4x5xTYPE>, %b: memref<4x5xTYPE>, %x: TYPE) -> TYPE {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %fresh = memref.alloca() : memref<5xTYPE>
  memref.store %x, %fresh[%c1] : memref<5xTYPE>
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%outer = %x) -> TYPE {
    %s = scf.for %j = START to %c5 step %c1 iter_args(%sum = %outer) -> TYPE {
      %v = memref.load %a[%i, %j] : memref<4x5xTYPE>
      BODY
      memref.store %w, %b[%i, %j] : memref<4x5xTYPE>
      scf.yield %w : TYPE
    }
    scf.yield %s : TYPE
  }
  return %r : TYPE
}"""
ADD = "%w = arith.addi %v, %sum : TYPE"
ROW = "memref<5xTYPE, strided<[1], offset: ?>>"
# A type, the inner loop's start and body, and whether native code runs any loop to its end.
NESTS = {
    "NaN": ("f32", "%c0", "%p = arith.mulf %v, %x : TYPE\n%w = arith.addf %p, %sum : TYPE", True),
    "a narrow float": ("bf16", "%c0", "%w = arith.subf %v, %sum : TYPE", True),
    "poison from a flag": ("i4", "%c0", "%w = arith.addi %v, %sum overflow<nsw> : TYPE", True),
    "fresh memory": ("i64", "%c0", "%u = memref.load %fresh[%j] : memref<5xTYPE>\n%w = arith.xori %u, %v : TYPE", True),
    "a triangle": ("i16", "%i", ADD, True),
    "no trips": ("i16", "%c5", ADD, True),
    "a subview": (
        "i32",
        "%c0",
        f"%row = memref.subview %b[%i, 0] [1, 5] [1, 1] : memref<4x5xTYPE> to {ROW}\n"
        f"%u = memref.load %row[%j] : {ROW}\n%w = arith.muli %u, %v : TYPE",
        True,
    ),
    "out of bounds on the last trip": (
        "i32",
        "%c0",
        "%k = arith.addi %i, %c1 : index\n%w = memref.load %b[%k, %j] : memref<4x5xTYPE>",
        True,
    ),
    "past a dimension but inside the buffer": (
        "i32",
        "%c0",
        "%k = arith.addi %i, %j : index\n%w = memref.load %b[%c0, %k] : memref<4x5xTYPE>",
        True,
    ),
    "division by zero on some inputs": ("i8", "%c0", "%w = arith.divui %sum, %v : TYPE", False),
    "an index from the data": (
        "i1",
        "%c0",
        "%k = arith.index_castui %v : TYPE to index\n%w = memref.load %b[%k, %j] : memref<4x5xTYPE>",
        False,
    ),
}


@pytest.fixture(autouse=True)
def every_nest_pays(monkeypatch):
    for name, value in ("WORTH_COMPILING", 0), ("_RUNS_FOR_A_COMPILE", 0), ("_BYTES_AN_OP", 1 << 30):
        monkeypatch.setattr(nests, name, value)


def nest(type_, start, body):
    return program(NEST.replace("BODY", body).replace("START", start).replace("TYPE", type_))


def runs_alike(function, inputs, **setup):
    """Whether native code ran. It fails if that changed anything."""
    ours, numpys = (execute(function, inputs, Setup(compiles=compiles, **setup)) for compiles in (True, False))
    assert np.array_equal(ours.undefined, numpys.undefined)
    counts = {(outcome.machine.steps, outcome.machine.work) for outcome in (ours, numpys)}
    assert len(counts) == 1 or ours.undefined.all()
    for a, b in zip(ours.outputs, numpys.outputs, strict=True):
        differs = (a.value.bits != b.value.bits) | (a.value.all_marks() != b.value.all_marks())
        assert not (differs & ~ours.undefined).any(), a.name
        assert a.written is b.written or not ((a.written != b.written) & ~ours.undefined).any()
    return ours.machine.ran_native_code


@pytest.mark.parametrize("name", NESTS)
@pytest.mark.parametrize("latitude", [True, False])
def test_native_code_keeps_bits_marks_and_undefined_behaviour(name, latitude):
    *parts, is_native = NESTS[name]
    function = nest(*parts)
    assert runs_alike(function, make_inputs(function, 0, 100), latitude=latitude) == is_native


def test_arguments_that_overlap_share_their_cells():
    function = nest("i32", "%c0", ADD)
    assert runs_alike(function, make_inputs(function, 0, 16), scenario=Scenario(overlap=Overlap(0, 1, 1)))


def test_the_limit_on_steps_holds():
    function = nest("i32", "%c0", ADD)
    inputs = make_inputs(function, 0, 16)
    for steps in 15, 24, 25:
        runs_alike(function, inputs, steps=steps, work=0)
        assert execute(function, inputs, Setup(steps=steps, work=0)).undefined.all() == (steps < 25)


def test_generated_nests_run_alike():
    rng, features = random.Random(0), BuiltinCompiler().features
    profiles = [profile for name, profile in PROFILES.items() if "nest" in name and profile.available(features)]
    functions = (generate(rng.choice(profiles), rng, features) for _ in range(30))
    assert sum(runs_alike(function, make_inputs(function, 0, 20)) for function in functions) >= 5


def test_miscompiled_code_is_noticed_on_the_first_trip(monkeypatch):
    def miscompiled(text, **options):
        return compile_function(text.replace("add <16 x i32>", "sub <16 x i32>"), **options)

    monkeypatch.setattr(nests, "compile_function", miscompiled)
    function = nest("i32", "%c0", ADD)
    assert not runs_alike(function, make_inputs(function, 0, 16))


def test_a_difference_is_run_again_by_numpy():
    source, target = (nest("i32", start, ADD) for start in ("%c0", "%i"))
    comparison = Comparison(source, target, make_inputs(source, 0, 16), Semantics())
    assert comparison.judgement.wrong.any()
    assert not comparison.expected.machine.ran_native_code and not comparison.actual.machine.ran_native_code
