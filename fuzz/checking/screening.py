"""Runs a range of inputs through the JIT, and picks those that numpy must run again."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mxfuzz.fuzz.checking.classes import class_codes, count_codes
from mxfuzz.fuzz.inputs import numbered_inputs
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.compiled.graph import Graph
from mxfuzz.oracles.compiled.jit import NativeLoop
from mxfuzz.oracles.compiled.traced import bits_of
from mxfuzz.oracles.execute import Outcome
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.values import ANYTHING, Array, Untraceable
from mxfuzz.oracles.questions import Questions, tracing

# What one call of the JIT writes stays in the cache.
BLOCK = 1 << 18
_AGREEMENTS_A_BLOCK = 32
# Of one range. numpy runs every difference up to the first figure. Past it, the JIT counts them by class, and numpy
# runs those of each class up to the second.
_EVERY_DIFFERENCE, _OF_A_CLASS = 1 << 16, 1 << 12
# In place of a class, for an input that is not wrong and yet rules out a proof.
_GAP = (1 << 32) - 1


def fingerprint(expected: Outcome, actual: Outcome) -> Array:
    """For each input, an even byte made from what both programs compute. A miscompiled loop shows in it."""
    total: Array = np.zeros(1, np.uint32)
    for want, got in zip(expected.outputs, actual.outputs, strict=False):
        counts = ~want.value.marked(ANYTHING) & ~expected.undefined & ~actual.undefined
        for bits in want.value.bits, got.value.bits:
            words = (bits ^ bits >> 32 if bits.itemsize == 8 else bits).astype(np.uint32) * counts
            total = total * 3 + words.sum(tuple(range(words.ndim - 1)), np.uint32)
    total = total ^ total >> 16
    return as_array((total ^ total >> 8).astype(np.uint8) * 2)


@dataclass
class Screened:
    """What the JIT made of a range of inputs. Inputs are given by their numbers."""

    # Every input that the JIT did not pass, except those that it `counted`.
    doubts: list[Array] = field(default_factory=list)
    # The wrong inputs that only the JIT ran, by class.
    counted: Counter[int] = field(default_factory=Counter)
    # A sample of the inputs that it passed, with their fingerprints.
    agreements: list[Array] = field(default_factory=list)
    fingerprints: list[Array] = field(default_factory=list)
    # Inputs that numpy must put in the same class as the JIT did.
    claims: dict[int, list[Array]] = field(default_factory=dict)
    # Over the whole range: the lanes compared, the lanes computed, and the inputs that were not dropped.
    compared: int = 0
    computed: int = 0
    ran: int = 0
    # Whether a lane was compared on an input that the JIT passed.
    checked: bool = False


class Screen:
    """One comparison, compiled for the inputs numbered below `2 ** bits`. Raises `Untraceable`."""

    def __init__(self, lowered: Lowered, bits: int, per_lane: bool) -> None:
        graph = Graph()
        self._counter = graph.input(32 if bits <= 32 else 64)
        inputs = numbered_inputs(lowered.source, bits_of(graph, self._counter, self._counter.width), per_lane)
        self._questions = asked = Questions(graph, lowered.compare(inputs))
        passed = graph.apply("and", asked.is_checked, graph.negated(asked.doubtful))
        with tracing():
            shown = asked.node(fingerprint(asked.trials[0].expected, asked.trials[0].actual))
        # The last bit says whether the input is doubtful.
        shown = graph.apply("or", shown, graph.resized(asked.doubtful, 8))
        self._doubts = NativeLoop([shown], [asked.doubtful, passed, *asked.counts], counter=self._counter)

    @cached_property
    def _classes(self) -> NativeLoop | None:
        """The loop that gives each input its class, or `None` where numpy must do that."""
        asked = self._questions
        # With several scenarios or results, a class depends on the other inputs of a batch.
        if len(asked.trials) > 1 or any(len(op.results) > 1 for op in asked.comparison.source.body.ops):
            return None
        try:
            with tracing():
                codes = asked.node(class_codes(asked.trials[0], asked.explanations[0]))
            graph = asked.graph
            otherwise = graph.select(asked.doubtful, graph.constant(_GAP, 32), graph.constant(0, 32))
            return NativeLoop([graph.select(asked.wrong, codes, otherwise)], counter=self._counter)
        except Untraceable:
            return None

    def run(self, start: int, stop: int) -> Screened:
        """Run a range of whole blocks."""
        found, rng, differences = Screened(), np.random.default_rng(start), 0
        room: dict[int, int] = {}
        for first in range(start, stop, BLOCK):
            (shown,), (doubts, passed, compared, computed, ran) = self._doubts(BLOCK, first)
            found.compared, found.computed, found.ran = (
                found.compared + compared,
                found.computed + computed,
                found.ran + ran,
            )
            found.checked |= passed > 0
            sample = rng.integers(BLOCK, size=_AGREEMENTS_A_BLOCK)
            sample = sample[shown[sample] & 1 == 0]
            found.agreements.append(first + sample)
            found.fingerprints.append(shown[sample])
            differences += doubts
            if doubts and differences > _EVERY_DIFFERENCE and self._classes:
                self._sort(self._classes(BLOCK, first)[0][0], first, room, found)
            elif doubts:
                found.doubts.append(first + np.flatnonzero(shown & 1))
        return found

    @staticmethod
    def _sort(codes: Array, first: int, room: dict[int, int], found: Screened) -> None:
        """Split a block's differences between numpy and the count. `room` is how many more of each class numpy runs."""
        for code, count in count_codes(codes).items():
            taken = count if code == _GAP else min(count, room.setdefault(code, _OF_A_CLASS))
            if taken:
                found.doubts.append(first + np.flatnonzero(codes == code)[:taken])
            if code != _GAP:
                room[code] -= taken
                found.counted[code] += count - taken
                found.claims.setdefault(code, []).extend(found.doubts[-1:] if taken else ())
