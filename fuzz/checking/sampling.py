"""Judge a function on several batches of sampled inputs. The inputs of one batch share their dynamic sizes."""

from __future__ import annotations

import math

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import MemRefType, TensorType
from mxfuzz.fuzz.inputs import Sizes, dimensions_of
from mxfuzz.fuzz.judging.context import WithContext
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison

_USUAL_BATCHES, _USUAL_INPUTS = 4, 4096
# For a batch that is there for its sizes. Where arguments are trip counts, each count needs a few inputs.
_INPUTS_AT_A_SIZE, _INPUTS_WITH_COUNTS = 128, 1024
# Of one argument, over all the inputs of a batch.
_LANES_A_BATCH = 1 << 19
# Few inputs of a large memref fit in a batch, so it gets more batches, up to this many inputs or lanes in all.
_ENOUGH_INPUTS, _LANES_IN_ALL = 2048, 1 << 27
# Where an argument repeats to fill a large one, each input is slow and already holds many values.
_ENOUGH_REPEATED_INPUTS = 32
# No further batch starts after this much work, counted as loop trips times the ops of the program.
_WORK = 1_000_000
# What a batch costs apart from its loops, in trips.
_BATCH_OVERHEAD = 20
# This many lanes of an op on tensors take about as long as one op in a loop.
_TENSOR_LANES_AN_OP = 32
# What the ops on tensors may compute in a batch that is there for its sizes, going by the batch before.
_TENSOR_LANES_AT_A_SIZE = 1 << 18
# A correct lowering of a buffer this large can pass the evaluator's limits on steps or memory.
_LARGE_ELEMENTS = 2048
_SEVERITY = (Verdict.UNDEFINED, Verdict.AGREES, Verdict.INEXACT, Verdict.UNSUPPORTED, Verdict.ERROR, Verdict.DIVERGENT)


class _Batches:
    """Runs batches, and keeps the worst result."""

    def __init__(self, lowered: Lowered, target: Program) -> None:
        self.lowered = lowered
        self.results: list[Result] = []
        self.worst: tuple[Result, Comparison | None] | None = None
        self.work = 0
        # Whether nearly all the time goes to the elements of tensors.
        self.is_heavy = False
        self._tensor_lanes = 1
        self._ops = [sum(1 for _ in program.module.walk()) for program in (lowered.source, target)]

    def run(self, sizes: Sizes, count: int, extra: bool = False) -> Verdict:
        """An `extra` batch is at sizes that the function may not be meant for."""
        count = min(count, _TENSOR_LANES_AT_A_SIZE // self._tensor_lanes) if extra else count
        count = max(1, min(count, _LANES_A_BATCH // sizes.elements))
        result, comparison = self.lowered.judge(self.lowered.sample(len(self.results), count, sizes))
        self.results.append(result)
        self.work += self._work(comparison)
        if comparison:
            source = comparison.expected.machine
            self.is_heavy |= source.tensor_work * source.batch > 64 * _TENSOR_LANES_AN_OP * source.work
            self._tensor_lanes = max(1, source.tensor_work)
        past_limits = result.verdict is Verdict.UNSUPPORTED and sizes.elements > _LARGE_ELEMENTS
        # Agreement on empty buffers alone would pass a function that is undefined on all others.
        trivial = result.verdict is Verdict.AGREES and sizes.is_empty
        if not (extra and (past_limits or trivial)) and (not self.worst or _rank(result) > _rank(self.worst[0])):
            self.worst = result, comparison
        return result.verdict

    def _work(self, comparison: Comparison | None) -> int:
        if comparison is None:
            return _WORK // 8
        outcomes = [comparison.expected] + ([] if comparison.expected.undefined.all() else [comparison.actual])
        machines = [outcome.machine for outcome in outcomes]
        in_loops = sum((m.steps + _BATCH_OVERHEAD) * ops for m, ops in zip(machines, self._ops, strict=False))
        return in_loops + sum(m.tensor_work * m.batch for m in machines) // _TENSOR_LANES_AN_OP

    @property
    def settled(self) -> bool:
        """Whether a plain divergence was found, which no other batch can outrank."""
        return self.worst is not None and self.worst[0].verdict is Verdict.DIVERGENT and not self.worst[0].readings

    @property
    def goes_on(self) -> bool:
        return not self.settled and self.work < _WORK

    @property
    def inputs_tried(self) -> int:
        return sum(result.inputs_tried for result in self.results)

    def outcome(self) -> tuple[Result, Comparison | None]:
        assert self.worst
        result, comparison = self.worst
        return result.counting(self.results), comparison


def _rank(result: Result) -> tuple[int, int]:
    return _SEVERITY.index(result.verdict), -len(result.readings)


def judge_samples(lowered: Lowered) -> tuple[Result, Comparison | None]:
    """The worst result of all batches, with the inputs of all counted. Raises `Unsupported`."""
    if not lowered.comparable or not lowered.source.body.args:
        return lowered.judge(0)
    assert isinstance(lowered.target, Program)
    batches, dimensions = _Batches(lowered, lowered.target), dimensions_of(lowered.source, lowered.target)
    for seed in range(_USUAL_BATCHES):
        if batches.work < _WORK:
            batches.run(dimensions.usual(seed), _USUAL_INPUTS)
    if dimensions.dimensions:
        batches.work = 0
        count = _INPUTS_WITH_COUNTS if dimensions.counts else _INPUTS_AT_A_SIZE
        # The thresholds are tried with the first choice of larger memrefs on which the source is defined.
        defined = [
            roomy
            for roomy in dimensions.roomy_choices()
            if batches.goes_on and batches.run(dimensions.equal(roomy), count, extra=True) is not Verdict.UNDEFINED
        ]
        for sizes in dimensions.at_thresholds(defined[0] if defined else ()):
            if not batches.goes_on:
                break
            batches.run(sizes, count, extra=True)
        # These run to the limit on steps, which takes too long where each step computes whole tensors.
        if not batches.settled and not batches.is_heavy and (free := dimensions.with_free_conditions()):
            batches.run(free, _USUAL_INPUTS, extra=True)
    usual = dimensions.usual(0)
    pairs = zip(lowered.source.body.args, usual.shapes, strict=True)
    largest = max(
        (math.prod(shape) for arg, shape in pairs if isinstance(arg.type, MemRefType | TensorType)), default=0
    )
    repeats = isinstance(lowered, WithContext) and lowered.repeats
    enough_inputs = _ENOUGH_REPEATED_INPUTS if repeats else _ENOUGH_INPUTS
    for _ in range(_LANES_IN_ALL // max(largest, _LANES_A_BATCH) if largest > _LARGE_ELEMENTS else 0):
        if not batches.goes_on or batches.inputs_tried >= enough_inputs:
            break
        batches.run(usual, _USUAL_INPUTS)
    return batches.outcome()
