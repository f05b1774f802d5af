"""Traces a whole comparison: both programs, the readings and the refinement rules, by the evaluator's own code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import Scalar, Shaped
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.compiled.graph import Graph, Node
from mxfuzz.oracles.compiled.traced import lanes_of
from mxfuzz.oracles.execute import signature, wave_size
from mxfuzz.oracles.machine.setup import Scenario
from mxfuzz.oracles.machine.values import Array, KernelBug, Lanes, Unsupported, Untraceable
from mxfuzz.oracles.refinement import aborts_compared, by_input, dropped_unsurely, mismatches, reach
from mxfuzz.oracles.scenarios import other_scenarios
from mxfuzz.oracles.trial import AGREES, PLAIN, Trial


def require_traceable(source: Program, target: Program) -> None:
    """Refuse at once what is sure not to trace. Raises `Untraceable`."""
    parameters, results = signature(source)
    for type_ in (*parameters, *results):
        if not isinstance(type_, Scalar | Shaped) or (isinstance(type_, Shaped) and None in type_.shape):
            raise Untraceable(f"it takes or returns {type_}")
    if wave_size(source, source) > 1 or wave_size(target, source) > 1:
        raise Untraceable("it runs as a wave")


@contextmanager
def tracing() -> Iterator[None]:
    """Turn each way in which a trace can fail into `Untraceable`. A plugin's kernel, say, may raise anything."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Untraceable:
        raise
    except KernelBug as error:
        raise Untraceable(f"an op is not traced: {error.__cause__}") from error
    except Unsupported as error:
        raise Untraceable(f"it is not modelled on every input: {error}") from error


@dataclass(frozen=True)
class Questions:
    """What can be asked of one input, each as a node. The inputs of `comparison` are traced.

    Each property traces when first read, and may raise `Untraceable`.
    """

    graph: Graph
    comparison: Comparison

    @cached_property
    def trials(self) -> Sequence[Trial]:
        """A trial for each scenario, of which the first is an ordinary call."""
        c = self.comparison
        with tracing():
            require_traceable(c.source, c.target)
            ordinary = Trial(c.source, c.target, c.inputs, c.semantics, Scenario(), c.baseline, explains=False)
            trials = [ordinary, *(replace(ordinary, scenario=other) for other in other_scenarios(ordinary))]
            if any(trial.expected.machine.out_of_steps for trial in trials):
                raise Untraceable("it passes the limit on steps")
        return trials

    def node(self, array: Array) -> Node:
        node: Node = lanes_of(self.graph, array).item()
        return node

    @cached_property
    def wrong(self) -> Node:
        """Whether the target is wrong, under every accepted reading."""
        with tracing():
            return self.node(by_input([trial.explained.explanations != AGREES for trial in self.trials]))

    @cached_property
    def explanations(self) -> list[Array]:
        """The explanations of each trial. This traces both programs under every reading, which `wrong` does not."""
        with tracing():
            again = (trial.sharing_runs(replace(trial, explains=True), target=True) for trial in self.trials)
            return [trial.explained.explanations for trial in again]

    @cached_property
    def plainly_wrong(self) -> Node:
        with tracing():
            return self.node(by_input([explanations == PLAIN for explanations in self.explanations]))

    @cached_property
    def doubtful(self) -> Node:
        """Whether the input rules out a proof: it is wrong, or has a lane that cannot be judged."""
        gaps = []
        with tracing():
            for trial in self.trials:
                gaps += [trial.explained.excused, dropped_unsurely(trial.expected, trial.actual)]
                gaps += [lanes.unsettled for lanes in reach(trial.expected, trial.actual)]
            return self.graph.apply("or", self.wrong, self.node(by_input(gaps)))

    @cached_property
    def unusual(self) -> Node | None:
        """Whether the target differs from the source's usual result. If it never does, no input is doubtful.

        That is a far smaller question where the source has ranges. `None` where it has none.
        """
        if not any(output.value.planes for output in self.trials[0].expected.outputs):
            return None
        differences = []
        with tracing():
            for trial in self.trials:
                outputs = [replace(output, value=Lanes(output.value.bits)) for output in trial.expected.outputs]
                differences += mismatches(replace(trial.expected, outputs=outputs), trial.actual)
                differences.append(dropped_unsurely(trial.expected, trial.actual))
            return self.node(by_input(differences))

    @cached_property
    def counts(self) -> tuple[Node, Node, Node]:
        """As `coverage` counts: the lanes compared, the lanes computed, and 1 unless the input is dropped."""
        with tracing():
            expected, actual = self.trials[0].expected, self.trials[0].actual
            aborted = aborts_compared(expected, actual)
            compared = computed = aborted.astype(np.uint32)
            for lanes in reach(expected, actual):
                compared, computed = compared + _per_input(lanes.compared), computed + _per_input(lanes.computed)
            return self.node(compared), self.node(computed), self.node(~expected.undefined | aborted)

    @property
    def is_checked(self) -> Node:
        """Whether any lane is compared."""
        return self.graph.apply("ult", self.graph.constant(0, 32), self.counts[0])


def _per_input(lanes: Array) -> Array:
    counts: Array = lanes.sum(tuple(range(lanes.ndim - 1)), np.uint32)
    return counts
