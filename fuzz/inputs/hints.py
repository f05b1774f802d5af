"""Read from a program's ops which inputs are most likely to show a fault."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import Dense, Number
from mxfuzz.compiler.ir.facts import Effect, Role, carried, operands_with, record_of, roles_of
from mxfuzz.compiler.ir.ops import Block, Form, Op, Program, Region, Value, callee_name, functions
from mxfuzz.compiler.ir.types import (
    I1,
    INDEX,
    FloatType,
    MemRefType,
    Scalar,
    Shaped,
    TensorType,
    element_of,
    shape_of,
)

# Of one dense constant.
_CONSTANTS_READ = 16


class IntegerUse(IntEnum):
    """How an integer is used as a position or a size. A later one leaves less freedom in choosing its values."""

    # It is clamped first, so any value will do.
    CLAMPED = auto()
    INDEX = auto()
    # A loop's first counter value or its step.
    START = auto()
    # A loop's condition compares it, and the evaluator finds a long run only by running it.
    CONDITION = auto()
    # A counted loop's upper bound.
    TRIPS = auto()
    ALLOCATION = auto()
    # A size of a tensor. The evaluator runs an op once for each shape, so a batch has only one.
    SHAPE = auto()

    @property
    def is_count(self) -> bool:
        """Whether the time or memory that a run takes grows with it."""
        return self >= IntegerUse.CONDITION


class Axis(NamedTuple):
    """One dynamic dimension of a memref or tensor."""

    memref: Value
    number: int


@dataclass
class Hints:
    """Dictionaries stand for ordered sets, so that a seed gives the same inputs in every process."""

    elements: dict[Scalar, None] = field(default_factory=dict)
    constants: dict[Scalar, list[int]] = field(default_factory=dict)
    vector_lengths: dict[int, None] = field(default_factory=dict)
    rounds_to_whole: bool = False
    computes_with_floats: bool = False
    # Of the values that end up as a divisor, a shift amount or a scale.
    roles: dict[Value, Role] = field(default_factory=dict)
    uses: dict[Value, IntegerUse] = field(default_factory=dict)
    # For each value in `uses`: the sizes that it may be held against.
    bounds: dict[Value, list[int | Axis]] = field(default_factory=dict)
    # Each scaling truncation, with the argument that it scales.
    scaled: list[tuple[Op, Value]] = field(default_factory=list)
    definitions: dict[Value, Op] = field(default_factory=dict)

    def origin(self, value: Value) -> Value:
        """Follow a value back through casts, broadcasts and other ops with one operand."""
        while (op := self.definitions.get(value)) and len(op.operands) == 1:
            value = op.operands[0]
        return value

    def literal(self, value: Value) -> int | None:
        """The value as a signed number, if it is a scalar constant."""
        op = self.definitions.get(value)
        number = op.attrs.get("value") if op and record_of(op).literal else None
        return number.signed if isinstance(number, Number) else None

    def note_use(self, value: Value, use: IntegerUse, bounds: list[int | Axis]) -> None:
        self.uses[value] = max(use, self.uses.get(value, use))
        self.bounds[value] = list(dict.fromkeys([*self.bounds.get(value, ()), *bounds]))


def literal_lanes(form: Form) -> list[tuple[Scalar, int]]:
    """The type and bits of a constant's first lanes."""
    value = form.attrs.get("value") if record_of(form).literal else None
    if isinstance(value, Number):
        return [(value.type, value.bits)]
    if isinstance(value, Dense) and isinstance(value.type.element, Scalar):
        return [(value.type.element, bits) for bits in value.bits[:_CONSTANTS_READ]]
    return []


def _computes_with_floats(form: Form) -> bool:
    """Whether it is float arithmetic, as opposed to a conversion or a move."""
    record = record_of(form)
    takes, gives = (any(isinstance(element_of(t), FloatType) for t in types) for types in (form.operands, form.results))
    converts = record.cast or not {element_of(t) for t in form.results} <= {element_of(t) for t in form.operands}
    in_container = any(isinstance(t, MemRefType | TensorType) for t in (*form.operands, *form.results))
    moves = record.moves or record.effects or (in_container and not record.elementwise)
    return record.hides_arithmetic or (takes and gives and not converts and not moves)


def _room(container: Value) -> tuple[bool, int, int]:
    """Of an op's containers, its positions are in the one that is largest by this."""
    type_ = container.type
    elements = math.prod(size or 1 << 20 for size in type_.shape) if isinstance(type_, TensorType) else 0
    return isinstance(type_, MemRefType | TensorType), len(getattr(type_, "shape", ())), elements


def _note_positions(hints: Hints, op: Op, positions: list[Value]) -> None:
    """Hold each position against its own dimension of the op's memref or vector, or else against all of them."""
    containers = [v for v in (*op.operands, *op.results) if isinstance(v.type, Shaped)]
    sizes: list[int | Axis] = []
    if containers:
        held = max(containers, key=_room)
        sizes = [Axis(held, at) if size is None else size for at, size in enumerate(getattr(held.type, "shape", ()))]
    scalars = [value for value in positions if isinstance(value.type, Scalar)]
    use = IntegerUse.ALLOCATION if record_of(op).effects & Effect.ALLOCATE else IntegerUse.INDEX
    for at, value in enumerate(scalars):
        hints.note_use(value, use, sizes[at : at + 1] if len(scalars) == len(sizes) else sizes)
    for value in positions:
        if not isinstance(value.type, Scalar):
            hints.note_use(value, use, sizes[-1:])


def _note_condition(hints: Hints, condition: Value, alone: bool = True) -> None:
    """Mark the integers that a loop's condition compares. Where it has several parts, only indices count."""
    op = hints.definitions.get(condition)
    for value in op.operands if op and record_of(op).elementwise else ():
        if value.type is I1:
            _note_condition(hints, value, alone=False)
        elif value.type is INDEX or (alone and not isinstance(value.type, FloatType)):
            hints.note_use(value, IntegerUse.CONDITION, [])


def _note_operands(hints: Hints, op: Op, in_cycle: bool) -> None:
    positions = []
    for value, role in zip(op.operands, roles_of(op.form), strict=True):
        if role is Role.DATA:
            continue
        if role in (Role.DIVISOR, Role.SHIFT, Role.SCALE):
            hints.roles.setdefault(hints.origin(value), role)
        elif role is Role.SCALED:
            hints.scaled.append((op, hints.origin(value)))
        elif role is Role.SIZE and any(isinstance(type_, TensorType) for type_ in op.form.results):
            hints.note_use(value, IntegerUse.SHAPE, [])
        elif role in (Role.INDEX, Role.SIZE):
            positions.append(value)
        elif role in (Role.START, Role.STEP, Role.BOUND):
            hints.note_use(value, IntegerUse.TRIPS if role is Role.BOUND else IntegerUse.START, [])
        elif role is Role.CONDITION and (in_cycle or not op.successors):
            _note_condition(hints, value)
    if positions:
        _note_positions(hints, op, positions)


def _pass_uses_back(hints: Hints, op: Op) -> None:
    """What is computed into a position or a size is one too."""
    for result in op.results:
        if result not in hints.uses or (record := record_of(op)).measures:
            continue
        # The lesser of two arguments may be as large as they are.
        clamped = record.clamps and any(value in hints.definitions for value in op.operands)
        for value in operands_with(Role.MEMORY, op) or op.operands:
            hints.note_use(value, IntegerUse.CLAMPED if clamped else hints.uses[result], hints.bounds[result])
    # An element of an operand is used as the body of a structured op uses its argument.
    for value, argument in zip(op.operands, op.regions[0][0].args, strict=False) if record_of(op).structured else ():
        if argument in hints.uses:
            hints.note_use(value, hints.uses[argument], hints.bounds[argument])
        if argument in hints.roles:
            hints.roles.setdefault(hints.origin(value), hints.roles[argument])
    if op.regions and op.regions[0] and (initial := carried(op)):
        for value, argument in zip(initial, op.regions[0][0].args[-len(initial) :], strict=False):
            if argument in hints.uses and argument.type is INDEX:
                hints.note_use(value, hints.uses[argument], hints.bounds[argument])


def _blocks_in_cycles(function: Op) -> set[Block]:
    """Each block that lies between a backward branch and its target."""
    blocks = function.regions[0]
    places = {block: place for place, block in enumerate(blocks)}
    edges = ((places[to], place) for block, place in places.items() for to in block.ops[-1].successors)
    return {block for start, end in edges for block in blocks[start : end + 1]}


def _backwards(region: Region) -> Iterator[tuple[Block, Op]]:
    """The ops from last to first, each after those inside it."""
    for block in reversed(region):
        for op in reversed(block.ops):
            for inner in op.regions:
                yield from _backwards(inner)
            yield block, op


def _read_function(hints: Hints, function: Op, unread: dict[str, Op], callees: dict[str, Op]) -> None:
    """Visit each op after those that use its results, and each callee before its call."""
    hints.definitions.update((result, op) for op in function.walk() for result in op.results)
    cyclic = _blocks_in_cycles(function)
    for block, op in _backwards(function.regions[0]):
        if (name := callee_name(op.form)) and (callee := callees.get(name)):
            if unread.pop(name, None):
                _read_function(hints, callee, unread, callees)
            for value, parameter in zip(op.operands, callee.regions[0][0].args, strict=False):
                if parameter in hints.uses:
                    hints.note_use(value, hints.uses[parameter], hints.bounds[parameter])
        _note_operands(hints, op, block in cyclic)
        _pass_uses_back(hints, op)


def read_hints(program: Program, target: Program | None) -> Hints:
    """Of `target`, the compiled program, only the constants count."""
    hints = Hints()
    forms = [*program.forms, *(target.forms if target else ())]
    for kind, bits in dict.fromkeys(pair for form in forms if not form.operands for pair in literal_lanes(form)):
        hints.constants.setdefault(kind, []).append(bits)
    for type_ in dict.fromkeys(type_ for form in program.forms for type_ in (*form.operands, *form.results)):
        if isinstance(element := element_of(type_), Scalar):
            hints.elements[element] = None
        hints.vector_lengths.update(dict.fromkeys(shape_of(type_)))
    hints.rounds_to_whole = any(record_of(form).whole_numbers for form in program.forms)
    hints.computes_with_floats = any(map(_computes_with_floats, program.forms))
    callees = {path[-1]: function for path, function in functions(program.module) if path != program.entry}
    _read_function(hints, program.function, dict(callees), callees)
    return hints
