"""A failure that a program does not have when compiled alone.

A pass that reads freed memory, or keeps facts by address, depends on what the process compiled before.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace

from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import pass_name
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.draft import Specimen
from mxfuzz.fuzz.triage.blame import guilty_prefix
from mxfuzz.fuzz.triage.case import SOME_RUNS, Case, Signature
from mxfuzz.fuzz.triage.sameness import wrong_inputs
from mxfuzz.fuzz.triage.symptoms import WRONG_VALUE, Symptom

# Enough to see again what happens to one copy in a hundred.
_ROUNDS, _COPIES = 12, 48


def failure_in_company(
    subject: Subject, specimen: Specimen, symptom: Symptom, company: Sequence[Program], rounds: int = _ROUNDS
) -> Lowered | None:
    """A copy of the program that fails, out of many that are compiled between other programs."""
    subject, program, rng = replace(subject, base=None), specimen.program, random.Random(0)
    usual = subject.lower([program])[0].target
    for _ in range(rounds):
        crowd = [member for other in rng.choices([program, *company], k=_COPIES) for member in (other, program)]
        for copy in subject.lower(crowd)[1::2]:
            if not replace(copy, baseline=usual).as_before and wrong_inputs(copy, specimen.inputs or [], symptom).any():
                return copy
    return None


def intermittent_case(
    subject: Subject, failed: Lowered, specimen: Specimen, symptom: Symptom, company: Sequence[Program]
) -> Case:
    """It cannot be reduced, so all that tells it from another is its pass."""

    def fails(flags: Flags) -> bool:
        # To miss it here would blame a later pass.
        return bool(failure_in_company(subject.with_flags(flags), specimen, symptom, company, 4 * _ROUNDS))

    guilty = pass_name(guilty_prefix(subject.flags, fails)[-1])
    error = WRONG_VALUE if symptom.verdict is Verdict.DIVERGENT else ""
    signature = Signature(symptom.verdict, guilty, guilty, error=error, input_class=SOME_RUNS)
    case = Case(signature, specimen.program, subject.flags, failed.semantics, subject.compiler.version)
    if isinstance(failed.target, Failure):
        return replace(case, message=failed.target.message)
    example = Counterexample.of(failed.compare(specimen.inputs or []), 0)
    return replace(case, counterexample=example, lowered=failed.target)
