"""Accepted cases: the shipped corpus and a team's own. They are listed and counted, and do not fail a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.flags import parse_passes
from mxfuzz.fuzz.cases.store import case_folders, load_case
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case, Known, Resemblance, Signature
from mxfuzz.fuzz.triage.culprits import IN_CONTEXT
from mxfuzz.fuzz.triage.relatives import core_ops
from mxfuzz.fuzz.triage.signatures import op_names
from mxfuzz.fuzz.triage.symptoms import Symptom

CORPUS = (Path(__file__).parents[2] / "corpus").resolve()


def llvm_major(version: str) -> int | None:
    """`None` for the built-in compiler, and for a tool that does not say."""
    found = re.search(r"LLVM\D*(\d+)", version)
    return int(found[1]) if found else None


def load_known(folders: Sequence[Path], corpus: bool = True) -> list[Case]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of known cases")
    if corpus:
        folders = [*folders, CORPUS]
    return [load_case(path) for folder in folders for path in case_folders(folder)]


def _options(case: Case) -> set[tuple[str, str]]:
    return {item for step in parse_passes(case.flags) for item in step.options.items() if item[0] != "chipset"}


def is_builtin(version: str) -> bool:
    return version.startswith("mxfuzz ")


def applies(case: Case, version: str) -> bool:
    """Not from the version on that fixed it: there the same fault would be a regression."""
    if is_builtin(case.compiler_version) != is_builtin(version):
        return False
    major, known = llvm_major(version), case.known or Known("")
    fixed = [right for right in known.right_on if right > max(known.wrong_on, default=0)]
    return major is None or not (major in known.right_on or any(major > right for right in fixed))


def _complaint(case: Case) -> Symptom:
    return Symptom.of_failure(Failure("invalid", case.message))


def _on_usual_types(invalid: Signature) -> bool:
    """Whether one op on usual types brings the complaint. Only its id then tells it from those on rare ones."""
    return bool(invalid.culprit and invalid.culprit.ops and invalid.error in invalid.culprit.traits)


def _same_but_for_names(known: Case, found: Case) -> bool:
    """For equal signatures. A pattern may be renamed in another version, and a build may name no pattern or frame."""
    old, new = known.signature.culprit, found.signature.culprit
    same_version = llvm_major(known.compiler_version) == llvm_major(found.compiler_version)
    if known.pattern and found.pattern and same_version:
        return known.pattern == found.pattern and found.signature.verdict is Verdict.CRASH
    if old and new:
        # A pattern with no name is known by what it makes, so one that makes other ops is another.
        return bool(known.pattern or found.pattern) and not same_version and old == replace(new, pattern=old.pattern)
    if found.signature.verdict is Verdict.INVALID:
        return not _on_usual_types(found.signature)
    if same_version and known.lowered and found.lowered:
        return core_ops(known.lowered) == core_ops(found.lowered)
    return True


def _same_invalid_ir(known: Case, found: Case) -> bool:
    """What the verifier says of a pattern's invalid IR depends on the ops around it, and some complaints are ids."""
    old, new = known.signature, found.signature
    alike = old.verdict is new.verdict is Verdict.INVALID and old.pass_name == new.pass_name
    if not alike or not known.pattern or known.pattern != found.pattern or _on_usual_types(new):
        return False
    # One pattern may be a template for hundreds of ops.
    return not op_names(known.program).isdisjoint(op_names(found.program))


def _same_reading(known: Case, found: Case) -> bool:
    """A pattern that follows a reading on any operands does so on constants and vectors too."""
    old, new = known.signature.culprit, found.signature.culprit
    if not new or not found.signature.readings:
        return False
    return old == replace(new, traits=tuple(trait for trait in new.traits if trait != IN_CONTEXT))


def _same_cause(known: Case, found: Case) -> bool:
    old, new = known.signature, found.signature
    if old.id == new.id:
        # Invalid IR covers the wrong program that later rewrites make of it, and not that of other invalid IR.
        return not new.is_worse_than(old) or _complaint(known) == _complaint(found)
    if _same_invalid_ir(known, found) or _same_reading(known, found):
        return True
    return old == new and _same_but_for_names(known, found)


def _reason(case: Case) -> Known:
    return case.known or Known("in a folder of known cases")


def recognise(found: Case, cases: Iterable[Case]) -> Known | None:
    """The built-in compiler models faults on purpose behind options, so there the options must match too."""
    for case in cases:
        same = _same_cause(case, found) and applies(case, found.compiler_version)
        if same and (not is_builtin(case.compiler_version) or _options(case) <= _options(found)):
            return _reason(case)
    return None


def resemblance(found: Case, cases: Iterable[Case]) -> Resemblance | None:
    """The known case that a new one is most like: one with its pattern and an op, or its pass and no other op."""
    new, ops = found.signature, op_names(found.program)

    def likeness(case: Case) -> tuple[bool, bool, int, bool]:
        old, theirs = case.signature, op_names(case.program)
        by_pattern = bool(found.pattern and ops & theirs) and case.pattern == found.pattern
        by_ops = old.origin == new.origin and (ops == theirs or (len(theirs) > 1 and ops > theirs))
        return by_pattern or by_ops, by_pattern and by_ops, len(ops & theirs), old.error == new.error

    best = max((case for case in cases if applies(case, found.compiler_version)), key=likeness, default=None)
    return Resemblance(best.signature.id, _reason(best).reason) if best and likeness(best)[0] else None
