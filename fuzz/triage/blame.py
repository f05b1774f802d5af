"""Bisects a failure to the first pass that goes wrong, and then to the first rewrite pattern."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from mxfuzz.compiler.interface import Failure, Flags, Rewrite
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import join_passes, split_passes, stopping_after
from mxfuzz.fuzz.judging.subject import Lowered, Subject

# Passes that do little but run the folders: one for the greedy driver, and one for dialect conversion.
FOLDING_PASSES = ("canonicalize", "convert-ub-to-llvm")


class Blame(NamedTuple):
    """The guilty rewrite, if there is one, and the program before and after it where the pass can be stopped."""

    rewrite: Rewrite | None = None
    before: Program | None = None
    after: Program | Failure | None = None
    # Whether a pass that only folds has the same fault.
    folds: bool = False
    # Where the pass cannot be stopped: every pattern that it ran.
    ran: tuple[str, ...] = ()


def guilty_prefix(flags: Flags, fails: Callable[[Flags], bool]) -> list[Flags]:
    """The passes up to the guilty one. The whole pipeline is known to fail."""
    parts = split_passes(flags)
    if len(parts) > 1 and not fails(parts[0]):
        return parts[: bisect_left(range(len(parts)), True, 2, key=lambda count: fails(join_passes(parts[:count])))]
    return parts[:1]


def guilty_rewrite(subject: Subject, program: Program, is_wrong: Callable[[Lowered], bool], op: str = "") -> Blame:
    """Find the first rewrite that goes wrong, by stopping the pass after so many. The whole pass is known to fail.

    A dialect conversion gives up when it is stopped. There the pattern that takes `op` is blamed.
    """
    rewrites = subject.compiler.rewrites(program, subject.flags)
    failure = subject.compile_cached([program])[0].failure
    if not rewrites or (failure and failure.kind == "crash"):
        return Blame(rewrites[-1] if rewrites and not rewrites[-1].finished else None)

    def stopped(count: int) -> Lowered:
        # The count means nothing to the base of a gate.
        return replace(subject, base=None).with_flags(stopping_after(subject.flags, count)).compile_cached([program])[0]

    def fails(count: int) -> bool:
        return bool(stopped(count).failure) or is_wrong(stopped(count))

    if isinstance(untouched := stopped(0).target, Failure) and untouched.kind == "rejected":
        return Blame(
            next((rewrite for rewrite in rewrites if rewrite.op == op), None), ran=tuple(r.pattern for r in rewrites)
        )
    place = len(rewrites) if fails(0) else bisect_left(rewrites, True, key=lambda rewrite: fails(rewrite.number))
    if place == len(rewrites):
        return Blame()
    before = stopped(rewrites[place - 1].number if place else 0).target
    after = stopped(rewrites[place].number).target
    return Blame(rewrites[place], before, after) if isinstance(before, Program) else Blame()


def with_folders(blame: Blame, subject: Subject, program: Program, is_wrong: Callable[[Lowered], bool]) -> Blame:
    """Move the blame to a folder, or to a canonicalization with no name, if a pass that only folds has the fault."""
    if blame.before and blame.rewrite and blame.rewrite.pattern:
        return blame
    for flag in (f"--{name}" for name in FOLDING_PASSES if f"--{name}" in subject.compiler.features):
        folding = subject.with_flags((flag,))
        if is_wrong(folding.compile_cached([program])[0]):
            theirs = blame if folding.flags == subject.flags else guilty_rewrite(folding, program, is_wrong)
            # That pass may be wrong on the same program through a pattern that the subject never runs.
            if not theirs.rewrite or (blame.rewrite and theirs.rewrite[1:] == blame.rewrite[1:]):
                return theirs._replace(folds=True)
    return blame
