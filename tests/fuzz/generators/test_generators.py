import random
import subprocess
import sys
from functools import cache

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.facts import has_effects, records
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.ir.types import FloatType, MemRefType
from mxfuzz.fuzz.generators import PROFILES, designs, generate, single_ops
from mxfuzz.fuzz.generators.draft import Draft
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.readings import Semantics

EVERYTHING = frozenset({*records(), *FORMATS, "arith.truncf:roundingmode"}) - {"vector.warp_execute_on_lane_0"}
STOCK = [profile for profile in PROFILES.values() if profile not in designs.PROFILES]
each_profile = pytest.mark.parametrize("profile", STOCK, ids=lambda profile: profile.name)
compiler_at = cache(find_compiler)


def programs(profile, count, features=EVERYTHING, ops=None):
    return [generate(profile, random.Random(seed), features, ops) for seed in range(count)]


def spread(profile, count, features=EVERYTHING):
    singles = single_ops(profile, features)
    return list(singles[:: len(singles) // count + 1])


def text(batch):
    return "".join(print_generic(program.module) for program in batch)


@pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])
def test_a_compiler_reads_every_program_back_unchanged(tool, name):
    compiler = compiler_at(tool(name))
    features = compiler.features
    usable = [profile for profile in STOCK if profile.available(features)]
    batch = [p for profile in usable for p in programs(profile, 40, features) + spread(profile, 15, features)]
    lacking = {"scaling", "matrix-gfx950", "matrix-gfx1201"} if name == "mlir-opt-19" else set()
    assert {profile.name for profile in STOCK if profile not in usable} == lacking
    for program, result in zip(batch, compiler.compile(batch, ()), strict=True):
        assert isinstance(result, Program) and same_ir(program.module, result.module), (result, text([program]))


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("integers", "--cse"),
        ("integers", "--canonicalize"),
        ("vectors", "--canonicalize"),
        ("ranges", "--int-range-optimizations"),
        ("forwarding", "--test-vector-transferop-opt"),
        ("memory", "--fold-memref-alias-ops"),
        ("affine-stencils", "--affine-loop-tile=tile-size=2"),
        ("affine-nests", "--affine-parallelize"),
        ("parallel-nests", "--scf-parallel-loop-tiling=parallel-loop-tile-sizes=2"),
        ("carried-values", "--scf-for-loop-peeling"),
        ("calls", "--remove-dead-values"),
    ],
)
def test_a_pass_changes_a_third_of_the_programs_meant_for_it(tool, name, flag):
    compiler = compiler_at(tool("mlir-opt-22"))
    batch = programs(PROFILES[name], 120, compiler.features)
    results = zip(batch, compiler.compile(batch, (flag,)), strict=True)
    assert sum(isinstance(new, Program) and not same_ir(old.module, new.module) for old, new in results) >= 40


@each_profile
def test_nine_programs_in_ten_have_a_defined_result(profile):
    batch = programs(profile, 40)
    inputs = (make_inputs(program, 0, 32) for program in batch)
    checked = [Comparison(p, p, bits, Semantics("gfx950")).checked.any() for p, bits in zip(batch, inputs, strict=True)]
    assert sum(checked) >= 36


@each_profile
def test_every_computed_value_is_used(profile):
    for program in programs(profile, 40):
        ops = list(program.module.walk())
        used = {value for op in ops for value in op.operands}
        computing = (op for op in ops if not has_effects(op))
        results = [value for op in computing for value in op.results if not isinstance(value.type, MemRefType)]
        # Those profiles are there for the passes that remove dead values.
        assert used.issuperset(results) or profile.name in ("calls", "branches"), text([program])


@each_profile
def test_a_program_has_as_many_ops_as_asked_for(profile):
    for program in programs(profile, 10, ops=30):
        assert sum(not op.name.startswith("func.") or op.name == "func.call" for op in program.module.walk()) >= 30


def test_programs_do_not_depend_on_the_hash_seed():
    script = f"import runpy; t = runpy.run_path({__file__!r})\n"
    script += "for p in t['PROFILES'].values(): print(t['text'](t['programs'](p, 10)))\n"
    script += "print(t['text'](t['spread'](t['PROFILES']['conversions'], 20)))"
    first, second = (
        subprocess.run([sys.executable, "-c", script], env={"PYTHONHASHSEED": seed}, capture_output=True, check=True)
        for seed in "12"
    )
    assert first.stdout == second.stdout
    assert first.stdout.count(b'sym_name = "f"') >= 10 * len(PROFILES)


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(list(PROFILES.values())), st.randoms(use_true_random=False))
def test_hypothesis_can_drive_any_profile(profile, rng):
    assert len(list(generate(profile, rng, EVERYTHING).function.walk())) > 1


@each_profile
def test_an_op_or_type_that_the_compiler_lacks_is_not_used(profile):
    missing = ("arith.muli", "arith.select", "vector.shape_cast", "memref.subview", "scf.while", "f8E5M2", "bf16")
    features = EVERYTHING.difference(missing)
    printed = text(programs(profile, 30, features) + spread(profile, 10, features)).replace("f8E5M2FNUZ", "")
    assert [name for name in missing if name in printed] == []


def test_a_profile_without_its_ops_is_refused():
    features = EVERYTHING - {"arith.scaling_extf", "arith.scaling_truncf"}
    assert not PROFILES["scaling"].available(features)
    assert len(single_ops(PROFILES["scaling"], features)) == 0
    with pytest.raises(InputError, match="scaling"):
        generate(PROFILES["scaling"], random.Random(0), features)


@pytest.mark.parametrize("name", ["conversions", "narrow-arith", "scaling"])
def test_a_declared_format_is_generated(monkeypatch, name):
    monkeypatch.setitem(FORMATS, "f5E2M2FN", FloatType("f5E2M2FN", 2, 2, 1, "none"))
    features = EVERYTHING | {"f5E2M2FN"}
    assert "f5E2M2FN" in text(programs(PROFILES[name], 200, features))
    assert "f5E2M2FN" in text(spread(PROFILES[name], 200, features))


def test_single_ops_reach_every_op_early_with_arguments_and_with_constants():
    def kinds(batch):
        return {(program.body.ops[-2].name, bool(program.body.args)) for program in batch}

    singles = single_ops(PROFILES["index"], EVERYTHING)
    assert kinds(singles[:60]) == kinds(singles)
    assert {("index.ceildivs", True), ("index.ceildivs", False)} <= kinds(singles)


def test_a_rule_for_an_op_without_a_record_is_an_error():
    draft = Draft(random.Random(0), EVERYTHING)
    with pytest.raises(LookupError, match=r"mine\.square, which has no record"):
        draft.attempt(lambda d: d.op("mine.square"))
