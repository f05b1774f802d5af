"""Turns accesses through views of a memref into accesses of the underlying memref."""

import math
from collections.abc import Sequence
from itertools import combinations

from mxfuzz.compiler.builtin.passes.emit import Int, index, ints_attr, ints_of
from mxfuzz.compiler.builtin.passes.rewrite import Declined, Rewriter
from mxfuzz.compiler.builtin.passes.simplify import VIEWS
from mxfuzz.compiler.ir.attributes import DYNAMIC, AffineMap, AffineVar
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import MemRefType

# Kinds of `memref.atomic_rmw`, as MLIR 22 numbers them.
ATOMIC_AND, ATOMIC_OR = 2, 14


def memref_type(value: Value) -> MemRefType:
    assert isinstance(value.type, MemRefType), value.type
    return value.type


def kept_dims(subview: Op) -> tuple[int, ...]:
    """The dimensions that a rank-reducing subview keeps. If several unit ones could be dropped, any choice works."""
    sizes = [None if size == DYNAMIC else size for size in ints_attr(subview, "static_sizes")]
    result, source = memref_type(subview.results[0]), memref_type(subview.operands[0])
    steps = zip(source.strided.strides, ints_attr(subview, "static_strides"), strict=True)
    strides = [stride and stride * step for stride, step in steps]
    matches = [
        dims
        for dims in combinations(range(len(sizes)), len(result.shape))
        if tuple(sizes[dim] for dim in dims) == result.shape
    ]
    return max(matches, key=lambda dims: tuple(strides[dim] for dim in dims) == result.strided.strides)


def groups_of(reshape: Op) -> list[tuple[int, ...]]:
    """For each collapsed dimension, the expanded ones."""
    groups = reshape.attrs["reassociation"]
    assert isinstance(groups, tuple)
    return [ints_of(group) for group in groups]


def permutation_of(transpose: Op) -> list[int]:
    """For each dimension of the result, the source's."""
    map_ = transpose.attrs["permutation"]
    assert isinstance(map_, AffineMap)
    return [result.position for result in map_.results if isinstance(result, AffineVar)]


def view_operands(b: Rewriter, op: Op) -> list[list[Int]]:
    """The offsets, sizes and strides of a subview or a reinterpret_cast."""
    dynamic = iter(op.operands[1:])
    lists = (ints_attr(op, f"static_{name}") for name in ("offsets", "sizes", "strides"))
    return [[Int(b, next(dynamic)) if n == DYNAMIC else index(b, n) for n in static] for static in lists]


def dot(b: Rewriter, indices: Sequence[Int], strides: Sequence[Int | int]) -> Int:
    return sum((at * stride for at, stride in zip(indices, strides, strict=True)), index(b, 0))


def _row_major(b: Rewriter, memref: Value) -> list[Int]:
    """The strides that the memref would have with the identity layout."""
    rank, strides = len(memref_type(memref).shape), [index(b, 1)]
    for dim in reversed(range(1, rank)):
        if (size := known_size(b, memref, dim)) is None:
            raise Declined(f"the sizes of {memref.type} are not known")
        strides.insert(0, strides[0] * Int(b, size))
    return strides[:rank]


def locate(b: Rewriter, memref: Value, indices: Sequence[Int]) -> tuple[Value, Int]:
    """Find the memref under a chain of views, and an element's offset from the start of its buffer."""
    op = b.source(memref, *VIEWS)
    if op is None:
        if not (layout := memref_type(memref).layout):
            return memref, dot(b, indices, _row_major(b, memref))
        if layout.offset is None or None in layout.strides:
            raise Declined(f"the layout of {memref.type} is not known")
        return memref, dot(b, indices, [stride or 0 for stride in layout.strides]) + layout.offset
    source = op.operands[0]
    if op.name == "memref.reinterpret_cast":
        (start,), _, steps = view_operands(b, op)
        root, _ = locate(b, source, [index(b, 0)] * len(memref_type(source).shape))
        return root, dot(b, indices, steps) + start
    if op.name == "memref.subview":
        starts, _, steps = view_operands(b, op)
        inner = dict(zip(kept_dims(op), indices, strict=True))
        indices = [at + inner[dim] * steps[dim] if dim in inner else at for dim, at in enumerate(starts)]
    elif op.name == "memref.transpose":
        indices = [indices[permutation_of(op).index(dim)] for dim in range(len(indices))]
    elif op.name != "memref.cast":
        # A reshape keeps the row-major order of the elements.
        rest, indices = dot(b, indices, _row_major(b, memref)), []
        for stride in _row_major(b, source):
            indices.append(rest // stride)
            rest %= stride
    return locate(b, source, indices)


def known_size(b: Rewriter, memref: Value, dim: int) -> Value | None:
    """The size of a dimension, where the types or the views show it."""
    if (size := memref_type(memref).shape[dim]) is not None:
        return index(b, size).value
    if op := b.source(memref, "memref.cast"):
        return known_size(b, op.operands[0], dim)
    if op := b.source(memref, "memref.subview", "memref.reinterpret_cast"):
        return view_operands(b, op)[1][kept_dims(op)[dim] if op.name == "memref.subview" else dim].value
    if op := b.source(memref, "memref.transpose"):
        return known_size(b, op.operands[0], permutation_of(op)[dim])
    if op := b.source(memref, "memref.expand_shape"):
        return op.operands[1 + memref_type(memref).shape[:dim].count(None)]
    if op := b.source(memref, "memref.collapse_shape"):
        sizes = [known_size(b, op.operands[0], part) for part in groups_of(op)[dim]]
        return math.prod((Int(b, size) for size in sizes if size), start=index(b, 1)).value if all(sizes) else None
    if op := b.source(memref, "memref.alloc", "memref.alloca"):
        return op.operands[memref_type(memref).shape[:dim].count(None)]
    return None
