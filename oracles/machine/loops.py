"""Counts the trips of loops, for each input, and runs the iterations of parallel ones in order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.ops import Op
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.races import Races
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, signed, wrap

# More trips than any run is allowed, and few enough for int64.
_MOST_TRIPS = 1 << 40


class LoopAxis(NamedTuple):
    """The range of one counter. `start` and `step` are bit patterns, and `trips` is int64."""

    start: Array
    step: Array
    trips: Array

    @staticmethod
    def of(m: Machine, limits: Sequence[Lanes], width: int = 64, unsigned: bool = False) -> LoopAxis:
        """From a lower bound, an upper bound and a step."""
        bits = [m.known(limit, "a loop bound") for limit in limits]
        lower, upper, step = ((b if unsigned else signed(b, width)).astype(object) for b in bits)
        m.undefined_if(step <= 0, "a loop step that is not positive")
        trips = np.maximum(-((lower - upper) // np.maximum(step, 1)), 0)
        # Lowerings add the step once more after the last trip, and the op does not say that this may wrap.
        m.undefined_if(lower + trips * step >= 1 << (width - (not unsigned)), "an induction variable that overflows")
        return LoopAxis(bits[0], bits[2], np.minimum(trips, _MOST_TRIPS).astype(np.int64))

    @property
    def is_uniform(self) -> bool:
        """Whether it is the same on all inputs."""
        return self.start.size == self.step.size == self.trips.size == 1

    def split(self, width: int) -> tuple[LoopAxis, LoopAxis]:
        """The first trip, and the others."""
        rest = LoopAxis(wrap(self.start + self.step, width), self.step, self.trips - 1)
        return self._replace(trips=np.ones(1, np.int64)), rest


def each_trip(m: Machine, loop: Op, trips: Array) -> Iterator[Array | None]:
    """Step through a loop with the right inputs active. Yields their mask, or `None` where all take the same trips."""
    body = loop.regions[0][0]
    m.give_up(trips > m.spare_trips(body, together=trips.size == 1))
    if trips.size == 1:
        checked = None
        for _ in range(int(trips[0])):
            m.step()
            if m.undefined is not checked:
                if not m.running().any():
                    return
                checked = m.undefined
            yield None
        return
    trip = 0
    while (mask := m.running(trips > trip)).any():
        with m.only(mask):
            m.step()
            yield mask
        trip += 1


def each_iteration(m: Machine, loop: Op, axes: Sequence[LoopAxis]) -> Iterator[tuple[list[Lanes], Array | None]]:
    """As `each_trip` for a parallel loop, with its counters. Accesses to memory are checked for races."""
    if any("barrier" in op.name for op in loop.walk()):
        raise Unsupported(f"a barrier in {loop.name}")
    races = Races.begin(m)
    first = races.next_time
    total = math.prod((axis.trips for axis in axes), start=np.ones(1))
    for number, mask in enumerate(each_trip(m, loop, np.minimum(total, _MOST_TRIPS).astype(np.int64))):
        rest, counters = np.array([number]), list[Lanes]()
        for axis in reversed(axes):
            rest, position = np.divmod(rest, np.maximum(axis.trips, 1))
            counters.insert(0, Lanes(axis.start + wrap(position, 64) * axis.step))
        with races.concurrently(counters):
            yield counters, mask
    races.end(slice(first, races.next_time))
