"""Holds a compiled program against its source, and finds the readings that would explain a difference."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.execute import Inputs, Outcome, execute, possible_waves, subset
from mxfuzz.oracles.machine.control import Observer, Setup
from mxfuzz.oracles.machine.values import ANYTHING, Array, Unsupported
from mxfuzz.oracles.readings import READINGS, Semantics
from mxfuzz.oracles.refinement import by_input, constrained, mismatches

_ALTERNATIVES = [f"{name}={value}" for name, reading in READINGS.items() for value in reading.answers]
# An input's explanation is a set of `_ALTERNATIVES`, as bits, or one of these.
AGREES, PLAIN = 0, 1 << len(_ALTERNATIVES)


def readings_of(explanation: int) -> tuple[str, ...]:
    """Empty for a plain bug."""
    return tuple(reading for bit, reading in enumerate(_ALTERNATIVES) if explanation >> bit & 1)


def _changed(old: Outcome, new: Outcome) -> list[Array]:
    """Laid out as mismatches: the lanes in which a choice changes what the source allows."""
    pairs = ((a.value, b.value) for a, b in zip(old.outputs, new.outputs or old.outputs, strict=True))
    lanes = [(a.bits != b.bits) | (a.marked(ANYTHING) != b.marked(ANYTHING)) | new.undefined for a, b in pairs]
    return [*lanes, np.ones(1, bool)]


def _without(lanes: list[Array], others: list[Array]) -> list[Array]:
    """The difference of two lists of mismatches. Undefined behaviour stands for every lane of its input."""
    outputs = [a & ~b & ~others[-1] for a, b in zip(lanes[:-1], others[:-1], strict=True)]
    return [*outputs, lanes[-1] & ~by_input(others)]


@dataclass(frozen=True)
class Judgement:
    """`explanations` has an entry for each input. `left_out` counts lanes that hang on unknown hardware behaviour."""

    explanations: Array
    left_out: int = 0

    @property
    def wrong(self) -> Array:
        return np.not_equal(self.explanations, AGREES)

    def worst(self) -> int | None:
        """An input with a plain bug if there is one, else one that needs the fewest readings."""
        wrong = np.flatnonzero(self.explanations)
        cost = np.where(
            self.explanations[wrong] == PLAIN, 0, np.bitwise_count(self.explanations[wrong]) * np.int64(PLAIN)
        )
        return int(wrong[np.argmin(cost + self.explanations[wrong] % PLAIN)]) if wrong.size else None


@dataclass(frozen=True)
class Comparison:
    """Both programs on the same inputs. Each property runs when first read, and may raise `Unsupported`."""

    source: Program
    target: Program
    inputs: Inputs
    semantics: Semantics
    # Another build's output. The judgement passes over the lanes that it gets wrong too.
    baseline: Program | None = None
    # Watches the source.
    observer: Observer | None = None
    # Without this the judgement only tells right from wrong, and is much cheaper: every wrong input is `PLAIN`.
    explains: bool = True
    # The subgroup size, where it is already chosen.
    wave: int | None = None

    @cached_property
    def _wave(self) -> int:
        """Where the subgroup size is open, the one that suits the target best: it need only be right for one.

        With a baseline it is the one that suits that, or a worse target could choose a size that excuses it.
        """
        sizes = (self.wave,) if self.wave else possible_waves(self.source, self.semantics.target)
        wrong = {}
        for size in sizes if len(sizes) > 1 else ():
            trial = replace(self, target=self.baseline or self.target, wave=size, observer=None)
            with suppress(Unsupported):
                if trial.checked.any():
                    wrong[size] = trial.differs.sum(), sum(map(np.count_nonzero, trial.mismatches))
        return min(wrong, key=wrong.__getitem__, default=sizes[0])

    @cached_property
    def expected(self) -> Outcome:
        return self._run_source({})

    @cached_property
    def actual(self) -> Outcome:
        return self._run_target({}, self.expected)

    @cached_property
    def checked(self) -> Array:
        return constrained(self.expected)

    @cached_property
    def mismatches(self) -> list[Array]:
        return mismatches(self.expected, self.actual)

    @cached_property
    def differs(self) -> Array:
        """The inputs that differ under the first choice of every reading and unknown behaviour."""
        return by_input(self.mismatches)

    def observed(self, observer: Observer | None) -> Comparison:
        """One that explains, with the source run again under an observer. The target's run is kept."""
        again = replace(self, observer=observer, explains=True, wave=self._wave)
        again.__dict__["actual"] = self.actual
        return again

    def _run_source(self, choices: Mapping[str, str]) -> Outcome:
        return execute(self.source, self.inputs, Setup(self.semantics, True, choices, self.observer, wave=self._wave))

    def _run_target(self, choices: Mapping[str, str], expected: Outcome) -> Outcome:
        steps = min(LIMITS.target_steps, LIMITS.steps + 20 * expected.machine.steps)
        setup = Setup(self.semantics, False, choices, steps=steps, wave=self._wave)
        return execute(self.target, self.inputs, setup, self.source, ~expected.undefined)

    @cached_property
    def judgement(self) -> Judgement:
        """Each wrong lane gets the fewest alternatives under which it agrees. A plain lane makes its input plain."""
        explanations = np.zeros(len(self.differs), np.uint16)
        if not self.differs.any():
            return Judgement(explanations)
        chosen = self.differs | (not self.explains)
        wrong = self if chosen.all() else replace(self, inputs=subset(self.inputs, chosen), wave=self._wave)
        lanes = wrong.mismatches
        if self.baseline:
            before = replace(wrong, target=self.baseline, wave=self._wave)
            before.__dict__["expected"] = wrong.expected
            lanes = _without(lanes, before._explain(before.mismatches)[0])
        _, explanations[chosen], left_out = wrong._explain(lanes)
        return Judgement(explanations, left_out)

    def _explain(self, lanes: list[Array]) -> tuple[list[Array], Array, int]:
        """Those of the lanes that no accepted choice makes right, each input's explanation, and the lanes left out."""
        remaining, found, left_out = lanes, np.zeros(len(self.differs), np.uint16), 0
        trials = self._alternatives()
        while by_input(remaining).any() and (trial := next(trials, None)):
            choices, explanation, expected, actual = trial
            cleared = _without(remaining, mismatches(expected, actual)) if expected.outputs else remaining
            if "subnormals=flush" in readings_of(explanation):
                # To flush only in the target would explain a result by the opposite of what the target did.
                cleared = [lanes & new for lanes, new in zip(cleared, _changed(self.expected, expected), strict=False)]
            remaining = [old & ~gone for old, gone in zip(remaining, cleared, strict=True)]
            found |= by_input(cleared) * np.uint16(explanation)
            if not explanation:
                lanes = [old & ~gone for old, gone in zip(lanes, cleared, strict=True)]
                left_out += 0 if choices.keys() <= READINGS.keys() else int(sum(map(np.count_nonzero, cleared)))
        return lanes, np.where(by_input(remaining), PLAIN, found), left_out

    def _alternatives(self) -> Iterator[tuple[dict[str, str], int, Outcome, Outcome]]:
        """Both outcomes under every other set of choices that could matter, those that cost the fewest first."""
        accepted = self.semantics.accepted
        consulted = {**self.expected.machine.consulted, **self.actual.machine.consulted}
        options = [
            [(name, value) for value in dict.fromkeys([*given, *(READINGS[name].answers if name in READINGS else ())])]
            for name, given in sorted(consulted.items())
        ]
        trials = []
        for combination in itertools.islice(itertools.product(*options), 1, None):
            choices = {name: value for name, value in combination if value != consulted[name][0]}
            contested = [f"{n}={v}" for n, v in choices.items() if n in accepted and v not in accepted[n]]
            trials.append((len(contested), sum(1 << _ALTERNATIVES.index(r) for r in contested), len(choices), choices))
        targets: dict[tuple[tuple[str, str], ...], Outcome] = {(): self.actual}
        for _, explanation, _, choices in sorted(trials, key=lambda trial: trial[:3]):
            if explanation and not self.explains:
                return
            relevant = choices.keys() & self.expected.machine.consulted
            key = tuple(item for item in choices.items() if item[0] in self.actual.machine.consulted)
            if key not in targets:
                targets[key] = self._run_target(choices, self.expected)
            yield choices, explanation, self._run_source(choices) if relevant else self.expected, targets[key]
