"""Runs a function on numpy arrays, and its trace through the JIT or the solver."""

import numpy as np

from mxfuzz.oracles.compiled.graph import Graph
from mxfuzz.oracles.compiled.jit import NativeLoop
from mxfuzz.oracles.compiled.traced import bits_of, lanes_of
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.values import RANGE
from mxfuzz.oracles.questions import tracing


def unsigned(array):
    return array.view(f"u{array.itemsize}")


class Trace:
    """`function` takes arrays with a batch axis, and gives a list of them. `widths` are those of the arguments."""

    def __init__(self, function, arrays, widths):
        self.graph = graph = Graph()
        lanes = [np.array([graph.input(w) for _ in range(a[..., 0].size)]) for a, w in zip(arrays, widths, strict=True)]
        given = zip(lanes, arrays, widths, strict=True)
        with tracing():
            results = function(*(bits_of(graph, nodes.reshape(a.shape[:-1]), w).view(a.dtype) for nodes, a, w in given))
            self.results = [lanes_of(graph, result) for result in results]
        self.dtypes = [result.dtype for result in results]
        self.inputs = [node for nodes in lanes for node in nodes]
        self.rows = [row for array in arrays for row in unsigned(array).reshape(-1, array.shape[-1])]

    def by_jit(self):
        count = len(self.rows[0])
        outputs = list(dict.fromkeys(node for nodes in self.results for node in nodes.flat))
        rows = dict(zip(outputs, NativeLoop(outputs, given=self.inputs)(count, given=self.rows)[0], strict=True))
        return [
            np.array([rows[node] for node in nodes.flat], f"u{kind.itemsize}").view(kind).reshape(*nodes.shape, count)
            for nodes, kind in zip(self.results, self.dtypes, strict=True)
        ]


def observed(program, setup, source=None):
    """A function from inputs to all that a run shows. A lane of an undefined input is zero."""

    def run(*inputs):
        outcome = execute(program, inputs, setup, source)
        found = [outcome.undefined, outcome.aborted]
        for value in (output.value for output in outcome.outputs):
            ranged = value.marked(RANGE)
            ends = [np.where(ranged, value.plane(end), 0.0) for end in ("low", "high")]
            arrays = (value.bits, value.all_marks(), *ends)
            found += [np.where(outcome.undefined, np.zeros(1, array.dtype), array) for array in arrays]
        return found

    return run


def assert_jit_equals_numpy(program, inputs, setup, source=None):
    """Raises `Untraceable`."""
    run, widths = observed(program, setup, source), [_width(arg.type) for arg in (source or program).body.args]
    for place, (ours, numpys) in enumerate(zip(Trace(run, inputs, widths).by_jit(), run(*inputs), strict=False)):
        differs = np.flatnonzero((unsigned(ours) != unsigned(numpys)).reshape(-1, ours.shape[-1]).any(0))
        assert not differs.size, (
            f"array {place} on {[bits[..., differs[0]] for bits in inputs]}:"
            f" {ours[..., differs[0]]} by the JIT, {numpys[..., differs[0]]} by numpy"
        )


def _width(type_):
    return getattr(type_, "element", type_).width
