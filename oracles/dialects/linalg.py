"""One interpreter for every structured `linalg` op, on tensors and on memrefs.

In generic form each of them prints its region and states its maps, so a named op needs no rule of its own. The loops
that index every output run at once, as lanes. So do the others if each output is a plain reduction.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from mxfuzz.compiler.ir.affine import evaluate
from mxfuzz.compiler.ir.attributes import AffineVar
from mxfuzz.compiler.ir.facts import records
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.linalg import IterationSpace, iteration_space, loops_in
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.oracles.dialects.linalg_operands import MemRefOperand, Operand, TensorOperand, addresses, with_destinations
from mxfuzz.oracles.dialects.linalg_reductions import Reduction, reduction_of
from mxfuzz.oracles.dialects.tensor_bodies import Body
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import grid, in_one_buffer
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.tensors import Shape, Undefined, expanded, inside, put, take
from mxfuzz.oracles.machine.values import ANYTHING, UNBOUNDED, Array, Lanes, Unsupported, any_lane, full, of_kind

# How many points run at once, over all inputs.
_LANES_AT_ONCE = 1 << 18
# The region and the maps say all that these do.
_IN_THE_REGION_OR_MAPS = (
    *("indexing_maps", "iterator_types", "operandSegmentSizes", "permutation", "dimensions", "strides", "dilations"),
    *("cast", "kind", "fun", "doc", "library_call", "linalg.memoized_indexing_maps"),
)


class _Plan:
    """What follows from an op's maps and region alone. Operands are numbered as in the op."""

    def __init__(self, op: Op, space: IterationSpace) -> None:
        self.space, block = space, op.regions[0][0]
        self.outputs = range(space.inputs, len(space.maps))
        self.body, self.cost = Body(block), len(block.ops) + len(space.maps)
        used = {value for inner in op.walk() for value in inner.operands}
        # Up to MLIR 21, the region of `linalg.map` has no argument for its output.
        self.loaded = [operand for operand, argument in enumerate(block.args) if argument in used]
        # For each output, the loops whose every value has an element of its own.
        self.indexing = {
            output: [result.position for result in space.maps[output].results if isinstance(result, AffineVar)]
            for output in self.outputs
        }
        self.independent = [n for n in range(space.loops) if all(n in own for own in self.indexing.values())]
        self.repeating = [loop for loop in range(space.loops) if loop not in self.independent]
        self.reductions: dict[int, Reduction] = {}
        results: list[Value] = []
        for output, yielded in zip(self.outputs, block.ops[-1].operands, strict=True):
            if self._is_reduced(output) and (found := reduction_of(block, block.args[output], yielded)):
                self.reductions[output] = found
            results += self.reductions[output].parts if output in self.reductions else [yielded]
        others = (output for output in self.outputs if output not in self.reductions)
        self.is_reduction = bool(self.reductions) and all(len(set(self.indexing[n])) == space.loops for n in others)
        self.terms = Body(block, results, [found.combiner for found in self.reductions.values()])

    def _is_reduced(self, output: int) -> bool:
        lacking = set(range(self.space.loops)).difference(self.indexing[output])
        return output in self.loaded and bool(lacking) and lacking == set(self.repeating) <= self.space.reductions

    def racing(self, output: int) -> set[int]:
        """The parallel loops whose iterations all write the same element of an output."""
        used = map(loops_in, self.space.maps[output].results)
        return set(range(self.space.loops)).difference(self.space.reductions, *used)


class _Run:
    """One op on operands of known shapes."""

    def __init__(self, m: Machine, plan: _Plan, operands: list[Operand]) -> None:
        self.m, self.plan, self.operands = m, plan, operands
        self.extents: list[int] = []
        for loop in range(plan.space.loops):
            sizes = [operands[operand].shape[dim] for operand, dim in plan.space.extents_of(loop)]
            # Lowerings take the first, so a target is wrong only if it goes out of bounds.
            if m.latitude and len(set(sizes)) > 1:
                raise Undefined("a linalg op on operands whose sizes do not fit together")
            self.extents.append(sizes[0])

    def indices(self, operand: int, point: Sequence[Array]) -> list[Array]:
        return [np.atleast_1d(evaluate(result, point)) for result in self.plan.space.maps[operand].results]

    def points(self, at_once: Sequence[int]) -> Iterator[tuple[Shape, list[Array]]]:
        """Groups of points in the order of the loop nest, each with a lane for every value of the loops `at_once`."""
        lanes = tuple(self.extents[loop] for loop in at_once)
        stepped = [loop for loop in range(len(self.extents)) if loop not in at_once]
        point = dict(zip(at_once, grid(lanes), strict=True))
        for values in itertools.product(*(range(self.extents[loop]) for loop in stepped)):
            self.m.step()
            if not self.m.running().any():
                break
            point.update((loop, np.array([value])) for loop, value in zip(stepped, values, strict=True))
            yield lanes, [point[loop] for loop in range(len(self.extents))]

    def affordable(self, loops: Sequence[int], beside: int = 1) -> list[int]:
        """The innermost of these loops that fit in memory together, with `beside` points for each of theirs."""
        chosen = list(loops)
        while chosen and math.prod(self.extents[loop] for loop in chosen) * beside * self.m.batch > _LANES_AT_ONCE:
            del chosen[0]
        return chosen

    def arguments(self, point: Sequence[Array], skipped: Sequence[int] = ()) -> list[Lanes]:
        """An operand that the body does not use is not read."""
        return [
            self.operands[operand].load(self.m, self.indices(operand, point))
            if operand in self.plan.loaded and operand not in skipped
            else full(0, 8)
            for operand in range(len(self.plan.body.arguments))
        ]

    def run(self) -> None:
        plan, m = self.plan, self.m
        if math.prod(self.extents) > LIMITS.linalg_points:
            raise Unsupported(f"a linalg op with more than the limit of {LIMITS.linalg_points} iterations")
        m.tensor_work += math.prod(self.extents) * plan.cost
        self._forget_unwritten()
        if 0 in self.extents:
            return
        overlap = self._overlap()
        if m.latitude:
            m.undefined_if(overlap, "a linalg op whose output overlaps another operand")
        writes_memory = any(isinstance(self.operands[output], MemRefOperand) for output in plan.outputs)
        if not plan.body.takes_many_points or m.running(overlap).any() or (writes_memory and plan.body.reads_memory):
            self._in_order([])
        elif plan.is_reduction:
            self._reduce()
        else:
            self._in_order(self.affordable(plan.independent))

    def _forget_unwritten(self) -> None:
        """Passes take an output that the body does not read for dead, even where the op leaves part of it alone."""
        for output in self.plan.outputs if self.m.latitude else ():
            if isinstance(operand := self.operands[output], TensorOperand) and output not in self.plan.loaded:
                covered = len(set(self.plan.indexing[output])) == len(operand.shape) and 0 not in self.extents
                operand.value = self.m.allow(operand.value, np.full(1, not covered))

    def _overlap(self) -> Array:
        """The inputs on which an output shares memory with another output, or with an input at other places."""
        found = np.zeros(1, bool)
        accessed = sorted({*self.plan.loaded, *self.plan.outputs})
        for first, second in itertools.combinations(accessed, 2):
            a, b = self.operands[first], self.operands[second]
            if second not in self.plan.outputs or not isinstance(a, MemRefOperand) or not isinstance(b, MemRefOperand):
                continue
            if not self.m.running(in_one_buffer(of_kind(Lanes, a.view.aligned), of_kind(Lanes, b.view.aligned))).any():
                continue
            point = grid(self.extents)
            x, y = addresses(a, self.indices(first, point)), addresses(b, self.indices(second, point))
            repeats = any(self.extents[n] > 1 for n in range(len(self.extents)) if n not in self.plan.indexing[second])
            entries = np.arange(batch := max(x.shape[-1], y.shape[-1]))
            meet = any_lane(np.isin(x * batch + entries, y * batch + entries))
            found = found | meet & (any_lane(x != y) | repeats | (first in self.plan.outputs))
        return found

    def _in_order(self, at_once: Sequence[int]) -> None:
        plan, m = self.plan, self.m
        races = {n: _Race(self.operands[n].shape) for n in plan.outputs if self._count_long(plan.racing(n))}
        # Tiling and interchange keep the order of one loop, but not that of several.
        reordered = self._count_long(plan.space.reductions) > 1
        for lanes, point in self.points(at_once):
            results = plan.body.run(m, lanes, self.arguments(point), point)
            for output, value in zip(plan.outputs, results, strict=True):
                indices = self.indices(output, point)
                if output in races:
                    races[output].note(m, indices, value)
                self.operands[output].store(m, indices, value)
        for output in plan.outputs if reordered and m.latitude else ():
            for _, point in self.points(range(len(self.extents))) if self._is_accumulated(output) else ():
                indices, operand = self.indices(output, point), self.operands[output]
                operand.store(m, indices, operand.load(m, indices).mark(np.ones(1, bool), UNBOUNDED))

    def _is_accumulated(self, output: int) -> bool:
        return self._count_long(self.plan.space.reductions.difference(self.plan.indexing[output])) > 0

    def _count_long(self, loops: frozenset[int] | set[int]) -> int:
        return sum(self.extents[loop] > 1 for loop in loops)

    def _reduce(self) -> None:
        plan, m = self.plan, self.m
        count = math.prod(self.extents[loop] for loop in plan.repeating)
        kept = self.affordable(plan.independent, count)
        first = (0,) * len(plan.repeating)
        for lanes, point in self.points([*plan.repeating, *kept]):
            outer = lanes[len(first) :]
            results = iter(plan.terms.run(m, lanes, self.arguments(point, list(plan.reductions)), point))
            for output in plan.outputs:
                operand = self.operands[output]
                if not (reduction := plan.reductions.get(output)):
                    operand.store(m, self.indices(output, point), next(results))
                    continue
                indices = self.indices(output, [index[first] if index.ndim > 1 else index for index in point])
                parts = [next(results).move(lambda a: a.reshape(count, *outer, -1)) for _ in reduction.parts]  # noqa: B023
                operand.store(m, indices, reduction.run(m, expanded(operand.load(m, indices), outer), parts))


class _Race:
    """Finds iterations of a parallel loop that write different values to one element. Equal ones are harmless."""

    def __init__(self, shape: Shape) -> None:
        self.last = full(0, 64, shape, ANYTHING)

    def note(self, m: Machine, indices: Sequence[Array], value: Lanes) -> None:
        old, new = take(self.last, indices), Lanes(value.bits.astype(np.uint64), value.marks)
        differs = (old.bits != new.bits) & ~old.marked(ANYTHING) & ~new.marked(ANYTHING)
        m.undefined_if(differs, "a race: iterations of a parallel linalg loop write different values to one element")
        self.last = put(self.last, indices, new, inside(indices, self.last.bits.shape[:-1]))


@meaning(*(name for name, record in records().items() if record.structured))
def structured(spec: Spec) -> Kernel:
    if (space := iteration_space(spec.form)) is None:
        raise Unsupported(f"{spec.name} without indexing maps that fit its operands")
    spec.ignore(*_IN_THE_REGION_OR_MAPS)

    def compute(m: Machine, operands: list[Operand], _: list[int]) -> None:
        if (_Plan, m.op) not in m.state:
            m.state[_Plan, m.op] = _Plan(m.op, space)
        _Run(m, m.state[_Plan, m.op], operands).run()

    return with_destinations(spec, slice(space.inputs, None), compute)
