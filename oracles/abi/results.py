"""Takes a lowered function's results back as values of the source's types. A memref gives its contents."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.types import Elementwise, MemRefType, PointerType, Scalar, TensorType, Type
from mxfuzz.oracles.abi.arguments import view_parameters
from mxfuzz.oracles.abi.buffers import ArgumentBuffer, is_packed
from mxfuzz.oracles.abi.recast import converted, joined, require_same_bits, view_of
from mxfuzz.oracles.abi.signatures import Bufferable, Dropped, Match, OutParameter, Returned, Route
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, allocate, element_offsets, grid, read, size_of
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.tensors import Shape, elements_of, expanded, inside, reshaped, shape, sizes_of
from mxfuzz.oracles.machine.values import (
    ANYTHING,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    full,
    members_of,
    merge,
    repack,
    resized,
    signed,
)
from mxfuzz.oracles.machine.views import contiguous


class Taken(NamedTuple):
    """One result. If its shape is dynamic, `sizes` has that of each input, and the lanes past them are zero."""

    value: Lanes
    sizes: tuple[Array, ...] | None = None


def _static(type_: Bufferable) -> Shape | None:
    return None if None in type_.shape else tuple(size or 0 for size in type_.shape)


def _behind_bare_pointer(pointer: Lanes, type_: Bufferable) -> View:
    """Only a type with static sizes, strides and offset is passed so."""
    view = contiguous(pointer, pointer, [np.array([size or 0]) for size in type_.shape])
    if not isinstance(type_, MemRefType) or not type_.layout:
        return view
    offset, *strides = (full(number or 0, 64) for number in (type_.layout.offset, *type_.layout.strides))
    return view._replace(offset=offset, strides=tuple(strides))


@dataclass
class ResultTaker:
    """`expected` has the results of the source, or nothing. It gives dynamic sizes, and picks between matches."""

    m: Machine
    types: Sequence[Type]
    expected: Sequence[Taken] = ()
    buffers: Mapping[int, ArgumentBuffer] = field(default_factory=dict)
    # The target's values.
    returned: Sequence[Runtime] = ()
    _out_views: dict[range, tuple[View, Type]] = field(default_factory=dict)

    def out_parameters(self, match: Match, targets: Sequence[Type]) -> list[Runtime]:
        """A new buffer for each, of the sizes that the source's result has."""
        values: list[Runtime] = []
        for position, own in match.out_parameters:
            source, target = self.types[position], targets[own.start]
            assert isinstance(source, Bufferable)
            stated = self.expected[position].sizes if self.expected else None
            sizes = stated or [np.array([size or 0]) for size in source.shape]
            count = math.prod(sizes, start=np.ones(1, np.int64))
            if isinstance(target, MemRefType) and is_packed(source, target):
                count = -(-count * width_of(source) // width_of(target))
                sizes = [count] * len(target.shape)
            pitch = size_of(target.element if isinstance(target, MemRefType) else source.element)
            pointer = allocate(self.m, np.array([int(count.max()) * pitch]), shared=True)
            self._out_views[own] = (view := contiguous(pointer, pointer, sizes)), target
            values += view_parameters(self.m, view, targets[own.start : own.stop])
        return values

    def _value(self, route: Returned) -> Runtime:
        return (members_of(self.returned[0]) if route.in_struct else self.returned)[route.position]

    def returned_pointers(self, match: Match) -> list[Lanes]:
        """To the buffers that the caller now owns."""
        pairs = zip(self.types, match.routes, strict=True)
        routes = [r for type_, r in pairs if isinstance(type_, Bufferable) and isinstance(r, Returned)]
        values = [self._value(route) for route in routes if not isinstance(route.type, TensorType)]
        pointers = (value if isinstance(value, Lanes) else value[0] for value in values)
        return [pointer for pointer in pointers if isinstance(pointer, Lanes)]

    def take(self, match: Match) -> list[Taken]:
        return [self._take(position, route) for position, route in enumerate(match.routes)]

    def _take(self, position: int, route: Route) -> Taken:
        source = self.types[position]
        if isinstance(source, Scalar | Elementwise) and isinstance(route, Returned):
            return Taken(joined(converted(self.m, self._value(route), route.type, source)))
        if not isinstance(source, Bufferable) or not isinstance(source.element, Scalar):
            raise Unsupported(f"a result of type {source}")
        if _static(source) is None and self.m.wave > 1:
            raise Unsupported(f"a result of type {source} from the lanes of a wave")
        match route:
            case Dropped(argument):
                contents = self.buffers[argument].contents(self.m)[0]
                return self._from_tensor(position, source, contents.move(lambda a: a.repeat(self.m.wave, -1)))
            case OutParameter(parameters):
                return self._from_view(position, source, *self._out_views[parameters])
            case Returned(type=TensorType(element=element)):
                require_same_bits(source.element, element)
                return self._from_tensor(position, source, self._value(route))
        value = self._value(route)
        if isinstance(route.type, PointerType) and isinstance(value, Lanes):
            value = _behind_bare_pointer(value, source)
        return self._from_view(position, source, view_of(value), route.type)

    def _room(self, position: int, source: Bufferable, sizes: Sequence[Array]) -> Shape:
        """The shape of the lanes that are compared. Both programs must use the same."""
        m = self.m
        for size, stated in zip(sizes, source.shape, strict=True):
            wrong = size < 0 if stated is None else size != stated
            m.undefined_if(wrong, "a returned memref or tensor of the wrong size")
        if (static := _static(source)) is not None:
            return static
        if self.expected:
            return shape(self.expected[position].value)
        found = (
            int(np.max(size * m.running())) if n is None else n for size, n in zip(sizes, source.shape, strict=True)
        )
        if math.prod(room := tuple(found)) > LIMITS.memref_elements:
            raise Unsupported(f"a result past the limit of {LIMITS.memref_elements} elements")
        return room

    def _with_sizes(self, source: Bufferable, value: Lanes, sizes: Sequence[Array]) -> Taken:
        if _static(source) is not None:
            return Taken(value)
        sizes = [size * self.m.running() for size in sizes]
        zeros = full(0, width_of(source), shape(value))
        return Taken(merge(inside(grid(shape(value)), sizes), value, zeros), tuple(sizes))

    def _from_tensor(self, position: int, source: Bufferable, tensor: Runtime) -> Taken:
        sizes = sizes_of(tensor)
        return self._with_sizes(source, resized(elements_of(tensor), self._room(position, source, sizes)), sizes)

    def _from_view(self, position: int, source: Bufferable, view: View, target: Type) -> Taken:
        if isinstance(target, MemRefType) and is_packed(source, target):
            return self._from_packed(source, view, target)
        if isinstance(target, MemRefType):
            require_same_bits(source.element, target.element)
        sizes = [signed(size.bits, 64) for size in view.sizes]
        room = self._room(position, source, sizes)
        offsets = element_offsets(view, grid(room), source.element)
        mask = None if _static(source) is not None else inside(grid(room), sizes)
        value = read(self.m, view.aligned, offsets, width_of(source), mask)
        return self._with_sizes(source, expanded(value, room), sizes)

    def _from_packed(self, source: Bufferable, view: View, target: MemRefType) -> Taken:
        if (sizes := _static(source)) is None:
            raise Unsupported(f"a signature that turns {source} into {target}")
        count, width = math.prod(sizes), width_of(target)
        steps = np.arange(-(-count * width_of(source) // width))[:, None]
        words = read(self.m, view.aligned, (signed(view.offset.bits, 64) + steps) * size_of(target.element), width)
        return Taken(reshaped(repack(words, width, width_of(source), (-1,)).move(lambda a: a[:count]), sizes))

    def distance(self, position: int, route: Route) -> int:
        """How many lanes differ from the source's if the result came by this route. It leaves the run as it was."""
        m, want = self.m, self.expected[position]
        undefined, reasons, running = m.undefined, list(m.reasons), m.running()
        got = self._take(position, route)
        differs = (got.value.bits != want.value.bits) & ~want.value.marked(ANYTHING) | m.undefined
        for size, wanted in zip(got.sizes or (), want.sizes or (), strict=True):
            differs = differs | (size != wanted)
        m.undefined, m.reasons = undefined, reasons
        return int(np.count_nonzero(differs & running))

    def closest(self, matches: Sequence[Match]) -> tuple[int, Match]:
        """The match under which the results are nearest to the source's, and its distance."""
        pairs = {pair for match in matches for pair in enumerate(match.routes)}
        distances = {pair: self.distance(*pair) for pair in pairs}
        totals = ((sum(distances[pair] for pair in enumerate(match.routes)), match) for match in matches)
        return min(totals, key=lambda total: total[0])
