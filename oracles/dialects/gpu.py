"""The `gpu` ops of one wave, whose lanes are neighbours on the batch axis."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from mxfuzz.compiler.ir.attributes import IntArray
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import Type, element_of, shape_of
from mxfuzz.oracles.amd.barriers import Barriers
from mxfuzz.oracles.floats.reductions import masked_terms, reducer
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    full,
    inherit,
    members_of,
    of_kind,
    rebuild,
    signed,
    spread,
    wrap,
)

_V = TypeVar("_V", bound=Runtime)


def from_lanes(m: Machine, value: _V, lanes: Array) -> _V:
    """What the given lane of the same wave holds. `lanes` has an entry for each of the batch, or just one."""
    if not isinstance(value, Lanes):
        return rebuild(value, [from_lanes(m, member, lanes) for member in members_of(value)])
    entries = np.arange(m.batch) - m.lane() + lanes
    return cast(_V, value.move(lambda a: a if a.shape[-1] == 1 else a.take(entries, axis=-1)))


def _by_wave(m: Machine, array: Array) -> Array:
    """Give the lane an axis of its own, first, so that the batch has one entry for each wave."""
    whole = np.broadcast_to(array, (*array.shape[:-1], m.batch))
    return np.moveaxis(whole.reshape(*array.shape[:-1], -1, m.wave), -1, 0)


def _by_entry(m: Machine, array: Array) -> Array:
    """The reverse of `_by_wave`."""
    whole = np.broadcast_to(array, (*array.shape[:-1], m.batch // m.wave))
    return np.moveaxis(whole, 0, -1).reshape(*array.shape[1:-1], -1)


def _in_any_lane(m: Machine, condition: Array) -> Array:
    """For each entry, whether the condition holds in some lane of its wave."""
    return np.repeat(_by_wave(m, condition).any(axis=0), m.wave)


def known_size(function: Op, level: str) -> tuple[int, ...]:
    """The size of the `block` or `grid` that a function is promised, if any."""
    size = function.attrs.get(f"known_{level}_size") or function.attrs.get(f"gpu.known_{level}_size")
    return size.values if isinstance(size, IntArray) else ()


@meaning("gpu.lane_id", "gpu.thread_id", wave=True)
def lane_id(spec: Spec) -> Kernel:
    """The lane's number. A workgroup is one wave, along x."""
    along_x, bound = (
        spec.name == "gpu.lane_id" or spec.keyword("dimension") == "x",
        spec.integer("upper_bound", 1 << 31),
    )

    def run(m: Machine) -> Lanes:
        known = known_size(m.program.function, "block")[:1] if spec.name == "gpu.thread_id" else ()
        if along_x and min((bound, *known)) < m.wave:
            raise Unsupported(f"{spec.name} with a bound below the wave size")
        return Lanes(wrap(m.lane(), 64)) if along_x else full(0, 64)

    return run


@meaning("gpu.barrier")
def barrier(spec: Spec) -> Kernel:
    """It counts only where every lane reaches it. After a branch between blocks, lanes may come one by one."""
    if spec.get("scope") and spec.keyword("scope") not in ("workgroup", "subgroup"):
        raise Unsupported("a barrier of this scope")
    fenced, of_one_wave = spec.get("address_spaces"), spec.get("scope") and spec.keyword("scope") == "subgroup"

    def run(m: Machine) -> None:
        if barriers := m.state.get(Barriers):
            if not of_one_wave:
                barriers.signal(m)
                barriers.wait(m)
        elif fenced is not None and "workgroup" not in str(fenced):
            return
        elif m.active is None or any(op.successors for op in m.program.module.walk()):
            m.synchronize()
        else:
            with m.only(m.running(~_in_any_lane(m, ~m.active))):
                m.synchronize()

    return run


_SHUFFLES: dict[str, Callable[[Array, Array], Array]] = {
    "xor": operator.xor,
    "up": operator.sub,
    "down": operator.add,
    "idx": lambda lane, offset: offset,
}


@meaning("gpu.shuffle", wave=True)
def shuffle(spec: Spec) -> Kernel:
    mode = spec.keyword("mode")

    def run(m: Machine, value: Lanes, offset: Lanes, width: Lanes) -> list[Lanes]:
        lane, count = m.lane(), signed(m.known(width, "a shuffle's width"), 32)
        idle = np.zeros(1, bool) if m.active is None else ~m.active
        if m.latitude:
            first = from_lanes(m, width, np.zeros(1, int)).bits
            missing = _in_any_lane(m, idle & (lane < signed(first, 32))) | (count > m.wave)
            m.undefined_if(missing | (width.bits != first), "a shuffle whose width is not uniform or not all active")
        count, source = np.minimum(count, m.wave), _SHUFFLES[mode](lane, signed(offset.bits, 32))
        valid = (lane < count) & (source >= 0) & (source < count)
        # The op says `false` only past the end that `up` or `down` moves toward. Lowerings say it at either end.
        stated = valid | (lane >= count) | (source < 0) & (mode == "up") | (source >= count) & (mode == "down")
        source = np.where(valid, source, lane)
        result = from_lanes(m, value, source).mark(~valid | from_lanes(m, Lanes(idle), source).bits, POISON)
        return [inherit(result, spread(offset)), m.allow(Lanes(valid.view(np.uint8), spread(offset)), ~stated)]

    return run


@meaning("gpu.subgroup_reduce", wave=True)
def subgroup_reduce(spec: Spec) -> Kernel:
    kind, element = spec.keyword("op"), element_of(spec.result)
    reduce, cluster, stride = reducer(kind, element), spec.integer("cluster_size", 0), spec.integer("cluster_stride", 1)
    uniform = spec.has("uniform")

    def run(m: Machine, value: Lanes) -> Lanes:
        size = cluster or m.wave
        if m.wave % (size * stride):
            raise Unsupported("clusters that do not tile the wave")
        if m.active is not None:
            if uniform and m.latitude:
                m.undefined_if(_in_any_lane(m, ~m.active), "a uniform reduction that some lanes skip")
            value = masked_terms(value, Lanes(m.active.view(np.uint8)), kind, element)

        def members(a: Array) -> Array:
            return np.moveaxis(_by_wave(m, a).reshape(-1, size, stride, *a.shape[:-1], m.batch // m.wave), 1, 0)

        reduced = reduce(m, value.move(members))
        return reduced.move(lambda a: _by_entry(m, np.repeat(a, size, axis=0).reshape(m.wave, *a.shape[2:])))

    return run


class _Distribution:
    """How a value inside a warp op is spread over the lanes.

    Each lane has one block, in row-major order, or every lane has all of it.
    """

    def __init__(self, whole: Type, part: Type) -> None:
        self.uniform, self.whole, self.part = whole is part, shape_of(whole), shape_of(part)
        self.counts = [size // block for size, block in zip(self.whole, self.part, strict=True)]
        rank = len(self.whole)
        # From (count, block, count, block, ...) to all the counts and then all the blocks.
        self.order = [*range(0, 2 * rank, 2), *range(1, 2 * rank, 2), 2 * rank]

    def deal(self, m: Machine, value: Runtime) -> Runtime:
        def blocks(a: Array) -> Array:
            split = [size for pair in zip(self.counts, self.part, strict=True) for size in pair]
            dealt = _by_wave(m, a)[0].reshape(*split, -1).transpose(self.order)
            return _by_entry(m, dealt.reshape(math.prod(self.counts), *self.part, -1))

        return from_lanes(m, value, np.zeros(1, int)) if self.uniform else of_kind(Lanes, value).move(blocks)

    def collect(self, m: Machine, value: Runtime) -> Runtime:
        def joined(a: Array) -> Array:
            collected = _by_wave(m, a).reshape(*self.counts, *self.part, -1).transpose(np.argsort(self.order))
            return np.repeat(collected.reshape(*self.whole, -1), m.wave, axis=-1)

        return value if self.uniform else of_kind(Lanes, value).move(joined)


@meaning("gpu.warp_execute_on_lane_0", "vector.warp_execute_on_lane_0", wave=True)
def warp_execute_on_lane_0(spec: Spec) -> Kernel:
    size = spec.integer("warp_size")

    def run(m: Machine, lane: Lanes, *operands: Runtime) -> list[Runtime]:
        region = m.op.regions[0]
        if size != m.wave or m.running(lane.bits != m.lane()).any():
            raise Unsupported("a warp op whose size or lane id is not the wave's")
        entering = zip(region[0].args, spec.operands[1:], operands, strict=True)
        arguments = [_Distribution(arg.type, part).collect(m, operand) for arg, part, operand in entering]
        with m.only(m.running(lane.bits == 0)):
            yielded = m.run(region, arguments)
        leaving = zip(region[0].ops[-1].operands, spec.results, yielded, strict=True)
        return [_Distribution(inner.type, part).deal(m, value) for inner, part, value in leaving]

    return run
