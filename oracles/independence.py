"""Find out whether a vector function's lanes are independent. If so, trying each value in all lanes at once is a proof.

The analysis runs the function on dependencies in place of values: entry `i` of the batch has ones in the lanes that
may depend on lane `i` of the arguments. An op that only moves lanes needs no rule here, as its own kernel moves them.
"""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from mxfuzz.compiler.ir.attributes import Dense
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Op, Program, Value
from mxfuzz.compiler.ir.types import Scalar, Type, VectorType, element_of, shape_of
from mxfuzz.oracles.abi.arguments import pass_arguments
from mxfuzz.oracles.abi.results import ResultTaker
from mxfuzz.oracles.abi.signatures import match_signatures
from mxfuzz.oracles.execute import signature
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import as_list, kernel_of, width_of
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported, dtype, of_kind, rebuild

# The analysis is quadratic in the number of lanes.
_MOST_LANES = 256


def _ones(where: Array, type_: Type) -> Lanes:
    width = width_of(type_)
    lanes = np.broadcast_to(where, (*shape_of(type_), where.shape[-1]))
    return Lanes(lanes.astype(dtype(width)) * ((1 << width) - 1))


def _nothing(value: Runtime) -> Runtime:
    if isinstance(value, Lanes):
        return Lanes(np.zeros_like(value.bits))
    return rebuild(value, [_nothing(member) for member in value])


class _Analysis:
    """Tracks which argument lanes each value depends on. Raises `Unsupported` at an op that it cannot follow."""

    def __init__(self, m: Machine, arguments: dict[Value, Runtime], is_source: bool) -> None:
        self.m, self.depends, self.is_source = m, arguments, is_source
        self.constants: dict[Value, Runtime] = {}
        # Values whose lanes are all the same function of the arguments' lanes.
        self.alike = set(arguments)

    def constant(self, op: Op) -> list[Runtime]:
        self.constants[op.results[0]] = value = as_list(kernel_of(op.form)(self.m))[0]
        given = op.attrs.get("value")
        if isinstance(op.results[0].type, Scalar) or (isinstance(given, Dense) and len(given.bits) == 1):
            self.alike.update(op.results)
        return [_nothing(value)]

    def elementwise(self, op: Op) -> list[Runtime]:
        if not all(isinstance(t, Scalar | VectorType) for t in (*op.form.operands, *op.form.results)):
            raise Unsupported(op.name)
        where = reduce(np.logical_or, (of_kind(Lanes, self.depends[value]).bits != 0 for value in op.operands))
        if alike := self.alike.issuperset(op.operands):
            self.alike.update(op.results)
        # Undefined behaviour in one lane of the source drops that value in every lane, so all must share it.
        if record_of(op).may_trap and (where.sum(axis=-1).max() > 1 or (self.is_source and not alike)):
            raise Unsupported(op.name)
        return [_ones(where, type_) for type_ in op.form.results]

    def moving(self, op: Op, moved_operands: slice) -> list[Runtime]:
        data = op.operands[moved_operands]
        positions = op.operands[len(data) :]
        if not self.constants.keys() >= set(positions):
            raise Unsupported(op.name)
        if record_of(op).splat and isinstance(data[0].type, Scalar) and data[0] in self.alike:
            self.alike.update(op.results)
        moved = kernel_of(op.form)(self.m, *map(self.depends.get, data), *map(self.constants.get, positions))
        # Poison in part of a lane takes the whole lane.
        return [
            _ones(value.bits != 0, type_) if isinstance(value, Lanes) else value
            for value, type_ in zip(as_list(moved), op.form.results, strict=True)
        ]

    def run(self, op: Op) -> None:
        self.m.op = op
        record = record_of(op)
        if record.constant:
            results = self.constant(op)
        elif record.moves:
            results = self.moving(op, record.moves)
        elif record.elementwise:
            results = self.elementwise(op)
        else:
            raise Unsupported(op.name)
        self.depends.update(zip(op.results, results, strict=True))


def _keeps_lanes_apart(program: Program, source: Program, shape: tuple[int, ...], is_source: bool) -> bool:
    (parameters, results), (lowered_parameters, lowered_results) = signature(source), signature(program)
    own = np.eye(math.prod(shape), dtype=bool).reshape(*shape, -1)
    m = Machine(program, Setup(latitude=False), own.shape[-1])
    inputs = [_ones(own if shape_of(type_) else np.zeros(m.batch, bool), type_).bits for type_ in parameters]
    match = match_signatures(parameters, results, lowered_parameters, lowered_results)[0]
    arguments, _ = pass_arguments(m, inputs, source.function, lowered_parameters, match.parameters)
    analysis = _Analysis(m, dict(zip(program.body.args, arguments, strict=True)), is_source)
    *ops, last = program.body.ops
    with m.guarded():
        for op in ops:
            analysis.run(op)
    if not record_of(last).returns:
        return False
    returned = ResultTaker(m, results, returned=[analysis.depends[value] for value in last.operands]).take(match)
    return not m.undefined.any() and not any(((value.bits != 0) & ~own).any() for value, _ in returned)


def lanes_are_independent(program: Program, source: Program) -> bool:
    """Whether inputs with one value in all the lanes of each argument are enough to hold `program` against `source`.

    If so, the results and the vector arguments have one shape, and in both programs lane `i` of a result, and any
    undefined behaviour, depends only on lane `i` of those arguments and on the scalar ones. False where in doubt.
    """
    try:
        parameters, results = signature(source)
        vectors = [*(type_ for type_ in parameters if not isinstance(type_, Scalar)), *results]
        if not results or not all(isinstance(t, VectorType) and isinstance(element_of(t), Scalar) for t in vectors):
            return False
        shape = shape_of(results[0])
        if any(shape_of(type_) != shape for type_ in vectors) or not 0 < math.prod(shape) <= _MOST_LANES:
            return False
        return all(_keeps_lanes_apart(p, source, shape, p is source) for p in dict.fromkeys((source, program)))
    except Unsupported:
        return False
