"""The `rocdl` ops that concern the lanes of a wave, which run in lockstep."""

from __future__ import annotations

from functools import partial

import numpy as np

from mxfuzz.compiler.ir.attributes import DialectAttr
from mxfuzz.compiler.ir.types import INDEX, shape_of
from mxfuzz.oracles.abi.promises import within_range
from mxfuzz.oracles.amd.async_loads import AsyncLoads
from mxfuzz.oracles.amd.barriers import Barriers
from mxfuzz.oracles.dialects.gpu import from_lanes
from mxfuzz.oracles.dialects.llvm import borrowed
from mxfuzz.oracles.dialects.llvm_memory import HINTS
from mxfuzz.oracles.machine import memory
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Unsupported, full, inherit, merge, repack, spread, wrap


@meaning("rocdl.mbcnt.lo", "rocdl.mbcnt.hi", wave=True)
def count_below(spec: Spec) -> Kernel:
    """Adds how many bits of one half of a 64-bit mask belong to lower lanes."""
    first = 32 * spec.name.endswith("hi")
    spec.ignore("arg_attrs", "res_attrs")

    def run(m: Machine, mask: Lanes, base: Lanes) -> Lanes:
        below = (1 << np.clip(m.lane() - first, 0, 32)) - 1
        return Lanes(base.bits + np.bitwise_count(mask.bits & below), spread(mask, base))

    return run


@meaning("rocdl.ds_bpermute", wave=True)
def permute(spec: Spec) -> Kernel:
    """Each lane reads the lane at a byte address. One that is not running gives 0."""

    def run(m: Machine, address: Lanes, value: Lanes) -> Lanes:
        lane = (address.bits >> 2 & 63).astype(np.intp)
        entry = np.arange(m.batch) - m.lane() + lane % m.wave
        present = (lane < m.wave) & m.running()[entry]
        return inherit(value.move(lambda a: np.broadcast_to(a, m.batch)[entry] * present), spread(address))

    return run


@meaning("rocdl.ds_swizzle", wave=True)
def swizzle(spec: Spec) -> Kernel:
    """Within 32 lanes: masks to and, or and xor a lane's number with, or with bit 15 a permutation of each four."""

    def run(m: Machine, value: Lanes, pattern: Lanes) -> Lanes:
        lane, code = m.lane(), int(pattern.bits[0])
        if pattern.bits.size > 1 or code >= 0xC000:
            raise Unsupported("rocdl.ds_swizzle that rotates, or whose pattern is no constant")
        if code & 0x8000:
            source = (lane & ~3) + (code >> 2 * (lane & 3) & 3)
        else:
            source = (lane & ~31) + ((lane & code & 31 | code >> 5 & 31) ^ code >> 10)
        zero = full(0, width_of(spec.result), shape_of(spec.result))
        return merge(_is_running(m, source), from_lanes(m, value, source), zero)

    return run


@meaning("rocdl.permlane16.swap", "rocdl.permlane32.swap", wave=True)
def swap_rows(spec: Spec) -> Kernel:
    """Exchanges the odd rows of the first operand with the even rows of the second, and returns both."""
    row = 16 if "16" in spec.name else 32
    spec.ignore("fi", "boundControl")

    def run(m: Machine, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
        odd, other = m.lane() & row != 0, m.lane() ^ row
        if not _is_running(m, other)[m.running()].all():
            raise Unsupported(f"{spec.name} with a lane that is not running")
        return merge(odd, from_lanes(m, second, other), first), merge(odd, second, from_lanes(m, first, other))

    return run


def _is_running(m: Machine, lanes: Array) -> Array:
    """For each entry, whether the given lane of its wave is running."""
    return from_lanes(m, Lanes(m.running()), lanes).bits


def _dpp_source(control: int) -> tuple[Array, Array]:
    """For each of 64 lanes, the lane that it reads, or -1 for none, and whether no source settles that."""
    lane = np.arange(64)
    row, place, amount = lane & ~15, lane & 15, control & 15
    if control < 0x100:
        source = (lane & ~3) + (control >> 2 * (lane & 3) & 3)
    elif 0x100 < control < 0x130 and amount:
        moved = {0x100: place + amount, 0x110: place - amount, 0x120: (place - amount) % 16}[control & ~15]
        source = np.where((moved >= 0) & (moved < 16), row + moved, -1)
    elif 0x140 <= control <= 0x143:
        source = (lane ^ 15, lane ^ 7, row - 1, np.where(lane >= 32, 31, -1))[amount]
    else:
        raise Unsupported(f"dppCtrl {control:#x} on rocdl.update.dpp")
    return source, (source < 0) & (control >= 0x142)


@meaning("rocdl.update.dpp", wave=True)
def update_dpp(spec: Spec) -> Kernel:
    """A lane that the masks leave out keeps `old`. One with no running source does too, or gets 0 by `boundCtrl`."""
    (sources, unsettled), zeroes = _dpp_source(spec.integer("dppCtrl")), spec.has("boundCtrl")
    lanes, zero = np.arange(64), full(0, width_of(spec.result), shape_of(spec.result))
    enabled = (spec.integer("rowMask") >> lanes // 16) & (spec.integer("bankMask") >> lanes % 16 // 4) & 1 == 1

    def run(m: Machine, old: Lanes, value: Lanes) -> Lanes:
        lane = m.lane()
        source = np.maximum(sources[lane], 0)
        found = (sources[lane] >= 0) & _is_running(m, source)
        moved = merge(found, from_lanes(m, value, source), zero if zeroes else old)
        return merge(enabled[lane], m.allow(moved, unsettled[lane]), old)

    return run


@meaning("rocdl.permlanex16", wave=True)
def permute_across_rows(spec: Spec) -> Kernel:
    """Each lane reads the other row of 16, at the place that its nibble of `high` and `low` gives."""
    reads_idle, zeroes = spec.has("fi"), spec.has("boundControl")
    zero = full(0, width_of(spec.result), shape_of(spec.result))

    def run(m: Machine, old: Lanes, value: Lanes, low: Lanes, high: Lanes) -> Lanes:
        lane = m.lane()
        source = (lane & ~15 ^ 16) + (np.where(lane & 8, high.bits, low.bits) >> 4 * (lane & 7) & 15)
        moved, running = from_lanes(m, value, source), _is_running(m, source)
        moved = moved.mark(~running, POISON) if reads_idle else merge(running, moved, zero if zeroes else old)
        return inherit(moved, spread(low, high))

    return run


@meaning("rocdl.readlane", "rocdl.readfirstlane", wave=True)
def read_lane(spec: Spec) -> Kernel:
    """Every lane gets one lane's value. That of a lane that is not running is poison."""

    def run(m: Machine, value: Lanes, *number: Lanes) -> Lanes:
        source = m.running().reshape(-1, m.wave).argmax(axis=1).repeat(m.wave)
        if number:
            source = from_lanes(m, Lanes(m.known(number[0], "a lane number")), source).bits.astype(np.intp) % m.wave
        return from_lanes(m, value, source).mark(m.running() & ~_is_running(m, source), POISON)

    return run


@meaning("rocdl.load.to.lds", "rocdl.load.async.to.lds", wave=True)
def load_to_lds(spec: Spec) -> Kernel:
    """Each lane copies from its own address to its slot after one LDS address, that of the first running lane."""
    spec.ignore("aux", *HINTS)
    size, offset = spec.integer("size"), spec.integer("offset")
    if size not in (1, 2, 4, 12, 16):
        raise Unsupported(f"a size of {size} on rocdl.load.to.lds")
    words, slot = np.arange(0, size, 4)[:, None] + offset, 4 if size <= 4 else 16

    def run(m: Machine, source: memory.Pointer, destination: Lanes) -> None:
        data = memory.read(m, source, words, 8 * min(size, 4))
        first = m.running().reshape(-1, m.wave).argmax(axis=1).repeat(m.wave)
        write = AsyncLoads.of(m).start if ".async." in spec.name else memory.write
        write(m, from_lanes(m, destination, first), words + m.lane() * slot, Lanes(wrap(data.bits, 32), data.marks))

    return run


@meaning("rocdl.asyncmark", "rocdl.wait.asyncmark", wave=True)
def async_mark(spec: Spec) -> Kernel:
    if spec.get("stages") and spec.keyword("stages") != "all":
        raise Unsupported(f"{spec.name} for only some stages")
    if spec.name == "rocdl.asyncmark":
        return lambda m: AsyncLoads.of(m).mark(m)
    most_marks = spec.integer("count")
    return lambda m: AsyncLoads.of(m).wait(m, most_marks)


@meaning("rocdl.ds.read.tr16.b64", "rocdl.ds.read.tr8.b64", wave=True)
def read_transposed(spec: Spec) -> Kernel:
    """Each lane reads 64 bits. Those of 16 lanes make rows of 16 elements, and each lane gets a column."""
    spec.ignore(*HINTS)
    width = 16 if "tr16" in spec.name else 8
    count = 64 // width
    element = np.arange(count)[:, None]

    def run(m: Machine, pointer: Lanes) -> Lanes:
        loaded, lane = memory.read(m, pointer, element * width // 8, width).mark(~m.running(), POISON), m.lane()
        entries = np.arange(m.batch) - lane % 16 + 16 // count * element + lane % 16 // count
        column = loaded.move(lambda a: np.broadcast_to(a, (count, m.batch))[lane % count, entries])
        return repack(column, width, width_of(spec.result), shape_of(spec.result))

    return run


def launch_index(spec: Spec, name: str, axis: str) -> Kernel:
    index, width = borrowed(name, (), INDEX, dimension=DialectAttr("gpu", f"dim {axis}")), width_of(spec.result)
    stated = spec.get("range")
    return lambda m: within_range(Lanes(wrap(index(m).bits, width)), stated, width)


@meaning("mxfuzz.launch_index")
def given_launch_index(spec: Spec) -> Kernel:
    """What is left of such an op once its context gives it the answer."""
    stated, width = spec.get("range"), width_of(spec.result)
    return lambda m, index: within_range(Lanes(wrap(index.bits, width), index.marks), stated, width)


_INDICES = {
    "workitem.id": "thread_id",
    "workgroup.id": "block_id",
    "workgroup.dim": "block_dim",
    "grid.dim": "grid_dim",
}
for _name, _other in _INDICES.items():
    for _axis in "xyz":
        _meaning = partial(launch_index, name=f"gpu.{_other}", axis=_axis)
        meaning(f"rocdl.{_name}.{_axis}", wave=_name == "workitem.id")(_meaning)


@meaning("rocdl.barrier", "rocdl.s.barrier", "amdgpu.lds_barrier")
@meaning("rocdl.s.barrier.signal", "rocdl.s.barrier.wait")
def synchronize(spec: Spec) -> Kernel:
    """gfx12 has the two halves of a barrier as instructions of their own."""
    if spec.integer("id", -1) != -1:
        raise Unsupported(f"{spec.name} on another barrier than the workgroup's")
    spec.ignore(*spec.unread)
    signals, waits = not spec.name.endswith("wait"), not spec.name.endswith("signal")

    def run(m: Machine) -> None:
        barriers: Barriers | None = m.state.get(Barriers)
        if barriers and signals:
            barriers.signal(m)
        if barriers and waits:
            barriers.wait(m)
        if waits:
            m.synchronize()

    return run


@meaning("rocdl.s.waitcnt", "rocdl.s.wait.dscnt", "rocdl.s.setprio", "llvm.fence")
@meaning("rocdl.sched.barrier", "rocdl.sched.group.barrier", "amdgpu.sched_barrier")
def order(spec: Spec) -> Kernel:
    """These order one lane's own instructions, and make no lane wait for another."""
    spec.ignore(*spec.unread)
    return lambda m: None
