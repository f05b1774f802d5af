"""Reduction of programs on tensors, and of their scripts, through a compiler with a planted fault."""

import random
from pathlib import Path

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.scripts import steps_of
from mxfuzz.fuzz.generators import generate, tensors
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.fuzz.reduce import proposals, scripts, shapes
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.reduce.reducer import reduce, size
from mxfuzz.fuzz.reduce.retyping import use_usual_types
from mxfuzz.oracles.execute import subset
from mxfuzz.oracles.readings import Semantics

T = "tensor<4x6x3xi32>"
KERNEL = f"""func.func @f(%a: {T}, %b: {T}, %c: {T}) -> {T} {{
  %e = tensor.empty() : {T}
  %p = linalg.mul ins(%a, %b : {T}, {T}) outs(%e : {T}) -> {T}
  %r = linalg.max ins(%p, %c : {T}, {T}) outs(%e : {T}) -> {T}
  return %r : {T}
}}"""
A = "!transform.any_op"
SCRIPT = f"""module attributes {{transform.with_named_sequence}} {{
transform.named_sequence @__transform_main(%root: {A} {{transform.readonly}}) {{
  %op = transform.structured.match ops{{["linalg.max"]}} in %root : ({A}) -> {A}
  %g = transform.structured.generalize %op : ({A}) -> {A}
  %i = transform.structured.interchange %g iterator_interchange = [1, 0, 2] : ({A}) -> {A}
  %t, %l = transform.structured.tile_using_forall %i tile_sizes [4, 3, 0] : ({A}) -> ({A}, {A})
  transform.structured.vectorize %t vector_sizes [4, 3, 3] : {A}
  transform.yield
}}}}"""
# Whatever makes a signed maximum of vectors makes an unsigned one.
UNSIGNED = """$real "$@" | sed '/vector</s/arith.maxsi/arith.maxui/'"""


@pytest.fixture(scope="module")
def compiler(tool):
    return find_compiler(tool("mlir-opt-22"))


def failing(program):
    return FailingProgram(program, subset(make_inputs(program, 0, 16), slice(1)), Semantics())


def candidates(propose, compiler, text):
    edits = propose(failing(Program(compiler.read(text.encode(), "f.mlir"))))
    return [found.program for edit in edits if (found := edit.finish())]


def test_a_preloaded_script_is_reduced_saved_with_its_case_and_replayed(mxfuzz, wrapper):
    Path("f.mlir").write_text(KERNEL)
    Path("s.mlir").write_text(SCRIPT)
    broken = wrapper("unsigned", "transform-interpreter", UNSIGNED)
    flags = ("--transform-preload-library=transform-library-paths=s.mlir", "--transform-interpreter")
    mxfuzz("check", "f.mlir", "--compiler", broken, "--out", "out", "--", *flags, code=1)
    Path("s.mlir").unlink()
    (repro,) = Path("out").rglob("repro.mlir")
    text = repro.read_text()
    assert "structured-vectorize" in repro.parent.name and "s.mlir" not in text
    assert not [word for word in ("linalg.mul", "tile_using", "interchange", "generalize", "4x6") if word in text], text
    mxfuzz("repro", "--compiler", broken, repro.parent, code=1)
    mxfuzz("repro", "--compiler", "mlir-opt-22", repro.parent)


@pytest.mark.parametrize("propose", [shapes.shrink_dimensions, shapes.drop_dimensions])
def test_a_dimension_changes_in_all_operands_at_once(compiler, propose):
    found = candidates(propose, compiler, KERNEL)
    assert len(found) >= 3 and all(isinstance(result, Program) for result in compiler.compile(found, ()))
    assert all(str(program.body.args[0].type) != T for program in found)


def test_no_shorter_script_breaks_a_rule_that_mlir_trusts(compiler):
    """Without the interchange other loops would be threads, and without the tiling the vectors would be too short."""
    found = [
        p
        for propose in (scripts.drop_steps, scripts.simplify_steps)
        for p in candidates(propose, compiler, KERNEL + SCRIPT)
    ]
    assert len(found) > 5
    for program in found:
        steps = {op.name.rpartition(".")[2]: op for op in steps_of(program.module)}
        assert "interchange" in steps or "tile_using_forall" not in steps
        if "vectorize" in steps and "static_vector_sizes" in steps["vectorize"].attrs:
            assert steps["tile_using_forall"].attrs["static_tile_sizes"].values == (4, 3, 0)


@pytest.mark.parametrize("propose", [proposals.bypass_ops, proposals.results_to_arguments, use_usual_types])
def test_a_named_op_keeps_the_body_that_its_name_stands_for(compiler, propose):
    t = "tensor<2x2xi1>"
    text = f"""func.func @f(%a: {t}, %b: {t}) -> {t} {{
      %r = linalg.matmul ins(%a, %b : {t}, {t}) outs(%b : {t}) -> {t}
      return %r : {t} }}"""
    for op in (op for p in candidates(propose, compiler, text) for op in p.body.ops if op.name == "linalg.matmul"):
        assert [inner.name for inner in op.walk()] == ["arith.andi", "arith.ori", "linalg.yield"]
        assert str(op.results[0].type) == t


@pytest.mark.parametrize("profile", tensors.PROFILES, ids=lambda profile: profile.name)
def test_any_program_reduces_to_a_few_ops_around_one(compiler, profile):
    program = generate(profile, random.Random(profile.name), compiler.features, 8)
    wanted = [op.name for op in program.body.ops if op.name != "func.return"][-1]

    def holds_the_op(best, offered):
        return next((one for one in offered if any(op.name == wanted for op in one.program.body.ops)), None)

    best = reduce(failing(program), holds_the_op).program
    assert size(best) < size(program) and len({op.name for op in best.body.ops} - {"arith.constant"}) <= 4
