"""Traces a batch's failures, so that a frequent fault neither uses up the campaign nor hides a rare one."""

from __future__ import annotations

import resource
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.cases.confirm import CONTRADICTED, confirm
from mxfuzz.fuzz.cases.identify import Identifier
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.intermittent import failure_in_company, intermittent_case
from mxfuzz.fuzz.triage.loops import nest_classes
from mxfuzz.fuzz.triage.sameness import Suspect
from mxfuzz.fuzz.triage.sites import common_classes, op_names
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.machine.values import Unsupported

# The comparison is `None` where the compiler itself failed.
Failing = tuple[Lowered, Comparison | None]

# In a timed campaign that has failed already, a batch reduces this many suspects that look like nothing seen before.
_NOVEL = 6
# In one that has not, such a suspect decides the exit code, and is reduced for this long after the time is up.
_GRACE_SECONDS = 15
# A frequent fault shows in unusual loop nests too, so this many of each class are traced before it explains them all.
_TRIES = 4
# Of a program whose failure does not come back, to see whether it fails in another way.
_COPIES = 4


def cpu_seconds() -> float:
    """The CPU time of this process and of the compilers that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Lookalike(NamedTuple):
    """A program that has these ops and fails with this symptom was traced to the finding of this id."""

    id: str
    ops: frozenset[str]
    symptom: Symptom
    # Where reduction removed what made a loop nest unusual: how many more such nests are worth tracing.
    tries_left: int = 0


@dataclass(frozen=True)
class Budget:
    """What a batch may spend on its failures. With the defaults, a batch depends on nothing but its programs."""

    # By the clock of `time.time`.
    deadline: float | None = None
    # The ids that the campaign has saved.
    saved: frozenset[str] = frozenset()
    # What earlier failures in this pipeline were traced to.
    reduced: tuple[Lookalike, ...] = ()
    # In a gate, the same for what head fixed. To look like one of those does not explain a regression.
    reduced_fixes: tuple[Lookalike, ...] = ()
    # How many failures to trace although they look like an earlier one.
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
    """`hits` counts programs by the id of a finding. `cases` has those that the campaign has not saved."""

    hits: Counter[str] = field(default_factory=Counter)
    cases: list[Case] = field(default_factory=list)
    reduced: list[Lookalike] = field(default_factory=list)
    # Failing programs for which there was no time, that a fresh run of the compiler did not repeat, and that led to
    # no case for any other reason.
    unreduced: int = 0
    unrepeatable: int = 0
    untraced: int = 0
    # Each unrepeatable program, as a file for `mxfuzz check`.
    unrepeated: list[str] = field(default_factory=list)
    # Cases that are right when their output runs on this CPU.
    contradicted: list[Case] = field(default_factory=list)
    # CPU time spent on failures that looked like an earlier one.
    spare_seconds: float = 0.0

    def note_unrepeatable(
        self, subject: Subject, program: Program, verdict: str, failure: Failure | None = None
    ) -> None:
        command = " ".join(shlex.join([subject.compiler.name, *subject.flags]).splitlines())
        header = f"// This was {verdict} once, and not when it was compiled again.\n// RUN: {command} %s\n"
        # Nothing that the compiler printed may become a RUN line.
        said = f"{failure.message}\n{failure.stack}".replace("RUN:", "RUN :").splitlines() if failure else []
        header += "".join(f"// > {line}\n" for line in said)
        self.unrepeatable += 1
        self.unrepeated.append(header + print_custom(program.module))

    def add(self, other: Causes) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


def _is_stall(symptom: Symptom) -> bool:
    """A timeout that does not come back was the machine's doing, and casts no doubt on the compiler."""
    return symptom.verdict is Verdict.TIMEOUT


def _appearance(suspect: Suspect) -> Symptom:
    """The symptom before reduction. Nests and structured ops look alike by their ops, so it has their first class."""
    is_wrong, failing = suspect.symptom.verdict is Verdict.DIVERGENT, suspect.failing
    classes = nest_classes(failing, list(failing.program.module.walk())) if is_wrong else []
    classes = classes or common_classes(failing, suspect.symptom)
    return replace(suspect.symptom, input_class=classes[0]) if classes else suspect.symptom


def _lookalike(suspect: Suspect, earlier: Iterable[Lookalike]) -> Lookalike | None:
    """The most specific earlier failure with the same symptom whose ops are all in the program."""
    names, symptom = op_names(suspect.failing.program), _appearance(suspect)
    alike = [other for other in earlier if other.symptom == symptom and other.ops <= names]
    return max(alike, key=lambda other: (-other.tries_left, len(other.ops)), default=None)


@dataclass
class Search:
    """Traces one batch's failures. `compiler` has the full time limit, and that of `identifier` a short one."""

    identifier: Identifier
    budget: Budget
    compiler: Compiler
    # The programs of the batch that compiled.
    company: Sequence[Program] = ()
    causes: Causes = field(default_factory=Causes)
    # The sources that are right after all, op by op: under readings that differ between ops, or as wrong as on base.
    cleared: list[Program] = field(default_factory=list)
    # By source, the CPU seconds spent on each failure that led to no new finding.
    known_costs: dict[Program, float] = field(default_factory=dict)
    _found: dict[str, Case] = field(default_factory=dict)
    # By source, how the compiler itself failed at first.
    _failures: dict[Program, Failure | None] = field(default_factory=dict)
    _new_hits: int = 0
    # Each program that stalled, with the ids of what it was reduced to.
    _stalls: list[tuple[Suspect, list[str]]] = field(default_factory=list)

    def run(self, failing: Sequence[Failing]) -> Causes:
        started, self._failures = cpu_seconds(), {lowered.source: lowered.failure for lowered, _ in failing}
        self.identifier.triage.prefetch([lowered.source for lowered, _ in failing])
        shared, suspects = (cpu_seconds() - started) / max(1, len(failing)), list[Suspect]()
        for lowered, comparison in failing:
            with self._charged_to(lowered.source, shared):
                suspects += filter(None, [self._diagnose(lowered, comparison)])
        self._trace_all(sorted(suspects, key=lambda suspect: len(suspect.failing.program.forms)))
        self._confirm()
        # Under its short deadline, reduction can turn a program that hangs into one that is only slow.
        for suspect, names in self._stalls:
            if not any(name in self.budget.saved or self._confirmed(name) for name in names):
                self._note(self.identifier.unreduced(suspect))
        self._confirm()
        self.causes.cases = [
            case for name in self._found if name not in self.budget.saved and (case := self._confirmed(name))
        ]
        return self.causes

    @contextmanager
    def _charged_to(self, source: Program, extra: float = 0.0) -> Iterator[None]:
        started, before = cpu_seconds() - extra, self._new_hits
        yield
        if self._new_hits == before:
            self.known_costs[source] = self.known_costs.get(source, 0) + cpu_seconds() - started

    def _confirmed(self, name: str) -> Case | None:
        return self._found[name] if self._found[name].known else self.identifier.confirmed[name]

    def _note(self, cases: Iterable[Case]) -> None:
        """Count the cases of one program."""
        by_id = {case.signature.id: case for case in cases}
        self.causes.hits.update(by_id.keys())
        self._new_hits += sum(not case.known for case in by_id.values())
        self._found |= {name: case for name, case in by_id.items() if name not in self._found}

    def _diagnose(self, lowered: Lowered, comparison: Comparison | None) -> Suspect | None:
        """Count the faults of single ops, and return the failure that they leave."""
        try:
            diagnosis = self.identifier.triage.diagnose(lowered, comparison)
            faults = list(diagnosis.faults)
            # However short the time, a campaign that saw a failure has a case to show.
            if self.budget.exhausted and (self._found or self.budget.saved):
                faults = [fault for fault in faults if fault in self.identifier.faults]
                self.causes.unreduced += len(faults) < len(diagnosis.faults)
            by_fault = {fault: self.identifier.of_fault(diagnosis, fault) for fault in faults}
        except Unsupported:
            self.causes.untraced += 1
            return None
        if not diagnosis:
            self.cleared.append(lowered.source)
        self._note(case for cases in by_fault.values() for case in cases)
        self.causes.untraced += any(not cases and not _is_stall(fault.symptom) for fault, cases in by_fault.items())
        return diagnosis.suspect

    def _trace_all(self, suspects: Sequence[Suspect]) -> None:
        budget, causes = self.budget, self.causes
        spare, novel = budget.spare, 0
        for suspect in suspects:
            with self._charged_to(suspect.failing.program):
                if alike := _lookalike(suspect, [*budget.reduced, *causes.reduced]):
                    if alike.tries_left and budget.deadline and not budget.overdue:
                        self._trace(suspect, alike)
                    elif spare and not budget.overdue:
                        started = cpu_seconds()
                        self._trace(suspect, alike)
                        causes.spare_seconds += cpu_seconds() - started
                        spare -= 1
                    else:
                        causes.hits[alike.id] += 1
                elif (novel and budget.exhausted) or (novel >= _NOVEL and budget.decided and budget.deadline):
                    causes.unreduced += 1
                else:
                    self._trace(suspect)
                    novel += 1

    def _trace(self, suspect: Suspect, alike: Lookalike | None = None) -> None:
        cases = self.identifier.of_suspect(suspect)
        if not cases and not alike and not _is_stall(suspect.symptom):
            # A crash that depends on stale memory comes and goes, so reduction may lose it.
            cases = self.identifier.unreduced(suspect)
        self._note(cases)
        names, seen = op_names(suspect.failing.program), _appearance(suspect)
        for signature in (case.signature for case in cases):
            # A verifier's complaint says more about a failure than the ops do.
            ops = () if suspect.symptom.verdict is Verdict.INVALID else names.intersection(signature.ops) or names
            lost_class = seen != suspect.symptom and seen.input_class != signature.symptom.input_class
            tries_left = max(0, (alike.tries_left if alike else _TRIES) - 1) if lost_class else 0
            self.causes.reduced.append(Lookalike(signature.id, frozenset(ops), seen, tries_left))
        if _is_stall(suspect.symptom):
            self._stalls.append((suspect, [case.signature.id for case in cases]))
        elif not cases and alike:
            self.causes.hits[alike.id] += 1
        elif not cases:
            self._in_company(suspect)

    def _in_company(self, suspect: Suspect) -> None:
        """Try a failure that does not come back alone among the other programs of its batch."""
        subject, failure = suspect.subject, self._failures.get(suspect.failing.program)
        on_base = subject.base and replace(suspect, subject=replace(subject, compiler=subject.base))
        if known := self.identifier.intermittent(suspect, failure):
            self._note([known])
        elif self.budget.exhausted:
            self.causes.unreduced += 1
        elif on_base and failure_in_company(on_base, self.company):
            self.cleared.append(suspect.failing.program)
        elif failed := failure_in_company(suspect, self.company):
            case = intermittent_case(suspect, failed, self.company)
            self._note([self.identifier.known.recognise(case) or case])
        elif cases := self._failing_otherwise(suspect):
            self._note(cases)
        else:
            self.causes.note_unrepeatable(subject, suspect.failing.program, suspect.symptom.verdict, failure)

    def _failing_otherwise(self, suspect: Suspect) -> list[Case]:
        """The cases of another failure of the same program. A freed op may give invalid IR or a crash."""
        for lowered in suspect.subject.lower([suspect.failing.program] * _COPIES):
            if lowered.failure:
                [other] = self.identifier.triage.diagnose(lowered, None).suspects()
                return self.identifier.of_suspect(other) or self.identifier.unreduced(other)
        return []

    def _confirm(self) -> None:
        confirmed = self.identifier.confirmed
        new = {
            name: case
            for name, case in self._found.items()
            if not (case.known or name in self.budget.saved or name in confirmed)
        }
        confirmed.update(dict.fromkeys(new))
        for case in confirm(list(new.values()), self.compiler):
            if case.confirmation == CONTRADICTED:
                self.causes.contradicted.append(case)
            else:
                confirmed[case.signature.id] = case
