"""`run` and `gate` on generated kernels. Each costs a process of the compiler, so a task is one kernel."""

from __future__ import annotations

import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.campaign import folder
from mxfuzz.fuzz.campaign.batch import unreported_cpu
from mxfuzz.fuzz.campaign.evidence import Evidence
from mxfuzz.fuzz.campaign.runner import Plan
from mxfuzz.fuzz.campaign.summary import Finding, Summary, Tally, absorb
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.kernels.cases import case_of, signature_of
from mxfuzz.fuzz.kernels.checking import Checked, check_kernel, explained
from mxfuzz.fuzz.kernels.programs import Recipe, draw
from mxfuzz.fuzz.kernels.stages import with_stage
from mxfuzz.fuzz.kernels.targets import compiled
from mxfuzz.fuzz.triage.case import Case, Signature
from mxfuzz.oracles.readings import Semantics

# Each step of a reduction costs a compilation.
_MOST_PROPOSALS = 30


class _Trial(NamedTuple):
    source: Program
    checked: Checked
    # Of a finding.
    signature: Signature | None


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    compiler: IreeCompile
    base: IreeCompile | None
    semantics: Semantics
    # The user's flags. They override those of the recipe, and are never reduced.
    flags: Flags
    # Findings that need no case.
    seen: frozenset[Signature]

    def flags_for(self, recipe: Recipe) -> Flags:
        given = {flag.partition("=")[0] for flag in self.flags}
        return (*(flag for flag in recipe.flags if flag.partition("=")[0] not in given), *self.flags)

    @contextmanager
    def trial(self, recipe: Recipe, compiler: IreeCompile) -> Iterator[_Trial]:
        """A module for the CPU can be run again until the context ends."""
        text, target = recipe.text().encode(), self.semantics.target
        source = Program(compiler.read(text, "a generated kernel"))
        with compiled(compiler, text, target, self.flags_for(recipe)) as module:
            checked = check_kernel(source, module, self.semantics)
            is_finding = checked.result.verdict.is_finding
            yield _Trial(source, checked, signature_of(source, checked, target) if is_finding else None)

    def outcome(self, recipe: Recipe, compiler: IreeCompile) -> _Trial:
        with self.trial(recipe, compiler) as trial:
            return trial

    def base_lacks(self, recipe: Recipe, signature: Signature) -> bool:
        """Whether base handles the kernel, and without this finding. True where there is no base."""
        if self.base is None:
            return True
        before = self.outcome(recipe, self.base)
        verdict = before.checked.result.verdict
        return before.signature != signature and (verdict.compared or not signature.verdict.compared)


class KernelOutcome(NamedTuple):
    tally: Tally
    signature: Signature | None = None
    case: Case | None = None


def _reduced(task: Task, signature: Signature) -> Recipe:
    best, tried = task.recipe, set[Recipe]()
    while len(tried) < _MOST_PROPOSALS and (recipe := next((r for r in best.smaller() if r not in tried), None)):
        tried.add(recipe)
        if task.outcome(recipe, task.compiler).signature == signature and task.base_lacks(recipe, signature):
            best = recipe
    return best


def run_task(task: Task) -> KernelOutcome:
    outcome = _checked(task)
    outcome.tally.counts["cpu_total"] = unreported_cpu()
    return outcome


def _checked(task: Task) -> KernelOutcome:
    first, tally = task.outcome(task.recipe, task.compiler), Tally()
    result, signature = first.checked.result, first.signature
    tally.verdicts[result.verdict] += 1
    tally.counts.update(inputs=result.inputs_tried, lanes_left_out=result.lanes_left_out)
    if result.verdict in (Verdict.UNSUPPORTED, Verdict.ERROR):
        tally.unsupported[result.message] += 1
    compared, lost = result.verdict.compared, False
    if task.base and not compared and not signature:
        lost = task.outcome(task.recipe, task.base).checked.result.verdict.compared
    tally.evidence[task.semantics.target] = Evidence(1, compared, bool(task.base) and (compared or lost), lost)
    if signature is None or not task.base_lacks(task.recipe, signature):
        return KernelOutcome(tally)
    if signature in task.seen:
        return KernelOutcome(tally, signature)
    recipe = _reduced(task, signature)
    with task.trial(recipe, task.compiler) as (source, checked, again):
        if again != signature:
            tally.counts["untraced"] += 1
            return KernelOutcome(tally)
        flags = task.flags_for(recipe)
        result = with_stage(explained(checked), checked, task.compiler, recipe.text().encode(), flags)
        case = case_of(task.compiler, recipe.text(), source, flags, task.semantics, checked, result)
    return KernelOutcome(tally, signature, case)


@dataclass
class KernelCampaign:
    """With `base` it is a gate. The summary's one pipeline has the name of the target."""

    plan: Plan
    compiler: IreeCompile
    base: IreeCompile | None
    semantics: Semantics
    known: Sequence[Case]
    out: Path
    summary: Summary

    def run(self, workers: Workers, progress: Callable[[Summary], None]) -> None:
        summary, start = self.summary, time.monotonic()
        cases = {case.signature: case for case in self.known}

        def tasks() -> Iterator[Task]:
            shard, shards = self.plan.shard
            for number in itertools.islice(itertools.count(), shard, self.plan.programs, shards):
                if self.plan.seconds and time.monotonic() - start >= self.plan.seconds:
                    return
                recipe = draw(random.Random(f"{self.plan.seed} {number}"), self.semantics.target)
                yield Task(recipe, self.compiler, self.base, self.semantics, self.plan.flags, frozenset(cases))

        summary.finished = False
        for _, outcome in workers.map(run_task, tasks()):
            summary.seconds = time.monotonic() - start
            if outcome is None:
                summary.tally.counts["lost_batches"] += 1
                continue
            summary.tally.add(outcome.tally)
            if outcome.signature and (case := cases.get(outcome.signature) or outcome.case):
                cases[outcome.signature] = case
                absorb(summary.findings, [Finding(case, 1, summary.seconds, {self.semantics.target})])
            folder.save(self.out, summary)
            progress(summary)
        summary.finished = True
        folder.save(self.out, summary)
