"""Which of a batch's failures to reduce, so that a frequent fault neither uses up the campaign nor hides a rare one."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from compiler.interface import Compiler
from fuzz.confirm import confirm
from fuzz.findings import Case, Signature
from fuzz.reduce.proposals import PLAINER
from fuzz.subject import Lowered
from fuzz.triage.signatures import op_names
from fuzz.triage.triage import Suspect, Triage
from fuzz.verdicts import Verdict
from oracles.compare import Comparison
from oracles.values import Unsupported

# A timed batch reduces this many suspects that look like nothing seen before; once the time is up, one.
_NOVEL = 6


@dataclass(frozen=True)
class Budget:
    """With the defaults, a batch depends on nothing but its programs."""

    # By the clock of `time.time`.
    deadline: float | None = None
    # The causes that the campaign has saved, and those of them that reduction found in this pipeline.
    saved: frozenset[str] = frozenset()
    reduced: tuple[Signature, ...] = ()
    # How many suspects to reduce although they look like a cause that is known.
    spare: int = 2

    @property
    def overdue(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline


@dataclass
class Causes:
    """`hits` counts programs by the id of a cause. `cases` has those that the campaign has not saved."""

    hits: Counter[str] = field(default_factory=Counter)
    cases: list[Case] = field(default_factory=list)
    reduced: list[Signature] = field(default_factory=list)
    unreduced: int = 0
    # Failures that a fresh run of the compiler did not repeat.
    unrepeatable: int = 0
    # Spent on suspects that looked known.
    spare_seconds: float = 0.0

    def add(self, other: Causes) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


def _lookalike(suspect: Suspect, signatures: Iterable[Signature]) -> Signature | None:
    """The most specific cause whose ops are all in the program, and that fails in the same way."""
    names, symptom = op_names(suspect.specimen.program), suspect.symptom
    present, how = {*names, *map(PLAINER.get, names)}, (symptom.verdict, symptom.readings, symptom.error)
    alike = [s for s in signatures if (s.verdict, s.readings, s.error) == how and present.issuperset(s.ops)]
    return max(alike, key=lambda signature: len(signature.ops), default=None)


def find_causes(
    triage: Triage,
    failing: Sequence[tuple[Lowered, Comparison | None]],
    budget: Budget,
    compiler: Compiler,
    hangs: Container[str] = (),
) -> Causes:
    """Confirming a hang takes the whole time limit, so those in `hangs` are taken on trust."""
    causes, found = Causes(), dict[str, Case]()

    def note(cases: Iterable[Case]) -> None:
        by_id = {case.signature.id: case for case in cases}
        causes.hits.update(by_id.keys())
        found.update(by_id | found)

    triage.prefetch([lowered.source for lowered, _ in failing])
    suspects = []
    for lowered, comparison in failing:
        try:
            diagnosis = triage.diagnose(lowered, comparison)
        except Unsupported:
            causes.unreduced += 1
            continue
        faults = diagnosis.faults.items()
        if budget.overdue and (found or budget.saved):
            faults = {fault: operands for fault, operands in faults if triage.has_cause(fault)}.items()
            causes.unreduced += len(faults) < len(diagnosis.faults)
        note(case for fault, operands in faults for case in triage.cause(fault, operands))
        suspects += [diagnosis.suspect] if diagnosis.suspect else []
    spare, novel = budget.spare, 0
    for suspect in sorted(suspects, key=lambda suspect: len(suspect.specimen.program.forms)):
        alike = None if triage.is_settled(suspect) else _lookalike(suspect, [*budget.reduced, *causes.reduced])
        if alike and (not spare or budget.overdue):
            causes.hits[alike.id] += 1
        elif (
            not alike
            and not triage.is_settled(suspect)
            and budget.deadline
            and novel >= (1 if budget.overdue else _NOVEL)
        ):
            causes.unreduced += 1
        else:
            started, novel, spare = time.monotonic(), novel + (not alike), spare - bool(alike)
            note(cases := triage.reduce(suspect))
            causes.reduced += [case.signature for case in cases]
            # A stall under the short deadline of a search may be the machine's.
            causes.unrepeatable += not cases and suspect.symptom.verdict is not Verdict.TIMEOUT
            causes.spare_seconds += (time.monotonic() - started) * bool(alike)
    fresh = [case for name, case in found.items() if name not in budget.saved and name not in triage.confirmed]
    triage.confirmed.update((case.signature.id, case if case.signature.id in hangs else None) for case in fresh)
    fresh = [case for case in fresh if case.signature.id not in hangs]
    triage.confirmed.update((case.signature.id, case) for case in confirm(fresh, compiler))
    causes.cases = [case for name in found if name not in budget.saved and (case := triage.confirmed[name])]
    return causes
