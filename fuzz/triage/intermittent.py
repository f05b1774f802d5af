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
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.blame import guilty_prefix
from mxfuzz.fuzz.triage.case import Case, Signature, Site
from mxfuzz.fuzz.triage.sameness import Suspect
from mxfuzz.fuzz.triage.symptoms import SOME_RUNS, WRONG_VALUE, Symptom

# Enough to see again what happens to one copy in a hundred.
_ROUNDS, _COPIES = 12, 48


def failure_in_company(suspect: Suspect, company: Sequence[Program], rounds: int = _ROUNDS) -> Lowered | None:
    """Compile many copies of the program between other programs, and return one that fails."""
    subject, program, rng = replace(suspect.subject, base=None), suspect.failing.program, random.Random(0)
    usual = subject.lower([program])[0].target
    for _ in range(rounds):
        crowd = [member for other in rng.choices([program, *company], k=_COPIES) for member in (other, program)]
        for copy in subject.lower(crowd)[1::2]:
            if not replace(copy, baseline=usual).as_before and suspect.shows_in(copy):
                return copy
    return None


def intermittent_case(suspect: Suspect, failed: Lowered, company: Sequence[Program]) -> Case:
    """The case of a copy that failed. It cannot be reduced, so its site is its pass."""
    subject, verdict = suspect.subject, suspect.symptom.verdict

    def fails(flags: Flags) -> bool:
        # To miss it here would blame a later pass.
        return bool(failure_in_company(replace(suspect, subject=subject.with_flags(flags)), company, 4 * _ROUNDS))

    guilty = pass_name(guilty_prefix(subject.flags, fails)[-1])
    symptom = Symptom(verdict, error=WRONG_VALUE if verdict is Verdict.DIVERGENT else "", input_class=SOME_RUNS)
    signature = Signature(Site(guilty), symptom, pass_name=guilty)
    case = Case(signature, suspect.failing.program, subject.flags, failed.semantics, subject.compiler.version)
    if isinstance(failed.target, Failure):
        return replace(case, message=failed.target.message, stack=failed.target.stack)
    return replace(case, counterexample=Counterexample.of(failed.compare(suspect.inputs), 0), lowered=failed.target)
