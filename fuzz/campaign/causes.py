"""Which of a batch's failures to reduce, so that a frequent fault neither uses up the campaign nor hides a rare one."""

from __future__ import annotations

import shlex
import time
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.cases.confirm import confirm
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.proposals import PLAINER
from mxfuzz.fuzz.triage.case import Case, Signature
from mxfuzz.fuzz.triage.diagnosis import Suspect
from mxfuzz.fuzz.triage.intermittent import failure_in_company, intermittent_case
from mxfuzz.fuzz.triage.signatures import op_names
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.fuzz.triage.triage import Triage
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.machine.values import Unsupported

# The comparison is `None` where the compiler itself failed.
Failing = tuple[Lowered, Comparison | None]

# In a timed campaign that has failed already, a batch reduces this many suspects that look like nothing seen before.
_NOVEL = 6
# In one that has not, such a suspect decides the exit code, and is reduced for this long after the time is up.
_GRACE_SECONDS = 15


@dataclass(frozen=True)
class Budget:
    """With the defaults, a batch depends on nothing but its programs."""

    # By the clock of `time.time`.
    deadline: float | None = None
    # The ids and variants that the campaign has saved, and the causes that reduction found in this pipeline.
    saved: frozenset[str] = frozenset()
    reduced: tuple[Signature, ...] = ()
    # In a gate, the same for what head fixed. To look like one of those does not explain a regression.
    reduced_fixes: tuple[Signature, ...] = ()
    # How many suspects to reduce although they look like a cause that is known.
    spare: int = 2
    # Whether the exit code is 1 whatever else is found.
    decided: bool = False

    @property
    def overdue(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline

    @property
    def exhausted(self) -> bool:
        """Whether to leave even what may be a new cause."""
        return self.deadline is not None and time.time() > self.deadline + (0 if self.decided else _GRACE_SECONDS)

    def for_fixes(self) -> Budget:
        return replace(self, reduced=self.reduced_fixes, spare=0, decided=True)


@dataclass
class Causes:
    """`hits` counts programs by the id of a cause. `cases` has those that the campaign has not saved."""

    hits: Counter[str] = field(default_factory=Counter)
    cases: list[Case] = field(default_factory=list)
    reduced: list[Signature] = field(default_factory=list)
    # Failing programs for which there was no time, that a fresh run of the compiler did not repeat, and that led to
    # no case for any other reason.
    unreduced: int = 0
    unrepeatable: int = 0
    untraced: int = 0
    # Each unrepeatable program, as a file for `mxfuzz check`.
    unrepeated: list[str] = field(default_factory=list)
    # Spent on suspects that looked known.
    spare_seconds: float = 0.0

    def add(self, other: Causes) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def note_unrepeatable(self, subject: Subject, program: Program, verdict: str) -> None:
        command = " ".join(shlex.join([subject.compiler.name, *subject.flags]).splitlines())
        header = f"// This was {verdict} once, and not when it was compiled again.\n// RUN: {command} %s\n"
        self.unrepeatable += 1
        self.unrepeated.append(header + print_custom(program.module))


def _is_stall(symptom: Symptom) -> bool:
    """One that does not come back was the machine's doing, and casts no doubt on the compiler."""
    return symptom.verdict is Verdict.TIMEOUT


def _lookalike(suspect: Suspect, signatures: Iterable[Signature]) -> Signature | None:
    """The most specific cause whose ops are all in the program, and that fails in the same way."""
    names, symptom = op_names(suspect.specimen.program), suspect.symptom
    present, how = {*names, *map(PLAINER.get, names)}, (symptom.verdict, symptom.readings, symptom.error)
    alike = [s for s in signatures if (s.verdict, s.readings, s.error) == how and present.issuperset(s.ops)]
    return max(alike, key=lambda signature: len(signature.ops), default=None)


@dataclass
class Search:
    """The causes of one batch's failures. `compiler` has the full time limit, and that of `triage` a short one."""

    triage: Triage
    budget: Budget
    compiler: Compiler
    # Confirming a hang takes the whole time limit, so these are taken on trust.
    hangs: Container[str] = ()
    # The programs of the batch that compiled.
    company: Sequence[Program] = ()
    causes: Causes = field(default_factory=Causes)
    # The sources that are right after all, op by op: under readings that differ between ops, or as wrong as on base.
    cleared: list[Program] = field(default_factory=list)
    # By `Signature.variant`, so that a miscompilation is sent even if invalid IR with its id was.
    _found: dict[str, Case] = field(default_factory=dict)
    # Each program that stalled, with the variants of what it was reduced to.
    _stalls: list[tuple[Suspect, list[str]]] = field(default_factory=list)

    def run(self, failing: Sequence[Failing]) -> Causes:
        self.triage.prefetch([lowered.source for lowered, _ in failing])
        suspects = [suspect for item in failing if (suspect := self._diagnose(*item))]
        self._reduce(sorted(suspects, key=lambda suspect: len(suspect.specimen.program.forms)))
        self._confirm()
        # Under its short deadline, reduction can turn a program that hangs into one that is only slow.
        for suspect, names in self._stalls:
            if not any(name in self.budget.saved or self.triage.confirmed[name] for name in names):
                self._note(self.triage.as_it_is(suspect))
        self._confirm()
        unsaved = (self.triage.confirmed[name] for name in self._found if name not in self.budget.saved)
        self.causes.cases = [case for case in unsaved if case]
        return self.causes

    def _note(self, cases: Iterable[Case]) -> None:
        """The cases of one program."""
        variants = {case.signature.variant: case for case in cases}
        self.causes.hits.update({case.signature.id for case in variants.values()})
        for name, case in variants.items():
            self._found.setdefault(name, case)

    @property
    def _out_of_time(self) -> bool:
        """However short the time, a campaign that saw a failure has a case to show."""
        return self.budget.exhausted and bool(self._found or self.budget.saved)

    def _diagnose(self, lowered: Lowered, comparison: Comparison | None) -> Suspect | None:
        """Note the faults of single ops, and return what they leave."""
        try:
            diagnosis = self.triage.diagnose(lowered, comparison)
        except Unsupported:
            self.causes.untraced += 1
            return None
        faults = diagnosis.faults
        if not diagnosis:
            self.cleared.append(lowered.source)
        if self._out_of_time and not all(map(self.triage.has_cause, faults)):
            faults = {fault: operands for fault, operands in faults.items() if self.triage.has_cause(fault)}
            self.causes.unreduced += 1
        by_fault = {fault: self.triage.cause(fault, operands) for fault, operands in faults.items()}
        self._note(case for cases in by_fault.values() for case in cases)
        if any(not cases and not _is_stall(fault.symptom) for fault, cases in by_fault.items()):
            self.causes.untraced += 1
        return diagnosis.suspect

    def _reduce(self, suspects: Sequence[Suspect]) -> None:
        budget, causes = self.budget, self.causes
        spare, novel = budget.spare, 0
        for suspect in suspects:
            if self.triage.is_settled(suspect):
                self._reduce_one(suspect)
            elif alike := _lookalike(suspect, [*budget.reduced, *causes.reduced]):
                if spare and not budget.overdue:
                    started = time.monotonic()
                    self._reduce_one(suspect, alike)
                    causes.spare_seconds += time.monotonic() - started
                    spare -= 1
                else:
                    causes.hits[alike.id] += 1
            elif (novel and budget.exhausted) or (novel >= _NOVEL and budget.decided and budget.deadline):
                causes.unreduced += 1
            else:
                self._reduce_one(suspect)
                novel += 1

    def _reduce_one(self, suspect: Suspect, alike: Signature | None = None) -> None:
        """A crash that depends on stale memory comes and goes, so reduction may lose it."""
        cases = self.triage.reduce(suspect)
        if not cases and not alike and not _is_stall(suspect.symptom):
            cases = self.triage.as_it_is(suspect)
        self._note(cases)
        self.causes.reduced += [case.signature for case in cases]
        if _is_stall(suspect.symptom):
            self._stalls.append((suspect, [case.signature.variant for case in cases]))
        elif not cases and alike:
            self.causes.hits[alike.id] += 1
        elif not cases:
            self._in_company(suspect)

    def _in_company(self, suspect: Suspect) -> None:
        subject, trial = self.triage.subject, (suspect.specimen, suspect.symptom, self.company)
        if self.budget.exhausted:
            self.causes.unreduced += 1
        elif subject.base and failure_in_company(replace(subject, compiler=subject.base), *trial):
            self.cleared.append(suspect.specimen.program)
        elif failed := failure_in_company(subject, *trial):
            self._note([intermittent_case(subject, failed, *trial)])
        else:
            self.causes.note_unrepeatable(subject, suspect.specimen.program, suspect.symptom.verdict)

    def _confirm(self) -> None:
        confirmed, doubtful = self.triage.confirmed, []
        for name, case in self._found.items():
            if name in self.budget.saved or name in confirmed:
                continue
            if name in self.hangs:
                confirmed[name] = case
            else:
                confirmed[name] = None
                doubtful.append(case)
        confirmed.update((case.signature.variant, case) for case in confirm(doubtful, self.compiler))
