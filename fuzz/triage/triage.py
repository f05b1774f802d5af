"""From a failing program to its cases, in steps that each depend only on the program.

1. `diagnose` splits the failure into faults of single ops, and a rest that needs the program.
2. `narrow` finds the guilty pass, and splits the failure again on the IR that this pass was given.
3. `blame` finds the guilty rewrite pattern. That is often enough to recognise a known fault.
4. `reduce` shrinks the program, and `located` blames a rewrite in what is left.
5. `case` names the site and the symptom.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap

from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import join_passes, pass_name, split_passes
from mxfuzz.fuzz.judging.context import InContext
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.bits import most_telling, simplify
from mxfuzz.fuzz.reduce.proposals import return_one_value
from mxfuzz.fuzz.reduce.reducer import reduce, size
from mxfuzz.fuzz.reduce.structured import only_region, replace_by_body
from mxfuzz.fuzz.triage.blame import FOLDING_PASSES, Blame, guilty_prefix, guilty_rewrite, with_folders
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.context import failure_in_context, reduced_in_context
from mxfuzz.fuzz.triage.diagnosis import Diagnosis, diagnose, faulty_step
from mxfuzz.fuzz.triage.excuse import scalar_forms
from mxfuzz.fuzz.triage.sameness import Sameness, Suspect
from mxfuzz.fuzz.triage.single_ops import SingleOpTests, TestStore, only_scalar_op
from mxfuzz.fuzz.triage.sites import essential_ops, signature_of
from mxfuzz.fuzz.triage.steps import spelled_out
from mxfuzz.fuzz.triage.symptoms import Symptom, lane_codes, plain_symptom
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, subset
from mxfuzz.oracles.machine.values import Array


def _folded(suspect: Suspect) -> Program | Failure | None:
    """What folding alone makes of a wrong program of several ops. A conversion cannot be stopped to show that."""
    subject, program, flag = suspect.subject, suspect.failing.program, f"--{FOLDING_PASSES[0]}"
    if suspect.symptom.verdict is not Verdict.DIVERGENT or only_scalar_op(program) or not scalar_forms([program]):
        return None
    folding = subject.with_flags((flag,))
    return folding.compile_cached([program])[0].target if flag in subject.compiler.features else None


@dataclass
class Triage:
    """Triages may share `tests`, which are kept by pass, so that each op is tested once in all pipelines."""

    subject: Subject
    tests: TestStore = field(default_factory=OrderedDict)

    def tests_under(self, subject: Subject) -> SingleOpTests:
        return SingleOpTests(subject, self.tests)

    def prefetch(self, programs: Sequence[Program]) -> None:
        """Compile the ops of many programs in one process, ahead of `diagnose`."""
        self.tests_under(self.subject).prefetch(scalar_forms(programs))

    def diagnose(self, lowered: Lowered, comparison: Comparison | None) -> Diagnosis:
        """`comparison` is `None` where the compiler itself failed."""
        return diagnose(self.tests_under(self.subject), lowered, comparison)

    def cases(self, diagnosis: Diagnosis) -> Iterator[Case]:
        """Every further step, for a caller that knows no faults."""
        for narrowed in (found for suspect in diagnosis.suspects() for found in self.narrow(suspect)):
            yield from starmap(self.case, self.located(self.reduce(narrowed)))

    def narrow(self, suspect: Suspect) -> list[Suspect]:
        """The failure under the guilty pass alone. Each pass that is the first wrong on some input has its own."""
        subject, program, found = suspect.subject, suspect.failing.program, list[Suspect]()
        if len(split_passes(subject.flags)) == 1:
            return [suspect]

        def wrong(flags: Flags) -> Array:
            return suspect.wrong_in(subject.with_flags(flags).compile_cached([program])[0])

        def fails(flags: Flags) -> bool:
            return bool(wrong(flags).any())

        while fails(subject.flags):
            parts = guilty_prefix(subject.flags, fails)
            blamed, earlier = wrong(join_passes(parts)), subject.with_flags(join_passes(parts[:-1]))
            given = earlier.compile_cached([program])[0].target if parts[1:] else program
            part = suspect.on(blamed)
            if not (split := self._split(replace(part, subject=subject.with_flags(parts[-1])), given).suspects()):
                # What the earlier passes made cannot be judged alone, so triage goes on from the source.
                needed = subject.with_flags(parts[-1] if fails(parts[-1]) else join_passes(parts))
                split = [replace(part, subject=needed, tested=part.tested and needed.compile_cached([program])[0])]
            found += split
            if blamed.all() or not blamed.any():
                break
            suspect = suspect.on(~blamed)
        return found

    def _split(self, suspect: Suspect, given: Program | Failure) -> Diagnosis:
        """Diagnose what earlier passes or rewrites made of the program, if that still takes the same inputs."""
        tests, program = self.tests_under(suspect.subject), suspect.failing.program
        if isinstance(given, Program) and given.function.form is program.function.form:
            (lowered,) = suspect.subject.compile_cached([given])
            runs = lowered.comparable and suspect.failing.inputs is not None
            comparison = lowered.judge(suspect.inputs)[1] if runs else None
            if lowered.failure or (comparison and comparison.judgement.wrong.any()):
                return diagnose(tests, lowered, comparison)
        return Diagnosis(tests)

    def blame(self, suspect: Suspect, reduced: bool = True) -> Blame:
        """The guilty rewrite. In a dialect conversion, that takes a reduced program."""
        subject, failing = suspect.subject, suspect.failing
        if suspect.symptom.verdict is Verdict.TIMEOUT:
            return Blame()
        # Invalid IR often comes from an op that no pattern took.
        named = reduced and suspect.symptom.verdict is Verdict.DIVERGENT
        ops = {op.name for op in essential_ops(failing, suspect.symptom)} if named else set()
        blame = guilty_rewrite(subject, failing.program, suspect.shows_in, min(ops) if len(ops) == 1 else "")
        # One op on arguments has nothing to fold.
        foldable = not only_scalar_op(failing.program)
        return with_folders(blame, subject, failing.program, suspect.shows_in) if foldable else blame

    def reduce(self, suspect: Suspect) -> Suspect:
        """The smallest program and the simplest input that show the fault."""
        if suspect.tested:
            return suspect
        if suspect.context is not None:
            return self._reduce_in_context(suspect, suspect.context)
        smallest = self._shrink(suspect)
        earlier = self._first_wrong_op(smallest) if smallest.symptom.verdict is Verdict.DIVERGENT else None
        if not earlier:
            return smallest
        return earlier if earlier.tested else self._shrink(earlier)

    def _reduce_in_context(self, suspect: Suspect, inputs: Inputs) -> Suspect:
        """Most faults need no binding or id. Once those are gone, the function is reduced like any other."""
        failing, inputs = reduced_in_context(suspect.subject, suspect.failing, suspect.symptom, inputs)
        smallest = replace(suspect, failing=failing, context=inputs)
        lowered = InContext.of(smallest.lowered)
        found = failure_in_context(lowered, inputs)
        if not found or lowered.needs_context:
            return smallest
        plain = diagnose(self.tests_under(suspect.subject), lowered, found[1]).suspects()
        return self.reduce(plain[0]) if plain else smallest

    def _shrink(self, suspect: Suspect) -> Suspect:
        symptom, same = suspect.symptom, Sameness(self.tests_under(suspect.subject), suspect.symptom)
        best = reduce(suspect.failing, same.first)
        if symptom.verdict is Verdict.DIVERGENT:
            (lowered,) = suspect.subject.compile_cached([best.program])
            types = [argument.type for argument in best.program.body.args]
            fails = partial(same.quick_inputs, lowered, lowered.compare(best.inputs or []).expected.machine.steps)
            best = replace(best, inputs=simplify(best.inputs or [], types, fails))
            comparison, single = lowered.compare(best.inputs or []), only_scalar_op(best.program)
            # A case has no excused lanes, and those that are left may be plainly wrong.
            symptom = Symptom.of_input(comparison, 0) if comparison.judgement.wrong.any() else symptom
            if single and not symptom.readings:
                symptom = plain_symptom(int(lane_codes(single.form, comparison)[0]))
        return Suspect(suspect.subject, best, symptom)

    def _first_wrong_op(self, reduced: Suspect) -> Suspect | None:
        """Look for an earlier op that is wrong already. The reducer never changes the symptom or adds an op."""
        whole, tests = reduced.failing, self.tests_under(reduced.subject)
        if (steps := spelled_out(whole)) and not reduced.symptom.readings:
            if step := faulty_step(tests, reduced, steps):
                return step
            whole = Sameness(tests, reduced.symptom).first(whole, [steps]) or whole
        parts = [part for edit in return_one_value(whole) if (part := edit.finish()) and part.inputs is not None]
        parts = [part for part in parts if size(part.program)[0] < size(whole.program)[0]]
        # On one input, a reading can fit a plain fault by chance, so a contested program gets fresh inputs.
        trials = [*parts, *[replace(whole, inputs=None)] * bool(reduced.symptom.readings)]
        for part, lowered in zip(trials, reduced.subject.compile_cached([p.program for p in trials]), strict=True):
            result, comparison = lowered.judge(0 if part.inputs is None else part.inputs)
            found = diagnose(tests, lowered, comparison).suspect if result.verdict is Verdict.DIVERGENT else None
            if found and not found.symptom.readings:
                return found
        return None

    def located(self, suspect: Suspect) -> list[tuple[Suspect, Blame]]:
        """A reduced suspect with its guilty rewrite. Empty if a fresh run of the compiler does not fail again."""
        if not suspect.shows_in(suspect.subject.lower([suspect.failing.program])[0]):
            return []
        if (in_body := self._of_body(suspect)) and not in_body.suspect:
            return [(fault, self.blame(fault)) for fault in in_body.suspects()]
        blame = self.blame(suspect)
        # Earlier rewrites may have made the faulty op, as `fpowi` makes `powf`.
        before = blame.before or (None if blame.folds else _folded(suspect))
        midway = self._split(suspect, before) if before else None
        own = scalar_forms([suspect.failing.program])
        if midway and midway.faults and not midway.suspect and all(fault.form not in own for fault in midway.faults):
            return [(made, self.blame(made)) for made in midway.suspects()]
        return [(suspect, blame)]

    def _of_body(self, suspect: Suspect) -> Diagnosis | None:
        """Where the passes kept a reduction and changed its body: what is wrong with that body alone.

        The lanes of a faulty op are not set aside where it combines a reduction. That is in an `scf.reduce`, or in a
        structured op that is the program's only one.
        """
        failing, target = suspect.failing, suspect.lowered.target
        if not isinstance(target, Program):
            return None
        op, *others = failing.program.body.ops
        edits = list(replace_by_body(failing)) if len(others) == 1 and op.form in target.forms else []
        kept = (op for op in failing.program.module.walk() if op.name == "scf.reduce" and op.form in target.forms)
        edits += [only_region(failing, op, index) for op in kept for index in range(len(op.regions))]
        for body in filter(None, (edit.finish() for edit in edits)):
            (lowered,) = suspect.subject.compile_cached([body.program])
            result, comparison = lowered.judge(0)
            if result.verdict is Verdict.DIVERGENT:
                return diagnose(self.tests_under(suspect.subject), lowered, comparison)
        return None

    def case(self, suspect: Suspect, blame: Blame) -> Case:
        """The suspect as it is, on its most telling input."""
        subject, failing, lowered = suspect.subject, suspect.failing, suspect.lowered
        target, example, failure = None, None, lowered.failure or Failure("invalid", "")
        in_context = suspect.context is not None
        if suspect.context is not None and isinstance(lowered.target, Program):
            result = InContext.of(lowered).judge(suspect.context)[0]
            target, example, failure = lowered.target, result.counterexample, Failure("invalid", result.message)
        elif not lowered.failure:
            comparison = lowered.compare(subset(suspect.inputs, suspect.wrong_in(lowered)))
            target, example = comparison.target, Counterexample.of(comparison, int(most_telling(comparison)[0]))
            failing = replace(failing, inputs=example.arrays())
            if isinstance(blame.after, Failure):
                remark = "That is the IR after the guilty rewrite. Later ones make it valid, and wrong."
                failure = Failure("invalid", blame.after.message.partition("\n")[0] + f"\n{remark}")
        guilty = pass_name(split_passes(subject.flags)[-1])
        signature = signature_of(failing, suspect.symptom, guilty, blame, target, failure.frames)
        case = Case(signature, failing.program, subject.flags, lowered.semantics, subject.compiler.version, example)
        pattern = blame.rewrite.pattern if blame.rewrite else ""
        case = replace(case, message=failure.message, stack=failure.stack, lowered=target)
        return replace(case, pattern=pattern, in_context=in_context)
