"""Replays the known cases at the start of a campaign or a gate."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import parse_passes
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.batch import BatchResult, Job, WorkerState, close, input_errors_are_our_bugs, worker_state
from mxfuzz.fuzz.campaign.causes import Budget, Causes, Search, cpu_seconds
from mxfuzz.fuzz.cases.confirm import confirm
from mxfuzz.fuzz.cases.identify import Identifier
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.replay import compile_cases, respelled, verdict_on
from mxfuzz.fuzz.cases.versions import applies, llvm_major
from mxfuzz.fuzz.judging.selection import can_run
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.symptoms import Symptom


@dataclass(frozen=True)
class Recall:
    job: Job
    cases: tuple[Case, ...]


def cases_to_replay(known: KnownCases, pipelines: Sequence[Pipeline]) -> list[Case]:
    """The cases that were found in these passes. A team's own come first, and slow crashes and hangs last."""
    passes = {step.name for pipeline in pipelines for step in parse_passes(pipeline.flags)}
    cases = [case for case in known.of_passes(*passes) if case.signature.pass_name in passes]
    return sorted(cases, key=lambda c: (bool(c.known and c.known.wrong_on), c.counterexample is None, c.flags))


def _note(causes: Causes, case: Case) -> None:
    causes.cases.append(case)
    causes.hits[case.signature.id] += 1


def _against_record(worker: WorkerState, cases: list[Case], outcome: BatchResult) -> None:
    """Find the known cases that are fixed, and those that are now wrong where their saved output is right.

    The second is a new fault behind a known one. A build that is older than the case says nothing about either.
    """
    version = worker.compiler.version
    major = llvm_major(version) or 0
    cases = [case for case in cases if applies(case, version) and (llvm_major(case.compiler_version) or 0) <= major]
    for case, target in zip(cases, compile_cases(cases, worker.compiler.with_short_timeout()), strict=True):
        now = verdict_on(case, Lowered(case.program, target, case.semantics)).verdict
        compiles_now = not case.counterexample and isinstance(target, Program)
        if now.passes or (compiles_now and not case.intermittent):
            _note(outcome.fixed, case)
        since = case.as_judged(Lowered(case.program, target, case.semantics.under(worker.job.readings), case.lowered))
        if case.lowered and since.comparable and isinstance(target, Program):
            result = since.judge(0)[0]
            if result.verdict is Verdict.DIVERGENT and not result.readings:
                symptom = Symptom(error=f"wrong where the known case {case.signature.id} was right")
                signature = replace(case.signature, symptom=symptom, saved_id="")
                worse = Case(
                    signature, case.program, case.flags, since.semantics, version, result.counterexample, lowered=target
                )
                worse = replace(worse, in_context=case.in_context)
                accepted = (other for other in worker.job.known.team if other.signature.symptom == symptom)
                _note(outcome.findings, next(accepted, None) or confirm([worse], worker.compiler)[0])


def _search(
    case: Case, identifier: Identifier, compiler: Compiler, target: Program | Failure, baseline: Program | Failure
) -> Causes:
    """Find the causes of `target`'s failure on the case, if `baseline` does not fail."""
    lowered = case.as_judged(Lowered(case.program, target, identifier.triage.subject.semantics, baseline))
    fails, comparison = lowered.failure is not None, None
    if lowered.comparable and case.counterexample:
        result, comparison = lowered.judge(case.counterexample.arrays())
        if result.verdict is not Verdict.DIVERGENT:
            result, comparison = lowered.judge(0)
        fails = result.verdict is Verdict.DIVERGENT
    return Search(identifier, Budget(), compiler).run([(lowered, comparison)]) if fails else Causes()


def _against_base(worker: WorkerState, cases: list[Case], outcome: BatchResult) -> None:
    assert worker.base
    shared = worker.compiler.features & worker.base.features
    cases = [replace(case, flags=respelled(case.flags, shared)) for case in cases]
    cases = [case for case in cases if can_run(case.flags, shared)]
    outcomes = [compile_cases(cases, compiler.with_short_timeout()) for compiler in (worker.compiler, worker.base)]
    for case, head, base in zip(cases, *outcomes, strict=True):
        pipeline = Pipeline("corpus", case.flags, target=case.semantics.target, readings=case.semantics.readings)
        outcome.findings.add(_search(case, worker.identifier(pipeline), worker.compiler, head, base))
        outcome.fixed.add(_search(case, worker.identifier(pipeline, fixes=True), worker.base, base, head))


def run_recall(recall: Recall) -> BatchResult:
    started, worker, outcome = time.monotonic(), worker_state(recall.job), BatchResult()
    replay = _against_base if worker.base else _against_record
    before = cpu_seconds()
    with input_errors_are_our_bugs():
        replay(worker, list(recall.cases), outcome)
    outcome.tally.counts["cpu_known"] = int(1e6 * (cpu_seconds() - before))
    return close(outcome, started)
