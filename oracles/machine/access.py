"""From memref indices to memory: the addressing and bounds rules that every load and store shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.attributes import to_signed
from mxfuzz.compiler.ir.types import MemRefType, Type, shape_of
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.internal_aliasing import aliases_itself
from mxfuzz.oracles.machine.memory import (
    View,
    element_offsets,
    lane_offsets,
    read,
    read_uniform,
    require_alignment,
    size_of,
    write,
    write_uniform,
)
from mxfuzz.oracles.machine.registry import Spec, width_of
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, signed, uniform

# A loop may make a new view in each trip.
_MOST_LAYOUTS = 256


def memref_type(type_: Type) -> MemRefType:
    if not isinstance(type_, MemRefType):
        raise Unsupported(f"the type {type_} as a memref")
    return type_


def numbers(m: Machine, values: Sequence[Lanes], role: str = "an index") -> list[Array]:
    """Values of type `index`, as int64."""
    return [signed(m.known(value, role), 64) for value in values]


def outside(index: Array, size: Lanes) -> Array:
    """Where an index is out of bounds. A negative index counts as a large unsigned one."""
    return np.greater_equal(index.view(np.uint64), size.bits)


def require_aligned(
    m: Machine, view: View, indices: Sequence[Array], element: Type, alignment: int, active: Array | bool = True
) -> None:
    if alignment > 1 and isinstance(view.aligned, Lanes):
        address = signed(view.aligned.bits, 64) + element_offsets(view, indices, element)
        require_alignment(m, address, alignment, active)


class UniformLayout(NamedTuple):
    """A view that is the same on all inputs, in Python integers.

    For any other, and for one that aliases itself, `address` is 0 and `axes` is empty.
    """

    # Held, so that its `id` stays its own.
    view: View
    address: int
    # The size of each dimension, and its stride in bytes.
    axes: Sequence[tuple[int, int]]


def _uniform_layout(view: View, element_size: int) -> UniformLayout:
    found = isinstance(view.aligned, Lanes) and uniform((view.aligned, view.offset, *view.sizes, *view.strides))
    if not found or aliases_itself(view).item():
        return UniformLayout(view, 0, ())
    address, offset, *rest = (to_signed(number, 64) for number in found)
    strides = [stride * element_size for stride in rest[len(view.sizes) :]]
    return UniformLayout(view, address + offset * element_size, list(zip(rest, strides, strict=False)))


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
        """The op's indices. An input that breaks the op's alignment there is undefined."""
        start = numbers(m, indices)
        require_aligned(m, view, start, self.element, self.alignment)
        return start

    @cached_property
    def _scalar_width(self) -> int:
        """Of an element that is a scalar, where the op claims no alignment. Otherwise 0."""
        return 0 if self.lanes.ndim > 1 or self.alignment > 1 else width_of(self.element)

    def _uniform_address(self, m: Machine, view: View, indices: Sequence[int]) -> int:
        """The address of a scalar that is in bounds, and in the same place on all inputs. Otherwise 0."""
        if not (layout := m.layouts.get(id(view))):
            if len(m.layouts) >= _MOST_LAYOUTS:
                m.layouts.clear()
            layout = m.layouts[id(view)] = _uniform_layout(view, size_of(self.element))
        _, address, axes = layout
        for index, (size, stride) in zip(indices, axes):  # noqa: B905 # The check would cost a tenth of a loop's time.
            if not 0 <= index < size:
                return 0
            address += index * stride
        return address

    def read_uniform(self, m: Machine, view: View, indices: Sequence[int] | None) -> Lanes | None:
        """A fast `read`, at indices that all inputs share. `None` where it does not apply."""
        if indices is None or not (width := self._scalar_width):
            return None
        return read_uniform(m, self._uniform_address(m, view, indices), width)

    def write_uniform(self, m: Machine, view: View, indices: Sequence[int] | None, value: Lanes) -> bool:
        """A fast `write`. False, with nothing done, where it does not apply."""
        if indices is None or not (width := self._scalar_width):
            return False
        return write_uniform(m, self._uniform_address(m, view, indices), value, width)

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
        """Add an axis for each axis of a vector element."""
        return array.reshape(*array.shape[:-1], *(1,) * len(shape_of(self.element)), array.shape[-1])

    def read(self, m: Machine, view: View, indices: Sequence[Array], mask: Array | None = None) -> Lanes:
        offsets = self._offsets(m, view, indices, mask)
        return read(m, view.aligned, offsets, width_of(self.element), None if mask is None else self.per_lane(mask))

    def write(self, m: Machine, view: View, indices: Sequence[Array], value: Lanes, mask: Array | None = None) -> None:
        if m.latitude and (aliased := aliases_itself(view)).any():
            m.undefined_if(aliased if mask is None else aliased & mask, "a write to a memref that aliases itself")
        offsets = self._offsets(m, view, indices, mask)
        write(m, view.aligned, offsets, value, None if mask is None else self.per_lane(mask))
