"""One interface to the scalars, tensors and memrefs that `linalg` ops take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mxfuzz.compiler.ir.types import MemRefType, Scalar, TensorType, Type, element_of
from mxfuzz.oracles.machine import tensors
from mxfuzz.oracles.machine.access import Access, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, element_offsets, grid, lane_offsets
from mxfuzz.oracles.machine.registry import Kernel, Spec
from mxfuzz.oracles.machine.tensors import Shape, expanded, for_each_shape, require_size
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported, of_kind


class TensorOperand:
    """A tensor, or a scalar as one of rank 0. A store changes only this copy."""

    def __init__(self, value: Lanes) -> None:
        self.value, self.shape = value, tensors.shape(value)

    def load(self, m: Machine, indices: Sequence[Array], mask: Array | None = None) -> Lanes:
        return tensors.read(m, self.value, indices, mask)

    def store(self, m: Machine, indices: Sequence[Array], value: Lanes) -> None:
        self.value = of_kind(Lanes, tensors.write(m, self.value, indices, value))

    def store_all(self, m: Machine, value: Lanes) -> None:
        self.value = value


@dataclass(frozen=True)
class MemRefOperand:
    view: View
    shape: Shape
    access: Access

    def load(self, m: Machine, indices: Sequence[Array], mask: Array | None = None) -> Lanes:
        return self.access.read(m, self.view, indices, mask)

    def store(self, m: Machine, indices: Sequence[Array], value: Lanes) -> None:
        self.access.write(m, self.view, indices, value)

    def store_all(self, m: Machine, value: Lanes) -> None:
        self.store(m, grid(self.shape), value)


Operand = TensorOperand | MemRefOperand


def load_all(m: Machine, operand: Operand) -> Lanes:
    if isinstance(operand, TensorOperand):
        return operand.value
    return expanded(operand.load(m, grid(operand.shape)), operand.shape)


def _access(type_: Type) -> Access | None:
    if not isinstance(element := element_of(type_), Scalar) or not isinstance(type_, Scalar | TensorType | MemRefType):
        raise Unsupported(f"a linalg op on {type_}")
    return Access(element, lane_offsets(element)) if isinstance(type_, MemRefType) else None


def with_destinations(
    spec: Spec,
    destinations: slice,
    compute: Callable[[Machine, list[Operand], list[int]], None],
    sizes: slice = slice(0),
) -> Kernel:
    """The kernel of an op that stores into its operands `destinations`, and returns those that are tensors.

    `compute` sees one shape at a time, and gets the operands `sizes` as numbers.
    """
    accesses = list(map(_access, spec.operands))
    # Frameworks and transform scripts tag ops with attributes of their own.
    spec.ignore(*spec.form.discardable)

    def run(m: Machine, *values: Runtime) -> list[Runtime]:
        op, given = m.op, [of_kind(Lanes, value) for value in values[sizes]]
        extents = [size for value in values if isinstance(value, View) for size in value.sizes]

        def at_one_shape(exact: list[Runtime], known: list[int]) -> list[Lanes]:
            rest, operands, m.op = iter(known[len(given) :]), list[Operand](), op
            for value, access in zip(exact, accesses, strict=True):
                if access:
                    view = of_kind(View, value)
                    operands.append(MemRefOperand(view, tuple(next(rest) for _ in view.sizes), access))
                    require_size(m, operands[-1].shape)
                else:
                    operands.append(TensorOperand(of_kind(Lanes, value)))
            compute(m, operands, known[: len(given)])
            return [operand.value for operand in operands[destinations] if isinstance(operand, TensorOperand)]

        return for_each_shape(m, values, numbers(m, [*given, *extents], "a size"), spec.results, at_one_shape)

    return run


def addresses(operand: MemRefOperand, indices: Sequence[Array]) -> Array:
    """Of the elements at `indices`, as int64."""
    start = of_kind(Lanes, operand.view.aligned).bits.view(np.int64)
    return start + element_offsets(operand.view, indices, operand.access.element)
