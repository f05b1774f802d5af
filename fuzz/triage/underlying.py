"""A failure that lies behind a reduced one, and that reduction cannot reach as it keeps the symptom and adds no op."""

from __future__ import annotations

from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.draft import Edit, Specimen
from mxfuzz.fuzz.reduce.proposals import CONSTANTS, return_one_value
from mxfuzz.fuzz.reduce.reducer import size
from mxfuzz.fuzz.triage.diagnosis import Diagnosis, Suspect, diagnose
from mxfuzz.fuzz.triage.steps import likely_steps
from mxfuzz.fuzz.triage.studies import Studies, scalar_form
from mxfuzz.fuzz.triage.symptoms import NEW_POISON, UNDEFINED


def underlying(studies: Studies, reduced: Suspect) -> Diagnosis:
    """Empty where the failure is its own cause."""
    if reduced.symptom.verdict is not Verdict.DIVERGENT:
        return Diagnosis()
    return _earlier(studies, reduced) or _plain(studies, reduced) or _of_a_step(studies, reduced)


def _earlier(studies: Studies, reduced: Suspect) -> Diagnosis:
    """Undefined behaviour or poison may only follow from a value that was wrong in another way before."""
    if reduced.symptom.error not in (UNDEFINED, NEW_POISON):
        return Diagnosis()
    whole = reduced.specimen
    parts = [part for draft in return_one_value(whole) if (part := draft.finish()) and part.inputs is not None]
    parts = [part for part in parts if size(part.program)[0] < size(whole.program)[0]]
    for part, lowered in zip(parts, studies.subject.compile_cached([part.program for part in parts]), strict=True):
        result, comparison = lowered.judge(part.inputs or [])
        if result.verdict is Verdict.DIVERGENT and (suspect := diagnose(studies, lowered, comparison).suspect):
            return Diagnosis(suspect=suspect)
    return Diagnosis()


def _plain(studies: Studies, reduced: Suspect) -> Diagnosis:
    """On one input, a reading can fit a plain fault by chance."""
    if not reduced.symptom.readings:
        return Diagnosis()
    (lowered,) = studies.subject.compile_cached([reduced.specimen.program])
    result, comparison = lowered.judge(0)
    suspect = diagnose(studies, lowered, comparison).suspect if result.verdict is Verdict.DIVERGENT else None
    return Diagnosis(suspect=suspect if suspect and not suspect.symptom.readings else None)


def _in_steps(specimen: Specimen) -> Specimen | None:
    """For one scalar op on constants and arguments, the same with the op spelled out."""
    ops = [op for op in specimen.program.body.ops[:-1] if op.name not in CONSTANTS]
    if len(ops) != 1 or scalar_form(ops[0].form) is not ops[0].form or not (steps := likely_steps(ops[0].form)):
        return None
    draft, made = Edit(specimen), []
    values = list(map(draft.value, ops[0].operands))
    flags = {name: value for name, value in ops[0].attrs.items() if name == "fastmath"}
    for form, positions in steps:
        made.append(make_op(form.name, [values[at] for at in positions], form.results, {**form.attrs, **flags}))
        values.append(made[-1].results[0])
    draft.splice(ops[0], made, made[-1].results)
    return draft.finish()


def _of_a_step(studies: Studies, reduced: Suspect) -> Diagnosis:
    """A constant operand keeps an op from its study, and yet its steps may give the very same wrong result."""
    whole, steps = reduced.specimen, _in_steps(reduced.specimen)
    if not steps or steps.inputs is None or reduced.symptom.readings:
        return Diagnosis()
    before, after = studies.subject.compile_cached([whole.program, steps.program])
    result, comparison = after.judge(steps.inputs)
    example = Counterexample.of(before.compare(whole.inputs or []), 0)
    same = result.counterexample and not result.readings and result.counterexample.actual == example.actual
    return diagnose(studies, after, comparison) if same else Diagnosis()
