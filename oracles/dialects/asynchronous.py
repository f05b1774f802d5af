"""The `async` ops that parallel loops are lowered to. A task runs when it is started, and races until it is awaited."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mxfuzz.oracles.dialects.control import yields
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.races import Races
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, full

meaning("async.yield")(yields)


@dataclass
class _Awaitable:
    """A task, with the times at which it ran, or a group of tasks. A token or a group is its number in the run."""

    times: slice | None = None
    members: list[_Awaitable] = field(default_factory=list)
    # For a group: how many tasks were added, on each input.
    added: Array = field(default_factory=lambda: np.zeros(1, np.uint64))

    def wait(self, m: Machine) -> None:
        if self.times and m.races:
            m.races.end(self.times)
        self.times = None
        for member in self.members:
            member.wait(m)


def _new(m: Machine, times: slice | None = None) -> Lanes:
    known = m.state.setdefault(_Awaitable, [])
    known.append(_Awaitable(times))
    return full(len(known) - 1, 64)


def _named(m: Machine, handle: Lanes) -> list[_Awaitable]:
    """One for each number that a running input has."""
    numbers = np.broadcast_to(m.known(handle, "a token"), m.batch)[m.running()]
    return [m.state[_Awaitable][number] for number in np.unique(numbers).tolist()]


@meaning("async.execute")
def execute(spec: Spec) -> Kernel:
    spec.ignore("operandSegmentSizes")
    if spec.operands or len(spec.results) > 1:
        raise Unsupported("an async.execute with dependencies or values")

    def run(m: Machine) -> Lanes:
        races = Races.begin(m)
        first = races.next_time
        with races.concurrently("an async task"):
            m.run_scope(m.op.regions[0])
        return _new(m, slice(first, races.next_time - 1))

    return run


@meaning("async.create_group")
def create_group(spec: Spec) -> Kernel:
    return lambda m, size: _new(m)


@meaning("async.add_to_group")
def add_to_group(spec: Spec) -> Kernel:
    def run(m: Machine, token: Lanes, handle: Lanes) -> Lanes:
        rank = np.zeros(1, np.uint64)
        for group in _named(m, handle):
            group.members += _named(m, token)
            rank, group.added = group.added, group.added + m.running()
        return m.allow(Lanes(rank), np.ones(1, bool))

    return run


@meaning("async.await", "async.await_all")
def wait(spec: Spec) -> Kernel:
    if spec.results:
        raise Unsupported("an async.await of a value")

    def run(m: Machine, handle: Lanes) -> None:
        for awaited in _named(m, handle):
            awaited.wait(m)

    return run
