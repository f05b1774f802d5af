"""Gives ops that we do not know their meaning, through a lowering that the user trusts."""

from __future__ import annotations

import shlex
from dataclasses import replace

from mxfuzz.compiler.interface import Compiler, Failure, Flags
from mxfuzz.compiler.ir.facts import records
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.machine.values import Unsupported


def has_unknown_ops(lowered: Lowered) -> bool:
    """A function that can be compared as it is need not rest on another lowering."""
    programs = [lowered.source, lowered.target] if isinstance(lowered.target, Program) and lowered.comparable else []
    return any(form.name not in records() for program in programs for form in program.forms)


def through(lowered: Lowered, compiler: Compiler, via: Flags) -> Lowered:
    """Both programs after the passes `via`. If those fail, it raises `Unsupported`: they are not under test."""
    assert isinstance(lowered.target, Program)
    source, target = compiler.compile([lowered.source, lowered.target], via)
    for side, outcome in ("source", source), ("compiled function", target):
        if isinstance(outcome, Failure):
            raise Unsupported(f"{shlex.join(via)} failed on the {side} ({outcome.kind}): {outcome.message}")
    assert isinstance(source, Program)
    return replace(lowered, source=source, target=target)
