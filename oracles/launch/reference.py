"""What the source of a whole kernel computes on one input.

It runs like any other source, except for its float contractions. Matrix cores may compute those, so they get the
latitude of `amd.products`. That also makes each one matrix product, where the usual meaning would visit every point.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.affine import evaluate
from mxfuzz.compiler.ir.attributes import UNIT, AffineVar
from mxfuzz.compiler.ir.builder import clone
from mxfuzz.compiler.ir.linalg import IterationSpace, iteration_space, loops_in
from mxfuzz.compiler.ir.ops import Block, Form, Op, Program, Value
from mxfuzz.compiler.ir.types import Scalar, element_of
from mxfuzz.oracles.amd.products import Factor, float_products
from mxfuzz.oracles.dialects.linalg_operands import Operand, load_all, with_destinations
from mxfuzz.oracles.dialects.linalg_reductions import reduction_of
from mxfuzz.oracles.dialects.tensor_bodies import Body
from mxfuzz.oracles.execute import signature
from mxfuzz.oracles.launch.host import Tensor
from mxfuzz.oracles.machine.control import Machine, NoInputLeft
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.registry import Kernel, Spec, format_of, overload
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.tensors import Undefined, as_type, elements_of, expanded, require_size, sizes_of
from mxfuzz.oracles.machine.values import UNBOUNDED, Array, full, resized

# Marks the ops that have the meaning below.
_CONTRACTION = "fuzz.contraction"


class _Side(NamedTuple):
    """One factor of the product: the ops that compute it, and the operands and loops that it depends on."""

    value: Value
    body: Body
    operands: list[int]
    loops: set[int]


def _side(block: Block, space: IterationSpace, value: Value) -> _Side | None:
    needed, left_out = {value}, []
    for op in reversed(block.ops[:-1]):
        if needed.isdisjoint(op.results):
            left_out.append(op)
        elif op.name == "linalg.index":
            return None
        else:
            needed.update(op.operands)
    body, operands = (
        Body(block, [value], left_out),
        [at for at, argument in enumerate(block.args) if argument in needed],
    )
    loops = set().union(*(loops_in(result) for operand in operands for result in space.maps[operand].results))
    return _Side(value, body, operands, loops) if body.takes_many_points and not body.reads_memory else None


def _factors(op: Op) -> tuple[IterationSpace, _Side, _Side] | None:
    """`None` unless the op adds products of two floats to each element of one tensor."""
    space = iteration_space(op.form) if op.regions and len(op.results) == 1 else None
    if space is None or not space.reductions or len(space.maps) != space.inputs + 1:
        return None
    block, output = op.regions[0][0], space.maps[-1].results
    parallel = [AffineVar("d", loop) for loop in range(space.loops) if loop not in space.reductions]
    found = reduction_of(block, block.args[-1], block.ops[-1].operands[0])
    if not found or found.combiner.name != "arith.addf" or len(found.parts) != 3:
        return None
    a, b = (_side(block, space, value) for value in found.parts[1:])
    return (space, a, b) if a and b and len(output) == len(parallel) and set(output) == set(parallel) else None


def is_contraction(op: Op) -> bool:
    return _factors(op) is not None


@overload(lambda form: _CONTRACTION in form.attrs)
def _contraction(spec: Spec) -> Kernel:
    spec.ignore(*spec.unread)
    fmt = format_of(spec.result)

    def compute(m: Machine, operands: list[Operand], _: list[int]) -> None:
        found = _factors(m.op)
        assert found
        space, a, b = found
        sizes = [{operands[at].shape[dim] for at, dim in space.extents_of(loop)} for loop in range(space.loops)]
        if any(len(options) > 1 for options in sizes):
            raise Undefined("a linalg op on operands whose sizes do not fit together")
        extents = [min(options) for options in sizes]
        if 0 in extents:
            return
        output = [result.position for result in space.maps[-1].results if isinstance(result, AffineVar)]
        batch = [loop for loop in output if loop in a.loops and loop in b.loops]
        rows = [loop for loop in output if loop not in b.loops]
        columns = [loop for loop in output if loop not in (*batch, *rows)]

        def flat(*groups: Sequence[int]) -> list[int]:
            return [math.prod(extents[loop] for loop in group) for group in groups]

        def factor(side: _Side, own: list[int]) -> Factor:
            loops = [*batch, *own, *sorted(space.reductions)]
            lanes = tuple(extents[loop] for loop in loops)
            require_size(m, flat(own, sorted(space.reductions)))
            axes = dict(zip(loops, grid(lanes), strict=True))
            point = [axes.get(loop, np.zeros(1, np.int64)) for loop in range(space.loops)]
            arguments = [full(0, 8)] * len(operands)
            for at in side.operands:
                indices = [np.atleast_1d(evaluate(result, point)) for result in space.maps[at].results]
                arguments[at] = operands[at].load(m, indices)
            (value,) = side.body.run(m, lanes, arguments, point)
            return Factor.of(value.move(lambda x: x.reshape(*flat(batch, own), -1)), fmt, latitude=True)

        order = [output.index(loop) for loop in (*batch, *rows, *columns)]
        start = expanded(load_all(m, operands[-1]), operands[-1].shape)
        start = start.move(lambda x: x[..., 0].transpose(order).reshape(flat(batch, rows, columns)))
        result = float_products(factor(a, rows), factor(b, columns), start, fmt)

        def unflattened(x: Array) -> Array:
            split = np.broadcast_to(x, result.bits.shape).reshape([extents[output[at]] for at in order])
            return split.transpose(np.argsort(order))[..., None]

        operands[-1].store_all(m, result.move(unflattened))

    return with_destinations(spec, slice(-1, None), compute)


class Expected(NamedTuple):
    """`results` is empty where the source is undefined. `machine.reasons` then says why."""

    results: list[Tensor]
    machine: Machine


@dataclass(frozen=True)
class Reference:
    """For a function that takes and returns tensors and scalars."""

    source: Program

    @cached_property
    def _program(self) -> Program:
        module = clone(self.source.module)
        for op in module.walk():
            if is_contraction(op):
                form = op.form
                attrs, discardable = {**form.attrs, _CONTRACTION: UNIT}, form.discardable | {_CONTRACTION}
                op.form = Form.of(form.name, form.operands, form.results, attrs, discardable)
        return Program(module, self.source.entry)

    def run(self, arguments: Sequence[Tensor], setup: Setup) -> Expected:
        """Raises `Unsupported`."""
        program = self._program
        m = Machine(program, setup, 1)
        values = [as_type(given.value, own.type) for given, own in zip(arguments, program.body.args, strict=True)]
        with np.errstate(all="ignore"), m.guarded():
            try:
                returned = m.call(program.function, values)
            except NoInputLeft:
                return Expected([], m)
        results = []
        for value, type_ in zip(returned, signature(program)[1], strict=True) if not m.undefined.any() else ():
            element, sizes = element_of(type_), [int(size[0]) for size in sizes_of(value)]
            assert isinstance(element, Scalar)
            results.append(Tensor(element, resized(elements_of(value), sizes).mark(m.uncertain, UNBOUNDED)))
        return Expected(results, m)
