import random
from pathlib import Path

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.cases.store import case_folders, load_case
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.fuzz.reduce import loops
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.oracles.execute import subset
from mxfuzz.oracles.readings import Semantics

NEST = """
func.func private @g(%m: memref<7xi32>, %x: i32) {
  affine.store %x, %m[3] : memref<7xi32>
  return
}
func.func @f(%grid: memref<9x8x2xi32>, %row: memref<7xi32>, %x: i32, %bits: i2) -> i32 {
  %n = arith.index_castui %bits : i2 to index
  affine.for %i = 2 to 8 {
    affine.for %j = -1 to 5 {
      %v = affine.load %grid[%i - 1, %j + 2, 1] : memref<9x8x2xi32>
      affine.store %v, %grid[%i, %j + 1, 1] : memref<9x8x2xi32>
    }
  }
  %r = affine.for %t = 0 to min affine_map<()[s] -> (s + 1, 3)>()[%n] iter_args(%sum = %x) -> i32 {
    %next = arith.addi %sum, %x : i32
    affine.yield %next : i32
  }
  func.call @g(%row, %r) : (memref<7xi32>, i32) -> ()
  return %r : i32
}
"""
ALIASED = """
func.func @f(%a: memref<4xi32>) {
  %same = memref.cast %a : memref<4xi32> to memref<?xi32>
  affine.for %i = 0 to 3 {
    %x = affine.load %same[%i] : memref<?xi32>
    affine.store %x, %a[%i + 1] : memref<4xi32>
  }
  return
}
"""


def reduced(mxfuzz, tool, text, flag):
    Path("nest.mlir").write_text(text)
    mxfuzz(
        "check", "nest.mlir", "--function", "f", "--compiler", tool("mlir-opt-22"), "--out", "out", "--", flag, code=1
    )
    (folder,) = case_folders(Path("out"))
    return load_case(folder)


def test_a_large_nest_is_reduced_to_the_two_loops_that_tiling_gets_wrong(mxfuzz, tool):
    case = reduced(mxfuzz, tool, NEST, "--affine-loop-tile=tile-size=2")
    assert [name for name in case.ops if "yield" not in name] == ["affine.for"] * 2 + ["affine.load", "affine.store"]
    assert len(case.counterexample.inputs[0].lanes) <= 12
    assert (str(case.signature.site), case.signature.symptom.input_class) == (
        "affine-loop-tile affine.for",
        "an anti or output dependence",
    )


def test_what_reduction_must_keep_names_the_class_of_a_loop_fault(mxfuzz, tool):
    case = reduced(mxfuzz, tool, ALIASED, "--affine-parallelize")
    assert case.signature.symptom.input_class == "an alias"
    assert case.counterexample.undefined_behavior.startswith("a race on element [0] of argument 0")


@pytest.mark.parametrize(
    ("proposal", "profile"),
    [
        (loops.simplify_maps, "affine-nests"),
        (loops.simplify_maps, "affine-maps"),
        (loops.shorten_loops, "scf-nests"),
        (loops.start_at_zero, "affine-nests"),
        (loops.run_one_trip, "parallel-nests"),
        (loops.drop_carried_values, "carried-values"),
        (loops.drop_axes, "parallel-nests"),
        (loops.inline_calls, "calls"),
        (loops.drop_dimensions, "affine-stencils"),
        (loops.shrink_buffers, "affine-chains"),
    ],
    ids=lambda item: getattr(item, "__name__", item),
)
def test_the_compiler_accepts_most_of_what_an_edit_makes(tool, proposal, profile):
    compiler, candidates = find_compiler(tool("mlir-opt-22")), []
    for seed in range(15):
        program = generate(PROFILES[profile], random.Random(seed), compiler.features)
        failing = FailingProgram(program, subset(make_inputs(program, 0, 4), slice(1)), Semantics())
        candidates += [edit.finish() for edit, _ in zip(proposal(failing), range(3), strict=False)]
    outputs = compiler.compile([candidate.program for candidate in candidates if candidate], ())
    assert sum(isinstance(output, Program) for output in outputs) >= max(3, 0.8 * len(candidates))
