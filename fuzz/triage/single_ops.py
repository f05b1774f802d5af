"""Tests each elementwise op alone. Most faults are one op, and need no reduction.

An op is tested on scalars, with inputs that depend only on the op, so that every process gets the same result.
"""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.ops import Form, Op, Program, Value, same_ir
from mxfuzz.compiler.ir.types import I1, I32, FloatType, IntType, Scalar, element_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.triage.steps import Step, likely_steps, steps_with_whole_scale
from mxfuzz.fuzz.triage.symptoms import VALUE_ERRORS, WRONG_VALUE, Symptom, lane_codes, plain_symptom
from mxfuzz.oracles.compare import PLAIN, Comparison, readings_of
from mxfuzz.oracles.execute import Inputs, count_of, execute, subset
from mxfuzz.oracles.floats.codec import is_nan
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Unsupported
from mxfuzz.oracles.refinement import wrong_lanes

_INPUTS = 4096
# Of the wrong lanes of an op in a program, about this many are told apart.
_CLASSIFIED = 512
# For a whole worker. A test holds some ten kilobytes.
_REMEMBERED = 1500


class Fault(NamedTuple):
    form: Form
    symptom: Symptom


class Blamed(NamedTuple):
    """`where` indexes the inputs that were asked about; `operands` are what the faulty op got on them."""

    fault: Fault
    where: Array
    operands: Inputs


def scalar_form(form: Form) -> Form | None:
    """The op on single elements, if it is elementwise."""
    if scalar_form not in form.memo:
        operands, results = (list(map(element_of, types)) for types in (form.operands, form.results))
        fits = record_of(form).elementwise and not record_of(form).vectors_only and bool(operands and results)
        fits = fits and all(isinstance(type_, Scalar) and type_.width <= 64 for type_ in (*operands, *results))
        form.memo[scalar_form] = Form.of(form.name, operands, results, form.attrs, form.discardable) if fits else None
    found: Form | None = form.memo[scalar_form]
    return found


def only_op(program: Program) -> Op | None:
    """The op of a program that only applies one elementwise op to its arguments, and returns the results."""
    op, *rest = program.body.ops
    plain = len(rest) == 1 and list(op.operands) == program.body.args and list(rest[0].operands) == list(op.results)
    return op if plain and scalar_form(op.form) else None


def only_scalar_op(program: Program) -> Op | None:
    return op if (op := only_op(program)) and scalar_form(op.form) is op.form else None


def lowering_of(form: Form, target: Program) -> Counter[str]:
    """The ops that an op was lowered to, without the constants and casts that depend on its types.

    For an op on integers each kind counts once, since its lowering may be unrolled over the bits.
    """
    records = ((op.name, record_of(op)) for op in target.function.walk())
    names = [name for name, record in records if not (record.constant or record.cast or record.terminator)]
    return Counter(names if any(isinstance(type_, FloatType) for type_ in form.operands) else set(names))


def same_bits(one: Lanes, other: Lanes, element: Scalar) -> Array:
    """The lanes in which two compiled programs give the same: equal bits, two NaNs, or poison in both."""
    poison = one.marked(POISON) & other.marked(POISON)
    nans = is_nan(one.bits, element) & is_nan(other.bits, element) if isinstance(element, FloatType) else False
    return np.asarray((one.bits == other.bits) | nans | poison)


def _alone(form: Form) -> Program:
    builder = Builder()
    op = builder.add(Op(form, list(map(builder.argument, form.operands)), list(map(Value, form.results))))
    return builder.finish(op.results)


def _without_attributes(form: Form) -> Iterator[tuple[str, Form]]:
    for name in sorted(form.attrs.keys() - {"predicate", "pred"}):
        kept = {key: value for key, value in form.attrs.items() if key != name}
        yield name, Form.of(form.name, form.operands, form.results, kept, form.discardable - {name})


def _parts(form: Form) -> list[Form]:
    """The simpler ops on which a fault of this one may be blamed."""
    return [*(step for step, _ in likely_steps(form)), *(plainer for _, plainer in _without_attributes(form))]


@dataclass
class SingleOpTest:
    """One scalar form under one lowering."""

    tests: SingleOpTests
    form: Form
    lowered: Lowered

    def compare(self, operands: Inputs) -> Comparison:
        return self.lowered.compare(operands)

    @cached_property
    def runs(self) -> bool:
        return not any(isinstance(output, Failure) for output in (self.lowered.target, self.lowered.baseline))

    def wrong_on(self, operands: Inputs, expected: Sequence[Lanes]) -> tuple[Array, Array]:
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
            wrong, _ = self.wrong_on(comparison.inputs, [output.value for output in expected.outputs])
            if not (wrong & ~expected.undefined).any():
                return None
            codes = lane_codes(self.form, comparison)
            by_code: dict[int, set[Fault]] = {int(code): set() for code in np.unique(codes[comparison.differs])}
            witnesses: dict[Fault, Inputs] = {}
            for fault, where, operands in self.diagnose(comparison):
                witnesses.setdefault(fault, operands)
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
        """The faults behind these wrong operands. Only a kind of lane that the survey missed is diagnosed afresh."""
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

    def diagnose(self, comparison: Comparison) -> list[Blamed]:
        """Blame each wrong input on a simpler op that gives the same wrong bits, or else on this one."""
        if not self.lowered.comparable or not comparison.judgement.wrong.any():
            return []
        explanations, wrong = comparison.judgement.explanations, comparison.judgement.wrong
        plainer = list(_without_attributes(self.form))
        steps = likely_steps(self.form)
        self.tests.prefetch(_parts(self.form))
        wrong &= ~self._lucky_in_base(steps, comparison)
        found = []
        operands = tuple(range(len(self.form.operands)))
        without_one = ((name, [Step(form, operands)]) for name, form in plainer)
        for attribute, recipe in [(None, steps), *without_one, (None, steps_with_whole_scale(self.form))]:
            for blamed in self._through(recipe, comparison, wrong):
                # A step's disputed reading is the scaling op's own dispute.
                if (attribute or not blamed.fault.symptom.readings) and wrong[blamed.where].any():
                    found.append(blamed)
                    wrong[blamed.where] = False
            # Where a reading explains every lane, the attribute would have made no difference.
            if attribute and (explanations[wrong] == PLAIN).any() and self._compiles_like(recipe[0][0]):
                found.append(self._blamed(Symptom(error=f"'{attribute}' is ignored"), comparison, wrong))
                return found
        codes = np.where(explanations == PLAIN, lane_codes(self.form, comparison), -explanations.astype(int))
        for code in np.unique(codes[wrong]).tolist():
            symptom = plain_symptom(code) if code >= 0 else Symptom(readings=readings_of(-code))
            found.append(self._blamed(symptom, comparison, wrong & (codes == code)))
        return found

    def _lucky_in_base(self, steps: list[Step], comparison: Comparison) -> Array:
        """In a gate, the inputs on which base goes wrong in a step that head changed. It is right there by chance."""
        lucky, values = np.zeros(len(comparison.differs), bool), list(comparison.inputs)
        for form, positions in steps if comparison.baseline else ():
            step = self.tests[form].lowered
            if not isinstance(step.baseline, Program):
                break
            before = Comparison(step.source, step.baseline, [values[at] for at in positions], step.semantics)
            values.append(np.broadcast_to(before.expected.outputs[0].value.bits, lucky.shape))
            if not step.as_before:
                lucky |= before.differs
        return lucky

    def _blamed(self, symptom: Symptom, comparison: Comparison, lanes: Array) -> Blamed:
        return Blamed(Fault(self.form, symptom), np.flatnonzero(lanes), subset(comparison.inputs, lanes))

    def _compiles_like(self, form: Form) -> bool:
        mine, theirs = self.lowered.target, self.tests[form].lowered.target
        return isinstance(mine, Program) and isinstance(theirs, Program) and same_ir(mine.module, theirs.module)

    def _through(self, steps: list[Step], comparison: Comparison, wrong: Array) -> Iterator[Blamed]:
        """The faults of the compiled steps, on the wrong inputs where together they give what this op gave."""
        if not steps or not wrong.any() or not all(self.tests[form].runs for form, _ in steps):
            return
        values, runs = subset(comparison.inputs, wrong), []
        for form, positions in steps:
            runs.append(self.tests[form].compare([values[position] for position in positions]))
            if not runs[-1].actual.outputs:
                return
            values.append(np.broadcast_to(runs[-1].actual.outputs[0].value.bits, values[0].shape))
        own = self.compare(values[: len(comparison.inputs)]).actual
        same = own.undefined == runs[-1].actual.undefined
        for mine, theirs in zip(own.outputs, runs[-1].actual.outputs, strict=False):
            same = same & same_bits(mine.value, theirs.value, mine.element)
        if not same.any():
            return
        places = np.flatnonzero(wrong)[same]
        for (form, _), run in zip(steps, runs, strict=True):
            test = self.tests[form]
            for fault, where, operands in test.diagnose(test.compare(subset(run.inputs, same))):
                yield Blamed(fault, places[where], operands)


# The tests that were used last, each by its lowering and its form.
TestStore: TypeAlias = "OrderedDict[tuple[Hashable, Form], SingleOpTest]"


class SingleOpTests:
    """The tests of one lowering. Their programs are compiled many at a time.

    Subjects with the same compilers may share a `store`, so that each op is tested once under a pass.
    """

    def __init__(self, subject: Subject, store: TestStore | None = None) -> None:
        self.subject, pipeline = subject, subject.pipeline
        self._store: TestStore = OrderedDict() if store is None else store
        self._lowering = subject.flags, subject.semantics, pipeline.context, pipeline.library

    def __getitem__(self, form: Form) -> SingleOpTest:
        if (key := (self._lowering, form)) not in self._store:
            self.prefetch([form])
        self._store.move_to_end(key)
        return self._store[key]

    def on_usual_types(self, fault: Fault, operands: Inputs) -> tuple[Fault, Inputs]:
        """The broadest symptom that covers a fault, on f32 or i32 if the op has it there through the same lowering."""
        form, own = fault.form, self[fault.form]
        types = {type_ for type_ in (*form.operands, *form.results) if type_ is not I1}
        if (
            len(types) == 1
            and not record_of(form).cast
            and isinstance(old := types.pop(), FloatType | IntType)
            and isinstance(own.lowered.target, Program)
        ):
            new = F32 if isinstance(old, FloatType) else I32
            given, results = (
                [new if type_ is old else type_ for type_ in part] for part in (form.operands, form.results)
            )
            usual = self[Form.of(form.name, given, results, form.attrs, form.discardable)]
            target = usual.lowered.target
            if (
                usual is not own
                and isinstance(target, Program)
                and lowering_of(form, target) == lowering_of(form, own.lowered.target)
            ):
                # A formula that is wrong on ordinary floats goes wrong at the edges of each format in its own way.
                anywhere = [Symptom(error=WRONG_VALUE)] * (new is F32 and fault.symptom.error in VALUE_ERRORS)
                for symptom in fault.symptom.within(usual.witnesses), *anywhere:
                    if symptom in usual.witnesses:
                        return Fault(usual.form, symptom), usual.witnesses[symptom]
        symptom = fault.symptom.within(own.witnesses)
        parts = [operands, *filter(None, [own.witnesses.get(symptom)])]
        return Fault(form, symptom), list(map(np.concatenate, zip(*parts, strict=True)))

    def prefetch(self, forms: Iterable[Form]) -> None:
        missing = self._missing(forms)
        # A faulty op is compared with its parts, and those cost far less now than in a process of their own.
        missing = self._missing([*missing, *(part for form in missing for part in _parts(form))])
        while missing and self._store and len(self._store) + len(missing) > _REMEMBERED:
            self._store.popitem(last=False)
        programs = [self._in_context(_alone(form)) for form in missing]
        for form, lowered in zip(missing, self.subject.lower(programs), strict=True):
            self._store[self._lowering, form] = SingleOpTest(self, form, lowered)

    def _missing(self, forms: Iterable[Form]) -> list[Form]:
        return [form for form in dict.fromkeys(forms) if (self._lowering, form) not in self._store]

    def _in_context(self, program: Program) -> Program:
        """A context that changes the signature would hide the operands, so the op goes without it."""
        prepared = self.subject.pipeline.prepare(program)
        return prepared if prepared.function.form is program.function.form else program
