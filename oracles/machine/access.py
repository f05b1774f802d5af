"""From memref indices to memory: the addressing and bounds rules that every load and store shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mxfuzz.compiler.ir.types import MemRefType, Type, shape_of
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, element_offsets, lane_offsets, read, require_alignment, write
from mxfuzz.oracles.machine.registry import Spec, width_of
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, signed


def memref_type(type_: Type) -> MemRefType:
    if not isinstance(type_, MemRefType):
        raise Unsupported(f"the type {type_} as a memref")
    return type_


def numbers(m: Machine, values: Sequence[Lanes], role: str = "an index") -> list[Array]:
    """Values of type `index`, as int64."""
    return [signed(m.known(value, role), 64) for value in values]


def outside(index: Array, size: Lanes) -> Array:
    """A negative index is a large unsigned one."""
    return np.greater_equal(index.view(np.uint64), size.bits)


def require_aligned(
    m: Machine, view: View, indices: Sequence[Array], element: Type, alignment: int, active: Array | bool = True
) -> None:
    if alignment > 1 and isinstance(view.aligned, Lanes):
        address = signed(view.aligned.bits, 64) + element_offsets(view, indices, element)
        require_alignment(m, address, alignment, active)


@dataclass(frozen=True)
class Access:
    """Reads and writes elements of one memref type. Indices are int64 arrays that broadcast together.

    With `checked`, an active lane outside the memref's sizes is undefined behaviour on both sides. Without, that holds
    for a source, and a target need only stay inside the allocation.
    """

    element: Type
    lanes: Array
    checked: bool = True
    alignment: int = 1

    @staticmethod
    def of(spec: Spec, type_: Type, checked: bool = True) -> Access:
        spec.ignore("nontemporal", "invariant")
        element = memref_type(type_).element
        return Access(element, lane_offsets(element), checked, spec.integer("alignment", 1))

    def start(self, m: Machine, view: View, indices: Sequence[Lanes]) -> list[Array]:
        """The op's index operands, where its alignment holds."""
        start = numbers(m, indices)
        require_aligned(m, view, start, self.element, self.alignment)
        return start

    def _offsets(self, m: Machine, view: View, indices: Sequence[Array], mask: Array | None) -> Array:
        if m.latitude and not isinstance(view.aligned, Lanes):
            # An AMD buffer makes its own check of the end, but the ops still want no negative index.
            for index in indices:
                m.undefined_if(index < 0 if mask is None else (index < 0) & mask, "a negative index")
        if (self.checked or m.latitude) and isinstance(view.aligned, Lanes):
            for index, size in zip(indices, view.sizes, strict=True):
                beyond = outside(index, size)
                m.undefined_if(beyond if mask is None else beyond & mask, "an index out of bounds")
        offsets = element_offsets(view, indices, self.element)
        return self.per_lane(offsets) + self.lanes if self.lanes.ndim > 1 else offsets

    def per_lane(self, array: Array) -> Array:
        """With an axis for each of a vector element's."""
        return array.reshape(*array.shape[:-1], *(1,) * len(shape_of(self.element)), array.shape[-1])

    def read(self, m: Machine, view: View, indices: Sequence[Array], mask: Array | None = None) -> Lanes:
        offsets = self._offsets(m, view, indices, mask)
        return read(m, view.aligned, offsets, width_of(self.element), None if mask is None else self.per_lane(mask))

    def write(self, m: Machine, view: View, indices: Sequence[Array], value: Lanes, mask: Array | None = None) -> None:
        offsets = self._offsets(m, view, indices, mask)
        write(m, view.aligned, offsets, value, None if mask is None else self.per_lane(mask))
