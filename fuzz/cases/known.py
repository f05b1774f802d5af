"""Recognises the faults of accepted cases: the shipped corpus and a team's own. They do not fail a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.compiler.pipelines.flags import parse_passes
from mxfuzz.fuzz.cases.corpus import corpus_cases
from mxfuzz.fuzz.cases.versions import applies, describes_output, is_builtin, llvm_major
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.triage.blame import FOLDING_PASSES
from mxfuzz.fuzz.triage.case import FOLD, Case, Resemblance, Signature
from mxfuzz.fuzz.triage.single_ops import lowering_of, only_scalar_op, same_bits
from mxfuzz.fuzz.triage.sites import ACCESS_CLASSES, common_classes, input_classes, op_names, todays_name
from mxfuzz.fuzz.triage.steps import is_float_cast
from mxfuzz.fuzz.triage.symptoms import ERRORS, SOME_RUNS, WRONG_VALUE
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, count_of
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine.values import Array, Unsupported


def _options(case: Case) -> set[tuple[str, str]]:
    return {item for step in parse_passes(case.flags) for item in step.options.items() if item[0] != "chipset"}


def _owner(signature: Signature) -> str:
    return FOLD if signature.site.name in (FOLD, FOLDING_PASSES[0]) else todays_name(signature.pass_name)


def _same_invalid_pattern(known: Case, found: Case) -> bool:
    """What the verifier says of one pattern's invalid IR depends on the ops around it."""
    return found.signature.verdict is Verdict.INVALID and known.pattern == found.pattern != ""


def _same_place(known: Case, found: Case, unreduced: Sequence[str] | None) -> bool:
    """The same site, or else the same pass and ops: before reduction, or where another version has other patterns."""
    old, new = known.signature, found.signature
    if old.site == new.site and (unreduced is None or found.pattern or new.verdict is not Verdict.DIVERGENT):
        return True
    if _same_invalid_pattern(known, found):
        return True
    renamed = llvm_major(known.compiler_version) != llvm_major(found.compiler_version)
    if unreduced is None:
        return _owner(old) == _owner(new) and old.ops == new.ops and (renamed or known.pattern == found.pattern)
    may_be_blamed = renamed or known.pattern in (found.pattern, *unreduced) or only_scalar_op(found.program)
    return _owner(old) == _owner(new) and op_names(found.program).issuperset(old.ops) and bool(may_be_blamed)


def _same_symptom(known: Case, found: Case) -> bool:
    """Whether the known symptom is the found one, or a broader one."""
    old, new = known.signature.symptom, found.signature.symptom
    theirs, ours = only_scalar_op(known.program), only_scalar_op(found.program)
    if new.verdict is Verdict.INVALID and known.counterexample and known.message:
        # The known wrong program is what later rewrites made of invalid IR.
        return True
    if old.verdict is not new.verdict or SOME_RUNS in (old.input_class, new.input_class):
        # Stale memory gives a wrong value in one run and a crash in another.
        return old.input_class == new.input_class == SOME_RUNS
    if ours and new.verdict is Verdict.DIVERGENT:
        return bool(theirs and theirs.name == ours.name and new.within({old}) == old)
    if theirs and old.error in ERRORS:
        return False
    if new.readings or old.readings:
        # On one input, a reading can fit a wrong value by chance.
        return old.readings == new.readings or (old.error == WRONG_VALUE and not old.input_class)
    # Where only data moves, a wrong value, new poison and new undefined behaviour are one kind of error.
    moves_data = old.error in ERRORS and not all(
        any(record_of(op).elementwise for op in c.signature.ops) for c in (known, found)
    )
    inputs = found.counterexample.arrays() if found.counterexample and not found.in_context else None
    failing = FailingProgram(found.program, inputs, found.semantics)
    classes = input_classes(failing, new)
    if old.input_class:
        in_class = old.input_class in classes or old.input_class in common_classes(failing, new)
    else:
        in_class = classes.keys().isdisjoint(ACCESS_CLASSES)
    return (
        in_class
        and (old.error in ("", new.error) or moves_data or _same_invalid_pattern(known, found))
        and found.signature.variant in ("", known.signature.variant)
    )


def _predicted(known: Case, found: Case, operands: Inputs) -> Array:
    """For one scalar op: the operands on which the output saved with the known case gives the same wrong bits.

    That output says nothing of a formula on other types. There it is enough that the op is lowered to no further ops.
    """
    theirs, ours = only_scalar_op(known.program), only_scalar_op(found.program)
    every = np.ones(count_of(operands), bool)
    if known.in_context or found.in_context:
        return every
    if not (theirs and ours and known.lowered and found.lowered and found.signature.symptom.error in ERRORS):
        return every
    old, new, converted = theirs.form, ours.form, operands
    comparable = old.results == new.results and (old.operands == new.operands or is_float_cast(new))
    if not comparable or not describes_output(known, found.compiler_version):
        return every & (old is new or lowering_of(new, found.lowered) <= lowering_of(old, known.lowered))
    if (
        (wide := old.operands[0]) is not (given := new.operands[0])
        and isinstance(wide, FloatType)
        and isinstance(given, FloatType)
    ):
        converted = [encode(decode(operands[0], given), wide).bits]
    try:
        before = Comparison(known.program, known.lowered, converted, known.semantics).actual
        now = Comparison(found.program, found.lowered, operands, found.semantics).actual
    except Unsupported:
        return every
    for one, other in zip(before.outputs, now.outputs, strict=False):
        every &= same_bits(one.value, other.value, one.element)
    return np.asarray(np.where(now.undefined | before.undefined, now.undefined == before.undefined, every))


@dataclass(frozen=True)
class KnownCases:
    """A team's cases come first. Of the corpus, only the cases of the passes and sites asked for are loaded."""

    team: tuple[Case, ...] = ()
    corpus: bool = False

    def of_passes(self, *names: str) -> list[Case]:
        """The cases that were found in these passes, or that have a site of one of these names."""
        wanted = set(map(todays_name, names))
        own = (c for c in self.team if wanted & {todays_name(c.signature.pass_name), c.signature.site.name})
        return [*own, *(corpus_cases(wanted) if self.corpus else ())]

    def _near(self, found: Case) -> Iterator[Case]:
        for case in self.of_passes(found.signature.pass_name, found.signature.site.name, _owner(found.signature)):
            # The built-in compiler has faults on purpose behind options, so there the options must match too.
            if applies(case, found.compiler_version) and (
                not is_builtin(case.compiler_version) or _options(case) <= _options(found)
            ):
                yield case

    def match(self, found: Case, inputs: Inputs, unreduced: Sequence[str] | None = None) -> tuple[Case | None, Array]:
        """The known case that explains a failure on all of its inputs, or else the inputs that none explains.

        For a program that is not reduced yet, `unreduced` holds the patterns that may be to blame besides its own.
        """
        left = np.ones(count_of(inputs), bool)
        for case in sorted(self._near(found), key=lambda case: case.signature != found.signature):
            # A fault of one op on a constant is told from others by the op's lowering, which only reduction shows.
            early = (
                unreduced is not None and case.counterexample and case.signature.variant and not found.signature.variant
            )
            if not early and _same_place(case, found, unreduced) and _same_symptom(case, found):
                left &= ~_predicted(case, found, inputs)
            if not left.any() or (
                case.known
                and case.known.whole_site
                and case.signature.site == found.signature.site
                and unreduced is None
            ):
                return case, left
        return None, left

    def recognise(self, found: Case) -> Case | None:
        """The known case that explains a reduced one on its own input."""
        return self.match(found, found.counterexample.arrays() if found.counterexample else [])[0]

    def set_apart(self, new: Case) -> Case:
        """Give a new case an id of its own, if a known one has the same site and symptom but other wrong bits."""
        if all(case.signature != new.signature for case in self._near(new)):
            return new
        return replace(new, signature=replace(new.signature, variant=f"{new.signature.operation}, with other bits"))

    def resemblance(self, new: Case) -> Resemblance | None:
        """A known case at the site of a new one, with the same symptom if there is one."""
        there = [case for case in self._near(new) if case.signature.site == new.signature.site]
        best = max(there, key=lambda case: case.signature.symptom == new.signature.symptom, default=None)
        return Resemblance(best.signature.id, best.known.reason) if best and best.known else None
