"""One record of facts for each op, so that no code has to guess from an op's name.

The records are in `dialects/`, one file for each dialect. They say nothing of syntax or of what an op computes.
"""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cache
from typing import TypedDict, Unpack

from mxfuzz.compiler.ir.attributes import IntArray
from mxfuzz.compiler.ir.ops import Form, Op, Value
from mxfuzz.compiler.ir.types import INDEX, TensorType


class Role(Enum):
    """What an operand is for."""

    DATA = auto()
    DIVISOR = auto()
    SHIFT = auto()
    SCALE = auto()
    # The value that a scaling truncation divides by its scale.
    SCALED = auto()
    # The memref that a load or store accesses. Its indices follow it.
    MEMORY = auto()
    # A position in a memref or a vector, or a vector of positions.
    INDEX = auto()
    # The size of a memref, of a view, or of the true part of a mask.
    SIZE = auto()
    # A counted loop's lower bound, upper bound and step.
    START = auto()
    BOUND = auto()
    STEP = auto()
    # What a branch or the end of a loop depends on.
    CONDITION = auto()


class Effect(Flag):
    NONE = 0
    READ = auto()
    WRITE = auto()
    ALLOCATE = auto()
    FREE = auto()
    # Aborts, waits for other threads, or runs code that is elsewhere.
    CONTROL = auto()
    ANY = READ | WRITE | ALLOCATE | FREE | CONTROL


@dataclass(frozen=True)
class OpRecord:
    """The defaults describe an op that only computes its results from its operands."""

    # Lane i of each result depends only on lane i of the vector operands, and on the scalar operands.
    elementwise: bool = False
    # An elementwise op that takes only vectors, or only scalars.
    vectors_only: bool = False
    scalars_only: bool = False
    # It has no operands, and the same result on every run and in every thread.
    constant: bool = False
    # A constant that spells out its result in the attribute `value`.
    literal: bool = False
    # Some values of its operands are undefined behaviour.
    may_trap: bool = False
    # Those of the op itself. The ops in its regions have their own.
    effects: Effect = Effect.NONE
    # By the operand's position, or by a range of positions. A negative position counts from the end.
    roles: Mapping[int | range, Role] = field(default_factory=dict)
    # The role of each group of `operandSegmentSizes`.
    segment_roles: tuple[Role, ...] = ()
    # The role of each operand of type `index` that `roles` leaves out.
    index_operands: Role = Role.DATA
    # For a loop: how many of its body's first arguments are counters. The others are values carried round the loop.
    counters: int | None = None
    terminator: bool = False
    # A terminator that ends a function.
    returns: bool = False
    # For an op that only moves lanes or their bits: which operands it moves. The others are positions.
    moves: slice | None = None
    # It copies a scalar operand to every lane.
    splat: bool = False
    # It converts its first operand to another element type.
    cast: bool = False
    # Its result is small if its second operand is, however large the first: a minimum, a remainder, a bit mask.
    clamps: bool = False
    # It rounds a float to a whole number, or treats whole numbers specially.
    whole_numbers: bool = False
    # Its result is the size of one dimension of its first operand. Its second operand says which.
    measures: bool = False
    # Its memref operands and results all have the same sizes.
    same_sizes: bool = False
    # It defines a global variable.
    is_global: bool = False
    # Its last group of operands, such as a mask, may be left out.
    optional_last_operand: bool = False
    # A `linalg` op that runs its region at each point of an iteration space.
    structured: bool = False
    # Its indexing maps follow from its name, so generic form must state them.
    has_own_maps: bool = False
    # A user's plugin declares it. Compilers are not probed for such an op.
    from_plugin: bool = False
    # It does float arithmetic on whole tensors or memrefs, with no region that shows it.
    hides_arithmetic: bool = False

    @property
    def is_access(self) -> bool:
        """Whether it loads or stores through a memref and indices."""
        return Role.MEMORY in self.roles.values()

    @property
    def is_removable(self) -> bool:
        """Whether the op itself is dead when its results are unused."""
        return not self.terminator and not self.effects & (Effect.WRITE | Effect.FREE | Effect.CONTROL)


class _Facts(TypedDict, total=False):
    elementwise: bool
    vectors_only: bool
    scalars_only: bool
    constant: bool
    literal: bool
    may_trap: bool
    effects: Effect
    roles: Mapping[int | range, Role]
    segment_roles: tuple[Role, ...]
    index_operands: Role
    counters: int
    terminator: bool
    returns: bool
    moves: slice
    splat: bool
    cast: bool
    clamps: bool
    whole_numbers: bool
    measures: bool
    same_sizes: bool
    is_global: bool
    optional_last_operand: bool
    structured: bool
    has_own_maps: bool
    hides_arithmetic: bool


# What is safe to assume of an op that has no record.
UNKNOWN = OpRecord(may_trap=True, effects=Effect.ANY)
# For `moves`.
ALL_OPERANDS = slice(None)
# Only compilers write these. Probing costs a millisecond for each op, on every start.
_OUTPUT_DIALECTS = ("llvm", "rocdl", "async")
# Only users' files and the oracles have these.
_UNGENERATED = re.compile(r"(hal|flow|mxfuzz|iree_(?!tensor_ext\.bitcast)\w+)\.")
_RECORDS: dict[str, OpRecord] = {}


def onwards(position: int) -> range:
    """For `roles`: this operand and all that follow it."""
    return range(position, 1 << 30)


def expand(pattern: str) -> Iterator[str]:
    """The names that a pattern with braces stands for."""
    if braces := re.search(r"\{([^{}]*)\}", pattern):
        for choice in braces[1].split(","):
            yield from expand(pattern[: braces.start()] + choice + pattern[braces.end() :])
    else:
        yield pattern


def op(*patterns: str, **facts: Unpack[_Facts]) -> None:
    """Record the same facts for each op named. Braces expand as in a shell: `arith.div{si,ui}`."""
    record = OpRecord(**facts)
    for name in (name for pattern in patterns for name in expand(pattern)):
        if _RECORDS.setdefault(name, record) is not record:
            raise ValueError(f"{name} has two records")


def plugin_op(name: str, elementwise: bool) -> None:
    """Record an op of a user's plugin, in place of any earlier record from a plugin."""
    _RECORDS[name] = OpRecord(elementwise=elementwise, from_plugin=True)


@cache
def records() -> Mapping[str, OpRecord]:
    """Every record, by op name."""
    package = importlib.import_module("mxfuzz.compiler.ir.dialects")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return _RECORDS


@cache
def generable_ops() -> frozenset[str]:
    """The ops that a generator may write, for each of which a compiler is probed."""
    own = (name for name, record in records().items() if not record.from_plugin and not _UNGENERATED.match(name))
    return frozenset(name for name in own if name.partition(".")[0] not in _OUTPUT_DIALECTS)


def record_of(subject: Op | Form | str) -> OpRecord:
    """The record of an op, a form or an op name. `UNKNOWN` if there is none."""
    return records().get(subject if isinstance(subject, str) else subject.name, UNKNOWN)


def roles_of(form: Form) -> tuple[Role, ...]:
    """The role of each operand."""
    roles: tuple[Role, ...] | None = form.memo.get(Role)
    if roles is None:
        record = record_of(form)
        found = [record.index_operands if type_ is INDEX else Role.DATA for type_ in form.operands]
        if record.segment_roles and isinstance(sizes := form.attrs.get("operandSegmentSizes"), IntArray):
            found = [role for role, size in zip(record.segment_roles, sizes.values, strict=True) for _ in range(size)]
        for where, role in record.roles.items():
            for position in range(len(found)):
                if position in where if isinstance(where, range) else where in (position, position - len(found)):
                    found[position] = role
        for position in range(len(found) - _carried_count(form), len(found)):
            found[position] = Role.DATA
        roles = form.memo[Role] = tuple(found)
    return roles


def _carried_count(form: Form) -> int:
    counters = record_of(form).counters
    # A counted loop returns what it carries. Any other has no operands but those that it carries.
    return 0 if counters is None else min(len(form.results if counters else form.operands), len(form.operands))


def operands_with(role: Role, user: Op) -> list[Value]:
    """The operands of `user` that have this role."""
    return [value for value, found in zip(user.operands, roles_of(user.form), strict=True) if found is role]


def carried(loop: Op) -> Sequence[Value]:
    """The first values of what a loop carries from one trip to the next. Empty for any other op."""
    return loop.operands[len(loop.operands) - _carried_count(loop.form) :]


def has_effects(outer: Op) -> bool:
    """Whether removing the op could change what a program does, even if its results are unused."""
    inner = (nested for nested in outer.walk() if not record_of(nested).terminator)
    return not _is_removable(outer) or not all(map(_is_removable, inner))


def _is_removable(subject: Op) -> bool:
    record = record_of(subject)
    # An op that writes to a memref returns a new value instead when it is given a tensor.
    on_tensors = any(isinstance(type_, TensorType) for type_ in subject.form.results)
    return record.is_removable or (on_tensors and not record.effects & (Effect.FREE | Effect.CONTROL))
