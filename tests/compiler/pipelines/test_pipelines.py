import fnmatch
import pickle
import random
import tomllib
from importlib.resources import files
from types import SimpleNamespace

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import parse_passes, require_safe
from mxfuzz.compiler.pipelines.orders import drawn_order
from mxfuzz.compiler.pipelines.stock import Pipeline, stock_pipelines

SOURCE = b"""func.func @f(%a: vector<2x2xi4>, %b: f32) -> (vector<2x2xi4>, f32) {
  %x = arith.addi %a, %a : vector<2x2xi4>
  %y = arith.addf %b, %b : f32
  return %x, %y : vector<2x2xi4>, f32
}"""


def stock(*features):
    compiler = SimpleNamespace(name="opt", features=frozenset(features), declared_readings=lambda flags: ())
    return {p.name: p for p in stock_pipelines(compiler)}


def test_features_choose_among_alternatives():
    assert stock() == {}
    assert stock("--test-expand-math")["math"].flags == ("--test-expand-math",)
    assert stock("--test-expand-math", "--math-expand-ops")["math"].flags == ("--math-expand-ops",)
    old = stock("--convert-arith-to-amdgpu")
    assert old["gfx942"].target == "gfx942"
    assert not {"gfx950", "gfx942-rocdl"} & set(old)


def test_an_optional_pass_is_left_out_where_the_compiler_lacks_it_or_its_option():
    tiling, sizes = "--scf-parallel-loop-tiling", "--scf-parallel-loop-tiling:parallel-loop-tile-sizes"
    counts = [len(stock("--affine-loop-tile", *more)["loop-tile"].flags) for more in ([], [tiling], [tiling, sizes])]
    assert counts == [1, 1, 2]
    assert "loop-fuse-maximal" not in stock("--affine-loop-fusion")


@pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])
def test_every_stock_pipeline_runs_and_may_be_saved_in_a_case(tool, name):
    compiler = find_compiler(tool(name))
    program = Program(compiler.read(SOURCE, "f.mlir"))
    pipelines = stock_pipelines(compiler)
    assert {"expand", "cpu", "gfx942-rocdl", "sub-byte", "warp-to-scf"} <= {pipeline.name for pipeline in pipelines}
    assert set(pickle.loads(pickle.dumps(pipelines))) == set(pipelines)
    for pipeline in pipelines:
        require_safe(pipeline.flags, compiler.features)
        [result] = compiler.compile([pipeline.prepare(program)], pipeline.flags)
        assert isinstance(result, Program), (pipeline.name, result)


def test_a_kernel_passes_everything_through_buffers(tool):
    compiler = find_compiler(tool("mlir-opt-22"))
    kernel = Pipeline("k", (), context="kernel").prepare(Program(compiler.read(SOURCE, "f.mlir")))
    [verified] = compiler.compile([kernel], ())
    signature = "(memref<4xi8>, memref<1xf32>, memref<4xi8>, memref<1xf32>) -> ()"
    assert str(verified.function.attrs["function_type"]) == signature


def test_stock_pipelines_carry_what_their_flags_permit(tool):
    pipelines = {p.name: p for p in stock_pipelines(find_compiler(tool("mlir-opt-22")))}
    assert pipelines["gfx950-saturate"].readings == ("fp8-overflow=saturate",)
    assert pipelines["gfx950"].readings == ()


def test_each_pass_has_a_stock_pipeline_or_a_reason(tool):
    compiler = find_compiler(tool("mlir-opt-22"))
    passes = {name[2:] for name in compiler.features if name.startswith("--") and ":" not in name}
    run = {step.name for pipeline in stock_pipelines(compiler) for step in parse_passes(pipeline.flags)}
    data = tomllib.loads(files("mxfuzz.compiler").joinpath("pipelines/left_out.toml").read_text())
    matches = {name: set(fnmatch.filter(passes, name)) for entry in data["left-out"] for name in entry["passes"]}
    excused = set().union(*matches.values())
    assert len(passes) > 400
    assert sorted(passes - run - excused) == []
    assert sorted(run & excused) == []
    assert [name for name, found in matches.items() if not found] == []


def test_mixed_draws_passes_that_rewrite_what_the_ones_before_them_leave(tool):
    compiler = find_compiler(tool("mlir-opt-22"))
    menu = {"--lower-affine": ("affine.",), "--convert-scf-to-cf": ("scf.",), "--lower-vector-mask": ("vector.",)}
    pipeline = Pipeline("mixed", tuple(menu), rewrites=tuple(menu.values()))
    loop = b"""func.func @f(%m: memref<4xi8>, %x: i8) {
      affine.for %i = 0 to 4 { affine.store %x, %m[%i] : memref<4xi8> }
      return
    }"""
    order = drawn_order(pipeline, [Program(compiler.read(loop, "f.mlir"))], compiler, random.Random(0))
    assert order.flags == ("--lower-affine", "--convert-scf-to-cf")
