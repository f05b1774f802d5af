"""The buffers of a loop program, their aliases, and loads and stores that stay inside them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from mxfuzz.compiler.ir.affine import Operator, combine
from mxfuzz.compiler.ir.attributes import AffineExpr, AffineVar, IntArray
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, MemRefType, Strided, VectorType
from mxfuzz.fuzz.generators.draft import Draft, Shape, i64s
from mxfuzz.fuzz.generators.loops.forms import usual_extent
from mxfuzz.fuzz.generators.loops.indices import Scope, plus, symbol, times

_SUBSCRIPTS = ("counter",) * 7 + ("strided", "strided", "reversed", "constant", "sum", "divided", "symbol", "product")
_DIVISIONS: tuple[Operator, ...] = ("floordiv", "mod", "ceildiv")


class Memory(NamedTuple):
    """A memref that loops may access. `shape` has its real sizes, and `roots` the buffers that it may be a view of."""

    value: Value
    shape: Shape
    roots: frozenset[Value]


class Cell(NamedTuple):
    memory: Memory
    subscripts: tuple[AffineExpr, ...]


def register(d: Draft, value: Value, shape: Shape, roots: frozenset[Value] = frozenset()) -> Memory:
    d.notes.append(memory := Memory(value, shape, roots or frozenset([value])))
    return memory


def new_argument(d: Draft, shape: Shape) -> Memory:
    return register(d, d.argument(MemRefType(shape, d.types[0])), shape)


def draw_shape(d: Draft) -> Shape:
    """Long enough for the usual range, and often for a shift or a stride too."""
    extent, rank = usual_extent(d), d.swarm("rank", (1, 1, 1, 1, 2, 2, 2, 2, 3, 0))
    return tuple(extent + d.swarm("room", (0, 0, 1, 1, 2, 2, extent if rank < 3 else 1)) for _ in range(rank))


def _subview(d: Draft, whole: Memory) -> tuple[Value, Shape]:
    offsets = [d.between(0, min(1, size - 1)) for size in whole.shape]
    shape = tuple(size - offset for size, offset in zip(whole.shape, offsets, strict=True))
    strides = tuple(math.prod(whole.shape[dim + 1 :]) for dim in range(len(shape)))
    layout = Strided(strides, sum(offset * stride for offset, stride in zip(offsets, strides, strict=True)))
    view = d.grouped(
        "memref.subview",
        [[whole.value], [], [], []],
        [MemRefType(shape, d.types[0], layout)],
        static_offsets=IntArray(tuple(offsets)),
        static_sizes=IntArray(shape),
        static_strides=IntArray((1,) * len(shape)),
    )
    return view.results[0], shape


def _alias(d: Draft, whole: Memory) -> Memory:
    """Another name for a buffer, made inside the function, where a pass can see it."""
    element, shape, roots = d.types[0], whole.shape, whole.roots
    twins = [other for other in d.noted(Memory) if other.value.type is whole.value.type and other is not whole]
    with d.at_entry():
        match d.swarm("alias", ("cast", "cast", "subview", "reshape", "select")):
            case "subview":
                value, shape = _subview(d, whole)
            case "reshape" if len(shape) > 1:
                groups, shape = (i64s(range(len(shape))),), (math.prod(shape),)
                value = d.value(
                    "memref.collapse_shape", [whole.value], MemRefType(shape, element), reassociation=groups
                )
            case "select" if twins:
                twin = d.pick(twins)
                value, roots = d.value("arith.select", [d.shared(I1), whole.value, twin.value]), roots | twin.roots
            case _:
                value = d.value("memref.cast", [whole.value], MemRefType((None,) * len(shape), element))
    return register(d, value, shape, roots)


def by_any_name(d: Draft, memory: Memory) -> Memory:
    """The buffer or, in a program with aliases, often another name for it."""
    if not (d.sometimes("aliases", 0.2) and memory.shape and d.chance(0.7)):
        return memory
    others = [other for other in d.noted(Memory) if other.roots & memory.roots and other.value is not memory.value]
    is_argument = memory.value in d.entry.args
    return d.pick(others) if others else _alias(d, memory) if is_argument else memory


def draw_memory(d: Draft) -> Memory:
    """A buffer or an alias of one. A program has few, so that its accesses depend on each other."""
    known = d.noted(Memory)
    whole = [memory for memory in known if memory.value in memory.roots]
    if not known or (len(whole) < d.fixed("buffers", (1, 1, 2, 2, 3, 3)) and d.chance(0.6)):
        return new_argument(d, draw_shape(d))
    if len(known) < len(whole) + 2 and d.sometimes("aliases", 0.2) and (memory := d.pick(whole)).shape:
        return _alias(d, memory)
    return d.pick(known)


def _expression(scope: Scope, counter: AffineVar) -> AffineExpr:
    d = scope.d
    match d.swarm("subscript", _SUBSCRIPTS, 3):
        case "strided":
            return times(counter, d.pick((2, 2, 3)))
        case "reversed":
            return times(counter, -1)
        case "constant":
            return 0
        case "sum":
            return plus(counter, times(d.pick(scope.dims), d.pick((1, 1, -1, 2))))
        case "divided":
            return combine(d.pick(_DIVISIONS), plus(counter, d.pick((0, 0, 1))), d.pick((2, 2, 3)))
        case "symbol":
            return plus(counter, times(symbol(d, 0, 1), d.pick((1, -1))))
        case "product" if d.chance(0.5):
            return combine(d.pick(("*", *_DIVISIONS)), counter, symbol(d, 1, 2))
        case "product":
            return plus(counter, times(symbol(d, 0, 1), symbol(d, 0, 1)))
    return counter


def _shifted_into(scope: Scope, expr: AffineExpr, size: int) -> AffineExpr | None:
    """The expression plus a random constant, so that it lies from 0 to below `size`. `None` if it is too wide."""
    low, high = scope.span(expr)
    if high - low >= size:
        return None
    unshifted = low >= 0 and high < size and scope.d.chance(scope.d.fixed("unshifted subscripts", (0.3,)))
    return expr if unshifted else plus(expr, scope.d.between(0, size - 1 - (high - low)) - low)


def _subscript(scope: Scope, counter: AffineVar, size: int) -> AffineExpr:
    for expr in (_expression(scope, counter), counter):
        if (fitting := _shifted_into(scope, expr, size)) is not None:
            return fitting
    return combine("mod", counter, size) if scope.d.chance(0.3) else scope.d.between(0, size - 1)


def draw_cell(scope: Scope, memory: Memory, lanes: int = 1) -> Cell:
    """Mostly the counters in their order, each shifted by a constant. `lanes` cells in a row fit from there."""
    d, shape = scope.d, list(memory.shape)
    shape[-1:] = [size - lanes + 1 for size in shape[-1:]]
    if not scope.counters:
        return Cell(memory, tuple(d.between(0, size - 1) if d.chance(0.5) else 0 for size in shape))
    counters = scope.dims
    while len(counters) < len(shape):
        counters.insert(0, d.pick(scope.dims))
    while len(counters) > len(shape):
        del counters[d.between(0, len(counters) - 1)]
    if d.sometimes("transposed", 0.25):
        counters = d.shuffled(counters)
    return Cell(memory, tuple(_subscript(scope, counter, size) for counter, size in zip(counters, shape, strict=True)))


def own_cell(scope: Scope, candidates: Sequence[Memory]) -> Cell:
    """A cell that is another in each iteration of the parallel loops: of a candidate, or else of a new argument."""
    d = scope.d
    counters = d.shuffled(scope.parallel) if d.sometimes("transposed", 0.25) else scope.parallel
    for memory in d.shuffled(candidates) if d.chance(0.8) else ():
        if len(memory.shape) == len(counters):
            signed = (times(counter, d.pick((1,) * 7 + (-1,))) for counter in counters)
            shifted = [_shifted_into(scope, expr, size) for expr, size in zip(signed, memory.shape, strict=True)]
            if len(subscripts := tuple(expr for expr in shifted if expr is not None)) == len(counters):
                return Cell(memory, subscripts)
    spans = list(map(scope.span, counters))
    shape = tuple(high - min(low, 0) + 1 + d.pick((0, 0, 1)) for low, high in spans)
    subscripts = tuple(plus(counter, -min(low, 0)) for counter, (low, _) in zip(counters, spans, strict=True))
    return Cell(new_argument(d, shape), subscripts)


def _is_affine(scope: Scope) -> bool:
    """Whether to access memory with an affine op, which the affine passes analyse."""
    if not scope.affine or not scope.d.fixed("affine accesses", (True,)):
        return False
    return not (scope.d.sometimes("memref accesses", 0.1) and scope.d.chance(0.6))


def load(scope: Scope, cell: Cell, lanes: int = 0) -> Value:
    """A scalar, or a vector of `lanes`."""
    d = scope.d
    type_ = VectorType((lanes,), d.types[0]) if lanes else d.types[0]
    if not _is_affine(scope):
        operands = [cell.memory.value, *map(scope.as_value, cell.subscripts)]
        return d.value("vector.load" if lanes else "memref.load", operands, type_)
    map_, at = scope.as_map(*cell.subscripts)
    return d.value("affine.vector_load" if lanes else "affine.load", [cell.memory.value, *at], type_, map=map_)


def store(scope: Scope, cell: Cell, value: Value) -> None:
    d, is_vector = scope.d, isinstance(value.type, VectorType)
    if _is_affine(scope):
        map_, at = scope.as_map(*cell.subscripts)
        d.op("affine.vector_store" if is_vector else "affine.store", [value, cell.memory.value, *at], map=map_)
    else:
        operands = [value, cell.memory.value, *map(scope.as_value, cell.subscripts)]
        d.op("vector.store" if is_vector else "memref.store", operands)
