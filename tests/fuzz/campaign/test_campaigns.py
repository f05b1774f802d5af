import json
import operator
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from importlib import resources
from pathlib import Path

import pytest
from click.testing import CliRunner

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.fuzz.campaign import folder, runner
from mxfuzz.fuzz.campaign.causes import Search
from mxfuzz.fuzz.campaign.evidence import Evidence
from mxfuzz.fuzz.campaign.summary import Summary
from mxfuzz.fuzz.cases.store import load_case
from mxfuzz.fuzz.cli import main
from mxfuzz.fuzz.common.fingerprints import build_fingerprint
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.triage.case import Known

FAULTY = ("--compiler", "builtin", "--pipeline", "gfx950-unguarded", "--profile", "scaling", "--no-corpus")
CAMPAIGN = ("run", *FAULTY, "--seed", 1, "--programs", 24)
_plain = {}


def outcome(document):
    return {finding["id"] for finding in document["findings"]}, document["verdicts"], document["inputs"]


def saved(out="mxfuzz-out"):
    path = Path(out, "summary.json")
    return json.loads(path.read_text()) if path.exists() else {}


@pytest.fixture
def plain(mxfuzz):
    """The outcome on one worker, undisturbed."""
    if not _plain:
        _plain.update(mxfuzz.json(*CAMPAIGN, "--jobs", 1, "--out", "plain", code=1))
    return outcome(_plain)


def test_jobs_do_not_change_the_findings(mxfuzz, plain):
    assert plain[0] and outcome(mxfuzz.json(*CAMPAIGN, "--jobs", 2, code=1)) == plain


def test_four_shards_merge_into_the_whole_campaign(mxfuzz, plain):
    for shard in "1234":
        CliRunner().invoke(main, list(map(str, (*CAMPAIGN, "--jobs", 1, "--shard", f"{shard}/4", "--out", shard))))
    assert outcome(mxfuzz.json("report", *"1234", "--out", "all.html", code=1)) == plain
    assert "scaling" in Path("all.html").read_text()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_campaign_resumes_with_nothing_lost(mxfuzz, plain, stop):
    rng = random.Random(int(stop))
    for ready in saved, saved, lambda: saved()["done"]:
        process = mxfuzz.start(*CAMPAIGN, "--jobs", 1, "--resume")
        mxfuzz.wait_until(lambda: process.poll() is not None or (len(mxfuzz.processes()) > 1 and ready()))  # noqa: B023
        time.sleep(rng.uniform(0, 1))
        before = set(Path("mxfuzz-out").glob("findings/[!.]*"))
        # A terminal sends Ctrl-C to the whole group.
        if process.poll() is None:
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert "Traceback" not in process.communicate()[1]
        mxfuzz.wait_until(lambda: not mxfuzz.processes())
        assert before <= {finding.path for finding in folder.load(Path("mxfuzz-out"))[0].findings.values()}
        if process.returncode == 1:
            break
    assert outcome(mxfuzz.json(*CAMPAIGN, "--jobs", 1, "--resume", code=1)) == plain
    assert "seed 1, not 2" in mxfuzz.refusal("run", *FAULTY, "--seed", 2, "--resume")


def test_a_failed_write_is_reported_and_the_campaign_resumes(mxfuzz, plain):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    said = mxfuzz.apart(*CAMPAIGN, "--jobs", 1, code=2, preexec_fn=no_room)
    assert "File too large" in said and "mxfuzz-out/" in said
    assert outcome(mxfuzz.json(*CAMPAIGN, "--jobs", 1, "--resume", code=1)) == plain


def test_a_dead_worker_loses_nothing_and_a_second_campaign_is_refused(mxfuzz, plain):
    process = mxfuzz.start(*CAMPAIGN, "--jobs", 1, "--json")
    mxfuzz.wait_until(lambda: saved().get("done"))
    process.send_signal(signal.SIGSTOP)
    try:
        assert "another campaign" in mxfuzz.refusal(*CAMPAIGN)
        (worker,) = (pid for pid, line in mxfuzz.processes().items() if "spawn_main" in line)
        os.kill(worker, signal.SIGKILL)
    finally:
        process.send_signal(signal.SIGCONT)
    assert outcome(json.loads(process.communicate()[0])) == plain


def test_a_second_night_knows_what_was_accepted(mxfuzz):
    first = mxfuzz.json(*CAMPAIGN, "--jobs", 1, code=1)
    accepted = mxfuzz.json("accept", "mxfuzz-out", "--known", "known", "--reason", "on purpose")["accepted"]
    assert {entry["name"] for entry in accepted} == outcome(first)[0]
    second = mxfuzz.json(*CAMPAIGN, "--jobs", 1, "--known", "known")
    assert outcome(second) == outcome(first) and not second["fixed"]
    assert all(finding["reason"] == "on purpose" and finding["hits"] for finding in second["findings"])
    assert outcome(saved("mxfuzz-out/previous-1")) == outcome(first)
    assert set(mxfuzz.verdicts("repro", "mxfuzz-out", "--compiler", "builtin", code=1)) == {"divergent"}


def test_accepting_the_rest_of_a_campaign_keeps_an_earlier_reason(mxfuzz):
    first, *rest = mxfuzz.json(*CAMPAIGN, "--jobs", 1, code=1)["findings"]
    assert "--reason is empty" in mxfuzz.refusal("accept", first["path"], "--known", "known", "--reason", " ")
    mxfuzz("accept", first["path"], "--known", "known", "--reason", "its own", "--link", "https://example.org/1")
    accepted = mxfuzz.json("accept", "mxfuzz-out", "--known", "known", "--reason", "the rest")["accepted"]
    assert rest and {entry["name"] for entry in accepted} == {finding["id"] for finding in rest}
    assert load_case(Path("known", first["id"])).known == Known("its own", "https://example.org/1")
    mxfuzz("accept", Path(first["path"], "case.json"), rest[0]["path"], "--known", "known", "--reason", "by name")
    assert load_case(Path("known", first["id"])).known == Known("by name")


def test_a_resumed_campaign_knows_what_was_accepted_and_remembers_the_folder(mxfuzz):
    first = mxfuzz(*CAMPAIGN, "--jobs", 1, "--resume", code=1)
    assert "no campaign to resume" in first.stderr
    mxfuzz("accept", "mxfuzz-out", "--known", "known", "--reason", "on purpose")
    for options in ("--known", "known"), ():
        resumed = mxfuzz.json("run", "--compiler", "builtin", "--resume", *options)
        assert {finding["reason"] for finding in resumed["findings"]} == {"on purpose"}
        assert (saved()["plan"]["known"], saved()["plan"]["no_corpus"]) == (["known"], True)
    mxfuzz("report", "mxfuzz-out")


def test_a_report_that_lacks_a_shard_cannot_tell(mxfuzz):
    sound = ("--compiler", "builtin", "--pipeline", "gfx950", "--profile", "scaling", "--programs", 8, "--jobs", 1)
    for shard in "012":
        mxfuzz("run", *sound, "--seed", 1, "--shard", f"{shard}/2", "--out", shard)
    mxfuzz("report", "1", "2")
    assert mxfuzz.json("report", "0", "2", code=3)["doubt"] == "the folders lack 1 shard of the campaign"


def test_a_new_symptom_fails_and_names_the_known_case_at_its_site_until_the_site_is_accepted(mxfuzz, tool):
    night = (
        "--compiler",
        tool("mlir-opt-22"),
        "--no-corpus",
        "--profile",
        "conversions",
        "--seed",
        1,
        "--programs",
        60,
    )
    flags = ("--jobs", 1, "--", "--arith-expand=include-f4e2m1=true")
    first = mxfuzz.json("run", *night, *flags, code=1)["findings"]
    sign, tie = (next(f for f in first if words in f["title"]) for words in ("wrong sign", "on a tie"))
    mxfuzz("accept", sign["path"], "--known", "known", "--reason", "a lost sign")
    second = mxfuzz.json("run", *night, "--known", "known", "--markdown", "out.md", *flags, code=1)["findings"]
    hints = {finding["id"]: finding["resembles"] for finding in second}
    assert hints[tie["id"]] == {"id": sign["id"], "reason": "a lost sign"} and hints[sign["id"]] is None
    mxfuzz("report", "mxfuzz-out", "--out", "out.html", code=1)
    assert all(f"{sign['id']}: a lost sign" in Path(name).read_text() for name in ("out.md", "out.html"))
    assert {site["site"]: site["state"] for site in saved()["sites"]}["F4E2M1TruncFOpConverter"] == "new symptom"
    mxfuzz("accept", Path("known", sign["id"]), "--known", "known", "--reason", "all of it", "--site")
    CliRunner().invoke(main, list(map(str, ("run", *night, "--known", "known", *flags))))
    assert {site["site"]: site["state"] for site in saved()["sites"]}["F4E2M1TruncFOpConverter"] == "known"


def test_passes_that_change_nothing_cannot_tell(mxfuzz):
    args = ("--compiler", "builtin", "--pipeline", "tiles", "--profile", "integers", "--programs", 8, "--jobs", 1)
    assert "next to nothing" in mxfuzz.json("run", *args, code=3)["doubt"]


def test_a_timed_campaign_starts_one_batch_when_its_time_is_up_and_resumes_after_it(mxfuzz):
    for done in [0], [1]:
        CliRunner().invoke(main, ["run", *FAULTY, "--time", "0.001s", "--jobs", "2", "--resume"])
        assert saved()["done"] == done


def test_a_bug_of_ours_in_a_batch_is_shown_and_forbids_a_pass(capsys):
    summary = Summary("run", {}, 0, {"p": []})
    summary.tally.evidence["p"] = Evidence(1000, 1000)
    assert summary.exit == 0
    summary.tally.add(runner._run(None).tally)
    assert summary.exit == 3 and "Traceback" in capsys.readouterr().err


def test_a_complaint_about_a_program_that_we_made_does_not_end_the_campaign(tmp_path, monkeypatch, capsys):
    def complain(*arguments):
        raise InputError("no such value")

    monkeypatch.setattr(Search, "run", complain)
    compiler = find_compiler("builtin")
    campaign = runner.Campaign(runner.Plan(1, None, 8), compiler, stock_pipelines(compiler)[:1], tmp_path)
    batch = next(campaign.planner(remote=False).counted(8))
    assert runner._run(batch).tally.counts["internal_errors"] == 1
    assert "no such value" in capsys.readouterr().err


@pytest.fixture
def cluster(mxfuzz):
    """A scheduler on loopback. Gives its address, and a function that starts a worker."""
    pytest.importorskip("distributed")
    started = []

    def start(*args, **settings):
        common = ("--scheduler-file", "dask.json", "--host", "127.0.0.1", "--no-dashboard")
        command = [sys.executable, "-m", "dask", *args, *common, "--dashboard-address", "127.0.0.1:0"]
        started.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, **settings))
        return started[-1]

    def join(**settings):
        from distributed import Client

        worker = start("worker", "--no-nanny", "--nthreads", "1", **settings)
        with Client(scheduler_file="dask.json", set_as_default=False) as client:
            client.wait_for_workers(sum(process.poll() is None for process in started) - 1, timeout=120)
            return worker, client.scheduler.address

    try:
        start("scheduler", "--port", "0")
        yield join
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_dask_gives_the_same_findings_though_a_worker_dies(mxfuzz, plain, cluster):
    (victim, address), _ = cluster(), cluster()
    process = mxfuzz.start(*CAMPAIGN, "--scheduler", address, "--json")
    mxfuzz.wait_until(lambda: saved().get("done") or process.poll() is not None)
    victim.kill()
    out, err = process.communicate(timeout=300)
    assert process.returncode == 1 and outcome(json.loads(out)) == plain, err


def test_losing_the_last_dask_worker_ends_the_campaign_in_doubt(mxfuzz, cluster, monkeypatch):
    worker, address = cluster()
    monkeypatch.setattr("mxfuzz.fuzz.common.cluster._PATIENCE_SECONDS", 3)
    monkeypatch.setattr(runner.Campaign, "_absorb", lambda *arguments: worker.kill())
    sound = ("--compiler", "builtin", "--pipeline", "gfx950", "--profile", "scaling", "--no-corpus")
    result = mxfuzz("run", *sound, "--programs", 80, "--scheduler", address, code=3)
    assert "has had no worker" in result.stderr and "stopped before its end" in result.stdout


def test_a_task_that_kills_dask_workers_runs_twice_and_no_more(mxfuzz, cluster):
    workers = [cluster() for _ in range(3)]
    with Workers(scheduler=workers[0][1]) as pool:
        assert list(pool.map(os._exit, iter([1]))) == [(1, None)]
        assert list(pool.map(abs, iter([-2]))) == [(-2, 2)]
    assert [worker.poll() for worker, _ in workers].count(None) == 1


def test_a_dask_worker_with_other_code_is_refused_at_the_start_and_left_out_later(mxfuzz, cluster, capsys):
    shutil.copytree(resources.files("mxfuzz"), "other/mxfuzz", ignore=shutil.ignore_patterns("corpus"))
    with Path("other/mxfuzz/oracles/compare.py").open("a") as file:
        file.write("CHANGED = True\n")
    _, address = cluster()
    with Workers(scheduler=address) as pool:
        cluster(env=os.environ | {"PYTHONPATH": str(Path("other").absolute())})
        assert len({pid for _, pid in pool.map(operator.call, iter([os.getpid] * 6))}) == 1
    assert "other mxfuzz code" in capsys.readouterr().err
    assert "other mxfuzz code" in mxfuzz(*CAMPAIGN, "--scheduler", address, code=2).stderr


def test_a_dask_worker_with_another_build_of_the_same_version_is_refused(mxfuzz, tool, wrapper, cluster):
    tool("mlir-opt-22")
    wrapper("mlir-opt-22", "--cse", "exit 1")
    _, address = cluster(env=os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    args = ("run", "--compiler", "mlir-opt-22", "--scheduler", address, "--programs", 8, "--no-corpus", "--", "--cse")
    assert "another build of mlir-opt-22" in mxfuzz(*args, code=2).stderr


def test_a_fingerprint_covers_the_tool_behind_a_wrapper(tool, tmp_path):
    script, inner = tmp_path / "wrapper", tmp_path / "my-opt"
    script.write_text(f'#!/bin/sh\nexec {inner} "$@"\n')
    script.chmod(0o755)
    inner.symlink_to(tool("mlir-opt-22"))
    compiler = find_compiler(str(script))
    before = build_fingerprint(compiler)
    assert compiler.features and build_fingerprint(compiler) == before
    inner.unlink()
    inner.symlink_to(tool("mlir-opt-19"))
    assert build_fingerprint(compiler) != before


def test_a_dask_worker_with_another_compiler_is_refused(mxfuzz, tool, cluster):
    tool("mlir-opt-22")
    Path("mlir-opt-22").symlink_to(tool("mlir-opt-19"))
    _, address = cluster(env=os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    args = ("run", "--compiler", "mlir-opt-22", "--scheduler", address, "--programs", 8, "--no-corpus", "--", "--cse")
    assert "another version of mlir-opt-22: LLVM 19" in mxfuzz.apart(*args, code=2)
