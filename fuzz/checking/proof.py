"""Proves a function right by trying every input, which narrow types make possible."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar
from uuid import UUID, uuid4

import numpy as np

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import MemRefType, shape_of
from mxfuzz.fuzz.checking.classes import class_codes, class_name, count_codes
from mxfuzz.fuzz.checking.screening import BLOCK, Screen, Screened, fingerprint
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.inputs import input_bits, lane_bits, numbered_inputs
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import AGREES, Comparison
from mxfuzz.oracles.execute import affordable_inputs
from mxfuzz.oracles.independence import lanes_are_independent
from mxfuzz.oracles.machine.values import Array, Untraceable, dtype
from mxfuzz.oracles.refinement import dropped_unsurely

# Enumerated unasked: this many inputs always, and more while inputs times lanes stay under the second figure.
_ALWAYS_BITS, _UNASKED_LANES = 16, 1 << 20
_LANES_BEFORE_SOLVING = 1 << 24
# About a day on a large machine.
MOST_BITS = 44
# Arrays of this many lanes stay in the cache.
_CHUNK_LANES = 1 << 16
_CHUNKS_A_TASK = 256
# Tracing and compiling take as long as numpy does for about this many lanes.
_LANES_WORTH_COMPILING = 1 << 23
_LANES_A_COMPILED_TASK = 1 << 26

_T = TypeVar("_T")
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
    def beats_solver(self) -> bool:
        """Whether it is sure to end within seconds, which a solver never is."""
        return max(1, self.lanes) << self.bits <= _LANES_BEFORE_SOLVING

    @property
    def chunk(self) -> int:
        assert isinstance(self.lowered.target, Program)
        affordable = affordable_inputs(self.lowered.source, self.lowered.target)
        return min(affordable, max(1024, _CHUNK_LANES // max(1, self.lanes)))

    @property
    def is_worth_compiling(self) -> bool:
        return 1 << self.bits >= max(BLOCK, _LANES_WORTH_COMPILING // max(1, self.lanes))

    @property
    def compiled_task(self) -> int:
        """How many inputs a task of the JIT gets. Independent lanes all compute the same, and count as one."""
        return BLOCK * max(1, _LANES_A_COMPILED_TASK // BLOCK // (1 if self.per_lane else max(1, self.lanes)))

    def chunks(self, parts: Sequence[Array]) -> Iterator[Array]:
        """Numbers of inputs, regrouped into batches of the right size."""
        numbers, size = np.concatenate([np.zeros(0, np.int64), *parts]).astype(dtype(self.bits)), self.chunk
        return (numbers[first : first + size] for first in range(0, len(numbers), size))

    def compare(self, numbers: Array) -> Comparison:
        return self.lowered.compare(numbered_inputs(self.lowered.source, numbers, self.per_lane))


@dataclass
class _Sweep:
    worst: Result | None = None
    # By class.
    wrong: Counter[int] = field(default_factory=Counter)
    checked: bool = False
    # Some defined lane was not settled: for its steps, for unknown hardware behaviour, or because nothing bounds it.
    gaps: bool = False
    compared: int = 0
    total: int = 0
    worst_ulp: int | None = None
    jit_is_wrong: bool = False

    def add(self, other: _Sweep) -> None:
        results = [result for result in (self.worst, other.worst) if result]
        self.worst = min(results, key=lambda result: len(result.readings), default=None)
        self.wrong.update(other.wrong)
        self.checked |= other.checked
        self.gaps |= other.gaps
        self.jit_is_wrong |= other.jit_is_wrong
        self.compared, self.total = self.compared + other.compared, self.total + other.total
        self.worst_ulp = max((ulp for ulp in (self.worst_ulp, other.worst_ulp) if ulp is not None), default=None)


def _by_numpy(enumeration: Enumeration, numbers: Array, total: _Sweep) -> None:
    comparison = enumeration.compare(numbers)
    judgement = comparison.judgement
    # An input that differs is no evidence of agreement where lanes were left out.
    settled = comparison.checked & ~comparison.differs if judgement.left_out else comparison.checked
    _, compared, lanes, unsettled = comparison.coverage
    part = _Sweep(checked=bool(settled.any()), compared=compared, total=lanes, worst_ulp=judgement.inexact)
    dropped = dropped_unsurely(comparison.expected, comparison.actual)
    part.gaps = comparison.expected.machine.out_of_steps or bool(judgement.left_out or unsettled or dropped.any())
    if judgement.wrong.any():
        part.wrong.update(count_codes(class_codes(comparison, judgement.explanations)))
        part.worst = None if total.worst and not total.worst.readings else Result.of(comparison)
    total.add(part)


@dataclass(frozen=True)
class _Compiled:
    """An enumeration for the JIT. Those with one `token` are equal, so a worker compiles once for all its tasks."""

    enumeration: Enumeration = field(compare=False)
    token: UUID = field(default_factory=uuid4)


@lru_cache(maxsize=1)
def _screen(compiled: _Compiled) -> Screen:
    enumeration = compiled.enumeration
    return Screen(enumeration.lowered, enumeration.bits, enumeration.per_lane)


def _sweep(task: tuple[Enumeration, int, int]) -> _Sweep:
    enumeration, start, stop = task
    total, size = _Sweep(), enumeration.chunk
    for first in range(start, stop, size):
        _by_numpy(enumeration, np.arange(first, min(stop, first + size), dtype=dtype(enumeration.bits)), total)
    return total


def _claims_hold(enumeration: Enumeration, screened: Screened) -> bool:
    fingerprints = [np.zeros(0, np.uint8)]
    for code, claimed in (*screened.claims.items(), (AGREES, screened.agreements)):
        for numbers in enumeration.chunks(claimed):
            comparison = enumeration.compare(numbers)
            if (class_codes(comparison, comparison.judgement.explanations) != code).any():
                return False
            if code == AGREES:
                fingerprints.append(np.broadcast_to(fingerprint(comparison.expected, comparison.actual), len(numbers)))
    return np.array_equal(np.concatenate(fingerprints), np.concatenate(screened.fingerprints))


def _compiled_sweep(task: tuple[_Compiled, int, int]) -> _Sweep:
    """Sweep with the JIT. That goes through LLVM, which is under test, so numpy gives the verdict and checks it."""
    compiled, start, stop = task
    enumeration, screened, total = compiled.enumeration, _screen(compiled).run(start, stop), _Sweep()
    for numbers in enumeration.chunks(screened.doubts):
        _by_numpy(enumeration, numbers, total)
    needless_doubts = screened.doubts and not (total.wrong or total.gaps or total.worst_ulp)
    total.jit_is_wrong = bool(needless_doubts) or not _claims_hold(enumeration, screened)
    total.wrong += screened.counted
    total.checked |= screened.checked
    total.compared, total.total = screened.compared, round(screened.computed * (stop - start) / max(screened.ran, 1))
    return total


def _in_tasks(
    run: Callable[[tuple[_T, int, int]], _Sweep], subject: _T, count: int, step: int, workers: Workers | None
) -> Iterator[tuple[int, _Sweep]]:
    """Each task's number of inputs, and what it found."""
    tasks = ((subject, start, min(count, start + step)) for start in range(0, count, step))
    parts = workers.map(run, tasks) if workers and count > step else ((task, run(task)) for task in tasks)
    return ((stop - start, part or _Sweep(gaps=True)) for (_, start, stop), part in parts)


def _sweep_all(enumeration: Enumeration, jit: bool, workers: Workers | None, progress: Progress | None) -> _Sweep:
    count, total, done = 1 << enumeration.bits, _Sweep(), 0
    if jit:
        # Here, so that what cannot be traced is known before any worker starts.
        _screen(compiled := _Compiled(enumeration))
        parts = _in_tasks(_compiled_sweep, compiled, count, enumeration.compiled_task, workers)
    else:
        parts = _in_tasks(_sweep, enumeration, count, enumeration.chunk * _CHUNKS_A_TASK, workers)
    for inputs, part in parts:
        total.add(part)
        done += inputs
        if progress:
            progress(done, count)
    return total


def prove(enumeration: Enumeration, sampled: Result, workers: Workers | None, progress: Progress | None) -> Result:
    """The verdict on every input. A counterexample from the sample is kept unless it is the more contested."""
    swept = None
    if enumeration.is_worth_compiling:
        with suppress(Untraceable):
            swept = _sweep_all(enumeration, True, workers, progress)
    notes = ["each lane enumerated on its own"] if enumeration.per_lane else []
    # The sample is a second check of the JIT, on the inputs that are most likely to be wrong.
    if swept and (swept.jit_is_wrong or (sampled.counterexample and not swept.worst)):
        swept, notes = None, [*notes, "the JIT disagreed with numpy, so numpy ran every input"]
    total, note = _Sweep(sampled if sampled.counterexample else None), "; ".join(notes)
    total.add(swept or _sweep_all(enumeration, False, workers, progress))
    result = replace(total.worst or sampled, inputs_tried=1 << enumeration.bits)
    result = replace(result, lanes_compared=total.compared, lanes_total=total.total)
    if total.worst:
        wrong = Counter[str]()
        for code, count in total.wrong.items():
            wrong[class_name(code)] += count
        return replace(result, wrong_inputs=dict(wrong.most_common()), message=note)
    if not total.checked or sampled.verdict is Verdict.ERROR:
        return result
    if total.worst_ulp is not None:
        return replace(result, verdict=Verdict.INEXACT, worst_ulp=total.worst_ulp, message=note)
    verdict, note = (Verdict.AGREES, "some lanes could not be judged") if total.gaps else (Verdict.PROVED, note)
    return replace(result, verdict=verdict, message=note)
