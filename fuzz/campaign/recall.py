"""Known cases at the start of a campaign or a gate."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from mxfuzz.compiler.interface import Compiler, Failure, Flags
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import parse_passes
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.batch import BatchResult, Job, WorkerState, close, input_errors_are_our_bugs, worker_state
from mxfuzz.fuzz.campaign.causes import Budget, Causes, Search
from mxfuzz.fuzz.cases.confirm import confirm
from mxfuzz.fuzz.cases.known import applies, llvm_major
from mxfuzz.fuzz.cases.replay import compile_cases, respelled, verdict_on
from mxfuzz.fuzz.judging.selection import can_run
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.triage import Triage


@dataclass(frozen=True)
class Recall:
    job: Job
    cases: tuple[Case, ...]


def concerns(case: Case, pipelines: list[Pipeline]) -> bool:
    return any(step.name == case.signature.pass_name for pipeline in pipelines for step in parse_passes(pipeline.flags))


def recall_order(case: Case) -> tuple[bool, bool, Flags]:
    """A team's own cases, which name no versions, come first. Crashes and hangs are slow, and come last."""
    return bool(case.known and case.known.wrong_on), case.counterexample is None, case.flags


def _note(causes: Causes, case: Case) -> None:
    causes.cases.append(case)
    causes.hits[case.signature.id] += 1


def _against_record(bench: WorkerState, cases: list[Case], harvest: BatchResult) -> None:
    """A known case is fixed, as it was, or wrong on inputs that the output saved with it got right.

    The last is a new fault behind a known signature. Builds older than the case say nothing about either.
    """
    version = bench.compiler.version
    major = llvm_major(version) or 0
    cases = [case for case in cases if applies(case, version) and (llvm_major(case.compiler_version) or 0) <= major]
    for case, target in zip(cases, compile_cases(cases, bench.compiler.with_short_timeout()), strict=True):
        lowered = Lowered(case.program, target, case.semantics)
        now = verdict_on(case, lowered).verdict
        compiles_now = not case.counterexample and isinstance(target, Program)
        if now.passes or (compiles_now and not case.intermittent):
            _note(harvest.fixed, case)
        since = Lowered(case.program, target, case.semantics.under(bench.job.readings), case.lowered)
        if case.lowered and since.comparable and isinstance(target, Program):
            result = since.judge(0)[0]
            if result.verdict is Verdict.DIVERGENT and not result.readings:
                error = f"wrong where the known case {case.signature.id} was right"
                signature = replace(case.signature, readings=(), error=error, input_class="", culprit=None)
                worse = Case(
                    signature, case.program, case.flags, since.semantics, version, result.counterexample, lowered=target
                )
                _note(harvest.findings, *confirm([worse], bench.compiler))


def _search(
    case: Case, triage: Triage, compiler: Compiler, target: Program | Failure, baseline: Program | Failure
) -> Causes:
    """Why `target` fails on the case, if `baseline` does not."""
    lowered, comparison = Lowered(case.program, target, triage.subject.semantics, baseline), None
    fails = lowered.failure is not None
    if lowered.comparable and case.counterexample:
        result, comparison = lowered.judge(case.counterexample.arrays())
        if result.verdict is not Verdict.DIVERGENT:
            result, comparison = lowered.judge(0)
        fails = result.verdict is Verdict.DIVERGENT
    return Search(triage, Budget(), compiler).run([(lowered, comparison)]) if fails else Causes()


def _against_base(bench: WorkerState, cases: list[Case], harvest: BatchResult) -> None:
    assert bench.base
    shared = bench.compiler.features & bench.base.features
    cases = [replace(case, flags=respelled(case.flags, shared)) for case in cases]
    cases = [case for case in cases if can_run(case.flags, shared)]
    outcomes = [compile_cases(cases, compiler.with_short_timeout()) for compiler in (bench.compiler, bench.base)]
    for case, head, base in zip(cases, *outcomes, strict=True):
        pipeline = Pipeline("corpus", case.flags, target=case.semantics.target, readings=case.semantics.readings)
        harvest.findings.add(_search(case, bench.triage(pipeline), bench.compiler, head, base))
        harvest.fixed.add(_search(case, bench.triage(pipeline, fixes=True), bench.base, base, head))


def run_recall(recall: Recall) -> BatchResult:
    started, bench, harvest = time.monotonic(), worker_state(recall.job), BatchResult()
    replay = _against_base if bench.base else _against_record
    with input_errors_are_our_bugs():
        replay(bench, list(recall.cases), harvest)
    return close(harvest, started)
