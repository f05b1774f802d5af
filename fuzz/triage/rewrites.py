"""Finds the rewrite pattern that is the first to go wrong, by stopping the pass after so many of them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from mxfuzz.compiler.interface import Failure, Rewrite
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import stopping_after
from mxfuzz.fuzz.judging.subject import Lowered, Subject


class Blame(NamedTuple):
    """`before` and `after` are the program around the rewrite, where the pass can be stopped there."""

    rewrite: Rewrite
    before: Program | None = None
    after: Program | Failure | None = None

    @property
    def remark(self) -> str:
        """For a wrong program: the verifier's complaint, if the rewrite itself left invalid IR."""
        if not isinstance(self.after, Failure) or self.after.kind != "invalid":
            return ""
        complaint = self.after.message.partition("\n")[0]
        return f"{complaint}\nThat is the IR after the guilty rewrite. Later ones make it valid, and wrong."


def _declined(outcome: Program | Failure) -> bool:
    return isinstance(outcome, Failure) and outcome.kind == "rejected"


def guilty_rewrite(
    subject: Subject, program: Program, is_wrong: Callable[[Lowered], bool], ops: Collection[str]
) -> Blame | None:
    """`None` where no pattern is to blame, as for a folder. The whole pass is known to fail.

    A dialect conversion gives up when it is stopped. There, where one op alone is at fault, its pattern is blamed.
    """
    rewrites = subject.compiler.rewrites(program, subject.flags)
    if not rewrites:
        return None
    failure = subject.compile_cached([program])[0].failure
    if failure and failure.kind == "crash":
        return None if rewrites[-1].finished else Blame(rewrites[-1])

    def stopped(count: int) -> Lowered:
        # The count means nothing to the base of a gate.
        return replace(subject, base=None).with_flags(stopping_after(subject.flags, count)).compile_cached([program])[0]

    def fails(count: int) -> bool:
        return bool(stopped(count).failure) or is_wrong(stopped(count))

    if _declined(stopped(0).target):
        return next((Blame(rewrite) for rewrite in rewrites if set(ops) == {rewrite.op}), None)
    if fails(0):
        return None
    place = bisect_left(rewrites, True, key=lambda rewrite: fails(rewrite.number))
    if place == len(rewrites):
        return None
    before = stopped(rewrites[place - 1].number if place else 0).target
    return (
        Blame(rewrites[place], before, stopped(rewrites[place].number).target) if isinstance(before, Program) else None
    )
