"""The points of the page's plots. Each coordinate runs from 0 to 1, and the template draws them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.types import FloatType, Scalar
from mxfuzz.fuzz.campaign.summary import Summary
from mxfuzz.fuzz.cases.values import first_difference
from mxfuzz.fuzz.judging.data import Lane, datum, number_text
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Outcome, affordable_inputs
from mxfuzz.oracles.machine.values import Unsupported

# Inputs in a sweep, and how many of them fall on one step of a narrower result.
_POINTS, _POINTS_A_STEP = 41, 8
_TICKS = 5


class Tick(NamedTuple):
    at: float
    label: str


class Point(NamedTuple):
    """One input in a plot. An input on which the source allows anything has no point."""

    x: float
    expected: float
    actual: float
    wrong: bool
    label: str


@dataclass(frozen=True)
class Sweep:
    """A plot of both programs over a range of inputs. `focus` is where the counterexample lies."""

    argument: str
    points: list[Point]
    focus: float
    x_ticks: list[Tick]
    y_ticks: list[Tick]


@dataclass(frozen=True)
class Timeline:
    """A plot of findings over time, as the corners of one staircase for `new` and one for `known`."""

    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def _position(index: int, count: int) -> float:
    return index / (count - 1) if count > 1 else 0.5


def _ticks(labels: Sequence[str]) -> list[Tick]:
    """Choose the labels of an axis: all of them if they are few, or else some at even distances."""
    count = len(labels)
    chosen = range(count) if count < 2 * _TICKS else [i * (count - 1) // (_TICKS - 1) for i in range(_TICKS)]
    return [Tick(_position(index, count), labels[index]) for index in chosen]


def codes_around(bits: int, fmt: FloatType, result: Scalar) -> list[int]:
    """The inputs to plot, in order of value.

    They include `bits`, and are far enough apart for a narrower result to change.
    """
    kept = result.mantissa_bits if isinstance(result, FloatType) else 0
    step = max(1, (1 << max(0, fmt.mantissa_bits - kept)) // _POINTS_A_STEP)
    # A negative code's place is the complement of its magnitude, so that -0 comes just before 0.
    place = ~(bits & fmt.magnitude_mask) if bits & fmt.sign_mask else bits
    lowest = ~fmt.magnitude_mask if fmt.signed else 0
    places = range(lowest + (place - lowest) % step, fmt.magnitude_mask + 1, step)
    before, after = (place - lowest) // step, (fmt.magnitude_mask - place) // step
    start = max(0, before - max(_POINTS // 2, _POINTS - 1 - after))
    return [~p | fmt.sign_mask if p < 0 else p for p in places[start : start + _POINTS]]


def _lanes(outcome: Outcome, name: str, lane: int) -> list[Lane]:
    """One lane of one output, for each input."""
    outputs = {output.name: output for output in outcome.outputs}
    found: list[Lane] = []
    for index, undefined in enumerate(outcome.undefined):
        lanes = ("UB",) if undefined else datum(name, outputs[name].element, outputs[name].value, index).lanes
        found.append(lanes[lane % len(lanes)])
    return found


def _order(text: str) -> tuple[float, ...]:
    """A sort key: numbers by value, with -0 below 0, and then NaN, poison and UB."""
    words = ("nan", "unspecified", "poison", "UB")
    if text in words:
        return 1, words.index(text)
    return 0, float(text) if set(text) & set(".en") else int(text), math.copysign(1, float(text))


def sweep(case: Case) -> Sweep | None:
    """Plot both programs around the counterexample, if it has one float input. Other inputs keep their values.

    The axes go by rank, since on a scale one ULP, the sign of zero and NaN would not show.
    """
    example = case.counterexample
    floats = [item for item in example.inputs if isinstance(item.element, FloatType)] if example else []
    if not example or not case.lowered or case.in_context or len(floats) != 1 or not floats[0].lanes:
        return None
    differences = ((e, first_difference(e, a)) for e, a in zip(example.expected, example.actual, strict=True))
    output, lane = next((pair for pair in differences if pair[1] is not None), (None, None))
    if output is None or lane is None:
        return None
    (argument,), fmt = floats, floats[0].element
    varied = lane % len(argument.lanes)
    bits = argument.lanes[varied]
    assert isinstance(fmt, FloatType) and isinstance(bits, int)
    codes = codes_around(bits, fmt, output.element)
    try:
        if affordable_inputs(case.program, case.lowered) < len(codes):
            return None
        inputs = [np.repeat(array, len(codes), -1) for array in example.arrays()]
        inputs[example.inputs.index(argument)].reshape(-1, len(codes))[varied] = codes
        comparison = Comparison(case.program, case.lowered, inputs, case.semantics)
        wrong = comparison.judgement.wrong.tolist()
        wanted, got = (_lanes(outcome, output.name, lane) for outcome in (comparison.expected, comparison.actual))
    except (Unsupported, KeyError):  # A stranger's case may name an output that the program does not have.
        return None
    xs = [number_text(code, fmt) for code in codes]
    texts = [(number_text(e, output.element), number_text(a, output.element)) for e, a in zip(wanted, got, strict=True)]
    shown = [isinstance(lane, int) for lane in wanted]
    levels = sorted({text for pair, show in zip(texts, shown, strict=True) if show for text in pair}, key=_order)
    height = {text: _position(index, len(levels)) for index, text in enumerate(levels)}
    points = [
        Point(
            _position(i, len(xs)), height[e], height[a], wrong[i], f"{xs[i]} ({codes[i]:#x}): expected {e}, actual {a}"
        )
        for i, (e, a) in enumerate(texts)
        if shown[i]
    ]
    name = argument.name if argument.type is fmt else f"lane {varied} of {argument.name}"
    return Sweep(name, points, _position(codes.index(bits), len(codes)), _ticks(xs), _ticks(levels))


def timeline(summary: Summary) -> Timeline | None:
    times = {
        kind: sorted(f.seconds for f in summary.findings.values() if (f.case.known is None) == (kind == "new"))
        for kind in ("new", "known")
    }
    if not (most := max(map(len, times.values()))):
        return None
    end = max(1, summary.seconds, *times["new"], *times["known"])
    lines = {
        kind: [(0.0, 0.0), *((t / end, n / most) for n, t in enumerate(found, 1)), (1.0, len(found) / most)]
        for kind, found in times.items()
        if found
    }
    size, unit = (60, "min") if end >= 600 else (1, "s")
    x_labels = [f"{round(end / size * i / (_TICKS - 1), 1):g} {unit}" for i in range(_TICKS)]
    return Timeline(lines, _ticks(x_labels), _ticks(list(map(str, range(most + 1)))))
