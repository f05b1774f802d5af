"""The first look at a failing program: which faults of single ops it met, and whether anything is left."""

from __future__ import annotations

from dataclasses import dataclass, field

from mxfuzz.fuzz.judging.context import InContext
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.triage.context import failure_in_context
from mxfuzz.fuzz.triage.excuse import excuse, scalar_forms
from mxfuzz.fuzz.triage.sameness import Suspect, failing_program_of
from mxfuzz.fuzz.triage.single_ops import Fault, SingleOpTests, same_bits
from mxfuzz.fuzz.triage.symptoms import WRONG_VALUE, Symptom
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, subset
from mxfuzz.oracles.machine.values import Unsupported


@dataclass
class Diagnosis:
    """The faults of single ops that a program met, with operands that show them, and the failure that is left."""

    tests: SingleOpTests
    faults: dict[Fault, Inputs] = field(default_factory=dict)
    suspect: Suspect | None = None

    def __bool__(self) -> bool:
        return bool(self.faults or self.suspect)

    def suspect_of(self, fault: Fault) -> Suspect:
        """The faulty op as a program of its own."""
        fault, operands = self.tests.on_usual_types(fault, self.faults[fault])
        lowered = self.tests[fault.form].lowered
        failing = FailingProgram(lowered.source, operands or None, lowered.semantics)
        return Suspect(self.tests.subject, failing, fault.symptom, lowered)

    def suspects(self) -> list[Suspect]:
        return [*map(self.suspect_of, self.faults), *filter(None, [self.suspect])]


def diagnose(tests: SingleOpTests, lowered: Lowered, comparison: Comparison | None) -> Diagnosis:
    """`comparison` is `None` where the compiler itself failed."""
    if comparison is None:
        return _of_failure(tests, lowered)
    if isinstance(lowered, InContext) and lowered.needs_context:
        return _in_context(tests, lowered, comparison)
    excused, met = excuse(comparison, tests)
    diagnosis = Diagnosis(tests)
    for form, operands in met.items():
        diagnosis.faults = tests[form].faults(operands) | diagnosis.faults
    if (index := excused.judgement.worst()) is not None:
        diagnosis.suspect = Suspect(
            tests.subject, failing_program_of(excused, index), Symptom.of_input(excused, index), None, tests
        )
    elif not diagnosis.faults:
        # An empty diagnosis clears the program, so it may not rest on a sample of the lanes.
        for form, operands in met.items():
            diagnosis.faults |= tests[form].every_fault(operands)
    return diagnosis


def faulty_step(tests: SingleOpTests, op: Suspect, steps: FailingProgram) -> Suspect | None:
    """The fault of a single op that explains another op's failure, if its steps give the same wrong bits."""
    (lowered,) = op.subject.compile_cached([steps.program])
    mine, theirs = (one.judge(op.inputs)[1] for one in (op.lowered, lowered))
    if not mine or not theirs or not theirs.judgement.wrong.any() or mine.actual.undefined.any():
        return None
    pairs = zip(mine.actual.outputs, theirs.actual.outputs, strict=False)
    if theirs.actual.undefined.any() or not all(same_bits(a.value, b.value, a.element).all() for a, b in pairs):
        return None
    found = diagnose(tests, lowered, theirs)
    plain = [fault for fault in found.faults if not fault.symptom.readings]
    return found.suspect_of(plain[0]) if plain and not found.suspect else None


def _in_context(tests: SingleOpTests, lowered: InContext, comparison: Comparison) -> Diagnosis:
    symptom, shown = failure_in_context(lowered, comparison.inputs) or (Symptom(error=WRONG_VALUE), comparison)
    failing = FailingProgram(lowered.source, None, lowered.semantics)
    return Diagnosis(tests, suspect=Suspect(tests.subject, failing, symptom, context=shown.inputs))


def _of_failure(tests: SingleOpTests, lowered: Lowered) -> Diagnosis:
    assert lowered.failure
    symptom = Symptom.of_failure(lowered.failure)
    for form in scalar_forms([lowered.source]):
        if symptom.is_of(tests[form].lowered.failure):
            return Diagnosis(tests, {Fault(form, symptom): []})
    try:
        inputs = subset(lowered.sample(0, 1), slice(1))
    except Unsupported:
        inputs = None
    return Diagnosis(
        tests, suspect=Suspect(tests.subject, FailingProgram(lowered.source, inputs, lowered.semantics), symptom)
    )
