"""The same op on more usual types. Where that has the same fault through the same lowering, it is the same cause."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from compiler.ir.attributes import integer
from compiler.ir.ops import Form, Program
from compiler.ir.types import I32, FloatType, Type
from fuzz.reduce.retyping import more_usual
from fuzz.triage.studies import Fault, Studies, Study, without_attributes
from fuzz.triage.symptoms import Symptom
from fuzz.verdicts import Verdict
from oracles.floats.codec import Mode

# What any lowering may put around its core, depending on the types.
_GLUE = ("constant", "extf", "truncf", "fpext", "fptrunc", "bitcast", "extui", "trunci", "zext", "trunc")


def _family(type_: Type, by_width: bool) -> tuple[bool, bool]:
    return isinstance(type_, FloatType), by_width and isinstance(type_, FloatType) and type_.width < 16


def _relatives(form: Form) -> Iterator[Form]:
    """One type changed everywhere, then in one place; then another rounding mode."""
    types, count = [*form.operands, *form.results], len(form.operands)

    def retyped(new: list[Type]) -> Form:
        return Form.of(form.name, new[:count], new[count:], form.attrs, form.discardable)

    def options(old: Type) -> list[Type]:
        # A conversion keeps its narrow side narrow.
        converts = sum(isinstance(type_, FloatType) for type_ in set(types)) > 1
        return [new for new in more_usual(old) if _family(new, converts) == _family(old, converts)]

    for old in dict.fromkeys(types):
        yield from (retyped([new if type_ is old else type_ for type_ in types]) for new in options(old))
    for place, old in enumerate(types) if form.name.startswith("arith.scaling_") else ():
        yield from (retyped([*types[:place], new, *types[place + 1 :]]) for new in options(old))
    inward = integer(Mode.toward_zero, I32)
    if form.attrs.get("roundingmode", inward) != inward:
        yield Form.of(form.name, form.operands, form.results, {**form.attrs, "roundingmode": inward}, form.discardable)


def _core(study: Study) -> set[str]:
    target = study.lowered.target
    return {f.name for f in target.forms if not f.name.endswith(_GLUE)} if isinstance(target, Program) else set()


def _has(study: Study, fault: Fault, original: Study) -> bool:
    if fault.symptom.verdict is not Verdict.DIVERGENT:
        return bool(study.lowered.failure and Symptom.of_failure(study.lowered.failure) == fault.symptom)
    # A dispute is about what the op means, whatever it is lowered to.
    return (bool(fault.symptom.readings) or _core(study) <= _core(original)) and fault.symptom in study.witnesses


def usual_relative(fault: Fault, studies: Studies) -> Fault | None:
    plainer = (form for _, form in without_attributes(fault.form))
    forms = [form for form in dict.fromkeys(chain(_relatives(fault.form), plainer)) if studies.is_valid(form)]
    for form in forms:
        if form not in studies:
            studies.prefetch(forms)
        if _has(studies[form], fault, studies[fault.form]):
            return Fault(form, fault.symptom)
    return None
