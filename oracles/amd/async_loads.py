"""Loads to LDS that are complete only once a wave has waited for a later mark.

The rules are those of LLVM's `AMDGPUAsyncOperations.rst`. Until then the bytes are poison.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mxfuzz.oracles.machine import memory
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import POISON, Array, Lanes


class _Load(NamedTuple):
    destination: Lanes
    offsets: Array
    data: Lanes
    # For each entry of the batch: whether its part is outstanding, and the marks that it had set before.
    outstanding: Array
    marks: Array


class AsyncLoads:
    """It lives in `Machine.state`."""

    def __init__(self) -> None:
        self._marks = np.zeros(1, np.int64)
        self._loads: list[_Load] = []

    @staticmethod
    def of(m: Machine) -> AsyncLoads:
        found: AsyncLoads = m.state.setdefault(AsyncLoads, AsyncLoads())
        return found

    def start(self, m: Machine, destination: Lanes, offsets: Array, data: Lanes) -> None:
        # Other bits than the data, so that both the start and the end count as writes in a race.
        memory.write(m, destination, offsets, Lanes(~data.bits).mark(np.ones(1, bool), POISON))
        self._loads.append(_Load(destination, offsets, data, m.running(), self._marks))

    def mark(self, m: Machine) -> None:
        self._marks = self._marks + m.running_waves()

    def wait(self, m: Machine, most_marks: int) -> None:
        """Until at most this many marks are outstanding."""
        for load in self._loads:
            done = load.outstanding & m.running_waves() & (load.marks < self._marks - most_marks)
            if done.any():
                with m.only(done):
                    memory.write(m, load.destination, load.offsets, load.data)
                load.outstanding[done] = False
        self._loads = [load for load in self._loads if load.outstanding.any()]
