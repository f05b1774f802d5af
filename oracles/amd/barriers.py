"""How many workgroup barriers each wave has passed. That decides which accesses of two waves are ordered."""

from __future__ import annotations

import numpy as np

from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import Array, Unsupported


class Barriers:
    """What a wave did before its nth signal is ordered before what any wave does after its nth wait.

    The arrays have an element for each entry of the batch.
    """

    def __init__(self, entries: int, group_size: int) -> None:
        self._group_size = group_size
        self.signals = self.waits = np.zeros(entries, np.int32)
        self._behind: Array | None = None

    def signal(self, m: Machine) -> None:
        self.require_in_step(m)
        self.signals = self.signals + m.running_waves()

    def wait(self, m: Machine) -> None:
        self.require_in_step(m)
        self.waits = self.waits + m.running_waves()
        m.undefined_if(self.waits > self.signals, "a wait for a barrier that was never signalled")
        behind = self.waits < self.waits.reshape(-1, self._group_size).max(axis=1).repeat(self._group_size)
        self._behind = behind if behind.any() else None

    def require_in_step(self, m: Machine) -> None:
        """Waves run in lockstep, so one that missed a barrier must be done. The others would have waited for it."""
        if self._behind is not None and m.running(self._behind).any():
            raise Unsupported("waves of one workgroup that wait at different barriers")
