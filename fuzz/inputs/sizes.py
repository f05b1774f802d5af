"""Choose the dynamic sizes and the trip counts of a batch of inputs.

A dimension is a group of sizes that the program needs to be equal: axes of memref and tensor arguments, and arguments
that count a loop's trips or the elements of an allocation or tensor. A batch gives each dimension one size.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from mxfuzz.compiler.ir.facts import Effect, Role, operands_with, record_of, roles_of
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op, Program, Value
from mxfuzz.compiler.ir.types import FloatType, MemRefType, TensorType, element_of
from mxfuzz.fuzz.inputs.enumeration import parameter
from mxfuzz.fuzz.inputs.hints import Axis, Hints, IntegerUse
from mxfuzz.fuzz.inputs.shapes import Demand, Formula, ShapeDemands, Size, unknowns_in, value_of
from mxfuzz.fuzz.inputs.thresholds import attribute_numbers, sizes_to_try

# Generated programs are defined from a size of 4.
_USUAL = range(4, 13)
_USUAL_VOLUME = 2048
# The other dimensions, while one is large.
_SMALL = (2, 3, 2, 1)
# A single batch keeps to sizes up to this, as a campaign runs one for every program.
_LARGEST_ALONE = 40
# Each input has its own trip count, so one batch up to each of these covers all the counts below.
_COUNT_STAGES = (40, 300, 2100, LIMITS.steps)

# How far from its wished size a dimension is moved to meet a demand, and how often all demands are gone through.
_FARTHEST_MOVE, _ROUNDS = 64, 4

# What a size is computed from: an axis, an argument, or a constant.
_Term: TypeAlias = Axis | Value | int


@dataclass(frozen=True)
class Sizes:
    """The sizes of one batch."""

    # Of each argument.
    shapes: tuple[tuple[int, ...], ...]
    # The largest value of each argument that is a count, and smaller values that are worth trying.
    counts: Mapping[Value, int] = field(default_factory=dict)
    thresholds: Sequence[int] = ()
    # Whether the arguments that a loop's condition compares take any value instead.
    free_conditions: bool = False
    # In the largest argument or dynamic allocation.
    elements: int = 1

    @property
    def is_empty(self) -> bool:
        return any(0 in shape for shape in self.shapes) or 0 in self.counts.values()


class Dimensions:
    """The dimensions of a program, and the batches of sizes to try. Raises `Unsupported`."""

    def __init__(self, program: Program, target: Program | None, hints: Hints) -> None:
        self.program, self.target, self.hints = program, target, hints
        self.declared = {argument: parameter(argument.type)[0] for argument in program.body.args}
        self.axes = [Axis(arg, at) for arg, shape in self.declared.items() for at, n in enumerate(shape) if n is None]
        self.counts = [
            arg
            for arg in self.declared
            if hints.uses.get(arg, IntegerUse.INDEX).is_count and not isinstance(element_of(arg.type), FloatType)
        ]
        terms: list[_Term] = [*self.axes, *self.counts]
        self._leaders = {term: term for term in terms}
        # The constant that a dimension is used together with.
        self._pinned: dict[_Term, int] = {}
        self._loops: dict[Value, Op] = {}
        self._demands: list[Demand] = []
        self._volumes: list[Size] = []
        if self._leaders:
            self._join_by_shape()
            self._join_by_use()
            self._join_by_position()
        self.dimensions = list(dict.fromkeys(self._leaders.values()))

    def _axis(self, memref: Value, number: int) -> list[_Term]:
        """One axis of a memref, if that is an argument or a cast of one."""
        while (op := self.hints.definitions.get(memref)) and record_of(op).same_sizes:
            memref = op.operands[0]
        shape = self.declared.get(memref, ())
        if not 0 <= number < len(shape):
            return []
        size = shape[number]
        return [Axis(memref, number) if size is None else size]

    def _leaves(self, value: Value) -> list[Value]:
        """The arguments, loop counters, sizes and loaded values that an integer is computed from."""
        reached, pending = {value: None}, [value]
        leaves = []
        while pending:
            op = self.hints.definitions.get(value := pending.pop())
            if op is None or op.regions or record_of(op).measures or record_of(op).effects:
                leaves.append(value)
            else:
                pending += [operand for operand in op.operands if operand not in reached]
                reached.update(dict.fromkeys(op.operands))
        return leaves

    def _terms(self, value: Value) -> list[_Term]:
        terms: list[_Term] = []
        for leaf in self._leaves(value):
            op = self.hints.definitions.get(leaf)
            if leaf in self._loops:
                terms += self._upper_bound(self._loops[leaf])
            elif op and record_of(op).measures and (number := self.hints.literal(op.operands[1])) is not None:
                terms += self._axis(op.operands[0], number)
            elif leaf in self._leaders:
                terms.append(leaf)
        return list(dict.fromkeys(terms))

    def _upper_bound(self, loop: Op) -> list[_Term]:
        bounds = operands_with(Role.BOUND, loop)
        constants = [number for bound in bounds if (number := self.hints.literal(bound)) is not None]
        if len(constants) == len(bounds):
            return [max(constants or attribute_numbers(loop.form), default=0)]
        return list(dict.fromkeys(term for bound in bounds for term in self._terms(bound)))

    def _join(self, first: _Term, second: _Term) -> None:
        if isinstance(first, int) or isinstance(second, int):
            constant, other = (first, second) if isinstance(first, int) else (second, first)
            if isinstance(constant, int) and isinstance(other, Axis):
                self._pinned[other] = max(constant, self._pinned.get(other, 0))
            return
        kept, dropped = self._leaders[first], self._leaders[second]
        self._leaders = {term: kept if leader == dropped else leader for term, leader in self._leaders.items()}

    def _join_by_shape(self) -> None:
        """Join the sizes that ops need to be equal, and keep their other demands for `_meeting_demands`."""
        found = ShapeDemands(self.program, self.hints, self.counts)
        self._volumes = found.volumes
        for demand in found.demands:
            large, small, exact = demand
            if exact and not isinstance(large, int | Formula) and not isinstance(small, int | Formula):
                self._join(large, small)
            else:
                self._demands.append(demand)

    def _value(self, size: Size, chosen: Mapping[_Term, int]) -> int:
        return value_of(size, lambda unknown: chosen[self._leaders[unknown]])

    def _holds(self, demand: Demand, chosen: Mapping[_Term, int]) -> bool:
        excess = self._value(demand.large, chosen) - self._value(demand.small, chosen)
        return excess == 0 if demand.exact else excess >= 0

    def _moves(self, demand: Demand, chosen: Mapping[_Term, int]) -> Iterator[dict[_Term, int]]:
        """Changes of one dimension that may meet a demand, the most natural first."""
        for side, other in (demand[:2], demand[1::-1]):
            if not isinstance(side, int | Formula) and (size := self._value(other, chosen)) >= 0:
                yield {self._leaders[side]: size}
        dimensions = dict.fromkeys(self._leaders[unknown] for side in demand[:2] for unknown in unknowns_in(side))
        for distance in range(1, _FARTHEST_MOVE):
            for dimension in dimensions:
                sizes = (chosen[dimension] + distance, min(chosen[dimension], _FARTHEST_MOVE) - distance)
                yield from ({dimension: size} for size in sizes if size > 0)

    def _meeting_demands(self, wished: Mapping[_Term, int]) -> Mapping[_Term, int]:
        """Sizes near those wished for, on which the shapes fit. Where none are found, the source is undefined."""
        chosen = dict(wished)
        for _ in range(_ROUNDS):
            for at, demand in enumerate(self._demands):
                if not self._holds(demand, chosen):
                    moves = (chosen | move for move in self._moves(demand, chosen))
                    met = list(itertools.islice((sizes for sizes in moves if self._holds(demand, sizes)), 8))
                    # Prefer a move that keeps the earlier demands met.
                    earlier = self._demands[:at]
                    chosen = min(met, key=lambda s: sum(not self._holds(d, s) for d in earlier), default=chosen)
        return chosen

    def _join_by_use(self) -> None:
        """An axis equals the bound of the loop that walks it, and the axis that it is copied to."""
        for op in self.program.function.walk():
            record = record_of(op)
            memrefs = [value for value in op.operands if isinstance(value.type, MemRefType | TensorType)]
            if record.counters and op.regions[0]:
                self._loops.update(dict.fromkeys(op.regions[0][0].args[: record.counters], op))
            elif record.same_sizes and len(memrefs) == 2:
                for number in range(len(getattr(memrefs[0].type, "shape", ()))):
                    if len(pair := [*self._axis(memrefs[0], number), *self._axis(memrefs[1], number)]) == 2:
                        self._join(*pair)
            elif memrefs and (record.effects or op.name in ("tensor.extract", "tensor.insert")):
                for number, index in enumerate(operands_with(Role.INDEX, op)):
                    if len(terms := self._terms(index)) == 1 and (axis := self._axis(memrefs[0], number)):
                        self._join(terms[0], axis[0])

    def _join_by_position(self) -> None:
        """An axis that nothing ties to another equals the first at the same distance from the last dimension."""
        first: dict[int, Axis] = {}
        constrained = {
            u for size in (*self._volumes, *(s for d in self._demands for s in d[:2])) for u in unknowns_in(size)
        }
        lone = [
            a
            for a in self.axes
            if a not in constrained and sum(self._leaders[b] == self._leaders[a] for b in self.axes) == 1
        ]
        for axis in sorted(self.axes, key=lone.__contains__):
            other = first.setdefault(len(self.declared[axis.memref]) - axis.number, axis)
            if axis in lone and axis not in self._pinned:
                self._join(other, axis)

    def _step(self, loop: Op) -> int:
        steps = [self.hints.literal(step) or 1 for step in operands_with(Role.STEP, loop)]
        return max(1, *steps, getattr(loop.attrs.get("step"), "signed", 1))

    def _trips(self, loop: Op, chosen: Mapping[_Term, int]) -> int:
        limits = (*operands_with(Role.START, loop), *operands_with(Role.BOUND, loop))
        outer = [self._step(self._loops[leaf]) for v in limits for leaf in self._leaves(v) if leaf in self._loops]
        if (tile := max(outer, default=1)) > 1:
            return tile
        terms = self._upper_bound(loop) if record_of(loop).counters else []
        sizes = [term if isinstance(term, int) else chosen[self._leaders[term]] for term in terms]
        return -(-max(sizes or chosen.values()) // self._step(loop))

    def _steps(self, outer: Op, chosen: Mapping[_Term, int]) -> int:
        """An estimate of the loop trips in one run of an op."""
        inner = sum(self._steps(op, chosen) for op in outer.children() if op.regions)
        return inner if record_of(outer).counters is None else max(self._trips(outer, chosen), 0) * (1 + inner)

    def _sizes(self, chosen: Mapping[_Term, int], roomy: Collection[Value] = (), free: bool = False) -> Sizes:
        """The arguments in `roomy` get more than their dimension's size, as the input of a convolution needs."""

        chosen = self._meeting_demands(chosen)

        def size(axis: Axis) -> int:
            number = chosen[self._leaders[axis]]
            return 2 * number + 7 if axis.memref in roomy else number

        shapes = tuple(
            tuple(size(Axis(argument, at)) if n is None else n for at, n in enumerate(shape))
            for argument, shape in self.declared.items()
        )
        counts = {argument: chosen[self._leaders[argument]] for argument in self.counts}
        largest = max(chosen.values(), default=1)
        allocated = (
            math.prod(largest if n is None else n for n in type_.shape)
            for form in (self.program.forms if chosen else ())
            for type_ in form.results
            if isinstance(type_, MemRefType) and record_of(form).effects & Effect.ALLOCATE
        )
        elements = max([1, *map(math.prod, shapes), *allocated, self._volume(chosen)])
        return Sizes(shapes, counts, self.thresholds if counts else (), free, elements)

    def _volume(self, chosen: Mapping[_Term, int]) -> int:
        """The most elements of a tensor, or points of a structured op. Each is a loop trip once it is lowered."""
        return max((self._value(size, chosen) for size in self._volumes if not isinstance(size, int)), default=0)

    def _fits(self, chosen: Mapping[_Term, int], roomy: Collection[Value] = ()) -> bool:
        steps = self._steps(self.program.function, chosen) + self._volume(self._meeting_demands(chosen))
        return steps <= LIMITS.steps and self._sizes(chosen, roomy).elements <= LIMITS.memref_elements

    def _with_pinned(self, chosen: dict[_Term, int]) -> dict[_Term, int]:
        pinned = {self._leaders[axis]: size for axis, size in sorted(self._pinned.items(), key=lambda item: item[1])}
        return chosen | pinned if pinned and self._fits(chosen | pinned) else chosen

    def _usual(self, rng: random.Random) -> dict[_Term, int]:
        sizes = rng.sample(_USUAL, len(_USUAL)) if self.dimensions else []
        chosen = {dimension: sizes[at % len(sizes)] for at, dimension in enumerate(self.dimensions)}
        # A convolution has seven loops.
        while self._volume(self._meeting_demands(chosen)) > _USUAL_VOLUME and max(chosen.values()) > 2:
            chosen = {dimension: max(2, size * 3 // 4) for dimension, size in chosen.items()}
        return self._with_pinned(chosen)

    @cached_property
    def thresholds(self) -> list[int]:
        return sizes_to_try(self.program, self.target)

    def usual(self, seed: int) -> Sizes:
        """Small sizes, a different one for each dimension."""
        return self._sizes(self._usual(random.Random(seed)))

    def near(self, wished: Sequence[int]) -> Sizes:
        """The dimensions take these sizes in turn, or the nearest on which the shapes fit."""
        return self._sizes(dict(zip(self.dimensions, itertools.cycle(wished), strict=False)))

    def drawn(self, seed: int) -> Sizes:
        """For a program that gets only one batch: the usual sizes, or on one seed in four one size at a threshold."""
        if not self.dimensions:
            return self._sizes({})
        rng = random.Random(seed)
        chosen = self._usual(rng)
        if seed and rng.random() < 0.25:
            near = [size for size in self.thresholds if _USUAL.start <= size <= _LARGEST_ALONE]
            size = rng.choice(near if near and rng.random() < 0.8 else (0, 1))
            changed = chosen | {rng.choice(self.dimensions): size}
            chosen = changed if self._fits(changed) else chosen
        return self._sizes(chosen)

    def _may_be_roomy(self, argument: Value) -> bool:
        """Whether the program indexes it, or a view or slice of it, in a way that the demands may not cover."""
        return isinstance(argument.type, MemRefType) or any(
            Role.INDEX in roles_of(op.form) and not record_of(op).measures for op in self.program.module.walk()
        )

    def roomy_choices(self) -> list[tuple[Value, ...]]:
        """Sets of memrefs to make larger than the others: none, each alone, and all but each."""
        memrefs = list(dict.fromkeys(axis.memref for axis in self.axes if self._may_be_roomy(axis.memref)))
        others = (tuple(other for other in memrefs if other is not memref) for memref in memrefs)
        several = len(memrefs) + len(self.counts) > 1
        return list(dict.fromkeys([(), *zip(memrefs, strict=True), *others])) if several else [()]

    def equal(self, roomy: Collection[Value]) -> Sizes:
        """One usual size for all dimensions."""
        options = [dict.fromkeys(self.dimensions, size) for size in (_USUAL[2], 3, 2)]
        chosen = next(
            (one for one in options if self._volume(self._meeting_demands(one)) <= _USUAL_VOLUME), options[-1]
        )
        return self._sizes(self._with_pinned(chosen), roomy)

    def at_thresholds(self, roomy: Collection[Value]) -> Iterator[Sizes]:
        """Each threshold in all dimensions at once, and in each alone. It leaves out what is past the limits."""
        small = {dimension: _SMALL[at % len(_SMALL)] for at, dimension in enumerate(self.dimensions)}
        small = self._with_pinned(small)
        groups = [self.dimensions, *([d] for d in self.dimensions if len(self.dimensions) > 1)] if small else []

        def fits(group: list[_Term], size: int) -> bool:
            return self._fits(small | dict.fromkeys(group, size), roomy)

        if self.axes:
            plan = ((group, size) for size in self.thresholds for group in groups if fits(group, size))
        else:
            stages = (
                (number, max((n for n in self.thresholds if n <= stage and fits(group, n)), default=0))
                for stage in _COUNT_STAGES
                for number, group in enumerate(groups)
            )
            plan = ((groups[number], size) for number, size in dict.fromkeys(stages))
        for group, size in plan:
            yield self._sizes(small | dict.fromkeys(group, size), roomy)

    def with_free_conditions(self) -> Sizes | None:
        """A loop's condition may compare data, which takes any value. `None` if no condition has an argument."""
        if any(self.hints.uses[argument] is IntegerUse.CONDITION for argument in self.counts):
            return self._sizes(self._usual(random.Random(0)), free=True)
        return None
