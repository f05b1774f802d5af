"""`scf.forall`, on memory and on shared tensors. Its iterations run in order, and a race is undefined."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.dialects.tensor_slices import Slice, insert_slice, slice_indices
from mxfuzz.oracles.machine.access import numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.loops import LoopAxis, each_iteration
from mxfuzz.oracles.machine.memory import allocate, buffer_at, grid
from mxfuzz.oracles.machine.registry import Kernel, Spec, as_list, kernel_of, meaning
from mxfuzz.oracles.machine.tensors import elements_of, inside, shape, tensor_type
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported, all_lanes, merge

meaning("tensor.parallel_insert_slice")(insert_slice)


@meaning("scf.forall.in_parallel")
def in_parallel(spec: Spec) -> Kernel:
    """The loop runs the ops inside it."""
    return lambda m: []


class _Shared:
    """One of a loop's `shared_outs`. A buffer with a byte for each element stands for it in the search for races."""

    def __init__(self, m: Machine, position: int, initial: Runtime) -> None:
        self.m, self.initial, self.value = m, initial, initial
        self._room = shape(elements_of(initial))
        self.buffer = buffer_at(m, allocate(m, np.array([math.prod(self._room)])))
        self.buffer.name_cell = lambda offset: (
            f"element {list(map(int, np.unravel_index(offset, self._room)))} of shared output {position}"
        )

    def _note(self, indices: Sequence[Array], mask: Array, writes: bool) -> None:
        offsets, mask = np.zeros(1, np.int64), self.m.running(mask & inside(indices, self._room))
        for index, size in zip(indices, self._room, strict=True):
            offsets = offsets * size + index
        if self.m.races and mask.any():
            self.m.races.note(self.buffer, offsets * mask + self.buffer.rows, 1, mask, writes)

    def _note_slice(self, op: Op, part: Value, writes: bool) -> None:
        operands = [self.m.values[value] for value in op.operands]
        offsets, sizes, strides = Slice(Spec(op.form), tensor_type(part.type)).resolve(self.m, self.initial, operands)
        room = [min(int(np.max(size * self.m.running())), most) for size, most in zip(sizes, self._room, strict=True)]
        self._note(slice_indices(offsets, room, strides), inside(grid(room), sizes), writes)

    def note_read(self, op: Op) -> None:
        if op.name == "tensor.extract_slice":
            self._note_slice(op, op.results[0], writes=False)
        elif op.name == "tensor.extract":
            indices = numbers(self.m, all_lanes([self.m.values[value] for value in op.operands[1:]]))
            self._note(indices, np.ones(1, bool), writes=False)

    def insert(self, op: Op, mask: Array | None) -> None:
        part, _, *others = (self.m.values[value] for value in op.operands)
        self.m.op = op
        (updated,) = as_list(kernel_of(op.form)(self.m, part, self.value, *others))
        self.value = updated if mask is None else merge(mask, updated, self.value)
        self._note_slice(op, op.operands[0], writes=True)


@meaning("scf.forall")
def forall(spec: Spec) -> Kernel:
    """Each iteration sees the shared tensors as they were before the loop."""
    *groups, outputs = spec.segments()
    static = [spec.integers(f"static{name}") for name in ("LowerBound", "UpperBound", "Step")]
    is_mapped = bool(spec.get("mapping"))

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        loop, body = m.op, m.op.regions[0][0]
        limits = [filled(m, known, all_lanes(operands[group])) for known, group in zip(static, groups, strict=True)]
        for lower, upper in zip(limits[0], limits[1], strict=True) if is_mapped and m.latitude else ():
            m.undefined_if(upper < lower, "a negative number of threads")
        axes = [LoopAxis.of(m, [Lanes(n.view(np.uint64)) for n in axis]) for axis in zip(*limits, strict=True)]
        pairs = enumerate(zip(body.args[len(axes) :], operands[outputs], strict=True))
        shared = {argument: _Shared(m, position, initial) for position, (argument, initial) in pairs}
        inserts = list(body.ops[-1].children())
        if any(op.name != "tensor.parallel_insert_slice" or op.operands[1] not in shared for op in inserts):
            raise Unsupported("an scf.forall.in_parallel that does more than insert into shared tensors")
        # A source may not read what another iteration inserts. A target's slice may hold more than it uses.
        reads = [op for op in body.ops if m.latitude and op.operands and op.operands[0] in shared]
        for counters, mask in each_iteration(m, loop, axes):
            m.run_scope(loop.regions[0], [*counters, *operands[outputs]])
            for op in reads:
                shared[op.operands[0]].note_read(op)
            for op in inserts:
                shared[op.operands[1]].insert(op, mask)
        for tensor in shared.values():
            m.drop(tensor.buffer)
        return [tensor.value for tensor in shared.values()]

    return run
