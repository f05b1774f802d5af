"""The shipped corpus, replayed on each build that a case names."""

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.pipelines.stock import Pipeline, stock_pipelines
from mxfuzz.fuzz.campaign.batch import Job
from mxfuzz.fuzz.campaign.recall import Recall, cases_to_replay, run_recall
from mxfuzz.fuzz.cases.corpus import CORPUS
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.replay import replay
from mxfuzz.fuzz.cases.store import case_folders, load_case
from mxfuzz.fuzz.cases.versions import is_builtin
from mxfuzz.fuzz.report.findings_page import findings_page


@pytest.fixture(scope="module")
def corpus():
    return {folder: load_case(folder) for folder in case_folders(CORPUS)}


def test_every_case_has_a_reason_and_lies_in_the_folder_of_its_site(corpus):
    assert len({case.signature.id for case in corpus.values()}) > 26
    assert all(case.known.reason and at.parent == CORPUS / case.signature.site.id for at, case in corpus.items())


def test_the_page_of_findings_is_that_of_the_corpus():
    command = "python -m mxfuzz.fuzz.report.findings_page > docs/findings.md"
    assert (CORPUS.parent / "docs/findings.md").read_text() == findings_page(), f"run: {command}"


def test_a_reproducer_names_the_tool_that_has_its_passes(corpus):
    iree = [at for at, case in corpus.items() if "iree-" in " ".join(case.flags) and case.tool != "iree-compile"]
    assert iree and all((at / "repro.mlir").read_text().startswith("// RUN: iree-opt %s") for at in iree)
    assert all("\niree-opt repro.mlir" in (at / "report.md").read_text() for at in iree)


def test_the_report_of_a_crash_holds_its_stack(corpus):
    crashes = {at: case for at, case in corpus.items() if case.signature.verdict == "crash"}
    assert sum(bool(case.stack) for case in crashes.values()) > len(crashes) / 2
    assert all((case.stack or "printed no stack") in (at / "report.md").read_text() for at, case in crashes.items())


def test_only_the_cases_of_the_passes_in_use_are_replayed():
    cases = cases_to_replay(KnownCases(corpus=True), [Pipeline("index", ("--convert-index-to-llvm",))])
    assert cases and {case.signature.pass_name for case in cases} == {"convert-index-to-llvm"}


@pytest.mark.parametrize("major", [19, 22])
def test_each_case_fails_just_where_it_is_said_to(corpus, tool, major):
    cases = {name: case for name, case in corpus.items() if major in (*case.known.wrong_on, *case.known.right_on)}
    results = replay(list(cases.values()), find_compiler(tool(f"mlir-opt-{major}"), timeout=2))
    failing = {name: result.verdict for name, result in zip(cases, results, strict=True) if result.verdict.is_finding}
    assert failing == {name: case.signature.verdict for name, case in cases.items() if major in case.known.wrong_on}


@pytest.mark.parametrize("major", [19, 22])
def test_no_stock_build_is_worse_than_a_case_of_an_older_one(tool, major):
    """A campaign would report that as new, every night. Such a case is shipped without its `lowered.mlir`."""
    compiler = find_compiler(tool(f"mlir-opt-{major}"))
    job = Job(f"corpus {major}", compiler, None, 0, None, (), None, None, remote=False)
    pipelines = stock_pipelines(compiler)
    cases = tuple(case for case in cases_to_replay(KnownCases(corpus=True), pipelines) if case.lowered)
    assert cases and not [case.signature.title for case in run_recall(Recall(job, cases)).findings.cases]


def test_the_deliberate_faults_of_the_built_in_compiler_replay(corpus):
    cases = [case for case in corpus.values() if is_builtin(case.compiler_version)]
    assert {case.signature.pass_name for case in cases} == {"convert-arith-to-amdgpu", "convert-vector-to-rocdl"}
    assert {result.verdict for result in replay(cases, find_compiler("builtin"))} == {"divergent"}
