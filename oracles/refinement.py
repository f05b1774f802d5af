"""Whether a target's outputs are among those that the source allows, and how many of them that test reached."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.types import FloatType, Scalar
from mxfuzz.oracles.execute import Outcome, Output
from mxfuzz.oracles.floats.codec import decode, is_nan
from mxfuzz.oracles.floats.ranges import ordinal, range_of
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.values import (
    ANYTHING,
    EITHER_SIGN,
    OR_BELOW,
    OR_NAN,
    POISON,
    RANGE,
    UNBOUNDED,
    Array,
    Lanes,
    any_lane,
    signed,
)


def _is_allowed(expected: Lanes, bits: Array, element: Scalar) -> Array:
    """Where `bits` are another value that the lane may have."""
    if not isinstance(element, FloatType):
        if not expected.has(RANGE):
            return np.zeros(1, bool)
        low, high = expected.plane("low"), expected.plane("high")
        inside = [(low <= number) & (number <= high) for number in (bits, signed(bits, element.width))]
        return as_array(expected.marked(RANGE) & (inside[0] | inside[1]))
    allowed: Array = is_nan(bits, element) & (is_nan(expected.bits, element) | expected.marked(OR_NAN))
    if expected.has(OR_BELOW | RANGE):
        with np.errstate(all="ignore"):
            allowed = allowed | range_of(expected, element).holds(decode(bits, element))
    elif expected.has(EITHER_SIGN):
        same_size = (expected.bits ^ bits) & element.magnitude_mask == 0
        allowed = allowed | expected.marked(EITHER_SIGN) & same_size & ~is_nan(bits, element)
    return allowed


def wrong_lanes(expected: Lanes, actual: Lanes, element: Scalar) -> Array:
    """The lanes in which `actual` is not allowed. Any NaN matches any NaN, and the sign of zero counts."""
    wrong: Array = expected.bits != actual.bits
    if expected.has(ANYTHING):
        wrong = wrong & ~expected.marked(ANYTHING)
    if np.count_nonzero(wrong):
        wrong = wrong & ~_is_allowed(expected, actual.bits, element)
    return wrong | actual.marked(POISON) & ~expected.marked(ANYTHING) if actual.has(POISON) else wrong


def mismatches(expected: Outcome, actual: Outcome) -> list[Array]:
    """The wrong lanes of each output, and last the inputs on which the target ends in another way than the source.

    That is undefined behaviour or an abort that only the target has, or an abort that it lacks.
    """
    defined = ~expected.undefined
    both = defined & ~actual.undefined
    ending = (defined & actual.undefined | expected.aborted & ~actual.aborted) & ~expected.uncertain
    if not expected.outputs or not actual.outputs:
        return [*(both for _ in expected.outputs), ending]
    pairs = zip(expected.outputs, actual.outputs, strict=True)
    return [*(wrong_lanes(e.value, a.value, e.element) & both for e, a in pairs), ending]


def by_input(lanes: list[Array]) -> Array:
    """The inputs on which any lane of any array is set."""
    found: Array = np.zeros(1, bool)
    for array in lanes:
        found = found | any_lane(array)
    return found


def _computed(output: Output, defined: Array) -> Array:
    """The lanes of an output that the source computes. Memory that it only reads is no evidence of anything."""
    lanes = defined if output.written is None else defined & output.written
    return np.broadcast_to(lanes, (*output.value.bits.shape[:-1], len(defined)))


def constrained(expected: Outcome) -> Array:
    """The inputs on which the source computes a lane that is bounded, or aborts."""
    lanes = [_computed(output, ~expected.undefined) & ~output.value.marked(ANYTHING) for output in expected.outputs]
    return as_array(by_input(lanes) | expected.aborted)


class Coverage(NamedTuple):
    """How much of the source's output a comparison really reached. An abort counts as one lane."""

    # The inputs with a compared lane.
    inputs: Array
    compared: int
    # An input that was dropped counts with as many lanes as the others have on average.
    total: int
    # The lanes that have wrong values, which we could not tell from the right ones.
    unsettled: int


def _usual_results(expected: Outcome, actual: Outcome) -> Iterator[Array]:
    """For each output, where the target has the source's usual result, which is always allowed."""
    for position, output in enumerate(expected.outputs):
        if not actual.outputs or output.value.has(UNBOUNDED) != UNBOUNDED:
            yield np.zeros(1, bool)
            continue
        wrong = wrong_lanes(Lanes(output.value.bits), actual.outputs[position].value, output.element)
        extra_axes = tuple(range(wrong.ndim - output.value.bits.ndim))
        yield ~wrong.any(extra_axes) & ~actual.undefined


def _count(lanes: Array) -> int:
    return int(np.count_nonzero(lanes))


class Reach(NamedTuple):
    """The lanes of one output that the source computes, and those of them that were compared or stay unsettled."""

    computed: Array
    compared: Array
    unsettled: Array


def aborts_compared(expected: Outcome, actual: Outcome) -> Array:
    return as_array(expected.aborted & (actual.aborted | ~expected.uncertain))


def reach(expected: Outcome, actual: Outcome) -> Iterator[Reach]:
    defined = ~expected.undefined
    for output, usual in zip(expected.outputs, _usual_results(expected, actual), strict=True):
        computed, unbounded = _computed(output, defined), output.value.unbounded()
        compared = computed & (~output.value.marked(ANYTHING) | unbounded & usual)
        yield Reach(computed, compared, computed & unbounded & ~usual if unbounded.any() else np.zeros(1, bool))


def dropped_unsurely(expected: Outcome, actual: Outcome) -> Array:
    """The inputs on which just one program is undefined, where the source could have taken another branch."""
    return as_array(expected.uncertain & (expected.undefined != actual.undefined))


def coverage(expected: Outcome, actual: Outcome) -> Coverage:
    inputs = aborted = aborts_compared(expected, actual)
    compared = total = _count(aborted)
    unsettled = 0
    for lanes in reach(expected, actual):
        inputs, unsettled = inputs | any_lane(lanes.compared), unsettled + _count(lanes.unsettled)
        compared, total = compared + _count(lanes.compared), total + _count(lanes.computed)
    ran = _count(~expected.undefined | aborted)
    return Coverage(inputs, compared, round(total * len(aborted) / max(ran, 1)), unsettled)


def worst_error(expected: Outcome, actual: Outcome, lanes: list[Array]) -> int:
    """How many steps of their format the given lanes are from the source's usual result, at most."""
    worst = 0
    for want, got, chosen in zip(expected.outputs, actual.outputs, lanes, strict=False):
        fmt, pair = want.element, (want.value.bits, got.value.bits)
        if isinstance(fmt, FloatType):
            chosen = chosen & ~is_nan(pair[0], fmt) & ~is_nan(pair[1], fmt)
        if chosen.any():
            a, b = (ordinal(bits, fmt) if isinstance(fmt, FloatType) else signed(bits, fmt.width) for bits in pair)
            worst = max(worst, int((np.abs(a.astype(np.float64) - b) * chosen).max()))
    return worst
