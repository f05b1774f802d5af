"""Whether a program fails in a given way: the question that reduction and blame keep asking."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mxfuzz.compiler.ir.types import MemRefType, Type
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.draft import Specimen
from mxfuzz.fuzz.reduce.retyping import with_carried_input
from mxfuzz.fuzz.triage.excuse import excuse, scalar_forms
from mxfuzz.fuzz.triage.studies import Studies
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.compare import PLAIN, Comparison
from mxfuzz.oracles.execute import Inputs, count_of, execute, subset
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Unsupported

# For a candidate whose edit left it without an input.
_FRESH_INPUTS = 256


def fails_to_compile(lowered: Lowered, symptom: Symptom) -> bool:
    return lowered.failure is not None and Symptom.of_failure(lowered.failure) == symptom


def wrong_inputs(lowered: Lowered, inputs: Inputs, symptom: Symptom) -> Array:
    """The inputs that fail plainly, or by a reading, as the symptom does."""
    nothing = np.zeros(count_of(inputs), bool)
    if symptom.verdict is not Verdict.DIVERGENT:
        return nothing | fails_to_compile(lowered, symptom)
    try:
        judgement = lowered.compare(inputs).judgement if lowered.comparable else None
    except Unsupported:
        return nothing
    return judgement.wrong & ((judgement.explanations == PLAIN) != bool(symptom.readings)) if judgement else nothing


def specimen_of(comparison: Comparison, index: int) -> Specimen:
    lanes = next((found for wrong in comparison.mismatches if (found := np.flatnonzero(wrong[..., index])).size), [0])
    return Specimen(
        comparison.source, subset(comparison.inputs, slice(index, index + 1)), comparison.semantics, int(lanes[0])
    )


def _is_defined(example: Counterexample) -> bool:
    return all(isinstance(lane, int) for item in example.expected for lane in item.lanes)


def _traps(specimen: Specimen) -> bool:
    """Whether the source is known to have undefined behaviour on its input."""
    try:
        return specimen.inputs is not None and bool(
            execute(specimen.program, specimen.inputs, Setup(specimen.semantics)).undefined.all()
        )
    except Unsupported:
        return False


def _memory(specimen: Specimen) -> set[Type]:
    """A memref that becomes an argument gets new contents."""
    return {arg.type for arg in specimen.program.body.args if isinstance(arg.type, MemRefType)}


@dataclass(frozen=True)
class Sameness:
    """The reducer's predicate. Lanes that a studied op gets wrong do not count."""

    studies: Studies
    symptom: Symptom

    def inputs(self, lowered: Lowered, inputs: Inputs) -> Array:
        excused = excuse(lowered.compare(inputs), self.studies)[0]
        wrong = excused.judgement.wrong
        wrong[wrong] = [Symptom.of_input(excused, int(index)) == self.symptom for index in np.flatnonzero(wrong)]
        return wrong

    def first(self, best: Specimen, candidates: Sequence[Specimen]) -> Specimen | None:
        before, *others = self.studies.subject.compile_cached([specimen.program for specimen in (best, *candidates)])
        pairs = zip(candidates, others, strict=True)
        if self.symptom.verdict is not Verdict.DIVERGENT:
            failing = (candidate for candidate, lowered in pairs if fails_to_compile(lowered, self.symptom))
            return next((candidate for candidate in failing if not _traps(candidate) or _traps(best)), None)
        was = Counterexample.of(before.compare(best.inputs or []), 0)
        for candidate, lowered in pairs:
            try:
                if not lowered.comparable:
                    continue
                inputs = candidate.inputs
                if inputs is None:
                    inputs = with_carried_input(best, candidate.program, lowered.sample(0, _FRESH_INPUTS))
                comparison = lowered.compare(inputs)
                if not comparison.differs.any():
                    continue
                self.studies.prefetch(scalar_forms(other.program for other in candidates))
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
                    return specimen_of(comparison, index)
        return None
