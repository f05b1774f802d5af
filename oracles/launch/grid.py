"""Runs one launch. The work-items of many workgroups lie side by side on the batch axis, and run in lockstep."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op, Program, Value
from mxfuzz.oracles.amd.barriers import Barriers
from mxfuzz.oracles.amd.chips import CHIPS, Chip
from mxfuzz.oracles.amd.races import MOST_WAVES, KernelFault, RaceLog, Waves
from mxfuzz.oracles.dialects.hal import Interface
from mxfuzz.oracles.dialects.launch import (
    MOST_LDS_BYTES,
    THREAD,
    coordinates,
    fresh_buffer,
    lds_name,
    shared_memory,
    thread_state,
)
from mxfuzz.oracles.dialects.rocdl_matrix import constant_values
from mxfuzz.oracles.machine.control import Machine, NoInputLeft
from mxfuzz.oracles.machine.memory import register
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.storage import Buffer
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported

_T = TypeVar("_T")
# Every op keeps its result, so the work-items that run together are limited by their product with the kernel's ops.
_MOST_ENTRIES, _MOST_VALUES = 1 << 14, 1 << 23
# An op on few work-items costs about as much as one on this many.
_LEAST_WORK = 2048
# How often to look whether a wave is in a loop that it cannot leave.
_OPS_BETWEEN_LOOKS = 10_000


class Binding(NamedTuple):
    buffer: Buffer
    offset: int = 0


@dataclass(frozen=True)
class Launch:
    """`kernel` takes a pointer for each binding and then the constants, or gets them from `hal.interface` ops.

    Sizes are along x, y and z.
    """

    kernel: Program
    groups: tuple[int, ...]
    group_size: tuple[int, ...]
    wave: int
    bindings: Sequence[Binding] = ()
    constants: Sequence[Lanes] = ()

    @property
    def name(self) -> str:
        return f"@{self.kernel.entry[-1]}"


@dataclass
class Device:
    """Runs launches one after another. Raises `KernelFault` and `Unsupported`."""

    setup: Setup
    # The byte that fresh memory holds.
    fill: int = 0xFF
    races: RaceLog = field(default_factory=RaceLog)
    # Ops run, times the work-items that ran them.
    work: int = 0
    # The unknown behaviours that the launches depended on, each with its candidates.
    consulted: dict[str, Sequence[str]] = field(default_factory=dict)
    # The math functions that they called, such as `exp`.
    functions: set[str] = field(default_factory=set)
    # Each launch so far, with the number of its first workgroup. Workgroups are numbered through all launches.
    _launches: list[tuple[int, Launch]] = field(default_factory=list)
    _groups: int = 0

    @property
    def chip(self) -> Chip:
        return CHIPS[self.setup.semantics.target]

    def run(self, launch: Launch) -> None:
        count, first = math.prod(launch.groups), self._groups
        lanes = -(-math.prod(launch.group_size) // launch.wave) * launch.wave
        if not 0 < lanes <= MOST_WAVES * launch.wave:
            raise Unsupported(f"a workgroup of {math.prod(launch.group_size)} work-items")
        if count * lanes > LIMITS.work_items:
            raise Unsupported(f"a launch of {count * lanes:,} work-items, past the limit of {LIMITS.work_items:,}")
        self._launches.append((first, launch))
        self._groups += count
        shared = shared_memory(launch.kernel.module, launch.kernel.function.walk())
        entries = min(_MOST_ENTRIES, _MOST_VALUES // sum(1 for _ in launch.kernel.function.walk()))
        together = max(1, min(entries // lanes, MOST_LDS_BYTES // max(1, sum(shared.values()))))
        for start in range(0, count, together):
            before, groups = self.work, np.arange(start, min(start + together, count))
            self._run_groups(launch, groups, lanes, shared)
            # The other workgroups will cost about as much each, so there is no need to wait for the limit.
            self._require_affordable(self.work + (self.work - before) * (count - start - len(groups)) // len(groups))

    def _require_affordable(self, work: int) -> None:
        if work > LIMITS.kernel_work:
            raise Unsupported(f"kernels past the limit of {LIMITS.kernel_work:,} ops over all work-items")

    def _wave_name(self, number: int) -> str:
        group, wave = divmod(number, MOST_WAVES)
        first, launch = next(item for item in reversed(self._launches) if item[0] <= group)
        place = ", ".join(str(int(axis[0])) for axis in coordinates(np.array([group - first]), launch.groups))
        return f"wave {wave} of workgroup ({place}) of {launch.name}"

    def _run_groups(self, launch: Launch, groups: Array, lanes: int, shared: dict[Op | Value, int]) -> None:
        group, item = groups.repeat(lanes), np.tile(np.arange(lanes), len(groups))
        numbers = ((self._launches[-1][0] + group) * MOST_WAVES + item // launch.wave).astype(np.int32)
        ops_run = itertools.count(1)

        def after_op(m: Machine, op: Op, operands: list[Runtime], results: list[Runtime]) -> list[Runtime]:
            self.work += max(m.batch, _LEAST_WORK)
            self._require_affordable(self.work)
            if (count := next(ops_run)) % _OPS_BETWEEN_LOOKS == 0 and m.running().any() and _cannot_return(m, op):
                wave = self._wave_name(int(numbers[m.running().argmax()]))
                raise KernelFault("a loop that never ends", f"a loop that never ends, in {wave}")
            if count > LIMITS.wave_ops:
                raise Unsupported(f"a wave past the limit of {LIMITS.wave_ops:,} ops, as in a loop that never ends")
            if m.reasons:
                reason, hit = m.reasons[0]
                lane, wave = int(hit.argmax()) % m.wave, self._wave_name(int(numbers[hit.argmax()]))
                raise KernelFault(reason, f"{reason}, at {op.name} in lane {lane} of {wave}")
            return results

        setup = replace(self.setup, latitude=False, observer=after_op, steps=LIMITS.target_steps)
        m = Machine(launch.kernel, setup, len(item) // launch.wave, launch.wave)
        m.consulted = self.consulted
        m.state[Barriers] = barriers = Barriers(len(item), lanes)
        m.state[Waves] = Waves(numbers, barriers, self._wave_name)
        m.state[THREAD] = thread_state(launch.groups, launch.group_size, group, item)
        for definition, size in shared.items():
            buffer = fresh_buffer(size, self.fill, len(groups))
            buffer.rows = (group - groups[0]) * buffer.data.shape[1]
            buffer.watcher = self.races.watch(lds_name(definition, shared), buffer.data, False)
            m.state[definition] = register(m, buffer)
        bound = {id(buffer): buffer for buffer, _ in launch.bindings}
        starts = {key: register(m, buffer) for key, buffer in bound.items()}
        pointers = [Lanes(starts[id(buffer)].bits + np.uint64(offset)) for buffer, offset in launch.bindings]
        m.state[Interface] = Interface(pointers, launch.constants)
        arguments = [*pointers, *launch.constants] if launch.kernel.body.args else []
        if len(launch.kernel.body.args) != len(arguments):
            raise Unsupported(f"{launch.name}, which does not take its bindings and then its push constants")
        _call(m, arguments, item < math.prod(launch.group_size))
        self.functions.update(function.name for function in m.calls)


def without_races(
    setup: Setup, fill: int, call: Callable[[Device], _T], poison: Callable[[_T], int]
) -> tuple[_T, Device]:
    """Make a call on a new device, and raise any race that reaches its result. `poison` counts a result's poison."""
    device = Device(setup, fill)
    result = call(device)
    for name, race in device.races.first.items():
        try:
            again = call(Device(setup, fill, RaceLog(earlier=device.races, poisoned=name)))
        except KernelFault:
            raise race from None
        if poison(again) > poison(result):
            raise race
    return result, device


def _cannot_return(m: Machine, op: Op) -> bool:
    """Whether no return can be reached from this op, where branches on constants go only one way."""
    pending = [block for block in m.program.function.regions[0] if op in block.ops]
    seen = set(pending)
    while pending:
        end = pending.pop().ops[-1]
        if not (ways := list(end.successors)):
            return False
        if end.name.endswith(".cond_br") and end.operands[0] in constant_values(m):
            condition = m.values.get(end.operands[0])
            ways = [ways[0 if condition.bits.all() else 1]] if isinstance(condition, Lanes) else ways
        pending += set(ways) - seen
        seen.update(ways)
    return bool(seen)


def _call(m: Machine, arguments: Sequence[Runtime], present: Array) -> None:
    found = None
    with np.errstate(all="ignore"), m.guarded(), m.only(present):
        try:
            m.call(m.program.function, arguments)
        except KernelFault as fault:  # `guarded` would take it for a bug of ours.
            found = fault
        except NoInputLeft:
            raise Unsupported("a kernel that never returns") from None
    if found:
        raise found
