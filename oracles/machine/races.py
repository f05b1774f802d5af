"""Finds data races between the iterations of parallel loops, and between tasks, which all run one after another.

Time advances whenever an iteration starts or ends. Each byte keeps the time of its last write and of one read, and
`_concurrent` says which earlier times could have overlapped the present. For nested loops one read is enough, if a read
that is still concurrent is never replaced (Feng and Leiserson, 1997).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum

import numpy as np

from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import describe_cell
from mxfuzz.oracles.machine.storage import Buffer
from mxfuzz.oracles.machine.values import Array, Lanes, Untraceable, signed


class _Use(Enum):
    READ = "reads"
    WRITE = "writes"
    UPDATE = "atomically updates"


_CONFLICTS = {
    _Use.READ: (_Use.WRITE, _Use.UPDATE),
    _Use.WRITE: (_Use.WRITE, _Use.READ, _Use.UPDATE),
    _Use.UPDATE: (_Use.WRITE, _Use.READ),
}
# Atomic updates whose order does not change what a cell holds in the end.
_COMMUTING = frozenset({"addi", "muli", "andi", "ori", "xori", "maxs", "mins", "maxu", "minu", "maximumf", "minimumf"})
_NOWHERE = np.zeros(1, bool)

# Who runs: the counters of the enclosing parallel loops, or a name.
_Thread = tuple[Lanes, ...] | str


class Races:
    """The accesses since the outermost parallel loop, or the oldest task that nothing has waited for, began."""

    def __init__(self, m: Machine) -> None:
        self.m = m
        # By time. Time 0 is before all accesses.
        self._threads: list[_Thread] = ["", "the function"]
        self._concurrent = np.zeros(64, bool)
        # Shaped as the buffer's data, or with one row while all inputs have accessed the same bytes.
        self._times: dict[Buffer, dict[_Use, Array]] = {}
        self._atomic: str | None = None
        self._atomic_kinds: dict[Buffer, set[str]] = {}
        # Loops that have not ended, and tasks that nothing has waited for.
        self._open = 0

    @staticmethod
    def begin(m: Machine) -> Races:
        """Start watching, for a loop or a task. `end` must follow."""
        if is_traced(m.prototype):
            raise Untraceable("the search for races")
        m.races = m.races or Races(m)
        m.races._open += 1
        return m.races

    def end(self, times: slice) -> None:
        """What ran at these times now comes before all that follows."""
        self._concurrent[times] = False
        self._open -= 1
        if not self._open:
            self.m.races = None

    @property
    def next_time(self) -> int:
        return len(self._threads)

    def _advance(self, thread: _Thread) -> None:
        self._threads.append(thread)
        if len(self._threads) > len(self._concurrent):
            self._concurrent = np.append(self._concurrent, np.zeros_like(self._concurrent))

    @contextmanager
    def concurrently(self, counters: Sequence[Lanes] | str) -> Iterator[None]:
        """Run an iteration, or a task of this name. It is concurrent with what follows, until `end` covers it."""
        first, outer = self.next_time, self._threads[-1]
        self._advance(
            counters if isinstance(counters, str) else (*(() if isinstance(outer, str) else outer), *counters)
        )
        yield
        self._concurrent[first : self.next_time] = True
        self._advance(outer)

    @contextmanager
    def atomically(self, kind: str) -> Iterator[None]:
        """The read and the write inside are one atomic update. `kind` is as in `memref.atomic_rmw`, or any other."""
        self._atomic = kind
        yield
        self._atomic = None

    def forget(self, buffer: Buffer) -> None:
        self._times.pop(buffer, None)

    def note_uniform(self, buffer: Buffer, offset: int, size: int, writes: bool) -> bool:
        """Record an access to the same bytes on every input. False, with nothing done, if `note` must look at it."""
        if self._atomic or self.m.active is not None:
            return False
        use, times = _Use.WRITE if writes else _Use.READ, self._times.setdefault(buffer, {})
        for other in _CONFLICTS[use]:
            if other in times and np.count_nonzero(self._concurrent.take(times[other][:, offset : offset + size])):
                return False
        if use not in times:
            times[use] = np.zeros((1, buffer.data.shape[1]), np.int32)
        own = times[use][:, offset : offset + size]
        np.copyto(own, self.next_time - 1, where=~self._concurrent.take(own))
        return True

    def note(self, buffer: Buffer, places: Array, size: int, chosen: Array, writes: bool) -> Array:
        """Record an access of `size` bytes at each chosen place. A race makes its input undefined.

        Returns the lanes of an atomic update that leave a value which depends on the order of the iterations.
        """
        # A lowering may pack several elements into the word that it updates, so in a target atomics race with nothing.
        if self._atomic and not (writes and self.m.latitude):
            return _NOWHERE
        use = _Use.UPDATE if self._atomic else _Use.WRITE if writes else _Use.READ
        places, chosen = np.broadcast_arrays(places, chosen)
        spots = places + np.arange(size).reshape(-1, *(1,) * places.ndim)
        for other in _CONFLICTS[use]:
            if other in self._times.get(buffer, ()):
                earlier = self._all_times(buffer, other).take(spots, mode="clip")
                if (racing := self._concurrent.take(earlier) & chosen).any():
                    self._report(buffer, places, size, (other, use), earlier * racing)
        own = self._all_times(buffer, use)
        contended = self._concurrent.take(own.take(spots, mode="clip"))
        own[spots[chosen & ~contended]] = self.next_time - 1
        if not self._atomic:
            return _NOWHERE
        kinds = self._atomic_kinds.setdefault(buffer, set())
        kinds.add(self._atomic)
        return _NOWHERE if len(kinds) == 1 and kinds <= _COMMUTING else np.asarray(contended.any(0))

    def _all_times(self, buffer: Buffer, use: _Use) -> Array:
        """With an entry for each byte of the buffer's data."""
        times = self._times.setdefault(buffer, {})
        if use not in times:
            times[use] = np.zeros(buffer.data.shape, np.int32)
        elif len(times[use]) < len(buffer.data):
            times[use] = times[use].repeat(len(buffer.data), axis=0)
        return times[use].reshape(-1)

    def _report(self, buffer: Buffer, places: Array, size: int, uses: tuple[_Use, _Use], earlier: Array) -> None:
        """`earlier` has the time of the access that each byte races with, or 0."""
        by_lane = earlier.max(0).reshape(-1, earlier.shape[-1])
        lane, entries = by_lane.argmax(0), np.arange(by_lane.shape[-1])
        times, offsets = by_lane[lane, entries], places.reshape(by_lane.shape)[lane, entries] - buffer.rows
        now, inputs = self.next_time - 1, dict[str, list[int]]()
        for entry in np.flatnonzero(times).tolist():
            cell = describe_cell(self.m, buffer, int(offsets[entry]), size, entry)
            first, second = (self._name(time, entry) for time in (times[entry], now))
            reason = f"a race on {cell}: {first} {uses[0].value} it, and {second} {uses[1].value} it"
            inputs.setdefault(reason, []).append(entry)
        for reason, hit in inputs.items():
            self.m.undefined_if(np.bincount(hit, minlength=len(entries)) > 0, reason)

    def _name(self, time: int, entry: int) -> str:
        if isinstance(thread := self._threads[time], str):
            return thread
        counters = [str(signed(counter.bits, 64).take(entry, mode="clip")) for counter in thread]
        return f"iteration {counters[0]}" if len(counters) == 1 else f"iteration ({', '.join(counters)})"
