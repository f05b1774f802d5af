"""Ops that move the elements of tensors: slices, pads, reshapes, concatenations and packs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from mxfuzz.compiler.ir.attributes import UNIT, Attribute, IntArray, integer
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I32, INDEX, FloatType, TensorType
from mxfuzz.fuzz.generators.draft import Draft, Skip, i64s, scalar_of
from mxfuzz.fuzz.generators.tensors import terms as t
from mxfuzz.fuzz.generators.tensors import values as v


@dataclass
class Slice:
    """A part of a tensor. `shape` is `sizes` without the unit dimensions that the slice drops."""

    offsets: list[int | Value]
    sizes: list[int | Value]
    strides: list[int | Value]
    shape: list[v.Size]

    def apply(self, d: Draft, name: str, tensors: Sequence[Value], results: Sequence[TensorType] = ()) -> Op:
        (offsets, static_offsets), (sizes, static_sizes) = v.mixed(self.offsets), v.mixed(self.sizes)
        strides, static_strides = v.mixed(self.strides)
        return d.grouped(
            name,
            [*([tensor] for tensor in tensors), offsets, sizes, strides],
            results,
            static_offsets=static_offsets,
            static_sizes=static_sizes,
            static_strides=static_strides,
        )

    def read(self, d: Draft, tensor: Value) -> Value:
        op = self.apply(d, "tensor.extract_slice", [tensor], [_type(self.shape, tensor)])
        return v.with_sizes(d, op.results[0], self.shape)

    def write(self, d: Draft, part: Value, tensor: Value) -> Value:
        sizes = v.sizes_of(d, tensor)
        op = self.apply(d, "tensor.insert_slice", [part, tensor], [_type(sizes, tensor)])
        return v.with_sizes(d, op.results[0], sizes)


def _type(sizes: Sequence[v.Size], like: Value) -> TensorType:
    return TensorType(tuple(size if isinstance(size, int) else None for size in sizes), scalar_of(like.type))


def _moved(d: Draft, name: str, operands: Sequence[Value], sizes: Sequence[v.Size], **attrs: Attribute) -> Value:
    if v.count(sizes) > 2 * v.MOST_ELEMENTS or len(sizes) > v.HIGHEST_RANK + 1:
        raise Skip
    return v.with_sizes(d, d.value(name, operands, _type(sizes, operands[0]), **attrs), sizes)


def _stride(d: Draft) -> int:
    return d.between(2, 3) if d.sometimes("strides", 0.3) and d.chance(0.6) else 1


def some_slice(d: Draft, tensor: Value) -> Slice:
    """A slice within bounds."""
    part, drops = Slice([], [], [], []), d.sometimes("dropped dimensions", 0.4)
    for whole in v.sizes_of(d, tensor):
        size, stride, room = whole, 1, 0
        if (length := v.extent(whole)) is not None and d.chance(0.75):
            stride = _stride(d)
            taken = 1 if drops and d.chance(0.4) else d.between(1, (length - 1) // stride + 1)
            room = length - 1 - (taken - 1) * stride
            size = v.Hidden(taken) if d.sometimes("dynamic sizes", 0.2) and d.chance(0.5) else taken
        part.offsets.append(v.position(d, room) if room else 0)
        part.sizes.append(v.size_item(d, size))
        part.strides.append(v.index(d, stride) if d.sometimes("stride operands", 0.05) else stride)
        part.shape += [] if drops and size == 1 and d.chance(0.8) else [size]
    return part


def extract_slice(d: Draft, tensor: Value) -> Value:
    return some_slice(d, tensor).read(d, tensor)


def varying_slice(d: Draft, tensor: Value) -> Value:
    """The start of a tensor, to a length that an argument gives."""
    sizes = list(v.sizes_of(d, tensor))
    dim = d.pick([dim for dim, size in enumerate(sizes) if (v.extent(size) or 0) > 1])
    items = [v.size_item(d, size) if at != dim else 0 for at, size in enumerate(sizes)]
    rest = d.value("arith.remui", [d.shared(INDEX), v.index(d, v.known(sizes[dim]))])
    items[dim], sizes[dim] = d.value("arith.addi", [rest, v.index(d, 1)]), v.Unknown()
    return Slice([0] * len(sizes), items, [1] * len(sizes), sizes).read(d, tensor)


def overwrite_slice(d: Draft, tensor: Value) -> Value:
    part = some_slice(d, tensor)
    return part.write(d, v.source(d, part.shape, scalar_of(tensor.type)), tensor)


def insert_slice(d: Draft, tensor: Value) -> Value:
    """Put a tensor into a larger one, which may have more dimensions."""
    shape = list(v.sizes_of(d, tensor))
    sizes = list(shape)
    while len(sizes) < v.HIGHEST_RANK and (not sizes or (d.sometimes("dropped dimensions", 0.4) and d.chance(0.6))):
        sizes.insert(d.between(0, len(sizes)), 1)
    part, whole = Slice([], [], [], shape), list[v.Size]()
    for size in sizes:
        length = v.extent(size)
        stride, room = (1, 0) if length is None else (_stride(d), d.pick((0, 1, 1, 2, 3)))
        whole.append(size if length is None else (length - 1) * stride + 1 + room)
        part.offsets.append(v.position(d, room) if room else 0)
        part.sizes.append(v.size_item(d, size))
        part.strides.append(stride)
    if v.count(whole) > 2 * v.MOST_ELEMENTS:
        raise Skip
    return part.write(d, tensor, v.destination(d, whole, scalar_of(tensor.type), is_read=True))


def pad(d: Draft, tensor: Value) -> Value:
    element, old = scalar_of(tensor.type), v.sizes_of(d, tensor)
    if not old:
        raise Skip
    lows = [d.between(0, 2) if d.sometimes("low padding", 0.6) else 0 for _ in old]
    highs = [d.pick((0, 1, 1, 2)) for _ in old]
    as_operands = [d.sometimes("dynamic sizes", 0.2) and d.chance(0.5) for _ in old]
    sizes: list[v.Size] = []
    for size, low, high, hides in zip(old, lows, highs, as_operands, strict=True):
        if (length := v.extent(size)) is None:
            sizes.append(v.Unknown() if low or high else size)
        else:
            sizes.append(v.Hidden(low + length + high) if hides or isinstance(size, v.Hidden) else low + length + high)
    if v.count(sizes) > 2 * v.MOST_ELEMENTS:
        raise Skip
    (low_operands, static_low), (high_operands, static_high) = (
        v.mixed([v.index(d, n) if hides else n for n, hides in zip(amounts, as_operands, strict=True)])
        for amounts in (lows, highs)
    )
    value = t.leaf(v.scalar(d, element), element)
    if d.sometimes("varying padding", 0.15):
        value = t.binary(d, value, t.cast(t.leaf(d.between(0, len(old) - 1), INDEX), element))
    with d.inside(*[INDEX] * len(old)) as body:
        d.op("tensor.yield", t.emit(d, [value], body.args))
    flags = {"nofold": UNIT} if d.chance(0.1) else {}
    groups, result = [[tensor], low_operands, high_operands], _type(sizes, tensor)
    op = d.grouped("tensor.pad", groups, [result], body, static_low=static_low, static_high=static_high, **flags)
    return v.with_sizes(d, op.results[0], sizes)


def _total(sizes: Sequence[v.Size], join: Callable[[list[int]], int]) -> v.Size:
    """The size of a dimension that joins others. It is static only if they all are."""
    if any(v.extent(size) is None for size in sizes):
        return sizes[0] if len(sizes) == 1 else v.Unknown()
    total = join(list(map(v.known, sizes)))
    return total if all(isinstance(size, int) for size in sizes) else v.Hidden(total)


def _resized(size: v.Size, length: int) -> v.Size:
    return length if isinstance(size, int) else v.Hidden(length)


def _reassociation(lengths: Sequence[int]) -> Attribute:
    ends = [sum(lengths[: at + 1]) for at in range(len(lengths))]
    return tuple(i64s(range(end - length, end)) for end, length in zip(ends, lengths, strict=True))


def collapse(d: Draft, tensor: Value) -> Value:
    old = v.sizes_of(d, tensor)
    if len(old) < 2:
        raise Skip
    cuts = [0, *sorted(d.shuffled(range(1, len(old)))[: d.between(0, len(old) - 2)]), len(old)]
    groups = [old[start:end] for start, end in pairwise(cuts)]
    sizes = [_total(group, math.prod) for group in groups]
    reassociation = _reassociation([len(group) for group in groups])
    return _moved(d, "tensor.collapse_shape", [tensor], sizes, reassociation=reassociation)


def _factors(d: Draft, size: v.Size) -> list[v.Size]:
    if (length := v.extent(size)) is None:
        return d.shuffled([size, 1])
    factor = d.pick([n for n in range(2, length) if length % n == 0] * 3 + [1])
    return d.shuffled([factor, _resized(size, length // factor)])


def expand(d: Draft, tensor: Value) -> Value:
    old = v.sizes_of(d, tensor)
    split = d.pick(range(len(old)))
    groups = [_factors(d, size) if dim == split or d.chance(0.2) else [size] for dim, size in enumerate(old)]
    sizes = [size for group in groups for size in group]
    operands, static = v.mixed([v.size_item(d, size) for size in sizes])
    attrs = {"reassociation": _reassociation([len(group) for group in groups]), "static_output_shape": static}
    return _moved(d, "tensor.expand_shape", [tensor, *operands], sizes, **attrs)


def reshape(d: Draft, tensor: Value) -> Value:
    lengths = d.shuffled([v.known(size) for size in v.sizes_of(d, tensor)])
    sizes = [math.prod(lengths[:2]), *lengths[2:]] if d.chance(0.5) or not lengths else lengths
    return _moved(d, "tensor.reshape", [tensor, d.constant(sizes, TensorType((len(sizes),), I32))], sizes)


def concat(d: Draft, tensor: Value) -> Value:
    sizes = list(v.sizes_of(d, tensor))
    dim, parts = d.pick(range(len(sizes))), [tensor]
    for _ in range(d.pick((1, 1, 2))):
        other = v.source(d, [*sizes[:dim], v.new_size(d), *sizes[dim + 1 :]], scalar_of(tensor.type))
        parts.insert(d.between(0, len(parts)), other)
    joined = [v.sizes_of(d, part)[dim] for part in parts]
    sizes[dim] = _total(joined, sum)
    return _moved(d, "tensor.concat", parts, sizes, dim=integer(dim))


def cast(d: Draft, tensor: Value) -> Value:
    """Hide a size from the type, or show it."""
    sizes = list(v.sizes_of(d, tensor))
    dim = d.pick(range(len(sizes)))
    length = v.known(sizes[dim])
    sizes[dim] = v.Hidden(length) if isinstance(sizes[dim], int) else length
    return _moved(d, "tensor.cast", [tensor], sizes)


def extract(d: Draft, tensor: Value) -> Value:
    return d.value("tensor.extract", [tensor, *v.indices(d, tensor)], scalar_of(tensor.type))


def insert(d: Draft, tensor: Value) -> Value:
    operands = [v.scalar(d, scalar_of(tensor.type)), tensor, *v.indices(d, tensor)]
    return v.with_sizes(d, d.value("tensor.insert", operands, tensor.type), v.sizes_of(d, tensor))


def dim(d: Draft, tensor: Value) -> Value:
    """A size as a result. It is an i32, so that it is not taken for a loop's counter."""
    size = d.value("tensor.dim", [tensor, v.index(d, d.pick(range(len(v.sizes_of(d, tensor)))))], INDEX)
    return d.value("arith.index_cast", [size], I32)


def arith_on_tensors(d: Draft, tensor: Value) -> Value:
    element, sizes = scalar_of(tensor.type), v.sizes_of(d, tensor)
    name = d.pick(t.FLOAT_COMBINERS if isinstance(element, FloatType) else (*t.INT_COMBINERS, "subi"))
    return _moved(d, f"arith.{name}", d.shuffled([tensor, v.source(d, sizes, element)]), sizes)


def softmax(d: Draft, tensor: Value) -> Value:
    element, sizes = scalar_of(tensor.type), v.sizes_of(d, tensor)
    if not isinstance(element, FloatType):
        raise Skip
    out = v.destination(d, sizes, element, is_read=False)
    return _moved(d, "linalg.softmax", [tensor, out], sizes, dimension=integer(d.pick(range(len(sizes)))))


@dataclass
class _Packing:
    """The layout of a pack or an unpack. `order` is empty where the outer dimensions keep theirs."""

    dims: list[int]
    tiles: list[int]
    order: list[int]

    def packed(self, sizes: Sequence[v.Size]) -> list[v.Size]:
        outer = list(sizes)
        for dim, tile in zip(self.dims, self.tiles, strict=True):
            outer[dim] = _resized(sizes[dim], -(-v.known(sizes[dim]) // tile))
        return [*(outer[dim] for dim in self.order or range(len(outer))), *self.tiles]

    @property
    def attrs(self) -> dict[str, Attribute]:
        attrs = {"inner_dims_pos": self.dims, "static_inner_tiles": self.tiles, "outer_dims_perm": self.order}
        return {key: IntArray(tuple(values)) for key, values in attrs.items() if values}


def _packing(d: Draft, sizes: Sequence[v.Size]) -> _Packing:
    known = [dim for dim, size in enumerate(sizes) if v.extent(size)]
    dims = d.shuffled(known)[: min(d.between(1, 2), v.HIGHEST_RANK + 1 - len(sizes))]
    if not dims:
        raise Skip
    lengths = [v.known(sizes[dim]) for dim in dims]
    if d.sometimes("partial tiles", 0.5):
        tiles = [d.between(1, 4) for _ in dims]
    else:
        tiles = [d.pick([n for n in range(1, length + 1) if length % n == 0] + [length]) for length in lengths]
    return _Packing(dims, tiles, d.shuffled(range(len(sizes))) if d.sometimes("outer order", 0.5) else [])


def _dialect(d: Draft) -> str:
    return "linalg" if "linalg.pack" in d.features else "tensor"


def _pack(d: Draft, tensor: Value, layout: _Packing) -> Value:
    element, old = scalar_of(tensor.type), v.sizes_of(d, tensor)
    sizes = layout.packed(old)
    if v.count(sizes) > 2 * v.MOST_ELEMENTS:
        raise Skip
    partial = any(v.known(old[dim]) % tile for dim, tile in zip(layout.dims, layout.tiles, strict=True))
    padding = [v.scalar(d, element)] if partial or d.chance(0.15) else []
    out = v.destination(d, sizes, element, is_read=False)
    op = d.grouped(f"{_dialect(d)}.pack", [[tensor], [out], padding, []], [out.type], **layout.attrs)
    return v.with_sizes(d, op.results[0], sizes)


def _unpack(d: Draft, tensor: Value, layout: _Packing, sizes: Sequence[v.Size]) -> Value:
    out = v.destination(d, sizes, scalar_of(tensor.type), is_read=False)
    return _moved(d, f"{_dialect(d)}.unpack", [tensor, out], sizes, **layout.attrs)


def pack(d: Draft, tensor: Value) -> Value:
    return _pack(d, tensor, _packing(d, v.sizes_of(d, tensor)))


def unpack(d: Draft, tensor: Value) -> Value:
    """Take the last dimensions of a tensor as tiles."""
    old = v.sizes_of(d, tensor)
    tiled = d.pick(range(1, len(old) // 2 + 1))
    rank, tiles = len(old) - tiled, [size for size in old[-tiled:] if isinstance(size, int)]
    if len(tiles) < tiled:
        raise Skip
    order = d.shuffled(range(rank)) if d.sometimes("outer order", 0.5) else []
    layout = _Packing(d.shuffled(range(rank))[:tiled], tiles, order)
    sizes = [old[order.index(dim) if order else dim] for dim in range(rank)]
    for dim, tile in zip(layout.dims, tiles, strict=True):
        cut = d.between(0, tile - 1) if d.sometimes("partial tiles", 0.5) else 0
        sizes[dim] = _resized(sizes[dim], v.known(sizes[dim]) * tile - cut)
    return _unpack(d, tensor, layout, sizes)


def repack(d: Draft, tensor: Value) -> Value:
    """A pack and its inverse, or the other way round with the same layout."""
    sizes = v.sizes_of(d, tensor)
    layout = _packing(d, sizes)
    if d.chance(0.5):
        return _unpack(d, _pack(d, tensor, layout), layout, sizes)
    packed = v.source(d, layout.packed(sizes), scalar_of(tensor.type))
    return _pack(d, _unpack(d, packed, layout, sizes), layout)
