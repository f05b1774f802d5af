"""A campaign or a gate from start to end."""

from __future__ import annotations

import math
import sys
import time
import traceback
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from mxfuzz.compiler.discover import describe
from mxfuzz.compiler.interface import Compiler, Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign import folder
from mxfuzz.fuzz.campaign.batch import Batch, BatchResult, Job, input_errors_are_our_bugs, run_batch, worker_state
from mxfuzz.fuzz.campaign.causes import Budget, Causes, Lookalike
from mxfuzz.fuzz.campaign.evidence import ENOUGH_PROGRAMS
from mxfuzz.fuzz.campaign.mutants import Seed
from mxfuzz.fuzz.campaign.planner import Planner
from mxfuzz.fuzz.campaign.recall import Recall, cases_to_replay, run_recall
from mxfuzz.fuzz.campaign.summary import CONTRADICTED, Finding, Summary, Tally
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.store import save_case
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.judging.selection import semantics_of

# The share of a timed campaign that may go into tracing failures that look like earlier ones.
_SPARE_SHARE = 0.02
# Between two saves of the summary, as a multiple of the time that one takes. A new finding is saved at once.
_SAVE_SPACING = 50
_OVERTIME_SECONDS = 10
_BATCHES_A_FOLDING_TEST = 5
_CASES_A_RECALL, _ALWAYS_RECALLED, _RECALL_SHARE = 12, 24, 0.12


@dataclass(frozen=True)
class Plan:
    """The user's options. One of `seconds` and `programs` ends the campaign. `shard` counts from 0."""

    seed: int
    seconds: float | None = None
    programs: int | None = None
    pipelines: Sequence[str] = ()
    flags: Flags = ()
    profiles: Sequence[str] = ()
    target: str | None = None
    readings: Sequence[str] = ()
    shard: Sequence[int] = (0, 1)
    min_ops: int | None = None
    known: Sequence[str] = ()
    no_corpus: bool = False
    # Lit files, or folders of them, whose functions are mutated.
    seeds: Sequence[str] = ()


def _run(task: Batch | Recall) -> BatchResult:
    """Run a task on a worker. A bug of ours loses the task and forbids a pass, but the campaign goes on."""
    try:
        outcome = run_batch(task) if isinstance(task, Batch) else run_recall(task)
        with input_errors_are_our_bugs():
            worker_state(task.job).review(outcome, task.budget if isinstance(task, Batch) else Budget())
        return outcome
    except (InputError, OSError):
        raise
    except Exception:
        traceback.print_exc()
        return BatchResult(Tally(counts=Counter(internal_errors=1)))


@dataclass
class Campaign:
    """With `base` it is a gate."""

    plan: Plan
    compiler: Compiler
    pipelines: list[Pipeline]
    out: Path
    known: KnownCases = field(default_factory=KnownCases)
    base: Compiler | None = None
    timeout: float | None = None
    # By pipeline.
    seeds: Mapping[str, Sequence[Seed]] = field(default_factory=dict)
    summary: Summary = field(init=False)
    done: set[int] = field(default_factory=set)
    # By batch of the first round: its pipeline, and the places of the failing programs that await triage.
    postponed: dict[int, tuple[str, tuple[int, ...]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        roles = {"base": self.base, "head": self.compiler} if self.base else {"compiler": self.compiler}
        names = {role: describe(compiler) for role, compiler in roles.items() if compiler}
        flags = {pipeline.name: list(pipeline.flags) for pipeline in self.pipelines}
        self.summary = Summary("gate" if self.base else "run", names, self.plan.seed, flags)
        self._reduced: dict[str, dict[Lookalike, None]] = defaultdict(dict)
        self._reduced_fixes: dict[str, dict[Lookalike, None]] = defaultdict(dict)
        # The postponed batches that have been handed to a worker again.
        self._taken_up: set[int] = set()
        # For the findings of a resumed campaign: by the id that triage gives one today, the id that it was saved with.
        self._saved_as: dict[str, str] = {}
        self._spare_seconds = self._busy_seconds = self._next_save = 0.0
        for pipeline in self.pipelines:
            semantics_of(pipeline, self.plan.target, self.plan.readings)

    def resume(self, summary: Summary, document: dict[str, Any]) -> None:
        """Carry on from what a folder holds. What was accepted since then is no longer new."""
        self.summary, self.done = summary, set(document.get("done", ()))
        self.postponed = {b["index"]: (b["pipeline"], tuple(b["places"])) for b in document.get("postponed", ())}
        for finding in summary.new:
            if known := self.known.recognise(finding.case):
                finding.case, finding.path, finding.resembles = replace(finding.case, known=known.known), None, None
        for name, finding in summary.findings.items():
            self._saved_as[replace(finding.case.signature, saved_id="").id] = name

    def planner(self, remote: bool) -> Planner:
        """Raises `InputError` for a plan that cannot run."""
        plan = self.plan
        job = Job(
            token=uuid.uuid4().hex,
            compiler=self.compiler,
            base=self.base,
            seed=plan.seed,
            target=plan.target,
            readings=tuple(plan.readings),
            min_ops=plan.min_ops,
            timeout=self.timeout,
            remote=remote,
            known=KnownCases() if self.base else self.known,
        )
        return Planner(job, self.pipelines, plan.profiles, self.seeds)

    def run(self, planner: Planner, workers: Workers, progress: Callable[[Summary], None]) -> None:
        """Run to the end of the plan. However it ends, the folder then holds all that was found."""
        origin, cpu = time.monotonic() - self.summary.seconds, 0.0
        self.summary.finished = False
        self._save()
        try:
            for batch, outcome in workers.map(run_batch, planner.surveys(self.plan.programs or 0)):
                if outcome:
                    planner.learn(batch, outcome)
                    self.summary.tally.add(outcome.tally)
            # The last batches of the first round may postpone programs after `_tasks` has ended.
            for tasks in self._tasks(planner, origin), self._postponed_batches(planner, origin):
                for task, outcome in workers.map(_run, tasks):
                    self.summary.seconds = time.monotonic() - origin
                    cpu, before = time.process_time(), cpu
                    self.summary.tally.counts["cpu_total"] += int(1e6 * (cpu - before))
                    saved = len(self.summary.findings) + len(self.summary.fixed)
                    self._absorb(task, outcome, planner)
                    if isinstance(task, Batch):
                        self.done.add(task.index)
                    has_more = saved < len(self.summary.findings) + len(self.summary.fixed)
                    if has_more or time.monotonic() > self._next_save:
                        self._save()
                    progress(self.summary)
            self.summary.finished = True
        finally:
            self._save()

    def _save(self) -> None:
        started = time.monotonic()
        # A timed campaign only needs to know where to go on.
        done = sorted(self.done) if self.plan.programs else sorted(self.done)[-1:]
        postponed = [{"index": i, "pipeline": name, "places": places} for i, (name, places) in self.postponed.items()]
        folder.save(self.out, self.summary, plan=asdict(self.plan), done=done, postponed=postponed)
        self._next_save = started + _SAVE_SPACING * (time.monotonic() - started)

    def _tasks(self, planner: Planner, origin: float) -> Iterator[Batch | Recall]:
        tasks = self._counted_tasks(planner, origin) if self.plan.programs else self._timed_tasks(planner, origin)
        for task in tasks:
            if isinstance(task, Batch):
                is_checked = self.summary.tally.evidence_for(task.pipeline.name).exercised >= ENOUGH_PROGRAMS
                # A timed campaign learns from this test, so it still makes it now and then.
                learns = not self.plan.programs and task.index % _BATCHES_A_FOLDING_TEST == 0
                task = replace(task, checks_folding=learns or not is_checked)
            yield task

    def _counted_tasks(self, planner: Planner, origin: float) -> Iterator[Batch | Recall]:
        shard, shards = self.plan.shard
        batches = list(planner.counted(self.plan.programs or 0))
        own = batches[shard::shards]
        elsewhere = {batch.pipeline.name for batch in batches} - {batch.pipeline.name for batch in own}
        self.summary.in_other_shards = sorted(elsewhere)
        yield from self._recalls(planner.job, origin)
        for batch in own:
            if batch.index not in self.done:
                yield replace(batch, budget=Budget(saved=self._saved()))

    def _deadline(self, origin: float) -> float:
        """When a timed campaign ends, by the clock of `time.time`."""
        return time.time() + (self.plan.seconds or 0) - (time.monotonic() - origin)

    def _timed_tasks(self, planner: Planner, origin: float) -> Iterator[Batch | Recall]:
        """First a small batch for each pipeline, then the known cases, and then whatever yields the most."""
        (shard, shards), deadline = self.plan.shard, self._deadline(origin)
        first = max(self.done) + shards if self.done else shard
        indices = count(first, shards)

        def is_over(index: int, owed: bool) -> bool:
            return time.time() >= deadline and index != first and not owed

        def with_budget(batch: Batch, owed: bool) -> Batch:
            end = max(deadline, time.time() + _OVERTIME_SECONDS) if owed else deadline
            return replace(batch, budget=self._budget(batch.pipeline.name, end))

        # A gate that has no regression yet goes past its time, so as not to pass or doubt a patch that it has not seen.
        for name, index in zip(self._first_round(planner), indices, strict=False):
            owed = bool(self.base) and not self.summary.new
            if is_over(index, owed):
                return
            yield replace(with_budget(planner.first_batch(name, index), owed), postpones=not self.base)
        yield from self._recalls(planner.job, origin)
        for index in indices:
            evidence = self.summary.tally.evidence_for
            urgent = planner.catching_up([name for name in planner.tracks if not evidence(name).is_enough])
            if not urgent or time.time() >= deadline:
                yield from self._postponed_batches(planner, origin)
            follows = planner.has_thin_difference and time.time() < deadline + _OVERTIME_SECONDS
            owed = bool(self.base) and not self.summary.new and bool(follows or urgent)
            if is_over(index, owed):
                return
            # A resumed campaign and each shard start elsewhere in the enumerations.
            batch = planner.timed(index, first * 0.618 % 1, urgent)
            yield with_budget(batch, owed)

    def _first_round(self, planner: Planner) -> list[str]:
        """The pipelines that no program has reached, if there are several. Each shard starts with a different one."""
        (shard, shards), names = self.plan.shard, list(planner.tracks)
        start = shard * len(names) // shards
        waiting = {name for name, _ in self.postponed.values()}
        unreached = (
            name for name in names[start:] + names[:start] if not self.summary.tally.evidence_for(name).programs
        )
        return [name for name in unreached if name not in waiting] if len(names) > 1 else []

    def _postponed_batches(self, planner: Planner, origin: float) -> Iterator[Batch]:
        """The batches of the first round again, for the triage of their failing programs."""
        while waiting := self.postponed.keys() - self._taken_up:
            name, places = self.postponed[index := min(waiting)]
            budget = self._budget(name, self._deadline(origin))
            # However short the time, a campaign that saw a failure has a case to show.
            if budget.exhausted and self._taken_up:
                return
            self._taken_up.add(index)
            yield replace(planner.first_batch(name, index), budget=budget, places=places)

    def _recalls(self, job: Job, origin: float) -> Iterator[Recall]:
        """A short campaign replays only the first cases, so that the corpus does not use it up."""
        (shard, shards), seconds = self.plan.shard, self.plan.seconds
        cases = cases_to_replay(self.known, self.pipelines)
        late = time.monotonic() + _RECALL_SHARE * (seconds - (time.monotonic() - origin) if seconds else math.inf)
        for start in range(0, len(cases), _CASES_A_RECALL)[shard::shards]:
            chosen = tuple(cases[start : start + _CASES_A_RECALL])
            if start >= _ALWAYS_RECALLED and time.monotonic() > late:
                self.summary.tally.counts["not_replayed"] += len(chosen)
            else:
                yield Recall(job, chosen)

    def _budget(self, pipeline: str, deadline: float) -> Budget:
        budget = Budget(
            deadline,
            saved=self._saved(),
            reduced=tuple(self._reduced[pipeline]),
            reduced_fixes=tuple(self._reduced_fixes[pipeline]),
            decided=bool(self.summary.new),
        )
        return budget if self._spare_seconds <= _SPARE_SHARE * self._busy_seconds else replace(budget, spare=0)

    def _saved(self) -> frozenset[str]:
        """The ids whose cases need not be sent again.

        There are none in a gate, where a cause may be both fixed and new, nor for the built-in compiler, where it may
        be known only under some options.
        """
        return frozenset(
            () if self.base or self.compiler.name == "builtin" else (*self.summary.findings, *self._saved_as)
        )

    def _absorb(self, task: Batch | Recall, outcome: BatchResult | None, planner: Planner) -> None:
        summary, name = self.summary, task.pipeline.name if isinstance(task, Batch) else "corpus"
        if outcome is None:
            summary.tally.counts["lost_batches"] += 1
            return
        if isinstance(task, Batch) and not self.plan.programs:
            planner.learn(task, outcome)
        summary.tally.add(outcome.tally)
        if isinstance(task, Batch) and outcome.postponed:
            self.postponed[task.index] = name, tuple(outcome.postponed)
            summary.tally.counts["unreduced"] += len(outcome.postponed)
        elif isinstance(task, Batch) and task.places:
            del self.postponed[task.index]
            summary.tally.counts["unreduced"] -= len(task.places)
        found = outcome.findings
        for text in found.unrepeated:
            print(f"A failure did not come back; see {folder.save_unrepeatable(self.out, text)}", file=sys.stderr)
        for case in found.contradicted:
            summary.tally.counts["contradicted"] += not (path := self.out / CONTRADICTED / case.signature.id).exists()
            save_case(case, path)
        summary.tally.counts.update(unreduced=found.unreduced, unrepeatable=found.unrepeatable, untraced=found.untraced)
        self._spare_seconds += found.spare_seconds
        self._busy_seconds += outcome.seconds
        self._reduced[name].update(dict.fromkeys(found.reduced))
        self._reduced_fixes[name].update(dict.fromkeys(outcome.fixed.reduced))
        self._record(summary.findings, found, name)
        self._record(summary.fixed, outcome.fixed, name)

    def _record(self, findings: dict[str, Finding], causes: Causes, pipeline: str) -> None:
        def key(name: str) -> str:
            return saved_as if (saved_as := self._saved_as.get(name, name)) in findings else name

        for case in causes.cases:
            resembles = None if case.known or self.base else self.known.resemblance(case)
            finding = Finding(case, 0, self.summary.seconds, resembles=resembles)
            findings.setdefault(key(case.signature.id), finding).prefer_new(finding)
        for name, hits in causes.hits.items():
            if saved := findings.get(key(name)):
                saved.hits += hits
                saved.pipelines.add(pipeline)
