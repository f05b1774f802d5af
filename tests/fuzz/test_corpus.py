"""The shipped corpus, replayed on each build that a case names."""

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.fuzz.campaign.batch import Job
from mxfuzz.fuzz.campaign.recall import Recall, concerns, run_recall
from mxfuzz.fuzz.cases.known import CORPUS, is_builtin
from mxfuzz.fuzz.cases.replay import replay
from mxfuzz.fuzz.cases.store import case_folders, load_case


@pytest.fixture(scope="module")
def corpus():
    return {folder.name: load_case(folder) for folder in case_folders(CORPUS)}


def test_every_case_has_a_reason(corpus):
    assert len(corpus) > 26 and all(case.known.reason for case in corpus.values())


@pytest.mark.parametrize("major", [19, 22])
def test_each_case_fails_just_where_it_is_said_to(corpus, tool, major):
    cases = {name: case for name, case in corpus.items() if major in (*case.known.wrong_on, *case.known.right_on)}
    results = replay(list(cases.values()), find_compiler(tool(f"mlir-opt-{major}"), timeout=2))
    failing = {name: result.verdict for name, result in zip(cases, results, strict=True) if result.verdict.is_finding}
    assert failing == {name: case.signature.verdict for name, case in cases.items() if major in case.known.wrong_on}


@pytest.mark.parametrize("major", [19, 22])
def test_no_stock_build_is_worse_than_a_case_of_an_older_one(corpus, tool, major):
    """A campaign would report that as new, every night. Such a case is shipped without its `lowered.mlir`."""
    compiler = find_compiler(tool(f"mlir-opt-{major}"))
    job = Job(f"corpus {major}", compiler, None, 0, None, (), None, None, remote=False)
    pipelines = stock_pipelines(compiler)
    cases = tuple(case for case in corpus.values() if case.lowered and concerns(case, pipelines))
    assert cases and not [case.signature.title for case in run_recall(Recall(job, cases)).findings.cases]


def test_the_deliberate_faults_of_the_built_in_compiler_replay(corpus):
    cases = [case for case in corpus.values() if is_builtin(case.compiler_version)]
    assert {case.signature.pass_name for case in cases} == {"convert-arith-to-amdgpu", "convert-vector-to-rocdl"}
    assert {result.verdict for result in replay(cases, find_compiler("builtin"))} == {"divergent"}
