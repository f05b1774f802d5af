"""From a failing program to cases, one for each cause. The same program gives the same cases in any process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.builder import clone
from mxfuzz.compiler.ir.ops import Form, Program
from mxfuzz.compiler.pipelines.flags import join_passes, pass_name, split_passes, stopping_after
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.bits import most_telling, simplify
from mxfuzz.fuzz.reduce.draft import Specimen
from mxfuzz.fuzz.reduce.reducer import reduce
from mxfuzz.fuzz.triage.blame import fewest_passes, guilty_driver, guilty_prefix
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.culprits import culprit_of
from mxfuzz.fuzz.triage.diagnosis import Diagnosis, Suspect, diagnose
from mxfuzz.fuzz.triage.excuse import scalar_forms
from mxfuzz.fuzz.triage.relatives import is_formula, studied_twin, usual_fault
from mxfuzz.fuzz.triage.rewrites import Blame, guilty_rewrite
from mxfuzz.fuzz.triage.sameness import Sameness, wrong_inputs
from mxfuzz.fuzz.triage.signatures import signature_of
from mxfuzz.fuzz.triage.studies import Fault, Studies
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.fuzz.triage.underlying import underlying
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, subset
from mxfuzz.oracles.machine.values import Array


def _without_fast_math(program: Program) -> Program:
    """Flags that a pass added would excuse the next pass from everything."""
    module = clone(program.module)
    for op in module.walk():
        kept = {name: value for name, value in op.attrs.items() if name != "fastmath"}
        op.form = Form.of(op.name, op.form.operands, op.form.results, kept, op.form.discardable)
    return Program(module, program.entry)


class Triage:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.studies = Studies(subject)
        # By variant, each case after its second opinion, or `None` where that did not bear it out.
        self.confirmed: dict[str, Case | None] = {}
        self._causes: dict[Fault, list[Case]] = {}
        self._invalid: dict[Symptom, list[Case]] = {}
        self._others: dict[Flags, Triage] = {}

    def prefetch(self, programs: Sequence[Program]) -> None:
        """Compile the ops of many programs in one process, ahead of `diagnose`."""
        self.studies.prefetch(scalar_forms(programs))

    def diagnose(self, lowered: Lowered, comparison: Comparison | None) -> Diagnosis:
        """`comparison` is `None` where the compiler itself failed."""
        return diagnose(self.studies, lowered, comparison)

    def cases(self, diagnosis: Diagnosis) -> Iterator[Case]:
        for fault, operands in diagnosis.faults.items():
            yield from self.cause(fault, operands)
        if diagnosis.suspect:
            yield from self.reduce(diagnosis.suspect)

    def cause(self, fault: Fault, operands: Inputs) -> list[Case]:
        """The cases for a fault of one op, on the most usual types that have it."""
        if fault not in self._causes:
            usual, operands = usual_fault(fault, operands, self.studies)
            if usual not in self._causes:
                source = self.studies[usual.form].lowered.source
                self._causes[usual] = self._blame(source, operands, usual.symptom, studied=True)
            self._causes[fault] = self._causes[usual]
        return self._causes[fault]

    def has_cause(self, fault: Fault) -> bool:
        """Whether `cause` has the answer at hand."""
        return fault in self._causes

    def is_settled(self, suspect: Suspect) -> bool:
        """Whether `reduce` has the answer at hand."""
        return suspect.symptom in self._invalid

    def reduce(self, suspect: Suspect) -> list[Case]:
        symptom = suspect.symptom
        if self.is_settled(suspect):
            return self._invalid[symptom]
        same = Sameness(self.studies, symptom)
        best = reduce(suspect.specimen, same.first)
        if cases := list(self.cases(underlying(self.studies, Suspect(best, symptom)))):
            return cases
        inputs = best.inputs or []
        if symptom.verdict is Verdict.DIVERGENT:
            (lowered,) = self.subject.compile_cached([best.program])
            inputs = simplify(inputs, [arg.type for arg in best.program.body.args], partial(same.inputs, lowered))
            if twin := studied_twin(replace(best, inputs=inputs), lowered, self.studies):
                return self.cause(twin, [])
            if not wrong_inputs(lowered, inputs, symptom).any():
                # A case has no excused lanes, and those that are left may be plainly wrong.
                symptom = Symptom.of_input(lowered.compare(inputs), 0)
        cases = self._blame(best.program, inputs, symptom, studied=False)
        if symptom.names_the_cause:
            self._invalid[symptom] = cases
        return cases

    def as_it_is(self, suspect: Suspect) -> list[Case]:
        """The cases of a suspect that is not reduced."""
        return self._blame(suspect.specimen.program, suspect.specimen.inputs or [], suspect.symptom, studied=False)

    def _blame(self, program: Program, inputs: Inputs, symptom: Symptom, studied: bool) -> list[Case]:
        """The cases for a reduced program: one for each pass that is the first to go wrong on some of the inputs."""

        def wrong(flags: Flags) -> Array:
            return wrong_inputs(self.subject.with_flags(flags).compile_cached([program])[0], inputs, symptom)

        def fails(flags: Flags) -> bool:
            return bool(wrong(flags).any())

        cases: list[Case] = []
        while fails(self.subject.flags):
            parts = guilty_prefix(self.subject.flags, fails)
            blamed = wrong(join_passes(parts))
            inputs, rest = subset(inputs, blamed), subset(inputs, ~blamed)
            if not (found := self._from_its_input(program, inputs, parts)):
                found = self._under(fewest_passes(parts, fails))._case(program, inputs, symptom, studied)
            cases += found
            if blamed.all() or not blamed.any():
                break
            inputs = rest
        return cases

    def _under(self, flags: Flags) -> Triage:
        if flags != self.subject.flags and flags not in self._others:
            self._others[flags] = Triage(self.subject.with_flags(flags))
        return self._others.get(flags, self)

    def _diagnose_midway(self, given: Program, program: Program, inputs: Inputs) -> Diagnosis:
        """Of what earlier passes or rewrites made of the program."""
        if given.function.form is not program.function.form:
            return Diagnosis()
        (lowered,) = self.subject.compile_cached([_without_fast_math(given)])
        comparison = lowered.judge(inputs)[1] if lowered.comparable and len(inputs) == len(program.body.args) else None
        if lowered.failure or (comparison and comparison.judgement.wrong.any()):
            return self.diagnose(lowered, comparison)
        return Diagnosis()

    def _from_its_input(self, program: Program, inputs: Inputs, parts: list[Flags]) -> list[Case]:
        """Start again from what the guilty pass was given, so that a cause is the same in every pipeline."""
        if len(split_passes(self.subject.flags)) == 1:
            return []
        given = (
            self.subject.with_flags(join_passes(parts[:-1])).compile_cached([program])[0].target
            if parts[1:]
            else program
        )
        alone = self._under(parts[-1])
        return list(alone.cases(alone._diagnose_midway(given, program, inputs))) if isinstance(given, Program) else []

    def _around_the_rewrite(self, program: Program, inputs: Inputs, studied: bool, blame: Blame) -> list[Case]:
        """The cases of the elementwise op that the guilty rewrite was given, with the symptom that it alone leaves."""
        if not blame.before or not isinstance(blame.after, Program):
            return []
        forms = scalar_forms([program])
        if not set(forms).issuperset(scalar_forms([blame.before])):
            diagnosis = self._diagnose_midway(blame.before, program, inputs)
            if diagnosis.faults and not diagnosis.suspect and all(f.form not in forms for f in diagnosis.faults):
                return list(self.cases(diagnosis))
        if not studied or self.subject.base or not is_formula(forms[0]):
            return []
        early = self._under(stopping_after(self.subject.flags, blame.rewrite.number)).studies
        usual = dict(usual_fault(*found, early) for found in early[forms[0]].every_fault(inputs).items())
        sources = ((early[fault.form].lowered.source, operands, fault.symptom) for fault, operands in usual.items())
        return [case for source in sources for case in self._case(*source, studied=True, final=True)]

    def _reduce_further(self, specimen: Specimen, symptom: Symptom) -> list[Case]:
        """Another pass runs a faulty folder only on what it happens to visit, which may hold its reduction back."""
        if symptom.verdict not in (Verdict.DIVERGENT, Verdict.INVALID):
            # A crash or a hang that one reduction has lost must stay whole.
            return []
        inputs = specimen.inputs or []
        complete = len(inputs) == len(specimen.program.body.args)
        start = replace(specimen, inputs=subset(inputs, slice(1)) if complete else None)
        best = reduce(start, Sameness(self.studies, symptom).first)
        suspect = Suspect(best, symptom)
        return list(self.cases(underlying(self.studies, suspect))) if best is start else self.reduce(suspect)

    def _case(
        self, program: Program, inputs: Inputs, symptom: Symptom, studied: bool, final: bool = False
    ) -> list[Case]:
        """Empty if a fresh run of the compiler does not fail again. Unless `final`, it may be of a plainer op."""
        subject = self.subject
        # A study's own run is not remembered, so what `recall` has is a second one.
        (lowered,) = (subject.compile_cached if studied else subject.lower)([program])
        if not (wrong := wrong_inputs(lowered, inputs, symptom)).any():
            return []
        specimen, inputs = Specimen(program, inputs, lowered.semantics), subset(inputs, wrong)

        def fails(compiled: Lowered) -> bool:
            if symptom.verdict is Verdict.INVALID:
                # The complaint changes with what later steps make of the IR.
                return bool(compiled.failure and compiled.failure.kind == "invalid")
            return bool(wrong_inputs(compiled, inputs, symptom).any())

        guilty = pass_name(split_passes(subject.flags)[-1])
        # One op on arguments has nothing to fold.
        driver = None if studied else guilty_driver(subject, program, fails)
        folding = self._under((f"--{driver}",)) if driver else self
        if driver not in (None, guilty) and (cases := folding._reduce_further(specimen, symptom)):
            return cases
        signature = signature_of(specimen, symptom, studied, guilty, driver or guilty)
        hangs = symptom.verdict is Verdict.TIMEOUT
        blame = None if hangs else guilty_rewrite(folding.subject, program, fails, signature.ops)
        if blame and not final and (cases := self._around_the_rewrite(program, inputs, studied, blame)):
            return cases
        signature = replace(signature, culprit=culprit_of(signature, specimen, blame, lowered.failure))
        pattern = blame.rewrite.pattern if blame else ""
        case = Case(signature, program, subject.flags, lowered.semantics, subject.compiler.version, pattern=pattern)
        if lowered.failure:
            return [replace(case, message=lowered.failure.message)]
        comparison = lowered.compare(inputs)
        example = Counterexample.of(comparison, int(most_telling(comparison)[0]))
        return [replace(case, counterexample=example, lowered=comparison.target, message=blame.remark if blame else "")]
