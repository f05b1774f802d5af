"""Writes a loop nest as LLVM IR. The evaluator's own kernels run its body once, on traced arrays.

Only loops and accesses are written here. Every bound and address must be the same on all inputs, so one call runs a
group of inputs in the lanes of vectors. On undefined behaviour, or past the limits, the code gives up and returns 1.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mxfuzz.compiler.ir.ops import Block, Op
from mxfuzz.compiler.ir.types import shape_of
from mxfuzz.oracles.compiled.graph import Graph, Node, needed
from mxfuzz.oracles.compiled.jit import slot
from mxfuzz.oracles.compiled.llvm_ir import LANES, Body, vector
from mxfuzz.oracles.compiled.traced import BATCH, bits_of, lanes_of
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import FatPointer, extent, number_of
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.storage import Buffer
from mxfuzz.oracles.machine.values import (
    ANYTHING,
    NAN_BITS,
    Array,
    Lanes,
    Runtime,
    Untraceable,
    all_lanes,
    dtype,
    rebuild,
    signed,
    wrap,
)

# The marks that a lane in a table may have. The others come with planes, or make later ops add planes.
KEPT_MARKS = ANYTHING | NAN_BITS
# The function's words. Three addresses for each table follow them.
GROUP, FIRST, TRIPS, STEPS, WORK, DEFINED, TABLES = range(7)
# Of one vector. Each lane becomes code of its own.
_MOST_LANES = 64


@dataclass(eq=False)
class Table:
    """Cells that hold a lane for each input: the words of a buffer, or the lanes of a value."""

    width: int
    cells: int
    buffer: Buffer | None = None
    # What a value's cells hold at the start.
    value: Lanes | None = None
    is_read: bool = False

    @property
    def part_types(self) -> tuple[str, str, str]:
        """The types of a cell's bits, of its marks, and of its flag for "written"."""
        return vector(self.width), vector(8), "i8"


class NestWriter:
    """The code for some trips of `loop`, which start at the counter `FIRST`. Raises `Untraceable`."""

    def __init__(self, m: Machine, loop: Op, step: int, carried: Sequence[Runtime]) -> None:
        self.body, self.tables = Body(), list[Table]()
        self._real, self._graph, self._same_on_all = m, Graph(), set[Node]()
        self.m = Machine(m.program, m.setup, BATCH)
        self.m.recorder = self
        self.body.lines.append("entry:")
        self._group, first, trips = (slot(self.body, word, "i64") for word in (GROUP, FIRST, TRIPS))
        defined = self.body.value(
            f"getelementptr {vector(8)}, ptr {slot(self.body, DEFINED, 'ptr')}, i64 {self._group}"
        )
        self._defined = self.body.converted(self.body.value(f"load {vector(8)}, ptr {defined}, align 1"), 8, 1)
        # The tables are known only at the end, so their block is written last.
        self.body.lines += ["br label %tables", "start:"]
        used = dict.fromkeys(value for op in loop.walk() for value in op.operands)
        inner = {value for op in loop.walk() for value in op.results}
        inner.update(value for op in (loop, *loop.walk()) for region in op.regions for value in region[0].args)
        self.m.values = {value: self._from_outside(m.values[value]) for value in used if value not in inner}
        self.carried = [self._table_of(value, 8 * value.bits.itemsize, value) for value in all_lanes(carried)]
        end = self.body.value(f"add i64 {first}, {self.body.value(f'mul i64 {trips}, {step}')}")
        self._loop(loop.regions[0][0], first, end, str(step), self.carried)
        self.body.lines += ["ret i64 0", "stop:", "ret i64 1", "tables:"]
        self._find_tables()
        self.body.lines.append("br label %start")

    def _table(self, table: Table) -> Table:
        self.tables.append(table)
        return table

    def _table_of(self, like: Lanes, width: int, value: Lanes | None = None) -> Table:
        if (cells := math.prod(like.bits.shape[:-1])) > _MOST_LANES or like.bits.dtype == object:
            raise Untraceable("a large value in a loop")
        return self._table(Table(width, cells, value=value))

    def _from_outside(self, value: Runtime) -> Runtime:
        if isinstance(value, FatPointer):
            raise Untraceable("an AMD buffer")
        if not isinstance(value, Lanes):
            return rebuild(value, [self._from_outside(member) for member in value])
        if value.bits.shape[-1] == value.all_marks().shape[-1] == 1 and not value.planes:
            return value
        return self._load_value(self._table_of(value, 8 * value.bits.itemsize, value), value.bits.shape[:-1])

    def _cell(self, table: Table, part: int, cell: str) -> str:
        """The address of a cell's bits (part 0), marks (1) or flag for "written" (2)."""
        start = f"%table{self.tables.index(table)}.{part}"
        return self.body.value(f"getelementptr {table.part_types[part]}, ptr {start}, i64 {cell}")

    def _find_tables(self) -> None:
        """Write the address of each part of each table, for this group of inputs."""
        for number, table in enumerate(self.tables):
            for part, type_ in enumerate(table.part_types):
                start = slot(self.body, TABLES + 3 * number + part, "ptr")
                rows = f"[{table.cells} x {type_}], ptr {start}, i64 {self._group if part < 2 else 0}"
                self.body.lines.append(f"%table{number}.{part} = getelementptr {rows}")

    def _load(self, table: Table, cells: Sequence[str], shape: Sequence[int]) -> Lanes:
        parts, table.is_read = [], True
        for part, width in enumerate((table.width, 8)):
            nodes = [self._graph.input(width) for _ in cells]
            for node, cell in zip(nodes, cells, strict=True):
                address = self._cell(table, part, cell)
                self.body.names[node] = self.body.value(f"load {vector(width)}, ptr {address}, align 1")
            parts.append(bits_of(self._graph, np.array(nodes, object).reshape(shape), width))
        return Lanes(parts[0], parts[1] & KEPT_MARKS)

    def _load_value(self, table: Table, shape: Sequence[int]) -> Lanes:
        return self._load(table, list(map(str, range(table.cells))), shape)

    def _store(self, table: Table, cells: Sequence[str], value: Lanes) -> None:
        bits, marks = (list(lanes_of(self._graph, array).flat) for array in (value.bits, value.all_marks()))
        if value.planes or any(node.possible & ~KEPT_MARKS for node in marks):
            raise Untraceable("a value with a range in a loop")
        self.body.compute((*bits, *marks))
        for cell, *nodes in zip(cells, bits, marks, strict=True):
            for part, node in enumerate(nodes):
                address = self._cell(table, part, cell)
                self.body.lines.append(f"store {vector(node.width)} {self.body.names[node]}, ptr {address}, align 1")
            self.body.lines.append(f"store i8 1, ptr {self._cell(table, 2, cell)}")

    def _store_values(self, tables: Sequence[Table], values: Sequence[Runtime]) -> None:
        for table, value in zip(tables, all_lanes(values), strict=True):
            self._store(table, list(map(str, range(table.cells))), value)

    def _scalar(self, node: Node) -> str:
        """A node that is the same on all inputs, as a signed `i64`."""
        if any(part.op == "input" and part not in self._same_on_all for part in needed([node])):
            raise Untraceable("a bound or an address that depends on the inputs")
        self.body.compute([node := self._graph.resized(node, 64, is_signed=True)])
        return self.body.value(f"extractelement {vector(64)} {self.body.names[node]}, i32 0")

    def _stop_if(self, condition: str) -> None:
        label = self.body.fresh("go")
        self.body.lines += [f"br i1 {condition}, label %stop, label %{label}", f"{label}:"]

    def _stop_if_undefined(self) -> None:
        m, body = self.m, self.body
        node = lanes_of(self._graph, m.undefined | m.uncertain).item()
        m.undefined = m.uncertain = np.zeros(BATCH, bool)
        if node.constant != 0:
            body.compute([node])
            lanes = body.value(f"and {vector(1)} {body.names[node]}, {self._defined}")
            self._stop_if(body.value(f"icmp ne i{LANES} {body.value(f'bitcast {vector(1)} {lanes} to i{LANES}')}, 0"))

    def _spend(self, block: Block) -> None:
        """Count a trip as the evaluator does. The words hold what is left of both limits."""
        body, left = self.body, []
        for word, amount in (STEPS, 1), (WORK, len(block.ops)):
            left.append(body.value(f"sub i64 {slot(body, word, 'i64')}, {amount}"))
            body.lines.append(f"store i64 {left[-1]}, ptr {slot(body, word)}")
        self._stop_if(body.value(f"icmp slt i64 {body.value(f'and i64 {left[0]}, {left[1]}')}, 0"))

    def _loop(self, block: Block, start: str, end: str, step: str, carried: Sequence[Table]) -> None:
        body, known = self.body, dict(self.body.names)
        name = body.fresh("loop")
        body.lines += [f"br label %{name}.before", f"{name}.before:", f"br label %{name}", f"{name}:"]
        body.lines.append(f"%{name}.at = phi i64 [{start}, %{name}.before], [%{name}.next, %{name}.again]")
        more = body.value(f"icmp slt i64 %{name}.at, {end}")
        body.lines += [f"br i1 {more}, label %{name}.trip, label %{name}.after", f"{name}.trip:"]
        self._spend(block)
        counter, width = self._graph.input(64), width_of(block.args[0].type)
        self._same_on_all.add(counter)
        body.names[counter] = body.broadcast(f"%{name}.at", 64)
        arguments = [Lanes(wrap(bits_of(self._graph, counter, 64), width)), *self._carried_values(block, carried)]
        self._store_values(carried, self.m.run([block], arguments))
        self._stop_if_undefined()
        body.lines += [f"br label %{name}.again", f"{name}.again:", f"%{name}.next = add i64 %{name}.at, {step}"]
        body.lines += [f"br label %{name}", f"{name}.after:"]
        # What the body computed is not there after a loop of no trips.
        body.names = known

    def _carried_values(self, block: Block, tables: Sequence[Table]) -> list[Lanes]:
        types = (argument.type for argument in block.args[1:])
        return [self._load_value(table, shape_of(type_)) for table, type_ in zip(tables, types, strict=True)]

    def loop(self, loop: Op, limits: Sequence[Lanes], carried: Sequence[Runtime]) -> list[Runtime]:
        """Write an inner loop, from its signed lower bound, upper bound and step."""
        block = loop.regions[0][0]
        width = width_of(block.args[0].type)
        numbers = [signed(self.m.known(limit, "a loop bound"), width) for limit in limits]
        # The evaluator decides whether a loop that comes near these is defined.
        far = 1 << max(0, width - 2)
        for number in numbers:
            self.m.undefined_if((number >= far) | (number <= -far), "a large bound")
        self.m.undefined_if(numbers[2] <= 0, "a loop step that is not positive")
        self._stop_if_undefined()
        start, end, step = (self._scalar(lanes_of(self._graph, number).item()) for number in numbers)
        tables = [self._table_of(value, 8 * value.bits.itemsize) for value in all_lanes(carried)]
        self._store_values(tables, carried)
        self._loop(block, start, end, step, tables)
        return list(self._carried_values(block, tables))

    def _access(self, pointer: Lanes, offsets: Array, size: int, writes: bool) -> tuple[Table, list[str]]:
        """The buffer's table, and the cell of each lane. The code stops at an access outside the buffer."""
        m, body = self._real, self.body
        if (
            pointer.bits.size > 1
            or pointer.marks is not None
            or not 0 < (number := number_of(pointer)) <= len(m.buffers)
        ):
            raise Untraceable("a pointer that depends on the inputs")
        buffer = m.buffers[number - 1]
        table = next((table for table in self.tables if table.buffer is buffer), None)
        table = table or self._table(Table(8 * size, max(0, int(buffer.size.min())) // size, buffer))
        if table.width != 8 * size or (writes and buffer.constant) or offsets[..., 0].size > _MOST_LANES:
            raise Untraceable("accesses of several widths to one buffer")
        cells = []
        for node in lanes_of(self._graph, offsets + extent(m, pointer)[0]).flat:
            offset, shift = self._scalar(node), size.bit_length() - 1
            # The bits that make an offset misaligned go to the top.
            cells.append(body.value(f"call i64 @llvm.fshr(i64 {offset}, i64 {offset}, i64 {shift})"))
            self._stop_if(body.value(f"icmp uge i64 {cells[-1]}, {table.cells}"))
        return table, cells

    def read(self, pointer: Lanes, offsets: Array, width: int) -> Lanes:
        value = self._load(*self._access(pointer, offsets, dtype(width).itemsize, False), offsets.shape[:-1])
        return Lanes(wrap(value.bits, width), value.marks)

    def write(self, pointer: Lanes, offsets: Array, value: Lanes) -> None:
        self._store(*self._access(pointer, offsets, value.bits.itemsize, True), value)
