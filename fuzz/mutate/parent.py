"""The program that is being mutated, and what a mutation may draw from."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from mxfuzz.compiler.ir.facts import UNKNOWN, has_effects, record_of
from mxfuzz.compiler.ir.ops import Block, Op, Program, Value
from mxfuzz.compiler.ir.types import Scalar, TensorType, Type, VectorType, element_of
from mxfuzz.fuzz.common.structured import has_fixed_body
from mxfuzz.fuzz.generators.draft import Draft, Skip
from mxfuzz.fuzz.generators.profile import Rule
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, is_valid
from mxfuzz.oracles.readings import Semantics

T = TypeVar("T")

# The first three need a body that is associative and commutative, which no verifier checks. The last holds one op.
_FIXED_REGIONS = ("scf.reduce", "gpu.all_reduce", "iree_linalg_ext.scan", "vector.mask")
_SEMANTICS = Semantics()


@dataclass(frozen=True)
class Material:
    """What mutations draw from."""

    rng: random.Random
    features: frozenset[str]
    # The element types that a mutant may gain.
    elements: Sequence[Scalar]
    # Generator rules that need nothing but an earlier value.
    rules: Sequence[Rule] = ()
    # The programs to take ops from.
    donors: Sequence[Program] = ()


class Use(NamedTuple):
    """One operand of an op."""

    op: Op
    position: int

    @property
    def value(self) -> Value:
        return self.op.operands[self.position]


def is_data(type_: Type) -> bool:
    """Whether a constant can have this type."""
    is_value = isinstance(type_, Scalar | VectorType) or (isinstance(type_, TensorType) and type_.is_static)
    return is_value and isinstance(element_of(type_), Scalar)


def _places(outer: Op) -> Iterator[tuple[Op, tuple[Block, Op]]]:
    for block in (block for region in outer.regions for block in region):
        for op in block.ops:
            yield op, (block, outer)
            if op.regions and not (has_fixed_body(op) or op.name in _FIXED_REGIONS or record_of(op) is UNKNOWN):
                yield from _places(op)


class Parent:
    """A program to mutate. Only the ops of its entry function are edited."""

    def __init__(self, program: Program, material: Material) -> None:
        self.program, self.material, self.rng = program, material, material.rng
        self.failing = FailingProgram(program, None, _SEMANTICS)
        # For each op that may be edited: its block, and the op around that.
        self.places = dict(_places(program.function))

    def pick(self, options: Sequence[T]) -> T:
        if not options:
            raise Skip
        return self.rng.choice(options)

    def op(self, fits: Callable[[Op], object]) -> Op:
        return self.pick([op for op in self.places if fits(op)])

    def use(self, fits: Callable[[Use], bool] = lambda use: True) -> Use:
        """An operand that is data, and not a buffer or a handle."""
        uses = (Use(op, at) for op in self.places for at, type_ in enumerate(op.form.operands) if is_data(type_))
        return self.pick(list(filter(fits, uses)))

    def visible_at(self, op: Op) -> list[Value]:
        """Values that dominate the op."""
        found: list[Value] = []
        while op in self.places:
            block, outer = self.places[op]
            found += [*block.args, *(value for other in block.ops[: block.ops.index(op)] for value in other.results)]
            op = outer
        return found

    def draft(self, types: Sequence[Scalar] = ()) -> Draft:
        """For new ops and arguments, which `rewired` puts in place."""
        return Draft(self.rng, self.material.features, types)

    def rewired(self, use: Use, value: Value, draft: Draft | None = None) -> Edit:
        """An edit in which the use takes `value`, with the draft's ops just before it."""
        edit = Edit(self.failing)
        user = edit.ops[use.op]
        user.operands = [edit.value(value) if at == use.position else old for at, old in enumerate(user.operands)]
        if draft:
            self.insert(edit, draft, use.op)
        return edit

    def insert(self, edit: Edit, draft: Draft, before: Op) -> None:
        for op in (inner for new in draft.entry.ops for inner in (new, *new.walk())):
            op.operands = list(map(edit.value, op.operands))
        edit.body.args += draft.entry.args
        edit.splice(before, [*draft.entry.ops, edit.ops[before]])

    @cached_property
    def _is_dispatch(self) -> bool:
        """A dispatch has no arguments and no results, and must gain none."""
        return not self.program.body.args and any(form.name.startswith("hal.") for form in self.program.forms)

    @property
    def may_return(self) -> bool:
        """Whether the function may gain results."""
        function = self.program.function
        return len(function.regions[0]) == 1 and function.name != "gpu.func" and not self._is_dispatch

    @cached_property
    def _is_valid(self) -> bool:
        return is_valid(self.program)

    def finish(self, edit: Edit) -> Program | None:
        """The edited program. It returns the results that nothing uses, so that a fault in them shows."""
        if self._is_dispatch and edit.body.args:
            return None
        if self.may_return:
            used = {value for op in edit.function.walk() for value in op.operands}
            dead = [op for op in edit.body.ops[:-1] if op.operands and used.isdisjoint(op.results)]
            results = [value for op in dead if not has_effects(op) for value in op.results]
            shown = [value for value in results if isinstance(value.type, Scalar | VectorType | TensorType)]
            edit.returning([*edit.body.ops[-1].operands, *shown])
        # A newer compiler takes programs that our verifier does not.
        found = edit.finish(verifies=self._is_valid)
        if found and found.program.function.attrs["function_type"] is self.program.function.attrs["function_type"]:
            # The reducer drops the attributes of arguments, which passes may need.
            found.program.function.form = self.program.function.form
        return found.program if found else None
