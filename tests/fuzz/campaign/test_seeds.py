"""`--seeds`, on a build with a fault that only a mutant of the test meets."""

import json
from pathlib import Path

import pytest

ROUNDING = """// RUN: mlir-opt %s --arith-expand | FileCheck %s
func.func @round_up(%a: i32, %b: i32) -> i32 {
  %0 = arith.ceildivui %a, %b : i32
  return %0 : i32
}
"""
# The unknown call keeps the function from being judged without its context.
LOGGED = """// RUN: mlir-opt %s --arith-expand
func.func private @log(i16)
func.func @f(%a: i16, %b: i16, %c: i16) {
  %0 = arith.ceildivui %a, %b : i16
  %1 = arith.muli %c, %c : i16
  func.call @log(%0) : (i16) -> ()
  func.call @log(%1) : (i16) -> ()
  return
}
"""
UNTOUCHED = "// RUN: mlir-opt %s --lower-affine\nfunc.func @f(%a: i8) -> i8 {\n  return %a : i8\n}\n"
COUNTED = ("--programs", 64, "--seed", 1, "--jobs", 1, "--no-corpus")


@pytest.fixture
def tests(mxfuzz):
    Path("test").mkdir()
    Path("test/rounding.mlir").write_text(ROUNDING)
    Path("test/untouched.mlir").write_text(UNTOUCHED)
    Path("test/no_run_line.mlir").write_text(ROUNDING.partition("\n")[2])
    return "test"


@pytest.fixture
def wrong_unless_i32(wrapper):
    return wrapper("bad-opt", "arith-expand", """$real "$@" | sed -E '/i32/! s/"arith.divui"/"arith.remui"/'""")


def test_a_mutant_finds_a_fault_that_its_seed_misses(mxfuzz, tests, tool, wrong_unless_i32):
    assert mxfuzz.verdicts("check", "test/rounding.mlir", "--compiler", wrong_unless_i32) == ["agrees"]
    summary = mxfuzz.json("run", "--seeds", tests, "--compiler", wrong_unless_i32, *COUNTED, code=1)
    assert list(summary["pipelines"]) == ["test/rounding.mlir:1"]
    assert sorted(summary["seeds_left_out"]) == ["test/no_run_line.mlir", "test/untouched.mlir:1"]
    assert summary["verdicts"]["agrees"] + summary["verdicts"]["divergent"] > summary["counts"]["mutants"] / 2
    case = next(finding["path"] for finding in summary["findings"] if finding["ops"] == ["arith.ceildivui"])
    mxfuzz("repro", case, "--compiler", wrong_unless_i32, code=1)
    mxfuzz("repro", case, "--compiler", tool("mlir-opt-22"))


def test_a_gate_takes_seeds(mxfuzz, tests, tool, wrong_unless_i32):
    builds = "--base", tool("mlir-opt-22"), "--head", wrong_unless_i32
    assert mxfuzz.json("gate", *builds, "--seeds", tests, *COUNTED, code=1)["findings"]


def test_a_fault_that_needs_its_context_is_reduced_saved_and_replayed(mxfuzz, tool, wrapper):
    Path("logged.mlir").write_text(LOGGED)
    drops_calls = wrapper("bad-opt", "arith-expand", """$real "$@" | sed '/"func.call"/d'""")
    summary = mxfuzz.json("run", "--seeds", "logged.mlir", "--compiler", drops_calls, *COUNTED, "--programs", 2, code=1)
    case = Path(summary["findings"][0]["path"])
    assert summary["findings"][0]["ops"] == ["func.call"] and json.loads((case / "case.json").read_text())["in_context"]
    assert mxfuzz.verdicts("repro", case, "--compiler", drops_calls, code=1) == ["divergent"]
    mxfuzz("repro", case, "--compiler", tool("mlir-opt-22"))
    mxfuzz("report", "mxfuzz-out", code=1)
    saved = mxfuzz.json("check", "logged.mlir", "--compiler", drops_calls, "--out", "checked", code=1)["findings"]
    assert [finding["id"] for finding in saved] == [case.name]


def test_seeds_that_the_passes_never_change_do_not_pass(mxfuzz, tests, tool):
    summary = mxfuzz.json("run", "--seeds", "test/untouched.mlir", "--compiler", tool("mlir-opt-22"), *COUNTED, code=3)
    assert "test/untouched.mlir:1" in summary["doubt"]


def test_bad_seeds_are_refused(mxfuzz, tests, tool):
    run = "run", "--compiler", tool("mlir-opt-22"), "--jobs", 1, "--seeds"
    assert "no such file" in mxfuzz.refusal(*run, "missing")
    assert "no passes to check" in mxfuzz.refusal(*run, "test/no_run_line.mlir")
    assert "--profile" in mxfuzz.refusal(*run, tests, "--profile", "integers")
