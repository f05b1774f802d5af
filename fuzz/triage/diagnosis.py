"""The first look at a failing program: which faults of single ops it met, and whether anything is left."""

from __future__ import annotations

from dataclasses import dataclass, field

from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.reduce.draft import Specimen
from mxfuzz.fuzz.triage.excuse import excuse, scalar_forms
from mxfuzz.fuzz.triage.sameness import fails_to_compile, specimen_of
from mxfuzz.fuzz.triage.studies import Fault, Studies
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, subset
from mxfuzz.oracles.machine.values import Unsupported


@dataclass(frozen=True)
class Suspect:
    """A failure that no single op accounts for. It has to be reduced."""

    specimen: Specimen
    symptom: Symptom


@dataclass
class Diagnosis:
    """The faults of single ops that a program met, with operands that show them, and what is left."""

    faults: dict[Fault, Inputs] = field(default_factory=dict)
    suspect: Suspect | None = None

    def __bool__(self) -> bool:
        return bool(self.faults or self.suspect)


def diagnose(studies: Studies, lowered: Lowered, comparison: Comparison | None) -> Diagnosis:
    """`comparison` is `None` where the compiler itself failed."""
    if comparison is None:
        return _of_failure(studies, lowered)
    excused, met = excuse(comparison, studies)
    diagnosis = Diagnosis()
    for form, operands in met.items():
        diagnosis.faults = studies[form].faults(operands) | diagnosis.faults
    if (index := excused.judgement.worst()) is not None:
        diagnosis.suspect = Suspect(specimen_of(excused, index), Symptom.of_input(excused, index))
    elif not diagnosis.faults:
        # An empty diagnosis clears the program, so it may not rest on a sample of the lanes.
        for form, operands in met.items():
            diagnosis.faults |= studies[form].every_fault(operands)
    return diagnosis


def _of_failure(studies: Studies, lowered: Lowered) -> Diagnosis:
    assert lowered.failure
    symptom = Symptom.of_failure(lowered.failure)
    for form in scalar_forms([lowered.source]):
        if fails_to_compile(studies[form].lowered, symptom):
            return Diagnosis({Fault(form, symptom): []})
    try:
        inputs = subset(lowered.sample(0, 1), slice(1))
    except Unsupported:
        inputs = None
    return Diagnosis(suspect=Suspect(Specimen(lowered.source, inputs, lowered.semantics), symptom))
