"""One batch on a worker: generate, compile, compare, and find the causes of what fails."""

from __future__ import annotations

import os
import random
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import Scalar, element_of
from mxfuzz.compiler.pipelines.orders import drawn_order
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.causes import Budget, Causes, Failing, Search
from mxfuzz.fuzz.campaign.evidence import Evidence
from mxfuzz.fuzz.campaign.folding import adds_ops, only_folded, only_moves_constants
from mxfuzz.fuzz.campaign.mutants import declined_if_undefined, for_seeds, judged_lightly, mutants
from mxfuzz.fuzz.campaign.proving import Prover
from mxfuzz.fuzz.campaign.regressions import is_regression, keeping, miscompiled_instead
from mxfuzz.fuzz.campaign.search import Guide, Progress, search
from mxfuzz.fuzz.campaign.summary import Tally
from mxfuzz.fuzz.cases.identify import Identifier
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.generators import PROFILES, generate, single_ops
from mxfuzz.fuzz.generators.scripts import prepared
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.subject import Lowered, RecentOutputs, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.single_ops import TestStore
from mxfuzz.fuzz.triage.triage import Triage
from mxfuzz.oracles.compare import Comparison

# What a changed program is worth to the planner, against 1 where the passes added a kind of op. Nearly every pass folds
# ops away and moves constants, in every profile.
_OTHER_CHANGE, _ONLY_FOLDED = 0.3, 1e-6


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
    # The faults to recognise. A gate has none, since only base excuses a failure there.
    known: KnownCases = field(default_factory=KnownCases, compare=False)


class Stream(NamedTuple):
    """A profile's free-form programs, or its enumeration of single ops, or the mutants of one seed."""

    profile: str
    # A part of the enumeration, or empty.
    singles: str = ""
    # Where there is no profile: the seed's number among those of its pipeline.
    seed: int = -1


class Draw(NamedTuple):
    """Programs to take from a stream. In an enumeration they begin at `start`, plus this `share` of its length."""

    stream: Stream
    programs: int
    start: int
    share: float


@dataclass(frozen=True)
class Batch:
    """Programs for one compiler process. They depend only on the seed, the pipeline, the index and the draws."""

    job: Job
    index: int
    pipeline: Pipeline
    draws: tuple[Draw, ...]
    budget: Budget = field(default_factory=Budget)
    # A survey only learns which streams the pipeline changes, and is not counted.
    survey: bool = False
    # Whether to tell folding from the passes' own work, which takes further compiler runs.
    checks_folding: bool = True
    # Whether to leave failing programs uncounted and without triage, and return their places in the batch.
    postpones: bool = False
    # For a batch that runs again: the places that it postponed. Only those are judged.
    places: tuple[int, ...] = ()
    # Further programs that a search finds, by profile.
    searched: Mapping[str, int] = field(default_factory=dict)
    guide: Guide | None = None
    # By number, the seeds of the draws. Their ops, and those of `donors`, are spliced into each other.
    seeds: Mapping[int, Program] = field(default_factory=dict)
    donors: tuple[Program, ...] = ()


@dataclass
class BatchResult:
    tally: Tally = field(default_factory=Tally)
    findings: Causes = field(default_factory=Causes)
    fixed: Causes = field(default_factory=Causes)
    tried: Counter[Stream] = field(default_factory=Counter)
    worth: dict[Stream, float] = field(default_factory=dict)
    # The CPU seconds spent on failures that led to no new finding, by place in the batch and by stream.
    known_costs: dict[int, float] = field(default_factory=dict)
    known_seconds: dict[Stream, float] = field(default_factory=dict)
    # The CPU seconds spent on comparing, by place in the batch and by stream.
    costs: dict[int, float] = field(default_factory=dict)
    comparing_seconds: dict[Stream, float] = field(default_factory=dict)
    # In a gate, the programs on which the builds differ.
    differed: Counter[Stream] = field(default_factory=Counter)
    # The places in the batch of the failing programs that were postponed.
    postponed: list[int] = field(default_factory=list)
    seconds: float = 0.0
    progress: Progress = field(default_factory=Progress)


@dataclass
class WorkerState:
    """A worker's state for one job."""

    job: Job
    compiler: Compiler
    base: Compiler | None
    _identifiers: dict[tuple[Pipeline, bool, bool], Identifier] = field(default_factory=dict)
    # For each pairing of the builds, the caches that all pipelines share.
    _caches: dict[tuple[bool, bool], tuple[RecentOutputs, TestStore]] = field(default_factory=dict)
    _prover: Prover = field(default_factory=Prover)

    @property
    def features(self) -> frozenset[str]:
        """What programs may use. In a gate base decides, so that it shows when head no longer accepts something."""
        return (self.base or self.compiler).features

    def identifier(self, pipeline: Pipeline, fixes: bool = False, alone: bool = False) -> Identifier:
        """With `fixes`, base and head change places. With `alone`, head is judged without base."""
        if (key := (pipeline, fixes, alone)) not in self._identifiers:
            head, base = self.compiler.with_short_timeout(), self.base and self.base.with_short_timeout()
            semantics = semantics_of(pipeline, self.job.target, self.job.readings)
            if fixes and base:
                head, base = base, head
            outputs, tests = self._caches.setdefault((fixes, alone), (OrderedDict(), OrderedDict()))
            subject = Subject(head, pipeline, semantics, None if alone else base, outputs)
            self._identifiers[key] = Identifier(Triage(subject, tests), self.job.known)
        return self._identifiers[key]

    def forget(self, name: str) -> None:
        """Drop what is kept for the earlier orders of a pipeline that draws them."""
        self._identifiers = {key: kept for key, kept in self._identifiers.items() if key[0].name != name}

    def examine(
        self, batch: Batch, lowered: Sequence[Lowered], seeds: Sequence[int], outcome: BatchResult
    ) -> dict[int, Verdict]:
        """Judge programs while the time allows, each with a seed for its inputs. Returns the verdicts by place."""
        pipeline, budget = batch.pipeline, batch.budget
        failing: list[Failing] = []
        # In a gate: where head is wrong and base could not compile, and where base alone fails.
        without_baseline: list[Failing] = []
        mended: list[Failing] = []
        results: dict[int, Result] = {}
        for place in batch.places or range(len(lowered)):
            item, seed = lowered[place], seeds[place]
            # In a gate few programs cost anything, and those may decide it.
            if results and not batch.places and (budget.exhausted if self.base else budget.overdue):
                break
            judged, started = _as_judged(item), time.process_time()
            result, comparison = _judge(judged, seed)
            outcome.costs[place] = time.process_time() - started
            if judged.failure or result.verdict is Verdict.DIVERGENT:
                if batch.postpones:
                    outcome.postponed.append(place)
                    continue
                (failing if judged is item else without_baseline).append((judged, comparison))
            results[place] = result
            if item.baseline is not None and (fix := _against_base(item, result, seed, outcome.tally)):
                mended.append(fix)
        if not (batch.postpones or batch.places or budget.overdue):
            timed = budget.deadline is not None
            for place, found in self._prover.counterexamples(pipeline.name, lowered, results, timed, outcome.tally):
                results[place] = Result.of(found)
                failing.append((lowered[place], found))
        compiled = [item.source for item in lowered if isinstance(item.target, Program)]
        search = Search(self.identifier(pipeline), budget, self.compiler, compiled)
        outcome.findings = search.run(failing)
        outcome.known_costs = (
            {} if self.base else {place: search.known_costs.get(lowered[place].source, 0.0) for place in results}
        )
        cleared = set(search.cleared)
        outcome.tally.counts["cleared"] += len(cleared)
        if without_baseline:
            outcome.findings.add(self._search_alone(pipeline, without_baseline, budget))
        if self.base and mended:
            outcome.fixed = Search(self.identifier(pipeline, fixes=True), budget.for_fixes(), self.base).run(mended)
        verdicts = {}
        for place, result in results.items():
            item = lowered[place]
            verdicts[place] = Verdict.AGREES if item.source in cleared else result.verdict
            _count(outcome.tally, pipeline, item, replace(result, verdict=verdicts[place]))
            if batch.places and not result.verdict.is_finding:
                outcome.findings.note_unrepeatable(self.identifier(pipeline).triage.subject, item.source, "failing")
        return verdicts

    def _search_alone(self, pipeline: Pipeline, failing: Sequence[Failing], budget: Budget) -> Causes:
        """Reduce on head alone. With base, the reducer would keep the op that base fails on, related or not."""
        return Search(self.identifier(pipeline, alone=True), budget, self.compiler).run(failing)

    def review(self, outcome: BatchResult, budget: Budget) -> None:
        """In a gate, drop the regressions that base has too or avoids by luck, and the fixes that head miscompiles."""
        if not (base := self.base):
            return

        def is_fixed(case: Case) -> bool:
            if not (failing := miscompiled_instead(case, self.compiler.with_short_timeout())):
                return True
            pipeline = Pipeline("fixed", case.flags, target=case.semantics.target, readings=case.semantics.readings)
            found = self._search_alone(pipeline, [failing], budget)
            outcome.findings.add(found)
            return not any(is_regression(other, base.with_short_timeout()) for other in found.cases)

        outcome.fixed = keeping(outcome.fixed, is_fixed)
        outcome.findings = keeping(outcome.findings, lambda case: is_regression(case, base.with_short_timeout()))


def _as_judged(lowered: Lowered) -> Lowered:
    """Where head compiles what base could not, there is nothing to compare with, and head must simply be right."""
    if isinstance(lowered.target, Program) and isinstance(lowered.baseline, Failure):
        return replace(lowered, baseline=None)
    return lowered


def _judge(lowered: Lowered, seed: int) -> tuple[Result, Comparison | None]:
    """In a gate, `agrees` means that head is wrong nowhere that base is right."""
    if isinstance(lowered.target, Program) and not lowered.unchanged and lowered.as_before:
        return Result(lowered.source.entry[-1], Verdict.AGREES), None
    if not lowered.unchanged and only_moves_constants(lowered):
        return Result(lowered.source.entry[-1], Verdict.UNCHANGED), None
    return lowered.judge(seed, explains=False)


def _against_base(lowered: Lowered, result: Result, seed: int, tally: Tally) -> Failing | None:
    """Count what head lost. If base alone fails on the program, return it with the two builds swapped."""
    assert lowered.baseline is not None
    if lowered.as_before and isinstance(lowered.target, Program):
        tally.counts.update(identical=1, base_handled=int(not lowered.unchanged))
        return None
    back = replace(lowered, target=lowered.baseline, baseline=lowered.target)
    lost = result.verdict in (Verdict.REJECTED, Verdict.UNSUPPORTED)
    judged = replace(back, baseline=None) if lost or isinstance(lowered.target, Failure) else back
    before, comparison = judged.judge(seed, explains=False)
    handled = before.verdict.compared
    tally.counts.update(base_handled=int(handled), head_lost=int(handled and lost))
    if back.failure or (before.verdict is Verdict.DIVERGENT and back.comparable and not lost):
        return back, comparison
    return None


def _count(tally: Tally, pipeline: Pipeline, lowered: Lowered, result: Result) -> None:
    tally.verdicts[result.verdict] += 1
    tally.counts.update(inputs=result.inputs_tried, lanes_left_out=result.lanes_left_out)
    if result.verdict in (Verdict.UNSUPPORTED, Verdict.ERROR):
        tally.unsupported[result.message[:120]] += 1
    ops = (form for form in lowered.source.forms if not (record_of(form).terminator or record_of(form).literal))
    pairs = {(form.name, element_of(type_)) for form in ops for type_ in (*form.operands, *form.results)}
    tally.coverage.update((pipeline.name, op, t.text, result.verdict) for op, t in pairs if isinstance(t, Scalar))


@lru_cache(maxsize=1)
def worker_state(job: Job) -> WorkerState:
    def own(compiler: Compiler) -> Compiler:
        return find_compiler(compiler.name, job.timeout) if job.remote else compiler

    return WorkerState(job, own(job.compiler), job.base and own(job.base))


@contextmanager
def input_errors_are_our_bugs() -> Iterator[None]:
    """Turn an `InputError` into an internal error. It is about a program or flags that we made, not the user."""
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
            yield stream, prepared(program, batch.pipeline, rng, features)


def _mutants(
    batch: Batch, worker: WorkerState, rng: random.Random, counts: Counter[str]
) -> list[tuple[Stream, Program]]:
    """The first program of each seed is the seed itself."""
    firsts = [draw.stream for draw in batch.draws if not draw.start]
    others = [draw.stream for draw in batch.draws for _ in range(draw.programs - (not draw.start))]
    material = for_seeds(rng, worker.features, [*batch.seeds.values(), *batch.donors])
    made = mutants([batch.seeds[stream.seed] for stream in others], material, worker.base or worker.compiler, counts)
    programs = [*(batch.seeds[stream.seed] for stream in firsts), *made]
    pairs = zip([*firsts, *others], programs, strict=True)
    return [(stream, prepared(program, batch.pipeline, rng, worker.features)) for stream, program in pairs]


def _cpu(children_only: bool = False) -> int:
    """The CPU time used so far, in microseconds."""
    times = os.times()
    return int(1e6 * (times.children_user + times.children_system + (0 if children_only else time.process_time())))


_reported_cpu = 0


def unreported_cpu() -> int:
    """The microseconds of CPU time that this worker has used since the last call, its start-up included."""
    global _reported_cpu
    before, _reported_cpu = _reported_cpu, _cpu()
    return _reported_cpu - before


def close(outcome: BatchResult, started: float) -> BatchResult:
    """Record the wall time and the CPU time that a task took."""
    outcome.tally.counts["cpu_total"] = unreported_cpu()
    outcome.seconds = time.monotonic() - started
    return outcome


def _worth(lowered: Lowered, folded: set[Program]) -> float:
    """`folded` holds the sources that were only folded."""
    return 1 if adds_ops(lowered) else _ONLY_FOLDED if lowered.source in folded else _OTHER_CHANGE


def run_batch(batch: Batch) -> BatchResult:
    started, worker, outcome = time.monotonic(), worker_state(batch.job), BatchResult()
    rng = random.Random(f"{batch.job.seed} {batch.pipeline.name} {batch.index}")
    # A batch that runs again has counted its mutants already.
    made = Counter[str]() if batch.places else outcome.tally.counts
    drawn = _mutants(batch, worker, rng, made) if batch.seeds else list(_programs(batch, worker.features, rng))
    if batch.pipeline.rewrites:
        order = drawn_order(batch.pipeline, [p for _, p in drawn], worker.base or worker.compiler, rng)
        batch = replace(batch, pipeline=order)
        worker.forget(order.name)
    subject, counts = worker.identifier(batch.pipeline).triage.subject, outcome.tally.counts
    external = worker.compiler.name != "builtin"
    before = _cpu(external)
    streams, lowered = [stream for stream, _ in drawn], subject.lower([program for _, program in drawn])
    if batch.seeds:
        lowered = [judged_lightly(declined_if_undefined(item)) for item in lowered]
    if batch.guide:
        found, outcome.progress = search(subject, batch.searched, batch.guide, rng, worker.features)
        streams, lowered = [*(Stream(name) for name, _ in found), *streams], [*(item for _, item in found), *lowered]
    if batch.survey:
        changed = (isinstance(item.target, Program) and not item.unchanged for item in lowered)
        useful = {place: is_changed or bool(lowered[place].failure) for place, is_changed in enumerate(changed)}
    else:
        counts["cpu_compiler"] = _cpu(external) - before
        seeds = [rng.getrandbits(32) for _ in lowered]
        with input_errors_are_our_bugs():
            verdicts = worker.examine(batch, lowered, seeds, outcome)
        useful = {place: verdict.compared or verdict.is_finding for place, verdict in verdicts.items()}
    folded = None
    if batch.checks_folding:
        with input_errors_are_our_bugs():
            folded = only_folded([lowered[p] for p in useful if useful[p]], subject.compiler, subject.flags)
    for place, is_useful in useful.items():
        stream, item = streams[place], lowered[place]
        outcome.tried[stream] += 1
        outcome.known_seconds[stream] = outcome.known_seconds.get(stream, 0) + outcome.known_costs.get(place, 0)
        outcome.comparing_seconds[stream] = outcome.comparing_seconds.get(stream, 0) + outcome.costs.get(place, 0)
        if is_useful:
            outcome.worth[stream] = outcome.worth.get(stream, 0) + _worth(item, folded or set())
            if worker.base and not item.as_before:
                outcome.differed[stream] += 1
    if not batch.survey:
        compared = (lowered[place] for place, verdict in verdicts.items() if verdict.compared)
        exercised = sum(adds_ops(item) if folded is None else item.source not in folded for item in compared)
        evidence = Evidence(len(verdicts), exercised, counts["base_handled"], counts["head_lost"])
        counts["cpu_known"] = int(1e6 * sum(outcome.known_costs.values()))
        outcome.tally.evidence[batch.pipeline.name] = evidence
    return close(outcome, started)
