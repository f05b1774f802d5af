"""Ops on whole memrefs: questions about their layout, copies, reallocation, globals, and the rarer views."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import DYNAMIC, UNIT, Attribute, IntArray, Symbol, dense, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I8, I32, INDEX, MemRefType, Strided, TensorType
from mxfuzz.fuzz.generators.constants import specials
from mxfuzz.fuzz.generators.draft import Draft, Shape, Skip, scalar_of, segments
from mxfuzz.fuzz.generators.versions import is_21_or_later
from mxfuzz.fuzz.generators.views import (
    FilledMemref,
    add_view,
    pick_buffer,
    reassociation,
    sliced_view,
)


def _size(d: Draft, buffer: Value, dim: int) -> Value:
    return d.value("memref.dim", [buffer, d.index(dim)], INDEX)


def _dynamic_sizes(d: Draft, buffer: FilledMemref) -> list[Value]:
    return [_size(d, buffer.value, dim) for dim, size in enumerate(buffer.type.shape) if size is None]


def _metadata(d: Draft, buffer: FilledMemref) -> Sequence[Value]:
    """The base, the offset, the sizes and the strides."""
    base = MemRefType((), buffer.type.element, None, buffer.type.space)
    return d.op(
        "memref.extract_strided_metadata", [buffer.value], [base, *[INDEX] * (1 + 2 * len(buffer.extents))]
    ).results


def measure(d: Draft) -> None:
    """Ask for a size or the rank."""
    buffer = pick_buffer(d, lambda buffer: bool(buffer.extents))
    if d.chance(0.1):
        d.value("memref.rank", [buffer.value], INDEX)
    else:
        d.value("memref.dim", [buffer.value, d.bounded(len(buffer.extents) - 1, raw=0)], INDEX)


def rebuilt(d: Draft) -> FilledMemref:
    """The same view again, from its base and its layout."""
    source = pick_buffer(d, lambda buffer: bool(buffer.extents))
    (base, offset, *rest), rank = _metadata(d, source), len(source.extents)
    unknown = [None] * rank
    type_ = replace(source.type, shape=tuple(unknown), layout=Strided(tuple(unknown), None))
    operands = [base if d.chance(0.7) else source.value], [offset], rest[:rank], rest[rank:]
    return sliced_view(d, "memref.reinterpret_cast", operands, type_, source.extents, [None], unknown, unknown)


def restrided(d: Draft) -> FilledMemref:
    """Rows of another length, at an offset and with sizes and strides that are mostly operands."""
    source = pick_buffer(d, lambda buffer: buffer.type.layout is None and None not in buffer.type.shape)
    total = math.prod(source.extents)
    offset = d.between(0, total // 4)
    pitch = d.between(1, total - offset)
    extents = (d.between(1, (total - offset) // pitch), d.between(1, pitch))
    lists = (offset,), extents, (pitch, 1)
    static = [[None if d.chance(0.5) else number for number in numbers] for numbers in lists]
    given = [
        [d.index(n) for n, known in zip(*pair, strict=True) if known is None]
        for pair in zip(lists, static, strict=True)
    ]
    type_ = replace(source.type, shape=tuple(static[1]), layout=Strided(tuple(static[2]), static[0][0]))
    return sliced_view(d, "memref.reinterpret_cast", [[source.value], *given], type_, extents, *static)


def expand_dynamic(d: Draft) -> FilledMemref:
    """Split a dimension whose size the type does not state, so that one of the parts is an operand."""
    source = pick_buffer(d, lambda b: 0 < len(b.extents) < 4 and b.type.layout is None and None not in b.type.shape)
    at = d.between(0, len(source.extents) - 1)
    before, size, after = source.extents[:at], source.extents[at], source.extents[at + 1 :]
    inner = d.pick([n for n in range(1, size + 1) if size % n == 0])
    parts, unknown = (size // inner, inner), d.between(0, 1)
    hidden = d.value("memref.cast", [source.value], replace(source.type, shape=(*before, None, *after)))
    operand = d.index(parts[unknown])
    if d.chance(0.5):
        operand = d.value("arith.divui", [_size(d, hidden, at), d.index(parts[1 - unknown])])
    shape = (*before, *(None if place == unknown else part for place, part in enumerate(parts)), *after)
    attrs: dict[str, Attribute] = {
        "reassociation": reassociation(len(shape), at),
        "static_output_shape": IntArray(tuple(size or DYNAMIC for size in shape)),
    }
    type_, extents = replace(source.type, shape=shape), (*before, *parts, *after)
    return add_view(d, "memref.expand_shape", [hidden, operand], type_, extents, **attrs)


def reshaped(d: Draft) -> FilledMemref:
    source = pick_buffer(d, lambda buffer: buffer.type.layout is None and None not in buffer.type.shape)
    total = math.prod(source.extents)
    inner = d.pick([n for n in range(1, total + 1) if total % n == 0])
    extents, element = (total // inner, inner), d.pick((INDEX, I32))
    sizes = d.value("memref.alloca", [], MemRefType((2,), element), operandSegmentSizes=segments(0, 0))
    for dim, size in enumerate(extents):
        d.op("memref.store", [d.constant(size, element), sizes, d.index(dim)])
    type_ = replace(source.type, shape=extents if d.chance(0.5) else (None, None))
    return add_view(d, "memref.reshape", [source.value, sizes], type_, extents)


def relabelled(d: Draft) -> FilledMemref:
    """A view that only adds a promise, or names another memory space."""
    source = pick_buffer(d)
    if is_21_or_later(d.features) and d.chance(0.5):
        return add_view(
            d, "memref.assume_alignment", [source.value], source.type, source.extents, alignment=integer(1, I32)
        )
    type_ = replace(source.type, space=None if source.type.space else "1")
    return add_view(d, "memref.memory_space_cast", [source.value], type_, source.extents)


def copy(d: Draft) -> None:
    """Copy a view to a new argument or from one, to itself, or to another view of the same sizes."""
    one = pick_buffer(d, lambda buffer: None not in buffer.type.shape)
    alike = [buffer.value for buffer in d.noted(FilledMemref) if buffer.type.shape == one.type.shape]
    other = d.pick(alike) if d.chance(0.25) else d.argument(MemRefType(one.type.shape, one.type.element))
    d.op("memref.copy", d.shuffled([one.value, other]))


def cloned(d: Draft) -> FilledMemref:
    """A new buffer with the contents of a view, whose sizes it asks for."""
    source, type_ = (buffer := pick_buffer(d)), MemRefType(buffer.type.shape, buffer.type.element)
    sizes, name = _dynamic_sizes(d, source), d.pick(("memref.alloc", "memref.alloca"))
    new = add_view(d, name, sizes, type_, source.extents, operandSegmentSizes=segments(len(sizes), 0))
    d.op("memref.copy", [source.value, new.value])
    return new


def reallocated(d: Draft) -> FilledMemref:
    """A buffer that shrinks or grows. Only what both sizes hold is used afterwards."""
    old, new = d.between(1, 8), d.between(1, 8)
    first = d.value("memref.alloc", [], type_ := MemRefType((old,), d.types[0]), operandSegmentSizes=segments(0, 0))
    d.op("memref.copy", [d.argument(type_), first])
    if d.chance(0.4):
        first = d.value("memref.cast", [first], replace(type_, shape=(None,)))
    sizes = [d.value("arith.addi", [d.bounded(4, raw=0), d.index(new)])] if d.chance(0.5) else []
    second = d.value("memref.realloc", [first, *sizes], replace(type_, shape=(None if sizes else new,)))
    # Other rules take a static size to be filled to its end.
    return add_view(d, "memref.cast", [second], replace(type_, shape=(None,)), (min(old, new),))


def constant_table(d: Draft) -> None:
    """A load from a constant global."""
    shape: Shape = d.pick(((1,), (4,), (2, 3)))
    type_, name = MemRefType(shape, element := d.types[0]), f"table{len(d.helpers)}"
    lanes = tuple(d.pick(specials(element)) for _ in range(d.pick((1, math.prod(shape)))))
    attrs: dict[str, Attribute] = {"sym_name": name, "sym_visibility": "private", "type": type_, "constant": UNIT}
    attrs["initial_value"] = dense(lanes, TensorType(shape, element))
    d.helpers.append(make_op("memref.global", attrs=attrs))
    table = d.add(make_op("memref.get_global", (), [type_], {"name": Symbol((name,))})).results[0]
    d.emit("memref.load", [table, *(d.bounded(size - 1, raw=0) for size in shape)], element)


def from_bytes(d: Draft) -> FilledMemref:
    """A view of a local buffer of bytes, filled through the view."""
    shape: Shape = d.pick(((4,), (2, 3), (2, 2, 2)))
    if (width := scalar_of(d.types[0]).width) % 8:
        raise Skip
    type_, pitch = MemRefType(shape, d.types[0]), width // 8
    raw = MemRefType((pitch * (math.prod(shape) + 3),), I8)
    storage = d.value("memref.alloc", [], raw, operandSegmentSizes=segments(0, 0), alignment=integer(16))
    shift = d.value("arith.muli", [d.bounded(3, raw=0), d.index(pitch)])
    known = tuple(None if d.chance(0.3) else size for size in shape)
    sizes = [d.index(size) for size, stated in zip(shape, known, strict=True) if stated is None]
    view = add_view(d, "memref.view", [storage, shift, *sizes], replace(type_, shape=known), shape)
    d.op("memref.copy", [d.argument(type_), view.value])
    return view


def strided_argument(d: Draft, shape: Shape) -> FilledMemref:
    """An argument with gaps between its rows, or with an offset or strides that are unknown."""
    pitch = shape[-1] + d.between(0, 2)
    strides = (*(math.prod(shape[dim + 1 : -1]) * pitch for dim in range(len(shape) - 1)), 1)
    unknown = Strided((*[None] * (len(shape) - 1), 1), None)
    layout = d.pick((Strided(strides, d.between(1, 3)), Strided(strides, None), unknown))
    d.notes.append(buffer := FilledMemref(d.argument(MemRefType(shape, d.types[0], layout)), shape))
    return buffer


RARER_VIEWS: tuple[Callable[[Draft], FilledMemref], ...] = (
    *(rebuilt, restrided, expand_dynamic) * 2,
    *(reshaped, relabelled, relabelled, cloned, reallocated, from_bytes),
)
