"""Takes a failure through the steps of triage, and stops as soon as a known case explains it."""

from __future__ import annotations

from dataclasses import dataclass, field

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.pipelines.flags import parse_passes, split_passes
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.versions import applies
from mxfuzz.fuzz.triage.blame import Blame
from mxfuzz.fuzz.triage.case import Case, Signature
from mxfuzz.fuzz.triage.diagnosis import Diagnosis
from mxfuzz.fuzz.triage.sameness import Suspect
from mxfuzz.fuzz.triage.single_ops import Fault
from mxfuzz.fuzz.triage.triage import Triage


@dataclass
class Identifier:
    """Gives the cases of one pipeline's failures. A failure that is known gives the known case itself."""

    triage: Triage
    known: KnownCases = field(default_factory=KnownCases)
    faults: dict[Fault, list[Case]] = field(default_factory=dict)
    # By id, each new case after it was confirmed, or `None` where it was not.
    confirmed: dict[str, Case | None] = field(default_factory=dict)
    # The new cases of single ops, by their signature before bisection. Many forms of an op share one.
    _bisected: dict[Signature, list[Case]] = field(default_factory=dict)

    def of_fault(self, diagnosis: Diagnosis, fault: Fault) -> list[Case]:
        if fault not in self.faults:
            self.faults[fault] = self.of_suspect(diagnosis.suspect_of(fault))
        return self.faults[fault]

    def of_suspect(self, suspect: Suspect) -> list[Case]:
        """Empty if the failure does not come back."""
        return [case for found in self.triage.narrow(suspect) for case in self._of_narrowed(found)]

    def _of_narrowed(self, suspect: Suspect) -> list[Case]:
        # A crash that comes and goes can lead the bisection past its own pass, to one that does not crash alone.
        failure = suspect.lowered.failure if len(split_passes(suspect.subject.flags)) > 1 else None
        if failure and failure.frames and (earlier := self.intermittent(suspect, failure)):
            return [earlier]
        return self._of_op(suspect) if suspect.tested else self._of_program(suspect)

    def unreduced(self, suspect: Suspect) -> list[Case]:
        """The cases of a program as it is, for a failure that reduction loses."""
        return [case for found in self.triage.narrow(suspect) for case in self._located(found)]

    def intermittent(self, suspect: Suspect, failure: Failure | None) -> Case | None:
        """The known case of one of these passes, if any, that explains a failure which did not come back.

        That is a crash in the same functions, since a bad read of memory need not crash every time. Or it is a case
        that fails only in some runs, on the same control flow.
        """
        frames = failure.frames if failure else ()
        subject, names = suspect.subject, {form.name for form in suspect.failing.program.forms}
        for case in self.known.of_passes(*(step.name for step in parse_passes(subject.flags))):
            branches = {form.name for form in case.program.forms if record_of(form).terminator}
            same_crash = bool(frames) and all(frame in case.message for frame in frames)
            same_flow = case.intermittent and len(branches) > 1 and branches <= names
            if (same_crash or same_flow) and applies(case, subject.compiler.version):
                return case
        return None

    def _of_op(self, suspect: Suspect) -> list[Case]:
        """The saved output of a known case tells its fault from others better than a pattern does, and costs no run."""
        early = self.triage.case(suspect, Blame())
        known, left = self.known.match(early, suspect.inputs, unreduced=())
        if known:
            return [known]
        if early.signature not in self._bisected or not left.all():
            self._bisected[early.signature] = self._located(suspect.on(left))
        return self._bisected[early.signature]

    def _of_program(self, suspect: Suspect) -> list[Case]:
        if not suspect.shows_in(suspect.lowered):
            return []
        if self.known.team or self.known.corpus:
            blame = self.triage.blame(suspect, reduced=False)
            if known := self.known.match(self.triage.case(suspect, blame), suspect.inputs, unreduced=blame.ran)[0]:
                return [known]
        return self._located(self.triage.reduce(suspect))

    def _located(self, suspect: Suspect) -> list[Case]:
        cases = []
        for found, blame in self.triage.located(suspect):
            known, left = self.known.match(self.triage.case(found, blame), found.inputs)
            cases.append(known or self.known.set_apart(self.triage.case(found.on(left), blame)))
        return cases
