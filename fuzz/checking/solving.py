"""Settles a function over all its inputs with a solver. The evaluator replays whatever the solver finds."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.inputs.enumeration import parameter
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.compiled.graph import MOST_WORK, Graph, Node
from mxfuzz.oracles.compiled.solver import Effort, Undecided, solve
from mxfuzz.oracles.compiled.traced import bits_of
from mxfuzz.oracles.independence import lanes_are_independent
from mxfuzz.oracles.machine.values import Array, Unsupported, dtype
from mxfuzz.oracles.questions import Questions, require_traceable

SECONDS = 30.0
# Shares of the time: for a smaller question that may settle the function, and for a plain bug behind a contested one.
_SHORTCUT, _FOR_A_PLAIN_BUG = 0.4, 0.12


@dataclass(frozen=True)
class Solver:
    """Asks the solver about one function.

    The methods raise `Undecided`, or `Unsupported` where the function cannot be traced or replayed.
    """

    lowered: Lowered
    effort: Effort
    work: int = MOST_WORK

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.work)

    @cached_property
    def _variables(self) -> list[Array]:
        """For each argument, the input node of each lane. Independent lanes share one."""
        source, graph = self.lowered.source, self._graph
        programs = [program for program in (self.lowered.target, self.lowered.baseline) if isinstance(program, Program)]
        require_traceable(source, programs[0])
        shared = all(lanes_are_independent(program, source) for program in programs)
        found = []
        for shape, element in (parameter(argument.type) for argument in source.body.args):
            sizes = [size or 0 for size in shape]
            count = 1 if shared else int(np.prod(sizes))
            graph.spend(count)
            found.append(np.resize(np.array([graph.input(element.width) for _ in range(count)], object), sizes))
        return found

    @cached_property
    def _widths(self) -> list[int]:
        return [parameter(argument.type)[1].width for argument in self.lowered.source.body.args]

    @cached_property
    def questions(self) -> Questions:
        inputs = [bits_of(self._graph, *pair) for pair in zip(self._variables, self._widths, strict=True)]
        return Questions(self._graph, self.lowered.compare(inputs))

    def example(self, condition: Node, share: float = 1) -> Comparison | None:
        """The evaluator's run on an input on which the condition may hold. `None` if it holds on none."""
        if (model := solve(condition, self.effort.share(share))) is None:
            return None
        inputs = [
            np.array([model.get(node, 0) for node in nodes.flat], dtype(width)).reshape(*nodes.shape, 1)
            for nodes, width in zip(self._variables, self._widths, strict=True)
        ]
        return self.lowered.compare(inputs)

    def counterexample(self, plain: bool = False) -> Comparison | None:
        """A run on which the target is wrong, or with `plain` wrong under every reading. `None` if there is none."""
        asked = self.questions
        found = self.example(asked.plainly_wrong, _FOR_A_PLAIN_BUG) if plain else self.example(asked.wrong)
        if found and not found.judgement.wrong.any():
            raise Undecided("the solver knows too little of a math function, a NaN's bits or a dynamic stride")
        return found

    def refutation(self) -> Comparison | None:
        """As `counterexample`, but `None` only if every lane of every input is judged, and right."""
        if unusual := self.questions.unusual:
            with suppress(Undecided):
                if solve(unusual, self.effort.share(_SHORTCUT)) is None:
                    return None
        found = self.example(self.questions.doubtful)
        if found is None or found.judgement.wrong.any():
            return found
        if found := self.counterexample():
            return found
        raise Undecided("some lanes could not be judged")


def _replayed(found: Comparison, before: Result) -> Result:
    result = Result.of(found)
    return replace(result.counting([before, result]), by_solver=result.verdict is Verdict.DIVERGENT)


def _as_plain_as_possible(solver: Solver, divergent: Result) -> Result:
    """Look for a plain bug on other inputs, where a divergence is contested."""
    try:
        found = solver.counterexample(plain=True) if divergent.readings else None
    except (Undecided, Unsupported) as error:
        return divergent.noting(f"a plain bug on other inputs is not ruled out: {error}")
    plain = _replayed(found, divergent) if found else divergent
    return divergent if plain.readings else plain


def settle(lowered: Lowered, sampled: Result, seconds: float) -> Result:
    """The verdict on every input. Where the solver cannot give one, that of the sample, with the reason."""
    if not sampled.verdict.compared and sampled.verdict is not Verdict.UNDEFINED:
        return sampled
    solver = Solver(lowered, Effort(seconds))
    if sampled.verdict is Verdict.DIVERGENT:
        return _as_plain_as_possible(solver, sampled)
    try:
        if found := solver.refutation():
            return _as_plain_as_possible(solver, _replayed(found, sampled))
        if sampled.verdict is Verdict.UNDEFINED:
            # The source may be defined on just a few inputs.
            if not (defined := solver.example(solver.questions.is_checked)):
                return sampled
            sampled = _replayed(defined, sampled)
    except (Undecided, Unsupported) as error:
        return sampled.noting(f"not proved: {error}")
    if sampled.verdict is not Verdict.AGREES:
        return sampled
    return replace(sampled, verdict=Verdict.PROVED, by_solver=True)
