"""Runs a long loop nest as native code, on copies of its buffers. Where anything is unusual, numpy runs it instead.

The code goes through LLVM, which is under test. So numpy always runs the first trip too, and must get the same.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap, to_signed
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import MemRefType, Scalar, VectorType
from mxfuzz.oracles.compiled.llvm_ir import LANES, compile_function
from mxfuzz.oracles.compiled.nest_writer import KEPT_MARKS, STEPS, WORK, NestWriter, Table
from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.loops import LoopAxis
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported, Untraceable, all_lanes, dtype, uniform

# numpy runs this many ops in the time that it takes to trace and compile a small nest twice over.
WORTH_COMPILING = 12_000
# Copying this many bytes of a buffer in and out takes as long as one op in numpy.
_BYTES_AN_OP = 2_000
# Each op of the nest costs as much to compile as this many runs of it.
_RUNS_FOR_A_COMPILE = 200
# For an inner loop whose bounds are not known before the nest runs.
_GUESSED_TRIPS = 6
_LOOPS = ("scf.for", "affine.for")
_OTHER_OPS = (
    *("scf.yield", "affine.yield", "affine.apply", "affine.min", "affine.max", "memref.dim", "memref.subview"),
    *("memref.load", "memref.store", "affine.load", "affine.store"),
)


def _is_compiled(op: Op) -> bool:
    record = record_of(op)
    is_known = record.elementwise or record.constant or record.moves or op.name in (*_LOOPS, *_OTHER_OPS)
    is_wide = op.name in _LOOPS and width_of(op.regions[0][0].args[0].type) > 64
    is_plain = not is_wide and not {"alignment", "unsignedCmp"} & op.attrs.keys()
    types = (*op.form.operands, *op.form.results)
    return bool(is_known) and is_plain and all(isinstance(type_, Scalar | VectorType | MemRefType) for type_ in types)


def _trips(m: Machine, loop: Op) -> int:
    """Estimate a loop's trips, from the values that exist before the nest runs."""
    if loop.name == "scf.for":
        given = [m.values.get(value) for value in loop.operands[:3]]
        bounds = uniform([value for value in given if isinstance(value, Lanes)]) or []
    else:
        maps = (loop.attrs.get(f"{end}BoundMap") for end in ("lower", "upper"))
        ends = (map_.results[0] for map_ in maps if isinstance(map_, AffineMap))
        bounds = [end for end in (*ends, getattr(loop.attrs.get("step"), "bits", None)) if isinstance(end, int)]
    if len(bounds) < 3:
        return _GUESSED_TRIPS
    lower, upper, step = (to_signed(bound % (1 << 64), 64) for bound in bounds)
    return max(0, -((lower - upper) // max(1, step)))


def _work_of_a_trip(m: Machine, loop: Op) -> int:
    ops = loop.regions[0][0].ops
    return len(ops) + sum(_trips(m, op) * _work_of_a_trip(m, op) for op in ops if op.name in _LOOPS)


def _grouped(rows: Array, batch: int) -> Array:
    """A row for each input as a copy with the axes (group, cell, lane)."""
    padded = np.broadcast_to(rows, (batch, rows.shape[1]))
    padded = np.pad(padded, [(0, -batch % LANES), (0, 0)]) if batch % LANES else padded
    return padded.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1).copy()


def _by_input(cells: Array, batch: int) -> Array:
    """The reverse of `_grouped`."""
    return cells.transpose(0, 2, 1).reshape(len(cells) * LANES, cells.shape[1])[:batch]


def _rows(table: Table, value: Lanes | None, cells: int) -> tuple[Array, Array]:
    """The bits and the marks that the machine has in a table's first cells, with a row for each input."""
    if (value and value.planes) or (table.buffer and table.buffer.planes):
        raise Untraceable("a value with a range in a loop")
    if table.buffer:
        return table.buffer.words(dtype(table.width), cells)
    lanes = value or Lanes(np.zeros((table.cells, 1), dtype(table.width)))
    return lanes.bits.reshape(table.cells, -1).T, lanes.all_marks().reshape(table.cells, -1).T


class _Copy:
    """The contents of a table."""

    def __init__(self, table: Table, batch: int) -> None:
        bits, marks = _rows(table, table.value, table.cells)
        if (marks & (0xFF ^ KEPT_MARKS)).any():
            raise Untraceable("a value with a range in a loop")
        self.batch, self.bits, self.written = batch, _grouped(bits, batch), np.zeros(table.cells, bool)
        self.marks = _grouped(marks, batch) if marks.any() else np.zeros(self.bits.shape, np.uint8)

    def contents(self) -> tuple[Array, Array]:
        """The bits and the marks of the written cells, with a row for each input."""
        bits, marks = (_by_input(array[:, self.written], self.batch) for array in (self.bits, self.marks))
        return bits, marks

    def as_value(self, like: Lanes) -> Lanes:
        bits, marks = (array.T.reshape(*like.bits.shape[:-1], self.batch) for array in self.contents())
        return Lanes(bits, marks if marks.any() else None)


class _NativeNest:
    """A compiled nest with its own copy of the state. Raises `Unsupported`."""

    def __init__(self, m: Machine, writer: NestWriter, work: int) -> None:
        buffers = [table.buffer for table in writer.tables if table.buffer]
        if any(b.folding or b.watcher or b.writers is not None or len(b.data) != m.batch for b in buffers):
            raise Untraceable("a buffer that is shared or watched")
        if writer.m.calls or sum(buffer.data.size for buffer in buffers) > work * _BYTES_AN_OP:
            raise Untraceable("a nest that does not pay")
        self.m, self._writer = m, writer
        for table in writer.tables:
            if table.buffer and table.is_read:
                table.buffer.note_read(m, table.buffer.words(dtype(table.width), table.cells)[0])
        self._copies = {table: _Copy(table, m.batch) for table in writer.tables}
        self._run = compile_function("\n".join(writer.body.lines), optimize=False)

    def run(self, first: int, trips: int) -> tuple[int, int]:
        """Run some trips of the outer loop. Returns the steps and the work that they count as."""
        m = self.m
        defined = _grouped(~m.undefined[:, None], m.batch)
        arrays = [defined, *(array for c in self._copies.values() for array in (c.bits, c.marks, c.written))]
        left = m.setup.steps - m.steps, m.setup.work - m.work
        slots = np.array([0, first, trips, *left, *(array.ctypes.data for array in arrays)], np.int64)
        for group in np.flatnonzero(defined.any((1, 2))):
            slots[0], slots[STEPS : WORK + 1] = group, left
            if self._run(slots.ctypes.data):
                raise Untraceable("undefined behaviour, or a run past the limits")
        return left[0] - int(slots[STEPS]), left[1] - int(slots[WORK])

    def equals(self, carried: Sequence[Runtime]) -> bool:
        """Whether the machine holds the same as this copy, wherever that was written."""
        values, defined = dict(zip(self._writer.carried, all_lanes(carried), strict=True)), ~self.m.undefined
        for table, copy in self._copies.items():
            if (table in values or table.buffer) and (cells := np.flatnonzero(copy.written)).size:
                pairs = zip(_rows(table, values.get(table), cells[-1] + 1), copy.contents(), strict=True)
                if any((real[:, cells] != own)[defined].any() for real, own in pairs):
                    return False
        return True

    def finish(self, carried: Sequence[Runtime]) -> list[Runtime]:
        """Hand the state back to the machine, and return the values that the loop carried."""
        m, traced = self.m, self._writer.m
        for table, copy in self._copies.items():
            if table.buffer and copy.written.any():
                table.buffer.set_words(copy.written, *copy.contents())
        m.consulted.update(traced.consulted)
        m.had_freedom, m.ran_native_code = m.had_freedom or traced.had_freedom, True
        pairs = zip(self._writer.carried, all_lanes(carried), strict=True)
        return [self._copies[table].as_value(like) for table, like in pairs]


def _prepared(m: Machine, loop: Op, axis: LoopAxis, carried: Sequence[Runtime]) -> _NativeNest | None:
    """The nest, compiled, if that is possible and pays."""
    setup, trips = m.setup, int(axis.trips[0])
    work = trips * _work_of_a_trip(m, loop)
    if work < WORTH_COMPILING or trips < 3 or (key := (_prepared, loop)) in m.state:
        return None
    is_plain = m.active is None and m.wave == 1 and not (m.races or m.punned or is_traced(m.prototype))
    if not is_plain or not setup.compiles or m.looks_at_each_op:
        return None
    ops = [loop, *loop.walk()]
    width = width_of(loop.regions[0][0].args[0].type)
    if all(map(_is_compiled, ops)) and work >= _RUNS_FOR_A_COMPILE * len(ops) and m.running().any():
        with suppress(Unsupported), m.guarded():
            return _NativeNest(m, NestWriter(m, loop, to_signed(int(axis.step[0]), width), carried), work)
    m.state[key] = False
    return None


def run_nest(
    m: Machine,
    loop: Op,
    axis: LoopAxis,
    carried: Sequence[Runtime],
    by_numpy: Callable[[LoopAxis, Sequence[Runtime]], list[Runtime]],
) -> list[Runtime]:
    """Run a counted loop, and return the values that it carried. `by_numpy` runs any range of its trips."""
    if not axis.is_uniform or not (nest := _prepared(m, loop, axis, carried)):
        return by_numpy(axis, carried)
    width = width_of(loop.regions[0][0].args[0].type)
    first, rest = axis.split(width)
    try:
        nest.run(to_signed(int(first.start[0]), width), 1)
    except Untraceable:
        return by_numpy(axis, carried)
    carried = by_numpy(first, carried)
    with suppress(Untraceable):
        if m.running().any() and nest.equals(carried):
            steps, work = nest.run(to_signed(int(rest.start[0]), width), int(rest.trips[0]))
            m.steps, m.work = m.steps + steps, m.work + work
            return nest.finish(carried)
    return by_numpy(rest, carried)
