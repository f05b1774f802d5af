"""What the lowering does to each elementwise op alone. Most faults are one op, and are known by that.

An op is studied on scalars and on inputs that depend only on the op, so a study is the same in every process.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.custom.verifier import verify
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Form, Op, Program, Value, same_ir
from mxfuzz.compiler.ir.types import FloatType, Scalar, element_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.reduce.bits import most_telling
from mxfuzz.fuzz.triage.steps import Step, likely_steps
from mxfuzz.fuzz.triage.symptoms import Symptom, lane_codes, plain_symptom
from mxfuzz.oracles.compare import PLAIN, Comparison, readings_of
from mxfuzz.oracles.execute import Inputs, count_of, execute, subset
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported
from mxfuzz.oracles.refinement import wrong_lanes

_INPUTS = 4096
# Inputs kept for each fault.
_WITNESSES = 256
# Of the wrong lanes of an op in a program, about this many are told apart.
_CLASSIFIED = 512
_REMEMBERED = 3000


class Fault(NamedTuple):
    form: Form
    symptom: Symptom


class Sighting(NamedTuple):
    """`where` indexes the inputs that were asked about; `operands` are what the faulty op got on them."""

    fault: Fault
    where: Array
    operands: Inputs


def scalar_form(form: Form) -> Form | None:
    """The op on single elements, if it is elementwise."""
    if scalar_form not in form.memo:
        operands, results = (list(map(element_of, types)) for types in (form.operands, form.results))
        fits = form.name.startswith(("arith.", "math.", "index.")) and bool(operands and results)
        fits = fits and all(isinstance(type_, Scalar) and type_.width <= 64 for type_ in (*operands, *results))
        form.memo[scalar_form] = Form.of(form.name, operands, results, form.attrs, form.discardable) if fits else None
    found: Form | None = form.memo[scalar_form]
    return found


def _alone(form: Form) -> Program:
    builder = Builder()
    op = builder.add(Op(form, list(map(builder.argument, form.operands)), list(map(Value, form.results))))
    return builder.finish(op.results)


def without_attributes(form: Form) -> Iterator[tuple[str, Form]]:
    for name in sorted(form.attrs.keys() - {"predicate", "pred"}):
        kept = {key: value for key, value in form.attrs.items() if key != name}
        yield name, Form.of(form.name, form.operands, form.results, kept, form.discardable - {name})


@dataclass
class Study:
    """One scalar form under one lowering."""

    studies: Studies
    form: Form
    lowered: Lowered

    def compare(self, operands: Inputs) -> Comparison:
        return self.lowered.compare(operands)

    @cached_property
    def runs(self) -> bool:
        return not any(isinstance(output, Failure) for output in (self.lowered.target, self.lowered.baseline))

    @cached_property
    def pattern(self) -> str:
        """The name of the rewrite pattern that takes the op, if the compiler tells."""
        subject = self.studies.subject
        rewrites = subject.compiler.rewrites(self.lowered.source, subject.flags)
        return next((rewrite.pattern for rewrite in rewrites if rewrite.op == self.form.name), "")

    def unsound(self, operands: Inputs, expected: Sequence[Lanes]) -> tuple[Array, Array]:
        """The inputs on which head or base gives anything but `expected`, and those on which either is undefined."""
        lowered, wrong, undefined = self.lowered, np.zeros(1, bool), np.zeros(1, bool)
        for target in (lowered.target, None if lowered.as_before else lowered.baseline):
            if isinstance(target, Program):
                actual = execute(target, operands, Setup(lowered.semantics, latitude=False), lowered.source)
                undefined = undefined | actual.undefined
                for want, got in zip(expected, actual.outputs, strict=False):
                    wrong = wrong | wrong_lanes(want, got.value, got.element)
        return wrong | undefined, undefined

    @cached_property
    def _survey(self) -> tuple[dict[int, set[Fault]], dict[Fault, Inputs]] | None:
        if not self.runs or (self.lowered.unchanged and self.lowered.baseline is None):
            return None
        try:
            comparison = self.compare(self.lowered.sample(0, _INPUTS))
            expected = comparison.expected
            wrong, _ = self.unsound(comparison.inputs, [output.value for output in expected.outputs])
            if not (wrong & ~expected.undefined).any():
                return None
            codes = lane_codes(self.form, comparison)
            by_code: dict[int, set[Fault]] = {int(code): set() for code in np.unique(codes[comparison.differs])}
            witnesses: dict[Fault, Inputs] = {}
            for fault, where, operands in self.diagnose(comparison):
                if fault not in witnesses:
                    shown = self.studies[fault.form].compare(operands)
                    order = most_telling(shown)
                    order = order[np.argsort(shown.judgement.explanations[order] != PLAIN, kind="stable")]
                    witnesses[fault] = subset(operands, order[:_WITNESSES])
                for code in np.unique(codes[where]):
                    by_code[int(code)].add(fault)
        except Unsupported:
            return None
        return by_code, witnesses

    @property
    def faulty(self) -> bool:
        return self._survey is not None

    @cached_property
    def witnesses(self) -> dict[Symptom, Inputs]:
        """The op's own faults, as opposed to those that a plainer op has too."""
        found = self._survey[1] if self._survey else {}
        return {fault.symptom: operands for fault, operands in found.items() if fault.form is self.form}

    def faults(self, operands: Inputs) -> dict[Fault, Inputs]:
        """What is behind inputs that are unsound. Only a kind of lane that the survey missed is diagnosed."""
        comparison = self.compare(subset(operands, slice(None, None, 1 + count_of(operands) // _CLASSIFIED)))
        if not self._survey or self.lowered.as_before or not comparison.differs.any():
            return {}
        by_code, witnesses = self._survey
        chosen = np.flatnonzero(comparison.differs)
        codes = lane_codes(self.form, comparison, chosen)
        present = np.flatnonzero(np.bincount(codes)).tolist()
        found = {fault: witnesses[fault] for code in present for fault in by_code.get(code, ())}
        if novel := [code for code in present if code not in by_code]:
            found = self.every_fault(subset(comparison.inputs, chosen[np.isin(codes, novel)])) | found
        return found

    def every_fault(self, operands: Inputs) -> dict[Fault, Inputs]:
        """`faults` without its short cuts."""
        return {fault: shown_by for fault, _, shown_by in self.diagnose(self.compare(operands))}

    def diagnose(self, comparison: Comparison) -> list[Sighting]:
        """Lay each wrong input on a plainer op that goes wrong in just the same way, or else on this one."""
        if not self.lowered.comparable or not comparison.judgement.wrong.any():
            return []
        explanations, wrong = comparison.judgement.explanations, comparison.judgement.wrong
        plainer = list(without_attributes(self.form))
        steps = likely_steps(self.form)
        self.studies.prefetch([*(form for form, _ in steps), *(form for _, form in plainer)])
        wrong &= ~self._lucky_in_base(steps, comparison)
        sightings = []
        operands = tuple(range(len(self.form.operands)))
        for attribute, recipe in [(None, steps), *((name, [Step(form, operands)]) for name, form in plainer)]:
            for sighting in self._through(recipe, comparison, wrong):
                # A step's disputed reading is the scaling op's own dispute.
                if (attribute or not sighting.fault.symptom.readings) and wrong[sighting.where].any():
                    sightings.append(sighting)
                    wrong[sighting.where] = False
            # Where a reading explains every lane, the attribute would have made no difference.
            if attribute and (explanations[wrong] == PLAIN).any() and self._compiles_like(recipe[0][0]):
                sightings.append(self._sighting(Symptom(error=f"'{attribute}' is ignored"), comparison, wrong))
                return sightings
        codes = np.where(explanations == PLAIN, lane_codes(self.form, comparison), -explanations.astype(int))
        for code in np.unique(codes[wrong]).tolist():
            symptom = plain_symptom(code) if code >= 0 else Symptom(readings=readings_of(-code))
            sightings.append(self._sighting(symptom, comparison, wrong & (codes == code)))
        return sightings

    def _lucky_in_base(self, steps: list[Step], comparison: Comparison) -> Array:
        """In a gate, the inputs on which base goes wrong in a step that head changed. It is right there by chance."""
        lucky, values = np.zeros(len(comparison.differs), bool), list(comparison.inputs)
        for form, positions in steps if comparison.baseline else ():
            step = self.studies[form].lowered
            if not isinstance(step.baseline, Program):
                break
            before = Comparison(step.source, step.baseline, [values[at] for at in positions], step.semantics)
            values.append(np.broadcast_to(before.expected.outputs[0].value.bits, lucky.shape))
            if not step.as_before:
                lucky |= before.differs
        return lucky

    def _sighting(self, symptom: Symptom, comparison: Comparison, lanes: Array) -> Sighting:
        return Sighting(Fault(self.form, symptom), np.flatnonzero(lanes), subset(comparison.inputs, lanes))

    def _compiles_like(self, form: Form) -> bool:
        mine, theirs = self.lowered.target, self.studies[form].lowered.target
        return isinstance(mine, Program) and isinstance(theirs, Program) and same_ir(mine.module, theirs.module)

    def _through(self, steps: list[Step], comparison: Comparison, wrong: Array) -> Iterator[Sighting]:
        """The faults of the compiled steps, on the wrong inputs where together they give what this op gave."""
        if not steps or not wrong.any() or not all(self.studies[form].runs for form, _ in steps):
            return
        values, runs = subset(comparison.inputs, wrong), []
        for form, positions in steps:
            runs.append(self.studies[form].compare([values[position] for position in positions]))
            if not runs[-1].actual.outputs:
                return
            values.append(np.broadcast_to(runs[-1].actual.outputs[0].value.bits, values[0].shape))
        own = self.compare(values[: len(comparison.inputs)]).actual
        same = own.undefined == runs[-1].actual.undefined
        for mine, theirs in zip(own.outputs, runs[-1].actual.outputs, strict=False):
            same = same & ~wrong_lanes(Lanes(mine.value.bits), Lanes(theirs.value.bits), mine.element)
        if not same.any():
            return
        places = np.flatnonzero(wrong)[same]
        for (form, _), run in zip(steps, runs, strict=True):
            study = self.studies[form]
            for fault, where, operands in study.diagnose(study.compare(subset(run.inputs, same))):
                yield Sighting(fault, places[where], operands)


class Studies:
    """The studies of one lowering. Their programs are compiled many at a time."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._studies: OrderedDict[Form, Study] = OrderedDict()

    def __getitem__(self, form: Form) -> Study:
        self.prefetch([form])
        self._studies.move_to_end(form)
        return self._studies[form]

    def __contains__(self, form: Form) -> bool:
        return form in self._studies

    def is_valid(self, form: Form) -> bool:
        """Whether the op verifies, on types that the compiler has."""
        floats = (type_.name for type_ in (*form.operands, *form.results) if isinstance(type_, FloatType))
        try:
            verify(_alone(form).module)
        except InputError:
            return False
        return self.subject.compiler.features.issuperset(floats)

    def prefetch(self, forms: Iterable[Form]) -> None:
        missing = [form for form in dict.fromkeys(forms) if form not in self._studies]
        while missing and self._studies and len(self._studies) + len(missing) > _REMEMBERED:
            self._studies.popitem(last=False)
        programs = [self._in_context(_alone(form)) for form in missing]
        for form, lowered in zip(missing, self.subject.lower(programs), strict=True):
            self._studies[form] = Study(self, form, lowered)

    def _in_context(self, program: Program) -> Program:
        """A context that changes the signature would hide the operands, so the op goes without it."""
        prepared = self.subject.pipeline.prepare(program)
        return prepared if prepared.function.form is program.function.form else program
