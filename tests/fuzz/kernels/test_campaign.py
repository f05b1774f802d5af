"""Generated kernels, and their findings as cases."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from mxfuzz.compiler.discover import find_iree_compile
from mxfuzz.compiler.ir.ops import functions
from mxfuzz.fuzz.cases.corpus import corpus_cases
from mxfuzz.fuzz.kernels.campaign import Task, run_task
from mxfuzz.fuzz.kernels.checking import kernel_semantics
from mxfuzz.fuzz.kernels.programs import Recipe, draw

MXFP8 = Recipe("scaled", "f8E5M2", 2, 2, 128, epilogue="bias")


@pytest.fixture(scope="module")
def task(tool):
    return Task(MXFP8, find_iree_compile(tool("iree-compile")), None, kernel_semantics("gfx950", ()), (), frozenset())


def test_generated_kernels_and_their_reductions_are_valid(task):
    drawn = [draw(random.Random(seed), target) for seed in range(40) for target in ("gfx950", "gfx942", "cpu")]
    recipes = [*drawn, *(smaller for recipe in drawn[:15] for smaller in recipe.smaller())]
    text = "".join(recipe.text().replace("@f(", f"@f{number}(") for number, recipe in enumerate(recipes))
    assert len(list(functions(task.compiler.read(text.encode(), "kernels")))) == len(recipes)


def test_a_finding_is_reduced_to_a_one_hot_input_and_is_the_shipped_one(task):
    case = run_task(task).case
    assert "bias" not in case.printed and "One-hot input" in case.message
    assert case.signature in {known.signature for known in corpus_cases({"iree-compile"})}


def test_a_fault_that_base_has_too_is_no_regression(task):
    assert run_task(replace(task, base=task.compiler)).signature is None


def test_a_head_that_drops_barriers_is_a_regression(task, tmp_path):
    (head := tmp_path / "head").write_text(f'#!/bin/sh\n{task.compiler.path} "$@" | grep -v rocdl.s.barrier\n')
    head.chmod(0o755)
    gate = replace(task, recipe=Recipe("matmul", "f16", 64, 64, 128), compiler=find_iree_compile(str(head)))
    signature = gate.outcome(gate.recipe, gate.compiler).signature
    assert signature.symptom.error == "a race in LDS, read after write"
    assert run_task(replace(gate, base=task.compiler, seen=frozenset([signature]))).signature == signature


@pytest.mark.parametrize("command", [("run", "--compiler"), ("gate", "--base", "iree-compile", "--head")])
def test_a_short_campaign_passes_and_can_be_reported(task, mxfuzz, command):
    options = "--target", "gfx1201", "--programs", 1, "--seed", 3, "--jobs", 1
    assert mxfuzz.json(*command, "iree-compile", *options)["verdicts"] == {"agrees": 1}
    assert mxfuzz.json("report", "mxfuzz-out")["programs"] == 1


def test_a_saved_case_replays_on_its_target_and_can_be_accepted(task, mxfuzz):
    Path("kernel.mlir").write_text(replace(MXFP8, m=4).text())
    mxfuzz("check", "kernel.mlir", "--compiler", "iree-compile", "--target", "gfx950", "--out", "out", code=1)
    assert "-> tensor<2x2xf32>" in next(Path("out").rglob("repro.mlir")).read_text()
    mxfuzz("accept", "out", "--known", "known", "--reason", "reported")
    assert mxfuzz.verdicts("repro", "known", code=1) == ["divergent"]
    assert mxfuzz.verdicts("repro", "known", "--target", "cpu") == ["agrees"]
    assert mxfuzz.verdicts("repro", "known", "--compiler", "builtin", code=3) == ["rejected"]
