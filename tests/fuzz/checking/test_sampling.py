"""Faults that show only at some sizes, each beside the correct form of the same lowering."""

import pytest

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.checking.sampling import judge_samples
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.readings import Semantics

# The vector loops here are right only for those.
DISTINCT_BUFFERS = Semantics(readings=("aliasing=none",))


def function(signature, body):
    constants = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index"
    return Program(parse(f"func.func @f{signature} {{\n{constants}\n{body}\n}}"))


def judged(signature, source, target):
    return judge_samples(Lowered(function(signature, source), function(signature, target), DISTINCT_BUFFERS))[0]


def verdict(signature, source, target):
    return judged(signature, source, target).verdict


TWO = "(%a: memref<?xi32>, %b: memref<?xi32>)"
SIZE = "%n = memref.dim %a, %c0 : memref<?xi32>\n"
COPY = "memref.copy %a, %b : memref<?xi32> to memref<?xi32>\nreturn"


def copy_loop(start, stop):
    return f"""scf.for %i = {start} to {stop} step %c1 {{
      %x = memref.load %a[%i] : memref<?xi32>
      memref.store %x, %b[%i] : memref<?xi32>
    }}
    return"""


def vectorized(width, stored="%x", place="%i", rest="%main"):
    return f"""{SIZE}%w = arith.constant {width} : index
    %zero = arith.constant dense<0> : vector<{width}xi32>
    %left = arith.remui %n, %w : index
    %main = arith.subi %n, %left : index
    scf.for %i = %c0 to %main step %w {{
      %x = vector.load %a[{place}] : memref<?xi32>, vector<{width}xi32>
      vector.store {stored}, %b[%i] : memref<?xi32>, vector<{width}xi32>
    }}
    %ran = arith.minui %main, %c1 : index
    %late = arith.addi %main, %ran : index
    {copy_loop(rest, "%n")}"""


@pytest.mark.parametrize("width", [8, 32, 64, 128])
@pytest.mark.parametrize("fault", [{"stored": "%zero"}, {"place": "%c0"}, {"rest": "%late"}], ids=str)
def test_a_fault_in_a_main_loop_its_second_trip_or_its_remainder_is_found(width, fault):
    assert verdict(TWO, SIZE + copy_loop("%c0", "%n"), vectorized(width, **fault)) is Verdict.DIVERGENT


@pytest.mark.parametrize("source", [COPY, SIZE + copy_loop("%c0", "%n")], ids=["copy", "loop"])
def test_a_correct_main_loop_agrees(source):
    assert verdict(TWO, source, vectorized(32)) is Verdict.AGREES


def test_a_loop_that_runs_once_before_it_tests_is_wrong_for_size_0():
    target = SIZE + "%once = arith.maxsi %n, %c1 : index\n" + copy_loop("%c0", "%once")
    result = judged(TWO, COPY, target)
    assert result.verdict is Verdict.DIVERGENT and result.counterexample.arrays()[0].shape == (0, 1)


def test_the_size_of_the_wrong_memref_is_found():
    loop = "%m = memref.dim %b, %c0 : memref<?xi32>\n" + SIZE
    assert verdict(TWO, loop + copy_loop("%c0", "%n"), loop + copy_loop("%c0", "%m")) is Verdict.DIVERGENT


def test_agreement_on_empty_buffers_alone_is_no_pass():
    source = f"{SIZE}scf.for %i = %c0 to %n step %c1 {{\nmemref.store %v, %a[%n] : memref<?xi32>\n}}\nreturn"
    assert verdict("(%a: memref<?xi32>, %v: i32)", source, "return") is Verdict.UNDEFINED


def stencil(stop):
    return f"""%n = memref.dim %b, %c0 : memref<?xi32>
    %most = arith.constant 48 : index
    %clamped = arith.minsi %n, %most : index
    scf.for %i = %c0 to {stop} step %c1 {{
      %next = arith.addi %i, %c1 : index
      %x = memref.load %a[%next] : memref<?xi32>
      memref.store %x, %b[%i] : memref<?xi32>
    }}
    return"""


def test_an_input_that_must_be_longer_than_the_output_still_reaches_each_threshold():
    assert verdict(TWO, stencil("%n"), stencil("%clamped")) is Verdict.DIVERGENT


def matmul(rows="%m", inner="%k"):
    return f"""%m = memref.dim %a, %c0 : memref<?x?xi32>
    %k = memref.dim %a, %c1 : memref<?x?xi32>
    %n = memref.dim %b, %c1 : memref<?x?xi32>
    %most = arith.constant 20 : index
    %m20 = arith.minsi %m, %most : index
    %k20 = arith.minsi %k, %most : index
    scf.for %i = %c0 to {rows} step %c1 {{
      scf.for %j = %c0 to %n step %c1 {{
        scf.for %l = %c0 to {inner} step %c1 {{
          %x = memref.load %a[%i, %l] : memref<?x?xi32>
          %y = memref.load %b[%l, %j] : memref<?x?xi32>
          %z = arith.muli %x, %y : i32
          memref.store %z, %c[%i, %j] : memref<?x?xi32>
        }}
      }}
    }}
    return"""


@pytest.mark.parametrize("fault", [{"rows": "%m20"}, {"inner": "%k20"}, {"rows": "%n"}], ids=str)
def test_each_dimension_of_a_nest_gets_its_own_sizes(fault):
    signature = "(%a: memref<?x?xi32>, %b: memref<?x?xi32>, %c: memref<?x?xi32>)"
    assert verdict(signature, matmul(), matmul(**fault)) is Verdict.DIVERGENT


COUNTS = {
    "itself": ("index", "%count = arith.addi %n, %c0 : index"),
    "cast": ("i32", "%count = arith.index_cast %n : i32 to index"),
    "a quarter": ("index", "%c4 = arith.constant 4 : index\n%count = arith.divsi %n, %c4 : index"),
    "less 5": ("index", "%c5 = arith.constant 5 : index\n%count = arith.subi %n, %c5 : index"),
}


def summing(stop):
    return f"""%r = scf.for %i = %c0 to {stop} step %c1 iter_args(%s = %x) -> i32 {{
      %t = arith.addi %s, %x : i32
      scf.yield %t : i32
    }}
    return %r : i32"""


@pytest.mark.parametrize(("how", "clamp"), [*((how, 100) for how in COUNTS), ("itself", 1000), ("cast", 1024)])
def test_a_clamp_on_a_trip_count_that_comes_from_an_argument_is_found(how, clamp):
    type_, count = COUNTS[how]
    clamped = f"{count}\n%most = arith.constant {clamp} : index\n%less = arith.minsi %count, %most : index\n"
    signature = f"(%x: i32, %n: {type_}) -> i32"
    assert verdict(signature, f"{count}\n{summing('%count')}", clamped + summing("%less")) is Verdict.DIVERGENT


def while_below(limit):
    return f"""%r:2 = scf.while (%i = %c0, %s = %x) : (index, i32) -> (index, i32) {{
      %more = arith.cmpi slt, %i, {limit} : index
      scf.condition(%more) %i, %s : index, i32
    }} do {{
    ^bb0(%j: index, %t: i32):
      %next = arith.addi %j, %c1 : index
      %u = arith.addi %t, %x : i32
      scf.yield %next, %u : index, i32
    }}
    return %r#1 : i32"""


def test_a_clamp_on_the_limit_of_a_while_loop_is_found():
    clamped = "%most = arith.constant 200 : index\n%less = arith.minsi %n, %most : index\n" + while_below("%less")
    assert verdict("(%x: i32, %n: index) -> i32", while_below("%n"), clamped) is Verdict.DIVERGENT


def test_a_bounds_check_on_a_truncated_index_is_found():
    guarded = """%r = scf.if %inside -> i32 {
      %x = memref.load %a[%i] : memref<8xi32>
      scf.yield %x : i32
    } else {
      scf.yield %other : i32
    }
    return %r : i32"""
    wide = "%c8 = arith.constant 8 : index\n%inside = arith.cmpi ult, %i, %c8 : index\n"
    narrow = "%c8 = arith.constant 8 : i32\n%j = arith.index_cast %i : index to i32\n"
    narrow += "%inside = arith.cmpi ult, %j, %c8 : i32\n"
    signature = "(%a: memref<8xi32>, %i: index, %other: i32) -> i32"
    assert verdict(signature, wide + guarded, narrow + guarded) is Verdict.DIVERGENT


def test_a_loop_whose_bounds_are_truncated_is_found():
    source = summing("%n").replace("%i = %c0", "%i = %m")
    cut = "".join(
        f"%{v}32 = arith.index_cast %{v} : index to i32\n%{v}64 = arith.index_cast %{v}32 : i32 to index\n"
        for v in "mn"
    )
    target = cut + summing("%n64").replace("%i = %c0", "%i = %m64")
    assert verdict("(%x: i32, %m: index, %n: index) -> i32", source, target) is Verdict.DIVERGENT


@pytest.mark.parametrize("size", [128, 1024])
def test_an_index_into_a_large_memref_meets_a_tie(size):
    load = f"%x = memref.load %m[%i, %j] : memref<{size}x{size}xf32>\n"
    source = load + "%r = arith.truncf %x : f32 to bf16\nreturn %r : bf16"
    ties_away = "%r = arith.truncf %x to_nearest_away : f32 to bf16\nreturn %r : bf16"
    signature = f"(%m: memref<{size}x{size}xf32>, %i: index, %j: index) -> bf16"
    assert verdict(signature, source, load + ties_away) is Verdict.DIVERGENT
