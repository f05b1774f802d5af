"""Runs the scalar region of a `linalg` op, a `tensor.pad` or a `tensor.generate` at many points at once."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from mxfuzz.compiler.ir.facts import Effect, record_of
from mxfuzz.compiler.ir.ops import Block, Form, Op, Value
from mxfuzz.compiler.ir.types import Scalar
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.tensors import Shape, expanded, reshaped
from mxfuzz.oracles.machine.values import Array, Lanes, all_lanes, combine, of_kind

# Besides the elementwise ops, these have kernels that take operands of any shape.
_ON_ANY_LANES = frozenset({"linalg.index", "tensor.extract", "memref.load", "affine.apply", "affine.min", "affine.max"})


@meaning("linalg.yield", "tensor.yield")
def yields(spec: Spec) -> Kernel:
    return lambda m, *operands: list(operands)


@meaning("linalg.index")
def loop_index(spec: Spec) -> Kernel:
    loop = spec.integer("dim")

    def run(m: Machine) -> Lanes:
        lanes, indices = m.state[loop_index]
        return expanded(Lanes(indices[loop].view(np.uint64)), lanes)

    return run


def _yielding(values: Sequence[Value]) -> Op:
    return Op(Form.of("linalg.yield", [value.type for value in values], []), values, ())


def _takes_any_lanes(op: Op) -> bool:
    if op.name in _ON_ANY_LANES:
        return all(isinstance(type_, Scalar) for type_ in op.form.results)
    return record_of(op).elementwise and all(isinstance(t, Scalar) for t in (*op.form.operands, *op.form.results))


class Body:
    """A block, without the ops `left_out`, that yields `results`. By default those are what its terminator yields."""

    def __init__(self, block: Block, results: Sequence[Value] | None = None, left_out: Collection[Op] = ()) -> None:
        *ops, last = block.ops
        results = last.operands if results is None else results
        self.arguments = block.args
        varying, invariant, others = set(block.args), [], []
        for op in ops:
            if (record_of(op).constant or record_of(op).measures) and varying.isdisjoint(op.operands):
                invariant.append(op)
            elif op not in left_out:
                others.append(op)
                varying.update(op.results)
        # Without this, `run` takes one point at a time.
        self.takes_many_points = all(map(_takes_any_lanes, others))
        nested = (inner for op in others for inner in (op, *op.walk()))
        self.reads_memory = any(record_of(op).effects & Effect.READ for op in nested)
        used = (*(value for op in others for value in op.operands), *results)
        self._outer = list(dict.fromkeys(v for v in used if v not in varying and isinstance(v.type, Scalar)))
        self._prologue = [Block([], [*invariant, _yielding(self._outer)])]
        self._region = [Block([*block.args, *self._outer], [*others, _yielding(results)])]

    def run(self, m: Machine, lanes: Shape, arguments: Sequence[Lanes], indices: Sequence[Array]) -> list[Lanes]:
        """The results at the points `lanes`. The arguments, and the `indices` of the loops, broadcast to that shape."""
        op, before = m.op, m.state.get(loop_index)
        outer = m.run(self._prologue)
        m.state[loop_index] = lanes, indices
        # A kernel needs operands of one shape, so the scalars from outside are broadcast while the body runs.
        results = m.run(self._region, [expanded(value, lanes) for value in (*arguments, *all_lanes(outer))])
        m.values.update(zip(self._outer, outer, strict=True))
        m.op, m.state[loop_index] = op, before
        return [expanded(of_kind(Lanes, value), lanes) for value in results]

    def at_indices(self, m: Machine, indices: Sequence[Array], count: int) -> Lanes:
        """For a body that maps indices to one element: its result at `count` points. Each index lists them all."""
        if self.takes_many_points:
            return self.run(m, (count,), [Lanes(index.view(np.uint64)) for index in indices], ())[0]
        results = []
        for point in range(count):
            m.step()
            results += self.run(m, (), [Lanes(index[point].view(np.uint64)) for index in indices], ())
        return reshaped(combine(np.stack, results), (count,))


def body_of(m: Machine, op: Op) -> Body:
    if (Body, op) not in m.state:
        m.state[Body, op] = Body(op.regions[0][0])
    body: Body = m.state[Body, op]
    return body
