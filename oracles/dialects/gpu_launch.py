"""`gpu.launch` and `gpu.launch_func`. The work-items of all inputs run side by side, on a machine of their own.

A race is undefined behaviour. It follows from addresses, which seldom depend on data, so it is looked for on one input
of each set of sizes. With atomics, the work-items of an input run one after another, and races are not looked for.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.attributes import Symbol
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import MemRefType, PointerType, Type
from mxfuzz.oracles.amd.barriers import Barriers
from mxfuzz.oracles.amd.chips import CHIPS
from mxfuzz.oracles.amd.races import MOST_WAVES, RaceDetector, RaceLog, Waves
from mxfuzz.oracles.dialects import control, gpu, launch, memref
from mxfuzz.oracles.machine.access import memref_type
from mxfuzz.oracles.machine.control import Machine, NoInputLeft
from mxfuzz.oracles.machine.memory import View, in_one_buffer, register, start_of
from mxfuzz.oracles.machine.registry import WAVE_OPS, Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.storage import Buffer
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    all_lanes,
    dtype,
    members_of,
    rebuild,
    signed,
    wrap,
)
from mxfuzz.oracles.machine.views import contiguous

meaning("gpu.terminator")(control.yields)

_MOST_ITEMS = 1 << 20
# Of the work-items that run together. An op on `_ITEMS_AN_OP` of them counts as one against the limit on work.
_MOST_ENTRIES, _ITEMS_AN_OP = 1 << 15, 512
_OWN_ID = ("gpu.thread_id", "rocdl.workitem.")
# The order of the arguments of a `gpu.launch`.
_QUERIES = ("gpu.block_id", "gpu.thread_id", "gpu.grid_dim", "gpu.block_dim")


class _Code(NamedTuple):
    name: str
    # All ops that may run, and the module that has their globals.
    ops: Sequence[Op]
    module: Op
    # The arguments after those that are passed: memory of the workgroup or of the work-item.
    attributions: Sequence[Value]
    # Takes the values that are passed, and then the attributions.
    run: Callable[[Machine, list[Runtime]], object]


def _taken(value: Runtime, owners: Array) -> Runtime:
    if isinstance(value, Lanes):
        return value.move(lambda array: _rows(array, owners))
    return rebuild(value, [_taken(member, owners) for member in members_of(value)])


def _rows(array: Array, owners: Array) -> Array:
    return array if array.shape[-1] == 1 else array.take(owners, axis=-1)


class _Watched(NamedTuple):
    """Shows a detector the accesses of some entries only."""

    detector: RaceDetector
    entries: Array

    def before_read(self, m: Machine, places: Array, size: int, chosen: Array) -> None:
        if self.entries.any():
            self.detector.before_read(m, places, size, chosen & self.entries)

    def before_write(self, m: Machine, places: Array, bits: Array, chosen: Array) -> None:
        if self.entries.any():
            self.detector.before_write(m, places, bits, chosen & self.entries)


class _Grid:
    """One launch, on inputs that give it the same sizes. Where work-items never meet, each is a wave of its own."""

    def __init__(self, host: Machine, code: _Code, sizes: Sequence[int], inputs: Array) -> None:
        self._host, self._code, self._inputs = host, code, inputs
        self._groups, self._group_size = sizes[:3], sizes[3:]
        self._lds = launch.shared_memory(code.module, code.ops, code.attributions)
        names = {op.name for op in code.ops if not op.name.startswith(_OWN_ID)}
        self._meet = bool(self._lds or names & WAVE_OPS or any("barrier" in name for name in names))
        self._has_atomics = any("atomic" in name or "cmpxchg" in name for name in names)
        if self._meet and self._has_atomics:
            raise Unsupported("an atomic op in a launched kernel whose work-items meet")
        wave = CHIPS[host.target].wave if host.target in CHIPS else host.setup.scenario.wave
        self._wave = wave if self._meet else 1
        self._lanes = -(-math.prod(self._group_size) // self._wave) * self._wave
        if self._meet and self._lanes > MOST_WAVES * wave:
            raise Unsupported(f"a workgroup of {math.prod(self._group_size)} work-items")
        self._races = RaceLog()
        self._detectors = [self._races.watch(_buffer_name(host, b), b.data, True) for b in host.buffers]

    def _turns(self) -> Iterator[tuple[Array, Array, Array]]:
        """The work-items that run together: the input of each, its workgroup, and its number in that."""
        count, lanes, inputs = math.prod(self._groups), self._lanes, self._inputs
        if self._has_atomics:
            for group, item in itertools.product(range(count), range(lanes)):
                yield inputs, np.full(len(inputs), group), np.full(len(inputs), item)
            return
        total, together = count * len(inputs), max(1, _MOST_ENTRIES // lanes)
        for start in range(0, total, together):
            owners, groups = np.divmod(np.arange(start, min(start + together, total)), count)
            yield inputs[owners].repeat(lanes), groups.repeat(lanes), np.tile(np.arange(lanes), len(groups))

    def run(self, passed: Sequence[Runtime]) -> None:
        host = self._host
        for owners, group, item in self._turns():
            self._run_items(owners, group, item, passed)
            host.step()
        for race in self._races.first.values():
            # A source may race on the other inputs too. A target is blamed only where it was seen to.
            racing = self._inputs if host.latitude else self._inputs[-1:]
            host.undefined_if(np.isin(np.arange(host.batch), racing), str(race))

    def _name_of(self, number: int) -> str:
        def place(index: int, sizes: Sequence[int]) -> str:
            return ", ".join(str(int(axis[0])) for axis in launch.coordinates(np.array([index]), sizes))

        group, wave = divmod(number, MOST_WAVES)
        if self._meet:
            return f"wave {wave} of workgroup ({place(group, self._groups)}) of {self._code.name}"
        group, item = divmod(group, self._lanes)
        own, workgroup = place(item, self._group_size), place(group, self._groups)
        return f"work-item ({own}) of workgroup ({workgroup}) of {self._code.name}"

    def _run_items(self, owners: Array, group: Array, item: Array, passed: Sequence[Runtime]) -> None:
        host, lanes = self._host, self._lanes
        numbers = group * MOST_WAVES + item // self._wave if self._meet else (group * lanes + item) * MOST_WAVES
        watched = (owners == self._inputs[-1]) & (not self._has_atomics)
        with host.side_by_side(owners, self._wave, _ITEMS_AN_OP) as m, self._lent(owners, watched):
            m.state[Barriers] = barriers = Barriers(len(item), lanes)
            m.state[Waves] = Waves(numbers.astype(np.int32), barriers, self._name_of)
            m.state[launch.THREAD] = launch.thread_state(self._groups, self._group_size, group, item)
            for definition, size in self._lds.items():
                buffer = launch.fresh_buffer(size, m.setup.scenario.unwritten, len(item) // lanes)
                buffer.marks = np.full_like(buffer.data, POISON) if m.latitude else None
                buffer.began_unwritten = not m.latitude
                buffer.rows = np.arange(len(item)) // lanes * buffer.data.shape[1]
                detector = self._races.watch(launch.lds_name(definition, self._lds), buffer.data, False)
                buffer.watcher = _Watched(detector, watched)
                m.state[definition] = pointer = register(m, buffer)
                if isinstance(definition, Op) and definition.name == "memref.global":
                    m.state[definition] = _view(pointer, Spec(definition.form).attr("type", MemRefType))
            own = [
                _view(m.state[value], value.type) if value in self._lds else memref.new_view(m, memref_type(value.type))
                for value in self._code.attributions
            ]
            with m.only(m.running(item < math.prod(self._group_size))):
                try:
                    self._code.run(m, [*(_taken(value, owners) for value in passed), *own])
                except NoInputLeft:
                    return

    @contextmanager
    def _lent(self, owners: Array, watched: Array) -> Iterator[None]:
        """The host's buffers, with a row for each work-item."""
        before = [(buffer, buffer.rows, buffer.size) for buffer in self._host.buffers]
        for (buffer, rows, size), detector in zip(before, self._detectors, strict=True):
            if buffer.folding:
                raise Unsupported("a launch on a buffer past the limit on size")
            buffer.flush()
            buffer.rows, buffer.size = _rows(rows, owners), _rows(size, owners)
            buffer.watcher = _Watched(detector, watched)
        yield
        for buffer, rows, size in before:
            buffer.rows, buffer.size, buffer.watcher = rows, size, None


def _view(pointer: Lanes, type_: Type) -> View:
    return contiguous(pointer, pointer, [np.array([size]) for size in memref_type(type_).shape])


def _buffer_name(m: Machine, buffer: Buffer) -> str:
    for position, view in enumerate(m.arguments):
        pointer = view.aligned if isinstance(view, View) else None
        if isinstance(pointer, Lanes) and in_one_buffer(pointer, start_of(buffer)).any():
            return f"argument {position}"
    return f"allocation {buffer.number}"


def _launch(m: Machine, code: _Code, sizes: Sequence[Array], passed: Sequence[Runtime]) -> None:
    if m.wave > 1 or launch.THREAD in m.state:
        raise Unsupported("a launch from a wave or from a kernel")
    used = {op.attrs.get(key) for op in code.ops for key in ("name", "global_name")}
    lds = launch.shared_memory(code.module, code.ops, ())
    for op in code.module.children():
        is_used = op.name.endswith(".global") and Symbol((str(op.attrs["sym_name"]),)) in used
        if is_used and op not in lds and "constant" not in op.attrs:
            raise Unsupported("a launched kernel that uses a global variable")
    for size in sizes:
        m.undefined_if(size < 0, "a negative launch size")
    count = math.prod(sizes, start=np.ones(1))
    m.give_up(count > _MOST_ITEMS)
    if len(inputs := np.flatnonzero(m.running(count > 0))):
        shapes = [signed(size.bits, 64) for value in passed if isinstance(value, View) for size in value.sizes]
        keys = np.stack([np.broadcast_to(key, m.batch)[inputs] for key in (*sizes, *shapes)], axis=1)
        distinct, kinds = np.unique(keys, axis=0, return_inverse=True)
        for kind, key in enumerate(distinct.tolist()):
            _Grid(m, code, key[:6], inputs[kinds.reshape(-1) == kind]).run(passed)


def _sizes(m: Machine, operands: Sequence[Runtime], width: int) -> list[Array]:
    return [signed(m.known(size, "a launch size"), width).astype(np.int64) for size in all_lanes(operands[:6])]


def _as_parameters(values: Sequence[Runtime], types: Sequence[Type], wanted: Sequence[Type]) -> list[Runtime]:
    """A kernel in `llvm` takes each memref as the members of its descriptor, or as a bare pointer."""
    if list(types) == list(wanted[: len(types)]):
        return list(values)
    found: list[Runtime] = []
    for value, type_ in zip(values, types, strict=True):
        if not isinstance(value, View):
            if isinstance(type_, MemRefType) or not isinstance(value, Lanes):
                raise Unsupported(f"a kernel argument of type {type_}")
            found.append(value)
        elif len(wanted) == len(types):
            found.append(value.aligned)
        else:
            found += [value.allocated, value.aligned, value.offset, *value.sizes, *value.strides]
    if len(found) != len(wanted):
        raise Unsupported("a kernel whose parameters do not match its launch")
    return [
        value if isinstance(type_, PointerType) or not isinstance(value, Lanes) else _narrowed(value, width_of(type_))
        for value, type_ in zip(found, wanted, strict=True)
    ]


def _narrowed(value: Lanes, width: int) -> Lanes:
    """The device may have a narrower `index` than the host."""
    return value if value.bits.dtype == dtype(width) else Lanes(wrap(value.bits, width), value.marks)


@meaning("gpu.launch_func")
def launch_func(spec: Spec) -> Kernel:
    name, passed = spec.attr("kernel", Symbol), spec.operands[spec.segments()[-2]]
    if len(spec.operands) != 6 + len(passed) or spec.results:
        raise Unsupported("a gpu.launch_func that is asynchronous, or has clusters or dynamic shared memory")

    def run(m: Machine, *operands: Runtime) -> None:
        kernel, module = m.lookup(name), m.lookup(Symbol(name.path[:-1]))
        parameters = [argument for block in kernel.regions[0][:1] for argument in block.args]
        types = [argument.type for argument in parameters]
        attributions = parameters[len(passed) :] if kernel.name == "gpu.func" else []
        sizes = _sizes(m, operands, width_of(spec.operands[0]))
        for level, own in (("grid", sizes[:3]), ("block", sizes[3:])):
            for size, known in zip(own, gpu.known_size(kernel, level), strict=False):
                m.undefined_if(size != known, f"a launch that contradicts known_{level}_size")

        def call(device: Machine, values: list[Runtime]) -> None:
            count = len(passed)
            device.call(kernel, [*_as_parameters(values[:count], passed, types), *values[count:]])

        code = _Code(f"@{name.path[-1]}", list(module.walk()), module, attributions, call)
        _launch(m, code, sizes, operands[6:])

    return run


@meaning("gpu.launch")
def launch_region(spec: Spec) -> Kernel:
    if len(spec.operands) != 6 or spec.results:
        raise Unsupported("a gpu.launch that is asynchronous, or has clusters or dynamic shared memory")
    spec.ignore("operandSegmentSizes", "workgroup_attributions", "module", "function", "kernelModule", "kernelFunc")
    spec.ignore("SCFToGPU_visited")

    def run(m: Machine, *operands: Runtime) -> None:
        body, ops = m.op.regions[0], list(m.op.walk())
        captured = [value for value in dict.fromkeys(v for op in ops for v in op.operands) if value in m.values]

        def enter(device: Machine, values: list[Runtime]) -> None:
            device.values.update(zip(captured, values, strict=False))
            ids = [Lanes(wrap(axis, 64)) for query in _QUERIES for axis in device.state[launch.THREAD][query]]
            device.run_scope(body, [*ids, *values[len(captured) :]])

        code = _Code("the gpu.launch", ops, m.program.module, body[0].args[3 * len(_QUERIES) :], enter)
        _launch(m, code, _sizes(m, operands, 64), [m.values[value] for value in captured])

    return run
