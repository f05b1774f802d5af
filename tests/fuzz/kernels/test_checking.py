"""Whole kernels through the real iree-compile."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from mxfuzz.compiler.external.iree_compile import flags_for
from mxfuzz.fuzz.cli import main
from mxfuzz.fuzz.kernels.programs import Recipe

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def check(tool):
    def run(file, *arguments, code=0):
        done = CliRunner().invoke(main, ["check", str(file), "--compiler", tool("iree-compile"), "--json", *arguments])
        assert done.exit_code == code, done.output
        return done.stderr if code == 2 else json.loads(done.stdout)["results"][0]

    return run


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("matmul_mxfp4_ragged", "gfx950"),
        ("two_dispatches", "gfx942"),
        ("softmax", "gfx1201"),
        ("host_logic", "gfx950"),
        ("matmul_mxfp8_one_tile", "cpu"),
    ],
)
def test_a_right_kernel_agrees_in_every_cell(check, name, target):
    result = check(SAMPLES / f"{name}.mlir", "--target", target)
    assert (result["verdict"], result["compared_share"]) == ("agrees", 1)


def test_mxfp8_on_gfx950_meets_the_scale_of_another_block(check):
    result = check(SAMPLES / "matmul_mxfp8_one_tile.mlir", "--target", "gfx950", code=1)
    assert "element [0, 0, 16] of argument 0 is 1.0" in result["message"]
    assert "the scale at [0, 0] of argument 2, and meets the one at [0, 2]" in result["message"]
    assert (
        "Stage: right after global-optimization, and wrong already before iree-convert-to-rocdl." in result["message"]
    )
    assert "\n  ################\n" in result["message"]


def test_a_dump_agrees_and_races_without_its_barriers(check, tool, tmp_path):
    source, dump = SAMPLES / "matmul_f16.mlir", tmp_path / "dump.mlir"
    flags = "--iree-hal-target-device=hip", "--iree-rocm-target=gfx1201", "--compile-to=executable-targets"
    subprocess.run([tool("iree-compile"), source, *flags, "-o", dump], check=True)
    assert check(source, "--against", str(dump))["verdict"] == "agrees"
    assert "both gfx950 and gfx1201" in check(source, "--against", str(dump), "--target", "gfx950", code=2)
    dump.write_text(re.sub(r".*rocdl\.s\.barrier.*", "", dump.read_text()))
    example = check(source, "--against", str(dump), code=1)["counterexample"]
    assert re.match(r"a race on byte \d+ of @\w+ in LDS: wave \d .* and wave \d", example["undefined_behavior"])


def test_a_matmul_of_few_rows_runs_on_sparse_instructions(check, tool, tmp_path):
    (source := tmp_path / "skinny.mlir").write_text(Recipe("matmul", "bf16", 8, 32, 256, b_transposed=True).text())
    assert b"rocdl.smfmac" in subprocess.check_output([tool("iree-compile"), source, *flags_for("gfx942", ())])
    result = check(source, "--target", "gfx942")
    assert (result["verdict"], result["compared_share"]) == ("agrees", 1)


def test_an_asynchronous_load_needs_its_wait(check, tool, tmp_path):
    (source := tmp_path / "long.mlir").write_text(Recipe("matmul", "f16", 16, 16, 512, b_transposed=True).text())
    text = subprocess.check_output([tool("iree-compile"), source, *flags_for("gfx950", ())], text=True)
    for count, code in (0, 0), (1, 1):
        (dump := tmp_path / "dump.mlir").write_text(text.replace("wait.asyncmark 0", f"wait.asyncmark {count}"))
        check(source, "--against", str(dump), code=code)


def test_a_kernel_past_the_limit_is_refused(check, tmp_path):
    (large := tmp_path / "large.mlir").write_text((SAMPLES / "matmul_f16.mlir").read_text().replace("128", "65536"))
    assert "more than the limit" in check(large, "--target", "gfx950", code=3)["message"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "needs --target"),
        (["--target", "gfx950", "--pipeline", "cpu"], "--pipeline does not apply"),
        (["--target", "gfx950", "--", "--no-such-flag"], "does not accept these flags"),
    ],
)
def test_bad_options_get_a_message(check, arguments, said):
    assert said in check(SAMPLES / "softmax.mlir", *arguments, code=2)


@pytest.mark.parametrize(
    ("name", "edit"), [("matmul_f16", "/rocdl.s.barrier/d"), ("softmax", "s/dppCtrl = 177/dppCtrl = 228/")]
)
def test_a_fault_of_the_last_pass_is_placed_there(tool, mxfuzz, name, edit):
    Path("broken").write_text(f"#!/bin/sh\n{tool('iree-compile')} \"$@\" | sed '{edit}'\n")
    Path("broken").chmod(0o755)
    found = mxfuzz.json("check", SAMPLES / f"{name}.mlir", "--compiler", "./broken", "--target", "gfx950", code=1)
    assert "Stage: right before iree-convert-to-rocdl, and wrong after it." in found["results"][0]["message"]


def test_a_fault_on_tensors_is_placed_before_dispatches_are_formed(tool, mxfuzz):
    Path("kernel.mlir").write_text(Recipe("matmul", "f32", 2, 2, 2, epilogue="bias").text())
    real = tool("iree-compile")
    reads = f'case "$*" in *compile-to=input*) exec {real} "$@";; esac'
    Path("broken").write_text(f'#!/bin/sh\n{reads}\nsed s/arith.addf/arith.subf/ | {real} "$@"\n')
    Path("broken").chmod(0o755)
    found = mxfuzz.json("check", "kernel.mlir", "--compiler", "./broken", "--target", "gfx942", code=1)
    assert "Stage: wrong already after global-optimization" in found["results"][0]["message"]


CLAMPED_QUOTIENT = """
func.func @clamped(%x: tensor<64xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %limit = arith.constant dense<448.0> : tensor<64xf32>
  %quotient = arith.divf %x, %y : tensor<64xf32>
  %clamped = arith.minimumf %quotient, %limit : tensor<64xf32>
  return %clamped : tensor<64xf32>
}
"""


def test_a_gpu_may_ignore_a_computed_nan_in_a_minimum_and_a_function_that_fails_spoils_no_other(tool, tmp_path):
    file = tmp_path / "two.mlir"
    file.write_text(CLAMPED_QUOTIENT + "func.func @fp4(%x: tensor<8xf4E2M1FN>) -> tensor<8xf4E2M1FN> {\n")
    file.write_text(file.read_text() + "  return %x : tensor<8xf4E2M1FN>\n}\n")
    command = ["check", str(file), "--compiler", tool("iree-compile"), "--target", "gfx950", "--json"]
    results = json.loads(CliRunner().invoke(main, command).stdout)["results"]
    assert {r["function"]: r["verdict"] for r in results} == {"clamped": "agrees", "fp4": "unsupported"}
