"""Finds accesses of one byte by two waves, at least one of them a write, that no barrier orders.

Waves run in lockstep, which would hide a missing barrier. Two cases cannot change a result and are no race: a write
that leaves a byte as it was, and a read of a byte that the reader itself wrote with the same value as the others.

Compilers also read past their own tile and then discard what they read. So a race counts only if a second run, in which
the racing accesses give poison, has that poison in a result: see `RaceLog`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mxfuzz.oracles.amd.barriers import Barriers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import Array

# A wave's number is its workgroup's times this, plus its place in the workgroup.
MOST_WAVES = 32
_LAST = np.iinfo(np.int32).max


class KernelFault(Exception):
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

    def unordered(self, now: _Bytes, unless_own: bool) -> Array:
        """For each byte, the number of a wave whose access is not ordered before this one, or -1.

        With `unless_own`, it does not count if the wave's own access is among them.
        """
        waves, bit = self.waves[now.places], now.bit
        others = waves & ~bit
        within = (others != 0) & (self.signals[now.places] >= now.waits)
        if unless_own:
            within &= waves & bit == 0
        found = np.full(len(bit), -1)
        if within.any():
            found[within] = now.numbers[within] // MOST_WAVES * MOST_WAVES + np.frexp(others[within])[1] - 1
        if self.ends:
            highest, lowest = self.ends[0][now.places] - 1, _LAST - self.ends[1][now.places]
            high, low, own = highest // MOST_WAVES, lowest // MOST_WAVES, now.numbers // MOST_WAVES
            several = (low != own) | (high != own)
            across = (highest >= 0) & ((own < low) | (own > high) if unless_own else several)
            found = np.where(across, np.where(low != own, lowest, highest), np.where(several, -1, found))
        return found


class _LateWrites:
    """The writes that raced with an earlier read. A second run knows them in time for that read."""

    def __init__(self, size: int) -> None:
        self._size = size
        # By the barriers that the writers had signalled and waited for: the `ends` of a `_History`.
        self._ends: dict[tuple[int, int], Array] = {}

    def record(self, now: _Bytes) -> None:
        for signals, waits in np.unique(np.stack([now.signals, now.waits]), axis=1).T.tolist():
            part = now.only((now.signals == signals) & (now.waits == waits))
            ends = self._ends.setdefault((signals, waits), np.zeros((2, self._size), np.int32))
            np.maximum.at(ends[0], part.places, part.numbers + 1)
            np.maximum.at(ends[1], part.places, _LAST - part.numbers)

    def race_with(self, now: _Bytes) -> Array:
        found = np.zeros(len(now.places), bool)
        for (signals, waits), ends in self._ends.items():
            together, written = (signals >= now.waits) & (now.signals >= waits), ends[0, now.places] > 0
            for writer in (ends[0, now.places] - 1, _LAST - ends[1, now.places]):
                apart = writer // MOST_WAVES != now.numbers // MOST_WAVES
                found |= written & (writer != now.numbers) & (together | apart)
        return found


@dataclass
class RaceLog:
    """The races of one call."""

    # The first race on each buffer, by the buffer's name.
    first: dict[str, KernelFault] = field(default_factory=dict)
    # For each detector, in the order in which they were made.
    late_writes: list[_LateWrites] = field(default_factory=list)
    # The first write of different values to one byte of LDS by lanes of one wave. It only explains a wrong result.
    collision: str = ""
    # In a second run: the first run's log, and the buffer whose racing accesses give poison.
    earlier: RaceLog | None = None
    poisoned: str = ""

    def watch(self, name: str, data: Array, across_groups: bool) -> RaceDetector:
        """For a buffer whose `data` has a row for each workgroup, or one for all."""
        position = len(self.late_writes)
        known = self.earlier.late_writes[position] if self.earlier and name == self.poisoned else None
        self.late_writes.append(_LateWrites(data.size))
        return RaceDetector(self, name, data, across_groups, known)


class RaceDetector:
    """Watches one buffer. `Machine.state` must hold `Waves`."""

    def __init__(self, log: RaceLog, name: str, data: Array, across_groups: bool, known: _LateWrites | None) -> None:
        self._log, self._late, self._known = log, log.late_writes[-1], known
        self._name, self._row, self._data = name, data.shape[1], data.reshape(-1)
        self._reads, self._writes = (_History(data.size, across_groups) for _ in range(2))
        self._last_writer = np.empty(data.size, np.int32)

    def before_read(self, m: Machine, places: Array, size: int, chosen: Array) -> Array | None:
        now = _bytes(m, places, size, chosen)
        racing = self._note(m, now, self._writes.unordered(now, unless_own=True), "read", "write")
        self._reads.record(now)
        return _lanes(m, racing | self._known.race_with(now), places, size, chosen) if self._known else None

    def before_write(self, m: Machine, places: Array, bits: Array, chosen: Array) -> Array | None:
        """The three arrays have one shape."""
        now, values = _bytes(m, places, bits.itemsize, chosen), np.ascontiguousarray(bits[chosen]).view(np.uint8)
        self._last_writer[now.places] = np.arange(len(values))
        rival = self._last_writer[now.places]
        clash = (values[rival] != values) & (now.numbers[rival] != now.numbers)
        racing = self._note(m, now, np.where(clash, now.numbers[rival], -1), "write", "write")
        racing[rival[clash]] = True
        if not self._reads.ends and not self._log.collision and (own := (values[rival] != values) & ~clash).any():
            wave, byte = m.state[Waves].name_of(int(now.numbers[own.argmax()])), now.places[own.argmax()] % self._row
            self._log.collision = f"Lanes of {wave} write different values to byte {byte} of {self._name}."
        changes = self._data[now.places] != values
        changing = now.only(changes)
        if (late := self._note(m, changing, self._reads.unordered(changing, unless_own=False), "write", "read")).any():
            self._late.record(changing.only(late))
        racing[changes] |= self._note(m, changing, self._writes.unordered(changing, unless_own=False), "write", "write")
        # After a barrier, to write what a byte holds already changes nothing for a reader.
        settled = (self._writes.waves[now.places] != 0) & (self._writes.signals[now.places] < now.waits)
        self._writes.record(now.only(changes | ~settled))
        return _lanes(m, racing, places, bits.itemsize, chosen) if self._known else None

    def _note(self, m: Machine, now: _Bytes, others: Array, second: str, first: str) -> Array:
        """Log a race, given the other wave or -1 for each byte. Returns the bytes that race."""
        racing: Array = others >= 0
        if self._name not in self._log.first and racing.any():
            at, name_of = int(racing.argmax()), m.state[Waves].name_of
            own, other = int(now.numbers[at]), int(others[at])
            between = " with no barrier between" if own // MOST_WAVES == other // MOST_WAVES else ""
            self._log.first[self._name] = KernelFault(
                f"a race in {'global memory' if self._reads.ends else 'LDS'}, {second} after {first}",
                f"a race on byte {int(now.places[at]) % self._row} of {self._name}: {name_of(other)} {first}s it, and"
                f" {name_of(own)} {second}s it{between}",
            )
        return racing


def _lanes(m: Machine, racing: Array, places: Array, size: int, chosen: Array) -> Array:
    """From bytes back to the lanes of an access."""
    found = np.zeros(np.broadcast_shapes(places.shape, chosen.shape, (m.batch,)), bool)
    found[np.broadcast_to(chosen, found.shape)] = racing.reshape(-1, size).any(axis=1)
    return found


def _bytes(m: Machine, places: Array, size: int, chosen: Array) -> _Bytes:
    waves: Waves = m.state[Waves]
    waves.barriers.require_in_step(m)
    places, chosen, entries = np.broadcast_arrays(places, chosen, np.arange(m.batch))
    entries = entries[chosen].repeat(size)
    each = (places[chosen][:, None] + np.arange(size)).reshape(-1)
    return _Bytes(each, waves.numbers[entries], waves.barriers.signals[entries], waves.barriers.waits[entries])
