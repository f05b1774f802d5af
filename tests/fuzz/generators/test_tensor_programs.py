import random
from collections import Counter
from functools import cache

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.builder import make_module
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.pipelines.scripts import steps_of
from mxfuzz.compiler.pipelines.stock import Pipeline, stock_pipelines
from mxfuzz.fuzz.common.structured import has_fixed_body, is_reorderable
from mxfuzz.fuzz.generators import PROFILES, generate, tensors
from mxfuzz.fuzz.generators.scripts import prepared

compiler_at = cache(find_compiler)
NAMES = {profile.name for profile in tensors.PROFILES}
each_release = pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])


def drawn(compiler, pipeline, count):
    rng = random.Random(pipeline.name)
    programs = (generate(PROFILES[rng.choice(pipeline.profiles)], rng, compiler.features) for _ in range(count))
    return [prepared(program, pipeline, rng, compiler.features) for program in programs]


@each_release
def test_a_named_op_has_the_body_and_maps_that_the_compiler_gives_it(tool, name):
    """The custom form leaves them out, so the compiler builds its own when it reads that back."""
    compiler = compiler_at(tool(name))
    batch = drawn(compiler, Pipeline("named", (), profiles=("named-ops", "contractions")), 200)
    module = make_module(make_module([program.function]) for program in batch)
    assert len({op.name for op in module.walk() if has_fixed_body(op)}) > 35
    assert same_ir(compiler.read(compiler.print(module).encode(), "printed.mlir"), module)


def test_every_reduction_may_run_in_any_order(tool):
    """Otherwise tiling it would be a false alarm."""
    compiler = compiler_at(tool("mlir-opt-22"))
    batch = drawn(compiler, Pipeline("reductions", (), profiles=("generics", "lookalikes")), 300)
    generics = [op for program in batch for op in program.function.walk() if op.name == "linalg.generic"]
    assert len(generics) >= 300 and [print_generic(op) for op in generics if not is_reorderable(op)] == []


@each_release
def test_each_pipeline_for_tensors_takes_and_changes_its_programs(tool, name):
    compiler = compiler_at(tool(name))
    pipelines = [p for p in stock_pipelines(compiler) if p.profiles and NAMES.issuperset(p.profiles)]
    assert {"transforms", "tensor-cpu", "bufferize", "linalg-fuse"} <= {pipeline.name for pipeline in pipelines}
    for pipeline in pipelines:
        batch = drawn(compiler, pipeline, 20)
        results = compiler.with_short_timeout().compile(batch, pipeline.flags)
        pairs = [(old, new) for old, new in zip(batch, results, strict=True) if isinstance(new, Program)]
        assert len(pairs) >= 15, (pipeline.name, results)
        assert sum(not same_ir(old.module, new.module) for old, new in pairs) >= 4, pipeline.name


def test_no_pipeline_that_ends_in_llvm_is_given_tensors_without_bufferizing_them(tool):
    for pipeline in stock_pipelines(compiler_at(tool("mlir-opt-22"))):
        if "--convert-func-to-llvm" in pipeline.flags and "bufferize" not in " ".join(pipeline.flags):
            assert NAMES.isdisjoint(set(pipeline.profiles or PROFILES) - set(pipeline.skip_profiles)), pipeline.name


def test_scripts_use_every_family_of_transforms(tool):
    compiler = compiler_at(tool("mlir-opt-22"))
    pipeline = next(p for p in stock_pipelines(compiler) if p.name == "transforms")
    steps = Counter(op.name.rpartition(".")[2] for p in drawn(compiler, pipeline, 1000) for op in steps_of(p.module))
    families = "tile_using_for tile_using_forall tile_reduction_using_for fuse fuse_into_containing_op pad pack"
    families += " split_reduction interchange generalize decompose vectorize lower_pack"
    assert [name for name in families.split() if not steps[name]] == []
