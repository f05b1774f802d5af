"""Decides whether a program fails in a given way, for reduction and bisection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mxfuzz.compiler.ir.loops import LOOPS
from mxfuzz.compiler.ir.types import MemRefType, Type
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.reduce.retyping import with_carried_input
from mxfuzz.fuzz.triage.context import failure_in_context
from mxfuzz.fuzz.triage.excuse import excuse, scalar_forms
from mxfuzz.fuzz.triage.single_ops import SingleOpTests
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.compare import PLAIN, Comparison
from mxfuzz.oracles.execute import Inputs, count_of, execute, subset
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Unsupported

# For a candidate whose edit left it without an input.
_FRESH_INPUTS = 256
# A candidate may take this many steps more than twice those of the program that it came from.
_SPARE_STEPS = 100
# Candidates in the first compiler process. Each that crashes or hangs costs a process of its own.
_FIRST_GROUP, _FIRST_CRASHING_GROUP = 40, 3


@dataclass(frozen=True)
class Suspect:
    """A program that fails under a subject."""

    subject: Subject
    failing: FailingProgram
    symptom: Symptom
    # For the test of a single op, which has many inputs: its compiled form.
    tested: Lowered | None = None
    # Until it is reduced, the lanes that these tests explain do not count.
    excusing: SingleOpTests | None = None
    # For a wrong function that needs its context: inputs of the rewritten programs. The failing program then has none.
    context: Inputs | None = None

    @property
    def inputs(self) -> Inputs:
        return self.failing.inputs or []

    @property
    def lowered(self) -> Lowered:
        return self.tested or self.subject.compile_cached([self.failing.program])[0]

    def on(self, chosen: Array) -> Suspect:
        """With only the chosen inputs."""
        return replace(self, failing=replace(self.failing, inputs=self.failing.inputs and subset(self.inputs, chosen)))

    def wrong_in(self, compiled: Lowered) -> Array:
        """The inputs that fail as the symptom does: plainly, by a reading, or with the compiler's verdict."""
        nothing = np.zeros(count_of(self.inputs), bool)
        if self.symptom.verdict is not Verdict.DIVERGENT:
            return np.asarray(nothing | bool(compiled.failure and compiled.failure.kind == self.symptom.verdict.value))
        if not compiled.comparable:
            return nothing
        if self.context is not None:
            found = failure_in_context(compiled, self.context)
            return nothing | bool(found and bool(found[0].readings) == bool(self.symptom.readings))
        try:
            comparison = compiled.compare(self.inputs)
            judgement = (excuse(comparison, self.excusing)[0] if self.excusing else comparison).judgement
        except Unsupported:
            return nothing
        return np.asarray(judgement.wrong & ((judgement.explanations == PLAIN) != bool(self.symptom.readings)))

    def shows_in(self, compiled: Lowered) -> bool:
        return bool(self.wrong_in(compiled).any())


def failing_program_of(comparison: Comparison, index: int) -> FailingProgram:
    lanes = next((found for wrong in comparison.mismatches if (found := np.flatnonzero(wrong[..., index])).size), [0])
    return FailingProgram(
        comparison.source, subset(comparison.inputs, slice(index, index + 1)), comparison.semantics, int(lanes[0])
    )


def _is_defined(example: Counterexample) -> bool:
    return all(isinstance(lane, int) for item in example.expected for lane in item.lanes)


def _traps(failing: FailingProgram) -> bool:
    """Whether the source is known to have undefined behaviour on its input."""
    try:
        return failing.inputs is not None and bool(
            execute(failing.program, failing.inputs, Setup(failing.semantics)).undefined.all()
        )
    except Unsupported:
        return False


def _quick(lowered: Lowered, inputs: Inputs, steps: int) -> Array:
    """The inputs on which the source is done in about `steps`.

    An edit or a changed bit easily makes a loop long or endless, and to run that up to the usual limit takes seconds.
    """
    if not any(op.name in LOOPS or op.successors for op in lowered.source.module.walk()):
        return np.ones(count_of(inputs), bool)
    outcome = execute(lowered.source, inputs, Setup(lowered.semantics, steps=_SPARE_STEPS + 2 * steps, work=0))
    return np.asarray(~outcome.undefined | outcome.aborted)


def _memory(failing: FailingProgram) -> set[Type]:
    """The types of the memref arguments. A new one has new contents, and so may give another wrong answer."""
    return {arg.type for arg in failing.program.body.args if isinstance(arg.type, MemRefType)}


@dataclass(frozen=True)
class Sameness:
    """The reducer's predicate. Lanes that an op gets wrong on its own do not count."""

    tests: SingleOpTests
    symptom: Symptom

    def inputs(self, lowered: Lowered, inputs: Inputs) -> Array:
        excused = excuse(lowered.compare(inputs), self.tests)[0]
        wrong = excused.judgement.wrong
        wrong[wrong] = [Symptom.of_input(excused, int(index)) == self.symptom for index in np.flatnonzero(wrong)]
        return wrong

    def quick_inputs(self, lowered: Lowered, steps: int, inputs: Inputs) -> Array:
        """As `inputs`, among those that take about `steps` at most. None if the target passes the limits on one."""
        same = _quick(lowered, inputs, steps)
        try:
            same[same] = self.inputs(lowered, subset(inputs, same)) if same.any() else False
        except Unsupported:
            same[:] = False
        return same

    def first(self, best: FailingProgram, candidates: Sequence[FailingProgram]) -> FailingProgram | None:
        """The first candidate that has the fault. They are compiled in growing groups, as most are not needed."""
        ends_process = self.symptom.verdict in (Verdict.CRASH, Verdict.TIMEOUT)
        start, size = 0, _FIRST_CRASHING_GROUP if ends_process else _FIRST_GROUP
        while group := candidates[start : start + size]:
            if found := self._first_of(best, group):
                return found
            start, size = start + size, size * 3
        return None

    def _first_of(self, best: FailingProgram, candidates: Sequence[FailingProgram]) -> FailingProgram | None:
        before, *others = self.tests.subject.compile_cached([failing.program for failing in (best, *candidates)])
        pairs = zip(candidates, others, strict=True)
        if self.symptom.verdict is not Verdict.DIVERGENT:
            alike = ((candidate, lowered) for candidate, lowered in pairs if self.symptom.is_of(lowered.failure))
            failing = (c for c, now in alike if not now.is_invalid_by_its_source or before.is_invalid_by_its_source)
            return next((candidate for candidate in failing if not _traps(candidate) or _traps(best)), None)
        earlier = before.compare(best.inputs or [])
        was, steps = Counterexample.of(earlier, 0), earlier.expected.machine.steps
        for candidate, lowered in pairs:
            try:
                if not lowered.comparable:
                    continue
                inputs = candidate.inputs
                if inputs is None:
                    inputs = with_carried_input(best, candidate.program, lowered.sample(0, _FRESH_INPUTS))
                if not (quick := _quick(lowered, inputs, steps)).any():
                    continue
                comparison = lowered.compare(subset(inputs, quick))
                if not comparison.differs.any():
                    continue
                self.tests.prefetch(scalar_forms(other.program for other in candidates))
                same = self.inputs(lowered, comparison.inputs)
            except Unsupported:
                continue
            if same.any():
                index = int(np.argmax(same))
                now = Counterexample.of(comparison, index)
                # The same right answer with another wrong one is another fault.
                kept = candidate.inputs is not None and _memory(candidate) <= _memory(best)
                slipped = kept and now.expected == was.expected and now.actual != was.actual
                if not slipped and (_is_defined(now) or not _is_defined(was)):
                    return failing_program_of(comparison, index)
        return None
