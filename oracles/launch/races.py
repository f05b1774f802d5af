"""Finds accesses of one byte by two waves, at least one of them a write, that no barrier orders.

Waves run in lockstep, which would hide a missing barrier. Two cases cannot change a result and are no race: a write
that leaves a byte as it was, and a read of a byte that the reader itself wrote with the same value as the others.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mxfuzz.oracles.amd.barriers import Barriers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import Array

# A wave's number is its workgroup's times this, plus its place in the workgroup.
MOST_WAVES = 32
_LAST = np.iinfo(np.int32).max


class Fault(Exception):
    """The compiled program does something that is wrong whatever it computes. The message says what and where."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        # Without addresses and numbers, so that it is the same wherever the fault shows.
        self.kind = kind


class Waves(NamedTuple):
    """The waves that are running now."""

    # For each entry of the batch.
    numbers: Array
    barriers: Barriers
    name_of: Callable[[int], str]


class _Bytes(NamedTuple):
    """One access, with an element for each byte that it touches."""

    places: Array
    numbers: Array
    signals: Array
    waits: Array

    @property
    def bit(self) -> Array:
        return np.asarray(np.uint32(1) << (self.numbers % MOST_WAVES).astype(np.uint32))

    def only(self, chosen: Array) -> _Bytes:
        return self if chosen.all() else _Bytes(*(part[chosen] for part in self))


class _History:
    """The reads, or the writes, of each byte. All zeros means none."""

    def __init__(self, size: int, across_groups: bool) -> None:
        # A bit for each wave of a workgroup, and how many barriers they had signalled.
        self.waves, self.signals = np.zeros(size, np.uint32), np.zeros(size, np.int32)
        # 1 + the highest wave number, and `_LAST` - the lowest.
        self.ends = (np.zeros(size, np.int32), np.zeros(size, np.int32)) if across_groups else None

    def record(self, now: _Bytes) -> None:
        self.waves[now.places[self.signals[now.places] != now.signals]] = 0
        self.signals[now.places] = now.signals
        bit = now.bit
        # Of the waves that touch one byte together, each assignment keeps only one.
        while len(missing := np.flatnonzero(self.waves[now.places] & bit == 0)):
            self.waves[now.places[missing]] |= bit[missing]
        if self.ends:
            np.maximum.at(self.ends[0], now.places, now.numbers + 1)
            np.maximum.at(self.ends[1], now.places, _LAST - now.numbers)

    def unordered(self, now: _Bytes, unless_own: bool) -> tuple[int, int] | None:
        """The position in `now` of a byte with an access that is not ordered before it, and that access's wave.

        With `unless_own`, it does not count if the wave's own access is among them.
        """
        waves, bit = self.waves[now.places], now.bit
        others = waves & ~bit
        within = (others != 0) & (self.signals[now.places] >= now.waits)
        if unless_own:
            within &= waves & bit == 0
        if self.ends:
            highest, lowest = self.ends[0][now.places] - 1, _LAST - self.ends[1][now.places]
            high, low, own = highest // MOST_WAVES, lowest // MOST_WAVES, now.numbers // MOST_WAVES
            several = (low != own) | (high != own)
            if (across := (highest >= 0) & ((own < low) | (own > high) if unless_own else several)).any():
                at = int(across.argmax())
                return at, int(lowest[at] if low[at] != own[at] else highest[at])
            within &= ~several
        if not within.any():
            return None
        at = int(within.argmax())
        return at, int(now.numbers[at]) // MOST_WAVES * MOST_WAVES + int(others[at]).bit_length() - 1


class RaceDetector:
    """Watches one buffer, whose `data` has a row for each workgroup or one for all. `Machine.state` holds `Waves`."""

    def __init__(self, name: str, data: Array, across_groups: bool) -> None:
        self._name, self._row, self._data = name, data.shape[1], data.reshape(-1)
        self._reads, self._writes = (_History(data.size, across_groups) for _ in range(2))
        self._last_writer = np.empty(data.size, np.int32)

    def before_read(self, m: Machine, places: Array, size: int, chosen: Array) -> None:
        now = _bytes(m, places, size, chosen)
        self._report(m, now, self._writes.unordered(now, unless_own=True), "read", "write")
        self._reads.record(now)

    def before_write(self, m: Machine, places: Array, bits: Array, chosen: Array) -> None:
        """The three arrays have one shape."""
        now, values = _bytes(m, places, bits.itemsize, chosen), np.ascontiguousarray(bits[chosen]).view(np.uint8)
        self._last_writer[now.places] = np.arange(len(values))
        rival = self._last_writer[now.places]
        if (clash := (values[rival] != values) & (now.numbers[rival] != now.numbers)).any():
            at = int(clash.argmax())
            self._report(m, now, (at, int(now.numbers[rival[at]])), "write", "write")
        changes = self._data[now.places] != values
        changing = now.only(changes)
        self._report(m, changing, self._reads.unordered(changing, unless_own=False), "write", "read")
        self._report(m, changing, self._writes.unordered(changing, unless_own=False), "write", "write")
        # After a barrier, to write what a byte holds already changes nothing for a reader.
        settled = (self._writes.waves[now.places] != 0) & (self._writes.signals[now.places] < now.waits)
        self._writes.record(now.only(changes | ~settled))

    def _report(self, m: Machine, now: _Bytes, found: tuple[int, int] | None, second: str, first: str) -> None:
        if found is None:
            return
        at, other = found
        name_of, own = m.state[Waves].name_of, int(now.numbers[at])
        same_group = own // MOST_WAVES == other // MOST_WAVES
        raise Fault(
            f"a race in {'global memory' if self._reads.ends else 'LDS'}, {second} after {first}",
            f"a race on byte {int(now.places[at]) % self._row} of {self._name}: {name_of(other)} {first}s it, and"
            f" {name_of(own)} {second}s it{' with no barrier between' if same_group else ''}",
        )


def _bytes(m: Machine, places: Array, size: int, chosen: Array) -> _Bytes:
    waves: Waves = m.state[Waves]
    waves.barriers.require_in_step(m)
    places, chosen, entries = np.broadcast_arrays(places, chosen, np.arange(m.batch))
    entries = entries[chosen].repeat(size)
    each = (places[chosen][:, None] + np.arange(size)).reshape(-1)
    return _Bytes(each, waves.numbers[entries], waves.barriers.signals[entries], waves.barriers.waits[entries])
