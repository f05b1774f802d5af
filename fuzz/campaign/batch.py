"""One batch on a worker: generate, compile, compare, and find the causes of what fails."""

from __future__ import annotations

import os
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import Scalar, element_of
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.causes import Budget, Causes, Failing, Search
from mxfuzz.fuzz.campaign.summary import Tally
from mxfuzz.fuzz.common.workers import local_compiler
from mxfuzz.fuzz.generators import PROFILES, generate, single_ops
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.proposals import CONSTANTS
from mxfuzz.fuzz.triage.triage import Triage
from mxfuzz.oracles.compare import Comparison

# What a changed program is worth to the plan, against 1 where the passes brought in new kinds of op. Nearly every pass
# folds ops away and moves constants, in every profile.
_ONLY_REMOVED, _ONLY_CONSTANTS = 0.3, 0.01


@dataclass(frozen=True)
class Job:
    """What all batches of a campaign share. Jobs with one `token` are equal, so a worker keeps its state for them."""

    token: str
    compiler: Compiler = field(compare=False)
    base: Compiler | None = field(compare=False)
    seed: int
    target: str | None
    readings: tuple[str, ...]
    min_ops: int | None
    timeout: float | None
    # On another machine, each compiler is found again by its name.
    remote: bool
    # The ids of the hangs that are known on this compiler.
    hangs: frozenset[str] = frozenset()


class Stream(NamedTuple):
    """A profile's free-form programs, or its enumeration of single ops."""

    profile: str
    # A part of the enumeration, or empty.
    singles: str = ""


class Draw(NamedTuple):
    """`start` is the place in an enumeration. A shard in a timed campaign starts its `share` further on."""

    stream: Stream
    programs: int
    start: int
    share: float


@dataclass(frozen=True)
class Batch:
    """A `survey` only learns which streams the pipeline changes, and is not counted."""

    job: Job
    index: int
    pipeline: Pipeline
    draws: tuple[Draw, ...]
    budget: Budget = field(default_factory=Budget)
    survey: bool = False


@dataclass
class BatchResult:
    tally: Tally = field(default_factory=Tally)
    findings: Causes = field(default_factory=Causes)
    fixed: Causes = field(default_factory=Causes)
    tried: Counter[Stream] = field(default_factory=Counter)
    worth: dict[Stream, float] = field(default_factory=dict)
    # In a gate, the programs on which the builds differ.
    differed: Counter[Stream] = field(default_factory=Counter)
    seconds: float = 0.0


@dataclass
class WorkerState:
    """A worker's state for one job."""

    job: Job
    compiler: Compiler
    base: Compiler | None
    _triages: dict[tuple[Pipeline, bool], Triage] = field(default_factory=dict)

    @property
    def features(self) -> frozenset[str]:
        """Those of base in a gate, so that what head no longer accepts shows."""
        return (self.base or self.compiler).features

    def triage(self, pipeline: Pipeline, fixes: bool = False) -> Triage:
        """With `fixes`, base and head change places."""
        if (pipeline, fixes) not in self._triages:
            head, base = self.compiler.with_short_timeout(), self.base and self.base.with_short_timeout()
            semantics = semantics_of(pipeline, self.job.target, self.job.readings)
            if fixes and base:
                head, base = base, head
            self._triages[pipeline, fixes] = Triage(Subject(head, pipeline, semantics, base))
        return self._triages[pipeline, fixes]

    def examine(
        self, pipeline: Pipeline, lowered: Sequence[Lowered], seeds: Sequence[int], budget: Budget, outcome: BatchResult
    ) -> list[Verdict]:
        """The verdicts, as far as the time allows. Each program has a seed for its inputs."""
        failing: list[Failing] = []
        mended: list[Failing] = []
        results: list[Result] = []
        for item, seed in zip(lowered, seeds, strict=True):
            # In a gate few programs cost anything, and those may decide it.
            if results and (budget.exhausted if self.base else budget.overdue):
                break
            result, comparison = _judge(item, seed)
            results.append(result)
            if item.failure or result.verdict is Verdict.DIVERGENT:
                failing.append((item, comparison))
            if item.baseline is not None and (fix := _against_base(item, result, seed, outcome.tally)):
                mended.append(fix)
        compiled = [item.source for item in lowered if isinstance(item.target, Program)]
        search = Search(self.triage(pipeline), budget, self.compiler, self.job.hangs, compiled)
        outcome.findings = search.run(failing)
        outcome.tally.counts["cleared"] += len(search.cleared)
        if self.base and mended:
            outcome.fixed = Search(self.triage(pipeline, fixes=True), budget.for_fixes(), self.base).run(mended)
        verdicts = []
        for item, result in zip(lowered, results, strict=False):
            cleared = any(source is item.source for source in search.cleared)
            verdicts.append(Verdict.AGREES if cleared else result.verdict)
            _count(outcome.tally, pipeline, item, replace(result, verdict=verdicts[-1]))
        return verdicts


def _judge(lowered: Lowered, seed: int) -> tuple[Result, Comparison | None]:
    """In a gate, `agrees` means that head is wrong nowhere that base is right."""
    name = lowered.source.entry[-1]
    if isinstance(lowered.target, Program) and not lowered.unchanged:
        if isinstance(lowered.baseline, Failure):
            return Result(name, Verdict.REJECTED), None
        if lowered.as_before:
            return Result(name, Verdict.AGREES), None
    return lowered.judge(seed, explains=False)


def _against_base(lowered: Lowered, result: Result, seed: int, tally: Tally) -> Failing | None:
    """Count what head lost. If base alone fails on the program, return it as seen from base."""
    assert lowered.baseline is not None
    if lowered.as_before and isinstance(lowered.target, Program):
        tally.counts.update(identical=1, base_handled=not lowered.unchanged)
        return None
    back = Lowered(lowered.source, lowered.baseline, lowered.semantics, baseline=lowered.target)
    lost = result.verdict in (Verdict.REJECTED, Verdict.UNSUPPORTED)
    judged = replace(back, baseline=None) if lost or isinstance(lowered.target, Failure) else back
    before, comparison = judged.judge(seed, explains=False)
    handled = before.verdict.compared
    tally.counts.update(base_handled=handled, head_lost=handled and lost)
    if back.failure or (before.verdict is Verdict.DIVERGENT and back.comparable and not lost):
        return back, comparison
    return None


def _count(tally: Tally, pipeline: Pipeline, lowered: Lowered, result: Result) -> None:
    tally.verdicts[result.verdict] += 1
    tally.counts.update(inputs=result.inputs_tried, lanes_left_out=result.lanes_left_out)
    if result.verdict is Verdict.UNSUPPORTED:
        tally.unsupported[result.message[:120]] += 1
    ops = (form for form in lowered.source.forms if not form.name.endswith(("return", "yield", "constant")))
    pairs = {(form.name, element_of(type_)) for form in ops for type_ in (*form.operands, *form.results)}
    tally.coverage.update((pipeline.name, op, t.text, result.verdict) for op, t in pairs if isinstance(t, Scalar))


@lru_cache(maxsize=1)
def worker_state(job: Job) -> WorkerState:
    def own(compiler: Compiler) -> Compiler:
        return local_compiler(compiler.name, compiler.version, job.timeout) if job.remote else compiler

    return WorkerState(job, own(job.compiler), job.base and own(job.base))


@contextmanager
def input_errors_are_our_bugs() -> Iterator[None]:
    """Here an `InputError` is about a program or flags that we made: a bug of ours, which must not end a campaign."""
    try:
        yield
    except InputError as error:
        raise RuntimeError(str(error)) from error


def _programs(batch: Batch, features: frozenset[str], rng: random.Random) -> Iterator[tuple[Stream, Program]]:
    for stream, count, start, share in batch.draws:
        profile = PROFILES[stream.profile]
        singles = single_ops(profile, features, stream.singles) if stream.singles else ()
        first = start + int(share * len(singles))
        for place in range(first, first + count):
            program = singles[place % len(singles)] if singles else generate(profile, rng, features, batch.job.min_ops)
            yield stream, batch.pipeline.prepare(program)


def _cpu(children_only: bool = False) -> int:
    """Microseconds."""
    times = os.times()
    return int(1e6 * (times.children_user + times.children_system + (0 if children_only else time.process_time())))


_reported_cpu = 0


def close(outcome: BatchResult, started: float) -> BatchResult:
    """Add all the CPU time of this worker that no earlier outcome had, its start included."""
    global _reported_cpu
    before, _reported_cpu = _reported_cpu, _cpu()
    outcome.tally.counts["cpu_total"] = _reported_cpu - before
    outcome.seconds = time.monotonic() - started
    return outcome


def _worth(lowered: Lowered) -> float:
    if isinstance(lowered.target, Failure):
        return _ONLY_REMOVED
    before, after = ({form for form in p.forms if form.name not in CONSTANTS} for p in (lowered.source, lowered.target))
    if {form.name for form in after} - {form.name for form in before}:
        return 1
    counts = (sum(op.name not in CONSTANTS for op in p.module.walk()) for p in (lowered.source, lowered.target))
    return _ONLY_CONSTANTS if before == after and len(set(counts)) == 1 else _ONLY_REMOVED


def run_batch(batch: Batch) -> BatchResult:
    started, worker, outcome = time.monotonic(), worker_state(batch.job), BatchResult()
    rng = random.Random(f"{batch.job.seed} {batch.pipeline.name} {batch.index}")
    streams, programs = zip(*_programs(batch, worker.features, rng), strict=True)
    external = worker.compiler.name != "builtin"
    before = _cpu(external)
    lowered = worker.triage(batch.pipeline).subject.lower(programs)
    if batch.survey:
        useful = [bool(item.failure) or (isinstance(item.target, Program) and not item.unchanged) for item in lowered]
    else:
        outcome.tally.counts["cpu_compiler"] = _cpu(external) - before
        seeds = [rng.getrandbits(32) for _ in lowered]
        with input_errors_are_our_bugs():
            verdicts = worker.examine(batch.pipeline, lowered, seeds, batch.budget, outcome)
        useful = [verdict.compared or verdict.is_finding for verdict in verdicts]
    for stream, item, is_useful in zip(streams, lowered, useful, strict=False):
        outcome.tried[stream] += 1
        if is_useful:
            outcome.worth[stream] = outcome.worth.get(stream, 0) + _worth(item)
            if worker.base and not item.as_before:
                outcome.differed[stream] += 1
    return close(outcome, started)
