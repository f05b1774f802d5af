"""Buffers, as arguments and local, and views of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from mxfuzz.compiler.ir.attributes import DYNAMIC, TRUE, UNIT, AffineMap, AffineVar, Attribute, IntArray
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import INDEX, MemRefType, Strided, VectorType
from mxfuzz.fuzz.generators.draft import Draft, Shape, Skip, i64s, scalar_of, segments
from mxfuzz.fuzz.generators.versions import is_19

# Most batches of inputs give a dynamic dimension of an argument at least this size.
_LEAST_DYNAMIC = 4
FAT_SPACE = "#amdgpu.address_space<fat_raw_buffer>"

Size = int | None


@dataclass(frozen=True)
class FilledMemref:
    """A memref whose elements are initialised up to `extents`, which its sizes reach on every input."""

    value: Value
    extents: Shape
    local: bool = False

    @property
    def type(self) -> MemRefType:
        assert isinstance(self.value.type, MemRefType)
        return self.value.type

    @property
    def contiguous_rows(self) -> bool:
        return self.type.strided.strides[-1:] == (1,)


def _note(d: Draft, buffer: FilledMemref) -> FilledMemref:
    d.notes.append(buffer)
    return buffer


def pick_buffer(d: Draft, fits: Callable[[FilledMemref], bool] = lambda buffer: True) -> FilledMemref:
    """Pick a buffer, often the newest, so that views are used and get views of their own."""
    known = [buffer for buffer in d.noted(FilledMemref) if fits(buffer)]
    return d.pick(known[-1:] if d.chance(d.fixed("newest buffer", (0.5,))) else known)


def argument_buffer(d: Draft, shape: Shape, space: str | None = None) -> FilledMemref:
    dynamic = d.chance(0.25)
    sizes = tuple(None if dynamic and d.chance(0.6) else size for size in shape)
    extents = tuple(size or _LEAST_DYNAMIC for size in sizes)
    return _note(d, FilledMemref(d.argument(MemRefType(sizes, d.types[0], None, space)), extents))


def _rows(d: Draft, buffer: FilledMemref) -> Iterator[tuple[list[Value], VectorType]]:
    row = VectorType(buffer.extents[-1:], buffer.type.element)
    for position in itertools.product(*map(range, buffer.extents[:-1])):
        yield [buffer.value, *map(d.index, (*position, 0))], row


def _by_copy(d: Draft, buffer: FilledMemref) -> bool:
    declined = is_19(d.features) and scalar_of(buffer.type).width < 8
    return None not in buffer.type.shape and not declined and d.fixed("by copy", (True, False, False, False))


def local_buffer(d: Draft, shape: Shape) -> FilledMemref:
    """Add a local buffer, filled from arguments. A dynamic first dimension may be longer than the filled part."""
    sizes = []
    if d.chance(0.3):
        spare = d.value("arith.remui", [d.argument(INDEX), d.index(5)])
        sizes = [d.value("arith.addi", [spare, d.index(shape[0])])]
    elif d.chance(0.15):
        sizes = [d.index(shape[0])]
    type_ = MemRefType((None, *shape[1:]) if sizes else shape, d.types[0])
    name = d.pick(("memref.alloc", "memref.alloc", "memref.alloc", "memref.alloca"))
    buffer = FilledMemref(d.value(name, sizes, type_, operandSegmentSizes=segments(len(sizes), 0)), shape, local=True)
    if _by_copy(d, buffer):
        d.op("memref.copy", [d.argument(type_), buffer.value])
    else:
        for place, row in _rows(d, buffer):
            d.op("vector.store", [d.argument(row), *place])
    return _note(d, buffer)


def read_back(d: Draft) -> None:
    """Make the contents of the local buffers visible."""
    for buffer in (buffer for buffer in d.noted(FilledMemref) if buffer.local):
        if _by_copy(d, buffer):
            d.op("memref.copy", [buffer.value, d.argument(buffer.type)])
        else:
            for place, row in _rows(d, buffer):
                d.value("vector.load", place, row)


def _times(a: Size, b: Size) -> Size:
    return 0 if 0 in (a, b) else None if a is None or b is None else a * b


def _static(values: Sequence[Size]) -> IntArray:
    return IntArray(tuple(DYNAMIC if value is None else value for value in values))


def add_view(
    d: Draft, name: str, operands: Sequence[Value], type_: MemRefType, extents: Shape, **attrs: Attribute
) -> FilledMemref:
    return _note(d, FilledMemref(d.value(name, operands, type_, **attrs), extents))


def sliced_view(
    d: Draft, name: str, operands: Sequence[Sequence[Value]], type_: MemRefType, extents: Shape, *static: Sequence[Size]
) -> FilledMemref:
    """A view by offsets, sizes and strides. `operands` are the source and the dynamic entries of the three."""
    attrs = dict(zip(("static_offsets", "static_sizes", "static_strides"), map(_static, static), strict=True))
    flat = [value for group in operands for value in group]
    return add_view(d, name, flat, type_, extents, operandSegmentSizes=segments(*map(len, operands)), **attrs)


def subview(d: Draft) -> FilledMemref:
    """Add a subview with offsets and strides. One dimension in four is taken whole, and one in four at one index."""
    source = pick_buffer(d, lambda buffer: bool(buffer.extents))
    steps = [2 if d.sometimes("strides", 0.25) and d.chance(0.6) else 1 for _ in source.extents]
    most = [(extent + step - 1) // step for extent, step in zip(source.extents, steps, strict=True)]
    extents = [d.pick((n, 1 if len(most) > 1 else n, d.between(1, n), max(n - 1, 1))) for n in most]
    slack = [n - (size - 1) * step - 1 for n, size, step in zip(source.extents, extents, steps, strict=True)]
    offsets = [None if room and d.sometimes("dynamic offsets", 0.3) else d.between(0, room) for room in slack]
    sizes = [None if size > 1 and d.sometimes("dynamic sizes", 0.1) else size for size in extents]
    operands: Sequence[Sequence[Value]] = (
        [source.value],
        [d.bounded(room, raw=0) for room, offset in zip(slack, offsets, strict=True) if offset is None],
        [d.index(extent) for extent, size in zip(extents, sizes, strict=True) if size is None],
        [],
    )
    layout = source.type.strided
    terms = [layout.offset, *map(_times, offsets, layout.strides)]
    offset = None if None in terms else sum(term or 0 for term in terms)
    # With a dynamic stride, a verifier cannot always tell which of two unit dimensions was dropped.
    ambiguous = sizes.count(1) > 1 and None in layout.strides
    kept = [dim for dim, size in enumerate(sizes) if size != 1 or ambiguous or d.chance(0.3)] or [len(sizes) - 1]
    strides = tuple(_times(layout.strides[dim], steps[dim]) for dim in kept)
    type_ = replace(source.type, shape=tuple(sizes[dim] for dim in kept), layout=Strided(strides, offset))
    return sliced_view(d, "memref.subview", operands, type_, tuple(extents[dim] for dim in kept), offsets, sizes, steps)


def _regrouped(source: MemRefType, at: int, old: int, sizes: Sequence[Size], strides: Sequence[Size]) -> MemRefType:
    """`source` with `old` dimensions from `at` on replaced."""
    layout = source.strided
    result = Strided((*layout.strides[:at], *strides, *layout.strides[at + old :]), layout.offset)
    shape = (*source.shape[:at], *sizes, *source.shape[at + old :])
    return replace(source, shape=shape, layout=None if source.layout in (None, Strided((1,))) else result)


def reassociation(rank: int, at: int) -> Attribute:
    return tuple(i64s((dim, dim + 1) if dim == at else (dim,)) for dim in range(rank) if dim != at + 1)


def collapse(d: Draft) -> FilledMemref:
    source = pick_buffer(d, lambda buffer: len(buffer.extents) > 1)
    type_, at = source.type, d.between(0, len(source.extents) - 2)
    (outer, inner), (far, near) = type_.shape[at : at + 2], type_.strided.strides[at : at + 2]
    if type_.layout and (outer is None or far is None or (inner != 1 and far != _times(near, inner))):
        raise Skip
    result = _regrouped(type_, at, 2, [_times(outer, inner)], [far if inner == 1 else near])
    extents = (*source.extents[:at], math.prod(source.extents[at : at + 2]), *source.extents[at + 2 :])
    groups = reassociation(len(type_.shape), at)
    return add_view(d, "memref.collapse_shape", [source.value], result, extents, reassociation=groups)


def expand(d: Draft) -> FilledMemref:
    source = pick_buffer(d, lambda buffer: 0 < len(buffer.extents) < 4 and None not in buffer.type.shape)
    at = d.between(0, len(source.extents) - 1)
    size, stride = source.extents[at], source.type.strided.strides[at]
    inner = d.pick([n for n in range(2, size) if size % n == 0] * 2 + [1, size])
    result = _regrouped(source.type, at, 1, [size // inner, inner], [_times(stride, inner), stride])
    extents = (*source.extents[:at], size // inner, inner, *source.extents[at + 1 :])
    attrs = {"reassociation": reassociation(len(extents), at), "static_output_shape": IntArray(extents)}
    return add_view(d, "memref.expand_shape", [source.value], result, extents, **attrs)


def _cast(d: Draft) -> FilledMemref:
    """Cast a memref's sizes, or its offset and outer strides, to dynamic ones."""
    source = pick_buffer(d)
    type_ = source.type
    if d.chance(0.5):
        type_ = replace(type_, shape=(None, *type_.shape[1:]))
    else:
        type_ = replace(type_, layout=Strided((None,) * (len(type_.shape) - 1) + type_.strided.strides[-1:], None))
    return add_view(d, "memref.cast", [source.value], type_, source.extents)


def _transpose(d: Draft) -> FilledMemref:
    source = pick_buffer(d, lambda buffer: len(buffer.extents) > 1)
    order, layout = d.shuffled(range(len(source.extents))), source.type.strided
    strided = Strided(tuple(layout.strides[dim] for dim in order), layout.offset)
    type_ = replace(source.type, shape=tuple(source.type.shape[dim] for dim in order), layout=strided)
    permutation = AffineMap(len(order), 0, tuple(AffineVar("d", dim) for dim in order))
    extents = tuple(source.extents[dim] for dim in order)
    return add_view(d, "memref.transpose", [source.value], type_, extents, permutation=permutation)


def _reinterpret(d: Draft) -> FilledMemref:
    source = pick_buffer(d, lambda buffer: buffer.type.layout is None and buffer.type.space != FAT_SPACE)
    total, step = math.prod(source.extents), d.pick((1, 1, 2))
    offset = d.between(0, total // 2)
    size = d.between(1, (total - offset + step - 1) // step)
    type_ = replace(source.type, shape=(size,), layout=Strided((step,), offset))
    return sliced_view(
        d, "memref.reinterpret_cast", ([source.value], [], [], []), type_, (size,), [offset], [size], [step]
    )


def fat_view(d: Draft, source: FilledMemref) -> FilledMemref:
    type_ = replace(source.type, space=FAT_SPACE)
    attrs: dict[str, Attribute] = {"boundsCheck": TRUE, "operandSegmentSizes": segments(1, 0, 0)}
    layout = type_.layout
    # Versions disagree on the result type where resetting leaves the default layout.
    if d.chance(0.4) and not (layout and Strided(layout.strides) == replace(type_, layout=None).strided):
        type_, attrs["resetOffset"] = replace(type_, layout=layout and Strided(layout.strides)), UNIT
    return add_view(d, "amdgpu.fat_raw_buffer_cast", [source.value], type_, source.extents, **attrs)


VIEWS = (*[subview] * 7, *(collapse, expand) * 3, _cast, _transpose, _reinterpret)
