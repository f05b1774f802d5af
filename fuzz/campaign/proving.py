"""Gives the solver a small share of a campaign, for the tiny programs on which no sampled input was wrong."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.types import Scalar, VectorType, element_of
from mxfuzz.fuzz.campaign.causes import cpu_seconds
from mxfuzz.fuzz.campaign.summary import Tally
from mxfuzz.fuzz.checking.solving import Solver
from mxfuzz.fuzz.inputs import input_bits
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import INPUTS, Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.compiled.solver import Effort, Undecided, is_installed
from mxfuzz.oracles.machine.values import Unsupported

# Not counting constants and the return. A gate compares few programs, and so has room for larger ones.
_MOST_OPS, _MOST_OPS_IN_A_GATE = 3, 30
# A timed campaign goes by the clock. One of `--programs` must repeat, so there a batch solves one in so many.
_SHARE, _PROGRAMS_FOR_ONE = 0.05, 64
# For one program. None depends on the clock, and each is worth some tenths of a second.
_WORK, _GATES, _POLLS = 60_000, 150_000, 1_000
_REMEMBERED = 50_000


def _kind(lowered: Lowered) -> tuple[str, ...] | None:
    """A tiny program's ops, without their shapes. `None` for any other program, or if the sample had every input."""
    source = lowered.source
    ops = [op for op in source.body.ops if not record_of(op).terminator]
    most = _MOST_OPS if lowered.baseline is None else _MOST_OPS_IN_A_GATE
    if sum(not record_of(op).constant for op in ops) > most or any(op.regions for op in ops):
        return None
    if not all(isinstance(argument.type, Scalar | VectorType) for argument in source.body.args):
        return None
    if (input_bits(source) or 0) < INPUTS.bit_length():
        return None
    return tuple(f"{op.name} {op.attrs} {[*map(element_of, (*op.form.operands, *op.form.results))]}" for op in ops)


@dataclass
class Prover:
    """One worker's use of the solver. Without the extra `prove` it does nothing."""

    _started: float = field(default_factory=cpu_seconds)
    _spent: float = 0.0
    _tried: set[int] = field(default_factory=set)

    def counterexamples(
        self, pipeline: str, lowered: Sequence[Lowered], results: Mapping[int, Result], timed: bool, tally: Tally
    ) -> Iterator[tuple[int, Comparison]]:
        """Runs on which a program that agreed is wrong, by its place in the batch."""
        agreeing = [place for place, result in results.items() if result.verdict is Verdict.AGREES]
        places = [place for place in agreeing if lowered[place].comparable] if is_installed() else []
        # A campaign of `--programs` forgets, as its batches may reach any worker.
        tried, left = (self._tried, math.inf) if timed else (set(), math.ceil(len(lowered) / _PROGRAMS_FOR_ONE))
        if len(tried) > _REMEMBERED:
            tried.clear()
        for place in sorted(places, key=lambda place: len(lowered[place].source.body.ops)):
            if not left or (timed and self._spent > _SHARE * (cpu_seconds() - self._started)):
                return
            if (kind := _kind(lowered[place])) and (key := hash((pipeline, kind))) not in tried:
                tried.add(key)
                left -= 1
                if found := self._solve(lowered[place], tally):
                    yield place, found

    def _solve(self, lowered: Lowered, tally: Tally) -> Comparison | None:
        started, found = cpu_seconds(), None
        with suppress(Undecided, Unsupported):
            found = Solver(lowered, Effort(polls=_POLLS, gates=_GATES), _WORK).counterexample()
            tally.counts["solver_refuted" if found else "solver_cleared"] += 1
        self._spent += (seconds := cpu_seconds() - started)
        tally.counts.update(solver_asked=1, cpu_solver=int(1e6 * seconds))
        return found
