"""Single elements of the results of a structured op or a `tensor.pad`, for `oracles.dialects.on_demand`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.affine import evaluate
from mxfuzz.compiler.ir.attributes import AffineVar
from mxfuzz.compiler.ir.linalg import IterationSpace
from mxfuzz.compiler.ir.ops import Block, Op, Value
from mxfuzz.oracles.dialects.linalg_reductions import reduction_of
from mxfuzz.oracles.dialects.tensor_bodies import Body
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.lazy import LazyTensor, lanes_of, require_affordable
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.tensors import Shape, Undefined, expanded, inside
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Unsupported, full

RunBody = Callable[[Shape, Sequence[Lanes], Sequence[Array]], list[Lanes]]


def deferred(m: Machine, block: Block, results: Sequence[Value]) -> tuple[RunBody, set[Value]]:
    """A function that computes `results` of the block later, and the values that they depend on.

    It keeps the values from outside the block as they are now.
    """
    needed, unneeded = set(results), []
    for op in reversed(block.ops[:-1]):
        if needed.isdisjoint(op.results):
            unneeded.append(op)
        else:
            needed.update(value for user in (op, *op.walk()) for value in user.operands)
    body, outer = Body(block, results, unneeded), {value: m.values[value] for value in needed if value in m.values}
    if not body.takes_many_points:
        raise Unsupported(f"a {m.op.name} past the limits whose body is not elementwise")

    def run(lanes: Shape, arguments: Sequence[Lanes], indices: Sequence[Array]) -> list[Lanes]:
        current, m.values = m.values, dict(outer)
        found = body.run(m, lanes, arguments, indices)
        m.values = current
        return found

    return run, needed


def _extents(m: Machine, space: IterationSpace, operands: Sequence[LazyTensor]) -> list[int]:
    sizes = [[operands[at].shape[dim] for at, dim in space.extents_of(loop)] for loop in range(space.loops)]
    extents = [own[0] for own in sizes]
    if m.latitude:
        last = [extent - 1 for extent in extents]
        reached = (
            zip(map_.results, operand.shape, strict=True) for map_, operand in zip(space.maps, operands, strict=True)
        )
        fits = all(0 <= evaluate(index, last) < size for index, size in itertools.chain(*reached))
        if not fits or any(len(set(own)) > 1 for own in sizes):
            raise Undefined("a linalg op on operands that are empty, or whose sizes do not fit together")
    return extents


def _output(m: Machine, op: Op, space: IterationSpace, operands: Sequence[LazyTensor], output: int) -> LazyTensor:
    block, extents, results = op.regions[0][0], _extents(m, space, operands), space.maps[output].results
    kept = [result.position for result in results if isinstance(result, AffineVar)]
    yielded = block.ops[-1].operands[output - space.inputs]
    others = [loop for loop in range(space.loops) if loop not in kept]
    sizes = [extents[loop] for loop in others]
    reduction = reduction_of(block, block.args[output], yielded) if math.prod(sizes) != 1 else None
    run, needed = deferred(m, block, reduction.parts if reduction else [yielded])
    reads_results = not needed.isdisjoint(block.args[space.inputs :])
    is_plain = math.prod(sizes) == 1 or (reduction and not reads_results and set(others) <= space.reductions)
    if len(set(kept)) != len(results) or not is_plain:
        raise Unsupported("a linalg op past the limits that is neither elementwise nor a plain reduction")

    def compute(indices: Sequence[Array]) -> Lanes:
        outer = lanes_of(indices)
        require_affordable(m, lanes := (*sizes, *outer))
        repeating = (index.reshape(*index.shape[:-1], *[1] * len(outer), 1) for index in grid(sizes))
        by_loop = dict(zip([*kept, *others], [*indices, *repeating], strict=True))
        point = [by_loop[loop] for loop in range(space.loops)]
        arguments = []
        for argument, operand, map_ in zip(block.args, operands, space.maps, strict=False):
            at = [np.atleast_1d(evaluate(index, point)) for index in map_.results] if argument in needed else None
            arguments.append(full(0, 8) if at is None else operand.at(m, at).mark(~inside(at, operand.shape), POISON))
        parts = [part.move(lambda a: a.reshape(math.prod(sizes), *outer, -1)) for part in run(lanes, arguments, point)]
        if not reduction:
            return parts[0].move(lambda a: a[0])
        return reduction.run(m, expanded(operands[output].at(m, indices), outer), parts)

    return LazyTensor(operands[output].shape, compute)


def structured(m: Machine, space: IterationSpace, operands: Sequence[LazyTensor]) -> list[LazyTensor]:
    return [_output(m, m.op, space, operands, output) for output in range(space.inputs, len(operands))]
