"""Runs a compiled program and its source in one scenario, and finds the readings that would explain a difference."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.execute import Inputs, Outcome, execute, subset
from mxfuzz.oracles.floats.accuracy import approximated_functions, unshared_calls
from mxfuzz.oracles.machine.setup import MathFunction, Observer, Scenario, Setup
from mxfuzz.oracles.machine.values import ANYTHING, POISON, Array
from mxfuzz.oracles.readings import READINGS, Semantics
from mxfuzz.oracles.refinement import by_input, mismatches, worst_error

_ALTERNATIVES = [f"{name}={value}" for name, reading in READINGS.items() for value in reading.answers]
# An input's explanation is a set of `_ALTERNATIVES`, as bits, or one of these.
AGREES, PLAIN = 0, 1 << len(_ALTERNATIVES)


def readings_of(explanation: int) -> tuple[str, ...]:
    """The readings that an explanation stands for. A plain bug has none."""
    return tuple(reading for bit, reading in enumerate(_ALTERNATIVES) if explanation >> bit & 1)


def explanation_of(*readings: str) -> int:
    return sum(1 << _ALTERNATIVES.index(reading) for reading in readings)


def _changed(old: Outcome, new: Outcome) -> list[Array]:
    """The lanes in which a choice changes what the source allows, laid out as mismatches are."""
    pairs = ((a.value, b.value) for a, b in zip(old.outputs, new.outputs or old.outputs, strict=True))
    lanes = [(a.bits != b.bits) | (a.marked(ANYTHING) != b.marked(ANYTHING)) | new.undefined for a, b in pairs]
    return [*lanes, np.ones(1, bool)]


def _without(lanes: list[Array], others: list[Array]) -> list[Array]:
    """The difference of two lists of mismatches. Undefined behaviour stands for every lane of its input."""
    outputs = [a & ~b & ~others[-1] for a, b in zip(lanes[:-1], others[:-1], strict=True)]
    return [*outputs, lanes[-1] & ~by_input(others)]


@dataclass(frozen=True)
class Judgement:
    # An entry for each input.
    explanations: Array
    # How many lanes hang on unknown hardware behaviour.
    left_out: int = 0
    # Where an approximated op is further off than the ULP bound, but not grossly: the worst error of an output, in ULP.
    inexact: int | None = None

    @property
    def wrong(self) -> Array:
        return np.not_equal(self.explanations, AGREES)

    def worst(self) -> int | None:
        """The input to report: one with a plain bug if there is one, or else one that needs the fewest readings."""
        wrong = np.flatnonzero(self.explanations)
        cost = np.where(
            self.explanations[wrong] == PLAIN, 0, np.bitwise_count(self.explanations[wrong]) * np.int64(PLAIN)
        )
        return int(wrong[np.argmin(cost + self.explanations[wrong] % PLAIN)]) if wrong.size else None


class _Alternative(NamedTuple):
    """Another way to read both programs. They are tried in this order."""

    contested: int
    explanation: int
    # Whether approximated ops need only be free of gross errors.
    gross: bool
    changes: int
    choices: dict[str, str]

    @property
    def guesses_hardware(self) -> bool:
        return not self.choices.keys() <= READINGS.keys()


class _Excuse(NamedTuple):
    """Lanes that pass only as inexact, or under another candidate for unknown hardware behaviour."""

    way: _Alternative
    expected: Outcome
    actual: Outcome
    lanes: list[Array]


class Explained(NamedTuple):
    # Laid out as mismatches: the lanes that no accepted choice makes right.
    lanes: list[Array]
    explanations: Array
    excuses: list[_Excuse]

    @property
    def excused(self) -> Array:
        """The inputs that are no finding, and yet rule out a proof."""
        return by_input([lanes for excuse in self.excuses for lanes in excuse.lanes])


@dataclass(frozen=True)
class Trial:
    """The fields are those of `Comparison`. Each property runs when first read, and may raise `Unsupported`."""

    source: Program
    target: Program
    inputs: Inputs
    semantics: Semantics
    scenario: Scenario
    baseline: Program | None = None
    observer: Observer | None = None
    explains: bool = True
    compiles: bool = True

    @cached_property
    def _first_run(self) -> Outcome:
        """The source, on the assumption that the target makes the same calls of math functions."""
        setup = Setup(self.semantics, scenario=self.scenario, compiles=self.compiles, unshared={})
        return execute(self.source, self.inputs, setup)

    @cached_property
    def _unshared(self) -> Mapping[MathFunction, Array]:
        source = self._first_run.machine
        return unshared_calls(source, self.actual.machine) if source.calls else {}

    @cached_property
    def expected(self) -> Outcome:
        return self._run_source({}) if self._unshared or self.observer else self._first_run

    @cached_property
    def actual(self) -> Outcome:
        return self._run_target({})

    @cached_property
    def mismatches(self) -> list[Array]:
        return mismatches(self.expected, self.actual)

    @cached_property
    def differs(self) -> Array:
        return by_input(self.mismatches)

    def by_numpy_if_different(self) -> Trial:
        """This trial, or where it shows a difference after the JIT had a part in it, the same without the JIT."""
        is_native = self.expected.machine.ran_native_code or self.actual.machine.ran_native_code
        return replace(self, compiles=False) if is_native and self.differs.any() else self

    def sharing_runs(self, other: Trial, *, target: bool) -> Trial:
        """`other`, with this trial's run of the source, and with `target` that of the target too."""
        other.__dict__["_first_run"] = self._first_run
        if target:
            other.__dict__["actual"] = self.actual
        return other

    def _run_source(self, choices: Mapping[str, str], approximated: frozenset[MathFunction] = frozenset()) -> Outcome:
        setup = Setup(self.semantics, choices=choices, observer=self.observer, scenario=self.scenario)
        setup = replace(setup, unshared=self._unshared, approximated=approximated, compiles=self.compiles)
        return execute(self.source, self.inputs, setup, like=self._first_run)

    def _run_target(self, choices: Mapping[str, str], approximated: frozenset[MathFunction] = frozenset()) -> Outcome:
        source = self._first_run
        steps = min(LIMITS.target_steps, LIMITS.steps + 20 * source.machine.steps)
        work = min(LIMITS.target_work, 30 * (source.machine.work + source.machine.tensor_work))
        setup = Setup(self.semantics, False, choices, steps=steps, work=work, scenario=self.scenario)
        setup = replace(setup, approximated=approximated, compiles=self.compiles)
        setup = replace(setup, source_is_exact=not source.machine.calls)
        setup = replace(setup, checks_allocations=not source.machine.claims_too_much)
        return execute(self.target, self.inputs, setup, self.source, ~source.undefined | source.aborted, source)

    @cached_property
    def judgement(self) -> Judgement:
        """Explain each wrong lane by the fewest readings under which it agrees.

        One plain bug makes its whole input plain.
        """
        explanations = np.zeros(len(self.differs), np.uint32)
        if not self.differs.any():
            return Judgement(explanations)
        chosen = self.differs | (not self.explains)
        wrong = self if chosen.all() else replace(self, inputs=subset(self.inputs, chosen))
        found = wrong.explained
        explanations[chosen] = found.explanations
        left_out = sum(np.count_nonzero(lanes) for e in found.excuses if e.way.guesses_hardware for lanes in e.lanes)
        gross = (e for e in found.excuses if e.way.gross and by_input(e.lanes).any())
        inexact = max((max(1, worst_error(e.expected, e.actual, e.lanes)) for e in gross), default=None)
        return Judgement(explanations, int(left_out), inexact)

    @cached_property
    def explained(self) -> Explained:
        """What `judgement` rests on, for all the inputs. It counts nothing over the batch, so it can be traced."""
        lanes = self.mismatches
        if self.baseline:
            before = self.sharing_runs(replace(self, target=self.baseline, baseline=None), target=False)
            lanes = _without(lanes, before.explained.lanes)
        remaining, found, excuses = lanes, np.zeros(len(self.differs), np.uint32), []
        alternatives = self._alternatives()
        while by_input(remaining).any() and (trial := next(alternatives, None)):
            way, expected, actual = trial
            cleared = _without(remaining, mismatches(expected, actual)) if expected.outputs else remaining
            if "subnormals=flush" in readings_of(way.explanation):
                # To flush only in the target would explain a result by the opposite of what the target did.
                cleared = [lanes & new for lanes, new in zip(cleared, _changed(self.expected, expected), strict=False)]
            remaining = [old & ~gone for old, gone in zip(remaining, cleared, strict=True)]
            found = found | by_input(cleared) * np.uint32(way.explanation)
            if not way.explanation:
                lanes = [old & ~gone for old, gone in zip(lanes, cleared, strict=True)]
                excuses += [_Excuse(way, expected, actual, cleared)] if way.gross or way.guesses_hardware else []
        return Explained(lanes, np.where(by_input(remaining), PLAIN, found), excuses)

    def _ways(self, gross: bool) -> list[_Alternative]:
        accepted = self.semantics.accepted
        consulted = {**self.expected.machine.consulted, **self.actual.machine.consulted}
        options = [
            [(name, value) for value in dict.fromkeys([*given, *(READINGS[name].answers if name in READINGS else ())])]
            for name, given in sorted(consulted.items())
        ]
        ways = []
        for combination in itertools.product(*options):
            choices = {name: value for name, value in combination if value != consulted[name][0]}
            contested = [f"{n}={v}" for n, v in choices.items() if n in accepted and v not in accepted[n]]
            if self.explains or not contested:
                way = _Alternative(len(contested), explanation_of(*contested), False, len(choices), choices)
                ways += [way, way._replace(gross=True)][not choices : 1 + gross]
        return sorted(ways, key=lambda way: way[:-1])

    def _alternatives(self) -> Iterator[tuple[_Alternative, Outcome, Outcome]]:
        """Both outcomes under every other set of choices that could matter, those that cost the fewest first."""
        source, target = self.expected.machine, self.actual.machine
        approximated = approximated_functions(source, target) if self.semantics.max_ulp is None else frozenset()
        has_poison = any(output.value.has(POISON) for output in self.actual.outputs)
        targets: dict[tuple[object, ...], Outcome] = {(False,): self.actual}
        for way in self._ways(gross=bool(approximated)):
            loose = approximated if way.gross else frozenset()
            key = way.gross and has_poison, *(item for item in way.choices.items() if item[0] in target.consulted)
            if key not in targets:
                targets[key] = self._run_target(way.choices, loose)
            matters = way.gross or way.choices.keys() & source.consulted
            yield way, self._run_source(way.choices, loose) if matters else self.expected, targets[key]
