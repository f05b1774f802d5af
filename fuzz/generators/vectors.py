"""Data movement in the `vector` dialect."""

import itertools
import math
from collections.abc import Callable
from functools import cache

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import DYNAMIC, DialectAttr, IntArray, integer
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, I8, I16, I32, I64, INDEX, FloatType, IntType, Type, VectorType, shape_of
from mxfuzz.fuzz.generators.draft import Draft, Shape, Skip, i64s, int_list, int_types, scalar_of, shaped
from mxfuzz.fuzz.generators.floats import BASIC
from mxfuzz.fuzz.generators.integers import BITWISE, RESIZES, RING
from mxfuzz.fuzz.generators.profile import Profile, Rule, among
from mxfuzz.fuzz.generators.versions import is_21_or_later

SHAPES: tuple[Shape, ...] = (
    *((), (1,), (2,), (3,), (4,), (4,), (5,), (6,), (8,), (8,), (16,)),
    *((1, 1), (1, 4), (4, 1), (2, 2), (2, 2), (2, 3), (3, 2), (2, 4), (3, 3), (4, 4), (1, 3), (4, 8)),
    *((2, 2, 2), (1, 2, 3), (2, 1, 3), (2, 3, 1), (1, 1, 4), (1, 2, 1), (2, 3, 2), (2, 1, 2, 2), (1, 2, 1, 2)),
)
POISON = DialectAttr("ub.poison")
_MOST_LANES = 32
_MOST_DIMS = 4


def _operand(d: Draft, type_: Type) -> Value:
    """In some programs, vectors are splats of one or two scalars."""
    if isinstance(type_, VectorType) and d.sometimes("splats", 0.15):
        scalar = d.once(("splat", type_.element, d.chance(0.15)), lambda: d.argument(type_.element))
        return d.value("vector.broadcast", [scalar], type_)
    return d.operand(type_)


def _source(d: Draft, fits: Callable[[Shape], bool] = bool) -> tuple[Value, Shape, Type]:
    """A vector with its shape and element; by default, not a 0-d one."""
    value = d.recent(lambda t: isinstance(t, VectorType) and fits(t.shape))
    value = value or _operand(d, VectorType(d.pick([shape for shape in SHAPES if fits(shape)]), d.types[0]))
    return value, shape_of(value.type), scalar_of(value.type)


def _any(shape: Shape) -> bool:
    return True


def _vector(shape: Shape, element: Type) -> VectorType:
    if math.prod(shape) > 2 * _MOST_LANES or len(shape) > _MOST_DIMS:
        raise Skip
    return VectorType(shape, element)


def broadcast(d: Draft) -> None:
    value, shape, element = _source(d, lambda shape: math.prod(shape) <= 8)
    if d.chance(0.3):
        name = "vector.splat" if "vector.splat" in d.features and d.chance(0.3) else "vector.broadcast"
        d.emit(name, [d.latest(element)], VectorType(d.pick(SHAPES), element))
        return
    stretched = tuple(d.between(1, 3) if dim == 1 else dim for dim in shape)
    d.emit("vector.broadcast", [value], _vector(d.pick(((), (1,), (2,), (2,), (3,), (1, 2))) + stretched, element))


@cache
def _reshapes(size: int, rank: int) -> list[Shape]:
    if rank == 0:
        return [()] if size == 1 else []
    return [(dim, *rest) for dim in range(1, size + 1) if size % dim == 0 for rest in _reshapes(size // dim, rank - 1)]


def _regroups(long: Shape, short: Shape) -> bool:
    """Whether `short` comes of merging neighbours in `long`, which is all that MLIR 19 and 20 allow."""
    cuts = iter(math.prod(long[:end]) for end in range(len(long) + 1))
    return all(math.prod(short[:end]) in cuts for end in range(1, len(short) + 1))


def shape_cast(d: Draft) -> None:
    value, shape, element = _source(d, _any)
    rank = d.pick([rank for rank in (0, 1, 1, 2, 2, 3, 3, 4) if rank != len(shape)])
    other = d.pick(_reshapes(math.prod(shape), rank))
    if not _regroups(*sorted((shape, other), key=len, reverse=True)):
        raise Skip
    d.emit("vector.shape_cast", [value], VectorType(other, element))


def transpose(d: Draft) -> None:
    value, shape, element = _source(d, lambda shape: len(shape) > 1)
    order = tuple(d.shuffled(range(len(shape))))
    order = order[::-1] if order == tuple(sorted(order)) and d.chance(0.8) else order
    result = VectorType(tuple(shape[dim] for dim in order), element)
    d.emit("vector.transpose", [value], result, permutation=IntArray(order))


def _position(d: Draft, shape: Shape, element: Type) -> tuple[IntArray, list[Value], Type]:
    """A position in a vector, its operands, and the type of what is there."""
    depth = d.between(min(1, len(shape)), len(shape))
    static = [d.between(0, dim - 1) for dim in shape[:depth]]
    dynamic = []
    # Only the innermost position can be dynamic in LLVM.
    if static and d.sometimes("dynamic position", 0.25) and (depth == len(shape) or d.chance(0.2)):
        static[-1], dynamic = DYNAMIC, [d.bounded(shape[depth - 1] - 1, raw=0)]
    return IntArray(tuple(static)), dynamic, shaped(shape[depth:] or None, element)


def extract(d: Draft) -> None:
    value, shape, element = _source(d)
    position, dynamic, part = _position(d, shape, element)
    d.emit("vector.extract", [value, *dynamic], part, static_position=position)


def _insert(d: Draft) -> None:
    value, shape, element = _source(d)
    for _ in range(d.pick((1, 1, 2, 3))):
        position, dynamic, part = _position(d, shape, element)
        value = d.emit("vector.insert", [_operand(d, part), value, *dynamic], value.type, static_position=position)


def insert_at(d: Draft, part: Value, whole: Value, position: Shape) -> Value:
    return d.value("vector.insert", [part, whole], whole.type, static_position=IntArray(position))


def regather(d: Draft, value: Value) -> None:
    """Extract each lane, and build a vector of a run of them."""
    shape, element = shape_of(value.type), scalar_of(value.type)
    positions = list(itertools.product(*map(range, shape)))
    other = d.pick([other for other in SHAPES if other and math.prod(other) <= len(positions)])
    start = d.between(0, len(positions) - math.prod(other))
    chosen = (d.shuffled(positions) if d.chance(0.25) else positions)[start : start + math.prod(other)]
    lanes = [d.value("vector.extract", [value], element, static_position=IntArray(at)) for at in chosen if shape]
    if not lanes:
        raise Skip
    if d.chance(0.5):
        d.emit("vector.from_elements", lanes, VectorType(other, element))
        return
    whole = _operand(d, VectorType(other, element))
    for lane, position in zip(lanes, itertools.product(*map(range, other)), strict=True):
        whole = insert_at(d, lane, whole, position)
    d.keep(whole)


def _element(d: Draft) -> None:
    value, shape, element = _source(d, lambda shape: len(shape) < 2)
    position = [d.bounded(dim - 1, raw=0) for dim in shape]
    if d.chance(0.5):
        d.emit("vector.extractelement", [value, *position], element)
    else:
        d.emit("vector.insertelement", [d.operand(element), value, *position], value.type)


def extract_slice(d: Draft) -> None:
    value, shape, element = _source(d)
    sizes = tuple(d.between(1, dim) for dim in shape[: d.between(1, len(shape))])
    offsets = [d.between(0, dim - size) for dim, size in zip(shape, sizes, strict=False)]
    result = VectorType(sizes + shape[len(sizes) :], element)
    attrs = {"offsets": i64s(offsets), "sizes": i64s(sizes), "strides": i64s([1] * len(sizes))}
    d.emit("vector.extract_strided_slice", [value], result, **attrs)


def _insert_slice(d: Draft) -> None:
    value, shape, element = _source(d)
    producer = next((op for op in d.block.ops if value in op.results), None)
    if producer and producer.name == "vector.extract_strided_slice" and d.chance(0.4):
        whole, given = producer.operands[0], producer.attrs["offsets"]
        assert isinstance(given, tuple)
        place = (*given, *[integer(0)] * (len(shape) - len(given)))
        d.emit("vector.insert_strided_slice", [value, whole], offsets=place, strides=i64s([1] * len(shape)))
        return
    if d.chance(0.5):
        part, sizes = value, shape
        shape = d.pick(((), (), (1,), (2,))) + tuple(dim + d.pick((0, 0, 1, 2, dim)) for dim in sizes)
        value = _operand(d, _vector(shape, element))
    else:
        sizes = tuple(d.between(1, dim) for dim in shape[d.between(0, len(shape) - 1) :])
        part = _operand(d, VectorType(sizes, element))
    padded = (1,) * (len(shape) - len(sizes)) + sizes
    offsets = [d.between(0, dim - size) for dim, size in zip(shape, padded, strict=True)]
    d.emit("vector.insert_strided_slice", [part, value], offsets=i64s(offsets), strides=i64s([1] * len(sizes)))


def _shuffle(d: Draft) -> None:
    first, shape, element = _source(d, _any)
    if not shape:
        lanes = [d.between(0, 1) for _ in range(d.between(1, 2))]
        d.emit(
            "vector.shuffle",
            [first, _operand(d, first.type)],
            VectorType((len(lanes),), element),
            mask=int_list(d, lanes),
        )
        return
    rows = shape[0] if d.chance(0.7) else d.between(1, 4)
    second = _operand(d, _vector((rows, *shape[1:]), element))
    total = shape[0] + rows
    scattered = [d.between(0, total - 1) for _ in range(d.between(1, min(total, 8)))]
    zipped = [row + half for row in range(min(rows, shape[0])) for half in (0, shape[0])]
    mask = d.pick((*[scattered] * 4, zipped, range(shape[0]), range(shape[0], total), range(total)))
    if is_21_or_later(d.features) and d.sometimes("poison lanes", 0.15):
        mask = [-1 if d.chance(0.3) else row for row in mask]
    d.emit("vector.shuffle", [first, second], _vector((len(mask), *shape[1:]), element), mask=int_list(d, mask))


def _interleave(d: Draft) -> None:
    value, shape, element = _source(d, lambda shape: math.prod(shape) <= _MOST_LANES // 2)
    result = VectorType((*shape[:-1], 2 * math.prod(shape[-1:])), element)
    d.emit("vector.interleave", [value, _operand(d, value.type)], result)


def _deinterleave(d: Draft) -> None:
    value, shape, element = _source(d, lambda shape: bool(shape) and shape[-1] % 2 == 0)
    d.pool += d.op("vector.deinterleave", [value], [VectorType((*shape[:-1], shape[-1] // 2), element)] * 2).results


def _to_elements(d: Draft) -> None:
    value, shape, element = _source(d, lambda shape: math.prod(shape) <= 6)
    parts = d.op("vector.to_elements", [value], [element] * math.prod(shape)).results
    d.pool += parts
    if d.chance(0.5):
        d.emit("vector.from_elements", parts if d.chance(0.5) else d.shuffled(parts), value.type)


def _from_elements(d: Draft) -> None:
    type_ = VectorType(d.pick([shape for shape in SHAPES if math.prod(shape) <= 6]), d.types[0])
    d.emit("vector.from_elements", [d.operand(type_.element) for _ in range(type_.size)], type_)


def _bitcast(d: Draft) -> None:
    value, shape, _ = _source(d, _any)
    source = scalar_of(value.type)
    bits = source.width * math.prod(shape[-1:])
    others = [t for t in (*d.types, I8, I32) if t is not source and bits % t.width == 0 and INDEX not in (t, source)]
    other = d.pick([t for t in others if shape or t.width == bits])
    d.emit("vector.bitcast", [value], _vector((*shape[:-1], bits // other.width) if shape else (), other))


def _step(d: Draft) -> None:
    lanes = d.value("vector.step", [], VectorType((d.between(1, 8),), INDEX))
    element = d.pick([t for t in d.types if isinstance(t, IntType)])
    d.emit("arith.index_cast", [lanes], VectorType(shape_of(lanes.type), element))


def _compute(d: Draft) -> None:
    """Elementwise ops, which patterns move across data movement."""
    value, _, element = _source(d, _any)
    if isinstance(element, FloatType) and d.chance(0.3):
        d.emit("vector.fma", [value, _operand(d, value.type), _operand(d, value.type)])
    else:
        d.pick([spec for spec in (*BASIC[:3], *RING, *BITWISE, *RESIZES) if spec.takes(d, element)]).on(d, value)


def _start_packed(d: Draft) -> None:
    """A vector of whole bytes, mostly."""
    lanes = d.pick((2, 4, 4, 8, 8, 8, 16, 16, 32, 3, 6))
    d.keep(d.argument(VectorType((2, lanes) if d.chance(0.25) else (lanes,), d.pick(d.types))))


def _resize(d: Draft) -> None:
    value, shape, element = _source(d)
    if isinstance(element, IntType) and element.width < 8 and d.chance(0.2):
        d.emit(d.pick(("arith.sitofp", "arith.uitofp")), [value], VectorType(shape, f.F32))
    else:
        d.pick([spec for spec in RESIZES if spec.takes(d, element)]).on(d, value)


MOVES: tuple[Rule, ...] = (
    *(broadcast, shape_cast, transpose, extract, _insert, extract_slice, _insert_slice) * 2,
    *(_shuffle, _interleave, _deinterleave, _to_elements, _from_elements, _bitcast, _element, _step, _compute),
)
ELEMENTS = among(I32, I32, I32, I8, I16, I64, f.F32, f.F32, f.F16, f.BF16)

PROFILES = (
    Profile(
        "vectors",
        "Data movement, with unit and repeated dimensions and 0-d vectors",
        ("vector.extract",),
        (
            among(*(I32, I32, I8, I16, f.F32, f.F32, f.F16) * 2, I1, I64, INDEX, IntType(4), f.BF16, f.F8E4M3FN),
            ELEMENTS,
        ),
        MOVES,
        longest=16,
    ),
    Profile(
        "packing",
        "Bitcasts, extensions and truncations of vectors of sub-byte integers",
        ("vector.bitcast",),
        (among(*int_types(4, 4, 4, 4, 2, 2, 1, 3, 6)), among(I8, I8, I16, I32, I32, I64)),
        (_resize, _resize, _resize, _bitcast, _bitcast, transpose, extract, extract_slice, _insert_slice),
        longest=6,
        start=_start_packed,
    ),
)
