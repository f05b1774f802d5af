"""Reduces a wrong function that needs its context. An edit may change what its inputs are, so they are drawn anew."""

from __future__ import annotations

from collections.abc import Sequence

from mxfuzz.fuzz.judging.context import InContext
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.reduce.reducer import reduce
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, subset


def failure_in_context(lowered: Lowered, inputs: Inputs) -> tuple[Symptom, Comparison] | None:
    """How the function is wrong on these inputs or on new ones, with the comparison on one such input."""
    result, comparison = InContext.of(lowered).judge(inputs) if lowered.comparable else (None, None)
    if not (result and comparison) or result.verdict is not Verdict.DIVERGENT:
        return None
    index = comparison.judgement.worst() or 0
    alone = InContext.of(lowered).rewritten.compare(subset(comparison.inputs, slice(index, index + 1)))
    return Symptom.of_input(comparison, index), alone if alone.judgement.wrong.any() else comparison


def reduced_in_context(
    subject: Subject, failing: FailingProgram, symptom: Symptom, inputs: Inputs
) -> tuple[FailingProgram, Inputs]:
    """The smallest program with the symptom, and an input that shows it."""

    def first(best: FailingProgram, candidates: Sequence[FailingProgram]) -> FailingProgram | None:
        nonlocal inputs
        for candidate, lowered in zip(candidates, subject.compile_cached([c.program for c in candidates]), strict=True):
            if (found := failure_in_context(lowered, inputs)) and found[0] == symptom:
                inputs = found[1].inputs
                return candidate
        return None

    return reduce(failing, first), inputs
