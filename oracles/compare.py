"""Compares a compiled program with its source, in each scenario that could show a difference."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.execute import Inputs, Outcome, possible_waves, subset
from mxfuzz.oracles.machine.setup import Observer, Scenario
from mxfuzz.oracles.machine.values import (
    Array,
    KernelBug,
    Unsupported,
)
from mxfuzz.oracles.readings import Semantics
from mxfuzz.oracles.refinement import Coverage, constrained, coverage
from mxfuzz.oracles.scenarios import other_scenarios
from mxfuzz.oracles.trial import AGREES, PLAIN, Judgement, Trial, explanation_of, readings_of

__all__ = ["AGREES", "PLAIN", "Comparison", "Judgement", "readings_of"]

# Where arguments lie matters on most inputs or on none, so a few are enough to tell.
_INPUTS_FOR_A_PLACEMENT = 128
# Each scenario runs both programs again. No further one starts after this many ops.
_WORK_FOR_SCENARIOS = 2_000_000


class _Choice(NamedTuple):
    trial: Trial
    # The subgroup size on which the target is right, where it is wrong on the other.
    right_size: int | None = None


@dataclass(frozen=True)
class Comparison:
    """Both programs on the same inputs. Each property runs when first read, and may raise `Unsupported`.

    The properties describe one scenario: the first in which the target is wrong, or else an ordinary call.
    """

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

    @property
    def scenario(self) -> Scenario:
        return self._choice.trial.scenario

    @property
    def expected(self) -> Outcome:
        return self._choice.trial.expected

    @property
    def actual(self) -> Outcome:
        return self._choice.trial.actual

    @property
    def mismatches(self) -> list[Array]:
        return self._choice.trial.mismatches

    @property
    def differs(self) -> Array:
        """The inputs that differ under the first choice of every reading and unknown behaviour."""
        return self._choice.trial.differs

    @cached_property
    def coverage(self) -> Coverage:
        return coverage(self.expected, self.actual)

    @property
    def checked(self) -> Array:
        """The inputs on which any lane was compared."""
        return self.coverage.inputs

    @cached_property
    def judgement(self) -> Judgement:
        trial, right_size = self._choice
        if right_size is None or not self.explains:
            return trial.judgement
        contested = trial.judgement.wrong * np.uint32(explanation_of(f"subgroup-size={right_size}"))
        return replace(trial.judgement, explanations=contested)

    def observed(self, observer: Observer | None) -> Comparison:
        """One that explains, in the same scenario, with the source run again under an observer."""
        trial, again = self._choice.trial, replace(self, observer=observer, explains=True)
        watched = trial.sharing_runs(replace(trial, observer=observer, explains=True), target=True)
        again.__dict__["_choice"] = self._choice._replace(trial=watched)
        return again

    @cached_property
    def _choice(self) -> _Choice:
        sizes = possible_waves(self.source, self.semantics)
        trials = []
        for size in sizes if len(sizes) > 1 else ():
            with suppress(Unsupported):
                trial = self._worst_scenario(size)
                trials += [trial] if constrained(trial.expected).any() else []
        if not trials:
            return _Choice(self._worst_scenario(sizes[0]))
        # Of two sizes that are wrong, the one with fewer wrong lanes is the one that the lowering was made for.
        trials.sort(key=lambda trial: (trial.judgement.wrong.sum(), sum(map(np.count_nonzero, trial.mismatches))))
        best, worst = trials[0], trials[-1]
        either_will_do = self.semantics.given("subgroup-size") is not None
        if best.judgement.wrong.any() or not worst.judgement.wrong.any() or either_will_do:
            return _Choice(best)
        # In a gate, a size on which both builds are wrong explains nothing.
        right = not self.baseline or not replace(best, baseline=None).judgement.wrong.any()
        return _Choice(worst, best.scenario.wave if right else None)

    def _worst_scenario(self, wave: int) -> Trial:
        """An ordinary call if the target is wrong on it, or in no scenario."""
        ordinary = Trial(
            self.source,
            self.target,
            self.inputs,
            self.semantics,
            Scenario(wave),
            self.baseline,
            self.observer,
            self.explains,
        )
        running = np.flatnonzero(~ordinary.expected.undefined)
        ordinary = ordinary.by_numpy_if_different() if running.size else ordinary
        others = list(other_scenarios(ordinary)) if running.size else []
        if not others or ordinary.judgement.wrong.any():
            return ordinary
        few = subset(self.inputs, running[:: -(-running.size // _INPUTS_FOR_A_PLACEMENT)])
        work = ordinary.expected.machine.work + ordinary.actual.machine.work
        for scenario in others[: 1 + _WORK_FOR_SCENARIOS // max(work, 1)]:
            trial = replace(ordinary, scenario=scenario)
            if scenario.changes_only_the_target:
                trial = ordinary.sharing_runs(trial, target=False)
            sample = trial if scenario.changes_only_the_target else replace(trial, inputs=few, explains=False)
            if _is_wrong(sample) and (trial := trial.by_numpy_if_different()).judgement.wrong.any():
                return trial
        return ordinary


def _is_wrong(trial: Trial) -> bool:
    """Where arguments overlap, a program may pass the limits on steps or memory. That shows nothing."""
    try:
        return bool(trial.judgement.wrong.any())
    except KernelBug:
        raise
    except Unsupported:
        return False
