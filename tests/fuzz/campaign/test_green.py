"""Exit code 0 means that every pipeline was checked, to the end of the campaign."""

import json
import random
import shutil
import signal
import time
from itertools import islice
from pathlib import Path

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.stock import Pipeline, stock_pipelines
from mxfuzz.fuzz.campaign import folder, runner
from mxfuzz.fuzz.campaign.folding import only_folded
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.judging.subject import Subject
from mxfuzz.oracles.readings import Semantics

SMALL = ("--seed", 1, "--jobs", 1, "--no-corpus")
SOUND = ("--compiler", "builtin", "--profile", "scaling", *SMALL)
FROZEN = Path(__file__).parents[1] / "frozen"


def saved():
    path = Path("mxfuzz-out/summary.json")
    return json.loads(path.read_text()) if path.exists() else {}


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('$real "$@" --test-pass-failure=gen-diagnostics=true', "head rejects"),
        ('sed \'s/"arith.[a-m][a-z_]*"/"arith.gone"/\' | $real "$@"', "head rejects"),
        ('$real "${@/--arith-emulate-wide-int*/--symbol-dce}"', "next to nothing"),
    ],
    ids=["always fails", "mostly fails", "does nothing"],
)
def test_a_gate_names_the_one_pipeline_that_head_no_longer_runs(mxfuzz, wrapper, script, said):
    sides = ("--base", "mlir-opt-22", "--head", wrapper("head", "arith-emulate-wide-int", script))
    pipelines = ("--pipeline", "canonicalize", "--pipeline", "wide-int", "--profile", "wide-integers")
    doubt = mxfuzz.json("gate", *sides, *SMALL, *pipelines, "--programs", 32, code=3)["doubt"]
    assert said in doubt and "1 pipeline: wide-int" in doubt


@pytest.mark.parametrize("name", ["mlir-opt-19", "mlir-opt-22"])
def test_folding_is_coverage_only_of_passes_whose_job_it_is(tool, name):
    compiler, rng = find_compiler(tool(name)), random.Random(1)
    programs = [
        generate(PROFILES[p], rng, compiler.features)
        for p in ("integers", "ranges", "control", "masks", "launches")
        if PROFILES[p].available(compiler.features)
        for _ in range(10)
    ]

    def changed_and_own(*flags):
        lowered = Subject(compiler, Pipeline("flags", flags), Semantics()).lower(programs)
        changed = {item.source for item in lowered if isinstance(item.target, Program) and not item.unchanged}
        return len(changed), len(changed - only_folded(lowered, compiler, flags))

    greedy, partial, full = "--linalg-generalize-named-ops", "--convert-shape-to-std", "--convert-complex-to-libm"
    for flags in (greedy,), (partial,), (full,), (partial, greedy):
        changed, own = changed_and_own(*flags)
        assert changed and not own, flags
    for flag in "--canonicalize", "--cse", "--sccp":
        changed, own = changed_and_own(flag)
        assert own == changed > 0, flag
    changed, own = changed_and_own("--int-range-optimizations")
    assert own


def test_a_pass_that_only_folds_on_the_way_cannot_tell(mxfuzz, tool):
    args = ("run", "--compiler", tool("mlir-opt-22"), *SMALL, "--profile", "integers", "--programs", 16)
    document = mxfuzz.json(*args, "--out", "idle", "--", "--remove-shape-constraints", code=3)
    assert document["verdicts"]["agrees"] and "--remove-shape-constraints (0 of 16 programs)" in document["doubt"]
    mxfuzz(*args, "--out", "busy", "--", "--cse")
    assert "--remove-shape-constraints" in mxfuzz.json("report", "busy", "idle", code=3)["doubt"]


@pytest.mark.parametrize("command", [("run", "--compiler", "builtin"), ("gate", "--base=builtin", "--head=builtin")])
def test_pipelines_that_no_program_reached_are_named(mxfuzz, command):
    document = mxfuzz.json(*command, *SMALL, "--programs", 3, code=3)
    assert f"pipelines: {', '.join(list(document['pipelines'])[3:])}" in document["doubt"]


def test_stock_pipelines_with_no_work_on_the_chosen_profile_are_left_out(mxfuzz, tool):
    sides = ("--base", tool("mlir-opt-22"), "--head", "mlir-opt-22")
    document = mxfuzz.json("gate", *sides, *SMALL, "--profile", "index", "--programs", 240)
    assert "index" in document["pipelines"] and "gather" not in document["pipelines"]


def test_a_shard_answers_for_its_own_pipelines_and_a_report_for_all(mxfuzz):
    args = ("run", *SOUND, "--pipeline", "gfx950", "--pipeline", "tiles", "--programs", 8)
    assert mxfuzz.json(*args, "--shard", "0/2", "--out", "0")["in_other_shards"] == ["tiles"]
    mxfuzz(*args, "--shard", "1/2", "--out", "1", code=3)
    assert "1 pipeline: tiles" in mxfuzz.json("report", "0", "1", code=3)["doubt"]


def test_a_shard_of_another_campaign_does_not_stand_in_for_a_missing_one(mxfuzz):
    for shard, pipeline in ("0", "gfx950"), ("1", "expand"):
        mxfuzz("run", *SOUND, "--pipeline", pipeline, "--programs", 8, "--shard", f"{shard}/2", "--out", shard)
    assert "lack 2 shards" in mxfuzz.json("report", "0", "1", code=3)["doubt"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_campaign_that_was_cut_short_cannot_tell_until_it_is_resumed(mxfuzz, stop):
    process = mxfuzz.start("run", *SOUND, "--pipeline", "gfx950", "--time", "10m")
    mxfuzz.wait_until(lambda: saved().get("programs"))
    process.send_signal(stop)
    process.communicate()
    assert mxfuzz.json("report", "mxfuzz-out", code=3)["doubt"] == "the campaign was stopped before its end"
    mxfuzz("run", *SOUND, "--resume", "--time", "0.001s")
    mxfuzz("report", "mxfuzz-out")


@pytest.mark.parametrize(
    ("plan", "done", "finished"),
    [({}, 8, True), ({}, 7, False), ({"shard": [1, 2]}, 4, True)]
    + [({"programs": None, "seconds": seconds}, 1, seconds < 1.25) for seconds in (1, 60)],
)
def test_a_folder_that_does_not_say_whether_it_finished_is_judged_by_its_plan(tmp_path, plan, done, finished):
    path = shutil.copytree(FROZEN / "campaign", tmp_path / "campaign") / "summary.json"
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {"plan": document["plan"] | plan, "done": list(range(done))}))
    summary, _ = folder.load(path.parent)
    assert summary.finished == finished and (summary.doubt is None) == finished


def test_triage_waits_for_the_first_round_and_survives_a_stop(mxfuzz):
    compiler, names = find_compiler("builtin"), ("gfx950-unguarded", "gfx950")
    pipelines = [p for name in names for p in stock_pipelines(compiler) if p.name == name]
    plan = runner.Plan(1, 600, pipelines=names, profiles=("scaling",), no_corpus=True)
    campaign = runner.Campaign(plan, compiler, pipelines, Path("mxfuzz-out"))
    planner = campaign.planner(remote=False)
    for batch in islice(campaign._tasks(planner, time.monotonic()), 2):
        campaign._absorb(batch, runner._run(batch), planner)
        campaign.done.add(batch.index)
    campaign.out.mkdir()
    campaign._save()
    assert set(saved()["evidence"]) == set(names) and not saved()["findings"]
    assert "led to no case" in mxfuzz.json("report", "mxfuzz-out", code=3)["doubt"]
    resumed = mxfuzz.json("run", "--compiler", "builtin", "--jobs", 1, "--resume", "--time", "0.001s", code=1)
    assert not saved()["postponed"] and not resumed["counts"].get("unrepeatable")


def test_a_folder_with_no_evidence_for_each_pipeline_resumes(mxfuzz):
    path = Path(shutil.copytree(FROZEN / "campaign", "mxfuzz-out"), "summary.json")
    document = json.loads(path.read_text())
    compilers = {"compiler": runner.describe(find_compiler("builtin"))}
    path.write_text(json.dumps(document | {"compilers": compilers, "done": document["done"][:-2]}))
    resumed = mxfuzz.json("run", "--compiler", "builtin", "--jobs", 1, "--no-corpus", "--resume", code=1)
    assert (resumed["programs"], resumed["finished"], resumed["doubt"]) == (document["programs"] + 2, True, None)
