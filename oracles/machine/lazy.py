"""Tensors whose elements are computed only when they are read."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.tensors import Shape, elements_of, expanded, sizes_of, take
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported

# Over all the inputs of a batch: the elements that one read may compute, and those that a whole run may.
_MOST_AT_ONCE, _MOST_IN_A_RUN = 1 << 22, 1 << 25


def lanes_of(indices: Sequence[Array]) -> Shape:
    return np.broadcast_shapes(*(index.shape[:-1] for index in indices))


class LazyTensor(tuple[Runtime, ...]):
    """`compute` gives the elements at int64 indices, which are in bounds, broadcast together and have a batch axis.

    It is a tuple only so that it can travel through loops and calls like any other run-time value.
    """

    shape: Shape
    compute: Callable[[Sequence[Array]], Lanes]

    def __new__(cls, shape: Sequence[int], compute: Callable[[Sequence[Array]], Lanes]) -> Self:
        made = super().__new__(cls)
        made.shape, made.compute = tuple(shape), compute
        return made

    def __iter__(self) -> Iterator[Runtime]:
        raise Unsupported("a choice between tensors past the limits")

    def at(self, m: Machine, indices: Sequence[Array]) -> Lanes:
        """An index that is out of bounds gives some other element."""
        lanes = lanes_of(indices)
        require_affordable(m, lanes)
        clamped = [np.clip(index, 0, max(size - 1, 0)) for index, size in zip(indices, self.shape, strict=True)]
        return expanded(self.compute(clamped), lanes)

    def whole(self, m: Machine) -> Lanes:
        if math.prod(self.shape) > LIMITS.memref_elements:
            raise Unsupported(f"{m.op.name} on a tensor past the limit of {LIMITS.memref_elements} elements")
        return self.at(m, grid(self.shape))


def require_affordable(m: Machine, lanes: Shape) -> None:
    count = math.prod(lanes) * m.batch
    m.state[LazyTensor] = m.state.get(LazyTensor, 0) + count
    m.tensor_work += math.prod(lanes)
    if count > _MOST_AT_ONCE or m.state[LazyTensor] > _MOST_IN_A_RUN:
        raise Unsupported("tensors past the limits, of which even a few elements take too long to compute")


def common_sizes(m: Machine, sizes: Sequence[Array]) -> list[int]:
    """Lazy tensors have one shape for the whole batch. A source drops the inputs that do not have the most common."""
    found = []
    for size in sizes:
        values, counts = np.unique(np.broadcast_to(size, m.batch)[m.running(size >= 0)], return_counts=True)
        found.append(int(values[counts.argmax()]) if values.size else 0)
        if not m.latitude and m.running(size != found[-1]).any():
            raise Unsupported("tensors past the limits whose sizes differ between inputs")
        m.undefined_if(size != found[-1], "a size that is negative, or that the other inputs do not share")
    return found


def lazy(m: Machine, tensor: Runtime) -> LazyTensor:
    """Any tensor, or a scalar as one of rank 0."""
    if isinstance(tensor, LazyTensor):
        return tensor
    elements = elements_of(tensor)
    return LazyTensor(common_sizes(m, sizes_of(tensor)), lambda at: take(elements, at) if at else elements)


def linear(indices: Sequence[Array], sizes: Sequence[int]) -> Array:
    """Row-major positions."""
    found = np.zeros(1, np.int64)
    for index, size in zip(indices, sizes, strict=True):
        found = found * size + index
    return found


def delinear(positions: Array, sizes: Sequence[int]) -> list[Array]:
    indices: list[Array] = []
    for size in reversed(sizes):
        positions, index = np.divmod(positions, max(size, 1))
        indices.insert(0, index)
    return indices
