import subprocess

import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import same_ir
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.oracles.compare import PLAIN, readings_of

MODELS_OF_FAULTS = ("gfx950-unguarded", "buffers-legacy")
PIPELINES = {pipeline.name: pipeline for pipeline in stock_pipelines(BuiltinCompiler())}


def explanations(lowered):
    return set(lowered.sampled(128).judgement.explanations.tolist()) - {0}


@pytest.mark.parametrize("name", [name for name in PIPELINES if name not in MODELS_OF_FAULTS])
def test_generated_programs_never_diverge(campaign, name):
    changed = [each for each in campaign(name, 12) if not same_ir(each.source.module, each.target.module)]
    comparisons = [lowered.sampled(128) for lowered in changed]
    assert not [print_generic(c.source.module) for c in comparisons if c.judgement.wrong.any()]
    assert sum(comparison.checked.any() for comparison in comparisons) >= 10


def test_unguarded_scaling_diverges_only_by_using_the_exponent(campaign):
    found = set().union(*map(explanations, campaign("gfx950-unguarded", 40)))
    assert set(map(readings_of, found)) == {("scale=exponent",)}


def test_legacy_buffers_diverge_under_every_reading(campaign):
    assert set().union(*map(explanations, campaign("buffers-legacy", 20))) == {PLAIN}


def test_models_of_faults_say_so():
    assert all("deliberate model of upstream" in PIPELINES[name].description for name in MODELS_OF_FAULTS)


def test_mlir_opt_verifies_the_output(campaign, tool):
    text = "// -----\n".join(print_generic(each.target.module) for name in PIPELINES for each in campaign(name, 5))
    done = subprocess.run([tool("mlir-opt-22"), "--split-input-file"], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[:2000]


@pytest.mark.parametrize(
    ("name", "profile", "instruction"),
    [("gfx950-llvm", "scaling", "v_cvt_scalef32_pk_"), ("buffers", "short-transfers", "buffer_load_")],
)
def test_llc_compiles_the_gfx950_output(campaign, tool, name, profile, instruction):
    def run(command, text):
        return subprocess.run([tool(command[0]), *command[1:]], input=text, text=True, capture_output=True, check=True)

    assembly = ""
    for lowered in campaign(name, 6, [profile]):
        llvm_ir = run(["mlir-translate-22", "--mlir-to-llvmir"], print_generic(lowered.target.module)).stdout
        assembly += run(["llc-22", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx950"], llvm_ir).stdout
    assert instruction in assembly
