"""Proves a function right by trying every input, which narrow types make possible."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import MemRefType, shape_of
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.inputs import enumerate_inputs, enumerate_lanes, input_bits, lane_bits
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.single_ops import scalar_form
from mxfuzz.fuzz.triage.symptoms import NEW_POISON, UNDEFINED, WRONG_VALUE, lane_codes, plain_symptom
from mxfuzz.oracles.compare import AGREES, PLAIN, Comparison, readings_of
from mxfuzz.oracles.execute import affordable_inputs, subset
from mxfuzz.oracles.independence import lanes_are_independent
from mxfuzz.oracles.machine.values import POISON
from mxfuzz.oracles.refinement import by_input

# Enumerated unasked: this many inputs always, and more while inputs times lanes stay under the second figure.
_ALWAYS_BITS, _UNASKED_LANES = 16, 1 << 20
# About a day on a large machine.
MOST_BITS = 44
# Arrays of this many lanes stay in the cache.
_CHUNK_LANES = 1 << 16
_CHUNKS_A_TASK = 256

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Enumeration:
    """A plan to try every input. With `per_lane` it tries every value of one lane, as the lanes are independent."""

    lowered: Lowered
    bits: int
    per_lane: bool

    @staticmethod
    def of(lowered: Lowered) -> Enumeration | None:
        """Plan the enumeration.

        Returns `None` if none covers every call, because sizes, strides or aliasing may vary.
        """
        source, target = lowered.source, lowered.target
        assert isinstance(target, Program)
        memrefs = [argument.type for argument in source.body.args if isinstance(argument.type, MemRefType)]
        bits, of_lane = input_bits(source), lane_bits(source)
        if bits is None or len(memrefs) > 1 or any(None in (*t.strided.strides, t.strided.offset) for t in memrefs):
            return None
        # A bufferized tensor may get a layout with dynamic strides too.
        lowered_types = (argument.type for argument in target.body.args)
        layouts = [type_.strided for type_ in lowered_types if isinstance(type_, MemRefType) and type_.layout]
        if any(None in (*layout.strides, layout.offset) for layout in layouts):
            return None
        if of_lane is not None and of_lane < bits and lanes_are_independent(target, source):
            return Enumeration(lowered, of_lane, True)
        return Enumeration(lowered, bits, False)

    @property
    def lanes(self) -> int:
        return max((int(np.prod(shape_of(t))) for form in self.lowered.source.forms for t in form.results), default=1)

    @property
    def is_quick(self) -> bool:
        return self.bits <= _ALWAYS_BITS or (self.bits < 64 and max(1, self.lanes) << self.bits <= _UNASKED_LANES)

    @property
    def chunk(self) -> int:
        assert isinstance(self.lowered.target, Program)
        affordable = affordable_inputs(self.lowered.source, self.lowered.target)
        return min(affordable, max(1024, _CHUNK_LANES // max(1, self.lanes)))


@dataclass
class _Sweep:
    worst: Result | None = None
    wrong: Counter[str] = field(default_factory=Counter)
    checked: bool = False
    # Some defined lane was not settled: for its steps, for unknown hardware behaviour, or because nothing bounds it.
    gaps: bool = False
    compared: int = 0
    total: int = 0
    worst_ulp: int | None = None

    def add(self, other: _Sweep) -> None:
        results = [result for result in (self.worst, other.worst) if result]
        self.worst = min(results, key=lambda result: len(result.readings), default=None)
        self.wrong.update(other.wrong)
        self.checked |= other.checked
        self.gaps |= other.gaps
        self.compared, self.total = self.compared + other.compared, self.total + other.total
        self.worst_ulp = max((ulp for ulp in (self.worst_ulp, other.worst_ulp) if ulp is not None), default=None)


def _classes(comparison: Comparison) -> Counter[str]:
    """The wrong inputs by class. A function of one scalar op has finer classes than any other."""
    explanations = comparison.judgement.explanations
    kinds, counts = np.unique(explanations[(explanations != AGREES) & (explanations != PLAIN)], return_counts=True)
    found = Counter({f"contested, {' and '.join(readings_of(e))}": int(n) for e, n in zip(kinds, counts, strict=True)})
    plain, (op, *others) = explanations == PLAIN, comparison.source.body.ops
    if not plain.any():
        return found
    if (aborted := plain & comparison.expected.aborted).any():
        found["no abort"], plain = int(aborted.sum()), plain & ~aborted
    if len(others) == 1 and scalar_form(op.form) is op.form and list(op.operands) == comparison.source.body.args:
        alone = comparison if plain.all() else replace(comparison, inputs=subset(comparison.inputs, plain))
        for code, count in enumerate(np.bincount(lane_codes(op.form, alone)).tolist()):
            symptom = plain_symptom(code)
            found[symptom.error + (symptom.input_class and f" on {symptom.input_class}")] += count
    else:
        undefined = plain & comparison.actual.undefined
        pairs = zip(comparison.mismatches, comparison.actual.outputs, strict=False)
        poison = plain & by_input([wrong & output.value.marked(POISON) for wrong, output in pairs])
        for name, inputs in (UNDEFINED, undefined), (NEW_POISON, poison), (WRONG_VALUE, plain & ~undefined & ~poison):
            found[name] += int(inputs.sum())
    return +found


def _sweep(task: tuple[Enumeration, int, int]) -> _Sweep:
    enumeration, start, stop = task
    total, size = _Sweep(), enumeration.chunk
    make = enumerate_lanes if enumeration.per_lane else enumerate_inputs
    for first in range(start, stop, size):
        comparison = enumeration.lowered.compare(make(enumeration.lowered.source, first, min(stop, first + size)))
        judgement = comparison.judgement
        # An input that differs is no evidence of agreement where lanes were left out.
        settled = comparison.checked & ~comparison.differs if judgement.left_out else comparison.checked
        _, compared, lanes, unsettled = comparison.coverage
        part = _Sweep(checked=bool(settled.any()), compared=compared, total=lanes, worst_ulp=judgement.inexact)
        dropped = comparison.expected.uncertain & (comparison.expected.undefined != comparison.actual.undefined)
        part.gaps = comparison.expected.machine.out_of_steps or bool(judgement.left_out or unsettled or dropped.any())
        if judgement.wrong.any():
            part.wrong = _classes(comparison)
            part.worst = None if total.worst and not total.worst.readings else Result.of(comparison)
        total.add(part)
    return total


def prove(enumeration: Enumeration, sampled: Result, workers: Workers | None, progress: Progress | None) -> Result:
    """The verdict on every input. A counterexample from the sample is kept unless it is the more contested."""
    count, total = 1 << enumeration.bits, _Sweep(sampled if sampled.counterexample else None)
    step = enumeration.chunk * _CHUNKS_A_TASK
    tasks = ((enumeration, start, min(count, start + step)) for start in range(0, count, step))
    parts = workers.map(_sweep, tasks) if workers and count > step else ((task, _sweep(task)) for task in tasks)
    done = 0
    for (_, start, stop), part in parts:
        total.add(part or _Sweep(gaps=True))
        done += stop - start
        if progress:
            progress(done, count)
    note = "each lane enumerated on its own" if enumeration.per_lane else ""
    result = replace(total.worst or sampled, inputs_tried=count, lanes_compared=total.compared, lanes_total=total.total)
    if total.worst:
        return replace(result, wrong_inputs=dict(total.wrong.most_common()), message=note)
    if not total.checked or sampled.verdict is Verdict.ERROR:
        return result
    if total.worst_ulp is not None:
        return replace(result, verdict=Verdict.INEXACT, worst_ulp=total.worst_ulp, message=note)
    verdict, note = (Verdict.AGREES, "some lanes could not be judged") if total.gaps else (Verdict.PROVED, note)
    return replace(result, verdict=verdict, message=note)
