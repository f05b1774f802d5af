"""The same op on more usual types. Where that has the same fault through the same lowering, it is the same cause."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.ops import Form, Program
from mxfuzz.compiler.ir.types import I32, FloatType, Type
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.draft import Specimen
from mxfuzz.fuzz.reduce.proposals import CONSTANTS
from mxfuzz.fuzz.reduce.retyping import more_usual
from mxfuzz.fuzz.triage.studies import Fault, Studies, Study, scalar_form, without_attributes
from mxfuzz.fuzz.triage.symptoms import ERRORS, NEW_POISON, UNDEFINED, WRONG_VALUE, Symptom, lane_codes, plain_symptom
from mxfuzz.oracles.execute import Inputs
from mxfuzz.oracles.floats.codec import Mode

# What any lowering may put around its core, depending on the types.
_GLUE = ("constant", "extf", "truncf", "fpext", "fptrunc", "bitcast", "extui", "trunci", "zext", "trunc")
_ANYWHERE = Symptom(error=WRONG_VALUE)


def _family(type_: Type, by_width: bool) -> tuple[bool, bool]:
    return isinstance(type_, FloatType), by_width and isinstance(type_, FloatType) and type_.width < 16


def _relatives(form: Form) -> Iterator[Form]:
    """One type changed everywhere, then in one place; then another rounding mode."""
    types, count = [*form.operands, *form.results], len(form.operands)

    floats = sorted({t for t in (types[0], types[-1]) if isinstance(t, FloatType)}, key=lambda fmt: fmt.width)

    def retyped(new: list[Type]) -> Form:
        return Form.of(form.name, new[:count], new[count:], form.attrs, form.discardable)

    def options(old: Type) -> list[Type]:
        # A conversion keeps its narrow side narrow.
        narrow = len(floats) > 1 and old is floats[0]
        return [new for new in more_usual(old) if _family(new, narrow) == _family(old, narrow)]

    for old in dict.fromkeys(types):
        yield from (retyped([new if type_ is old else type_ for type_ in types]) for new in options(old))
    if form.name.startswith("arith.scaling_"):
        for place, old in enumerate(types):
            yield from (retyped([*types[:place], new, *types[place + 1 :]]) for new in options(old))
    inward = integer(Mode.toward_zero, I32)
    if form.attrs.get("roundingmode", inward) != inward:
        yield Form.of(form.name, form.operands, form.results, {**form.attrs, "roundingmode": inward}, form.discardable)


def core_ops(target: Program | Failure) -> set[str]:
    return {f.name for f in target.forms if not f.name.endswith(_GLUE)} if isinstance(target, Program) else set()


def is_formula(form: Form) -> bool:
    """Whether it computes in one float type, and so is likely to be lowered alike in the others."""
    return isinstance(form.results[0], FloatType) and form.operands[0] is form.results[0]


def _has(study: Study, fault: Fault, original: Study) -> bool:
    if fault.symptom.verdict is not Verdict.DIVERGENT:
        return bool(study.lowered.failure and Symptom.of_failure(study.lowered.failure) == fault.symptom)
    if fault.symptom not in study.witnesses:
        return False
    # A dispute is about what the op means, whatever it is lowered to.
    if fault.symptom.readings or core_ops(study.lowered.target) <= core_ops(original.lowered.target):
        return True
    # Other ops that are wrong on ordinary inputs may be wrong for any reason.
    return fault.symptom != _ANYWHERE and bool(original.pattern) and study.pattern == original.pattern


def _usual_relative(fault: Fault, studies: Studies) -> Fault | None:
    plainer = (form for _, form in without_attributes(fault.form))
    forms = [form for form in dict.fromkeys(chain(_relatives(fault.form), plainer)) if studies.is_valid(form)]
    original, symptom = studies[fault.form], fault.symptom
    for form in forms:
        if form not in studies:
            studies.prefetch(forms)
        relative = Fault(form, symptom.within(studies[form].witnesses) if symptom.readings else symptom)
        if _has(studies[form], relative, original):
            return relative
    if is_formula(fault.form) and symptom.error in ERRORS and symptom.error not in (UNDEFINED, NEW_POISON):
        # A formula that is wrong on ordinary floats goes wrong at the edges of each other format in a way of its own.
        for study in (studies[form] for form in forms if form.attrs == fault.form.attrs):
            if _ANYWHERE in study.witnesses and core_ops(study.lowered.target) == core_ops(original.lowered.target):
                return Fault(study.form, _ANYWHERE)
    return None


def usual_fault(fault: Fault, operands: Inputs, studies: Studies) -> tuple[Fault, Inputs]:
    """The broadest symptom on the most usual types that have it, and operands that show it."""
    witnesses = studies[fault.form].witnesses
    operands = witnesses.get(fault.symptom, operands)
    if (symptom := fault.symptom.within(witnesses)) != fault.symptom:
        return usual_fault(Fault(fault.form, symptom), operands, studies)
    relative = _usual_relative(fault, studies)
    return usual_fault(relative, [], studies) if relative else (fault, operands)


def studied_twin(specimen: Specimen, lowered: Lowered, studies: Studies) -> Fault | None:
    """For one scalar op with a constant operand: the like fault of the op alone, if it is lowered the same way."""
    ops = [op for op in specimen.program.body.ops[:-1] if op.name not in CONSTANTS]
    if len(ops) != 1 or scalar_form(form := ops[0].form) is not form or not specimen.seen:
        return None
    study = studies[form]
    comparison = lowered.compare(specimen.inputs or [])
    if comparison.judgement.wrong.all() and (dispute := Symptom.of_input(comparison, 0)).readings:
        symptom = dispute.within(study.witnesses)
        return Fault(form, symptom) if symptom.readings and symptom in study.witnesses else None
    operands: Inputs = [specimen.seen[value].bits for value in ops[0].operands]
    (code,) = lane_codes(form, comparison, operands=operands)
    symptom = plain_symptom(int(code)).within(study.witnesses)
    return (
        Fault(form, symptom)
        if symptom in study.witnesses and core_ops(lowered.target) == core_ops(study.lowered.target)
        else None
    )
