"""Places in memory, each with the pair of ops that read and write it. They are in bounds by construction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import FALSE, TRUE, AffineExpr, AffineMap, AffineVar, Attribute, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.custom.dialects.memref import ATOMIC_KINDS
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, I8, I32, I64, INDEX, FloatType, Type, VectorType
from mxfuzz.fuzz.generators.draft import Draft, Shape, Skip, scalar_of, segments, shaped
from mxfuzz.fuzz.generators.masks import mask, masked
from mxfuzz.fuzz.generators.versions import is_19
from mxfuzz.fuzz.generators.views import FilledMemref, fat_view

_LONGEST = 8
_INT_UPDATES = ("assign", "addi", "muli", "andi", "ori", "maxs", "maxu", "mins", "minu")
_FLOAT_UPDATES = ("assign", "addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf")
_RAW_ELEMENTS_19 = (I8, I32, f.F16, f.BF16, f.F32, f.F8E4M3FNUZ, f.F8E5M2FNUZ)


@dataclass(frozen=True)
class AccessPlace:
    """`write` takes a value of `type`. It is `None` for a place that is only read."""

    type: Type
    read: Callable[[], object]
    write: Callable[[Value], object] | None


def _place(d: Draft, buffer: FilledMemref, shape: Shape = ()) -> list[Value]:
    """The buffer and indices at which `shape` fits its last dimensions."""
    sizes = (1,) * (len(buffer.extents) - len(shape)) + shape
    return [buffer.value, *(_start(d, extent - size) for extent, size in zip(buffer.extents, sizes, strict=True))]


def _start(d: Draft, room: int) -> Value:
    return d.bounded(room) if room else d.index(0)


def _per_byte(buffer: FilledMemref) -> int:
    return max(8 // scalar_of(buffer.type).width, 1)


def _length(d: Draft, buffer: FilledMemref) -> int:
    """Pick a vector length for the last dimension. Most programs keep to whole bytes, as some lowerings demand."""
    unit, most = _per_byte(buffer), min(buffer.extents[-1], _LONGEST)
    return (
        unit * d.between(1, most // unit)
        if most >= unit and d.fixed("whole bytes", (1, 1, 1, 0))
        else d.between(1, most)
    )


def _row_place(d: Draft, buffer: FilledMemref, length: int) -> list[Value]:
    """Some programs start sub-byte vectors only on a byte."""
    unit = _per_byte(buffer)
    if unit == 1 or not d.fixed("aligned", (True, False, False)):
        return _place(d, buffer, (length,))
    outer = [_start(d, extent - 1) for extent in buffer.extents[:-1]]
    room = (buffer.extents[-1] - length) // unit
    if d.chance(0.6):
        return [buffer.value, *outer, d.index(unit * d.between(0, room))]
    return [buffer.value, *outer, d.value("arith.muli", [d.bounded(room, raw=0), d.index(unit)])]


def _plain(d: Draft, dialect: str, place: Sequence[Value], type_: Type) -> AccessPlace:
    return AccessPlace(
        type_, lambda: d.emit(f"{dialect}.load", place, type_), lambda v: d.op(f"{dialect}.store", [v, *place])
    )


def scalar(d: Draft, buffer: FilledMemref) -> AccessPlace:
    return _plain(d, "memref", _place(d, buffer), buffer.type.element)


def vector(d: Draft, buffer: FilledMemref) -> AccessPlace:
    if not buffer.contiguous_rows:
        raise Skip
    length = _length(d, buffer)
    if len(buffer.extents) > 1 and d.sometimes("2-D access", 0.1):
        shape = (d.between(1, buffer.extents[-2]), length)
        return _plain(d, "vector", _place(d, buffer, shape), VectorType(shape, buffer.type.element))
    return _plain(d, "vector", _row_place(d, buffer, length), VectorType((length,), buffer.type.element))


def masked_vector(d: Draft, buffer: FilledMemref) -> AccessPlace:
    """In bounds as a whole, or the tail of a row with the lanes past its end masked off."""
    if not buffer.contiguous_rows:
        raise Skip
    type_ = VectorType((_length(d, buffer),), buffer.type.element)
    if d.sometimes("tails", 0.25):
        place = _row_place(d, buffer, 1)
        left = d.value("arith.subi", [d.index(buffer.extents[-1]), place[-1]])
        place.append(d.value("vector.create_mask", [left], VectorType(type_.shape, I1)))
    else:
        place = [*_row_place(d, buffer, type_.size), mask(d, type_.shape)]
    return AccessPlace(
        type_,
        lambda: d.emit("vector.maskedload", [*place, d.operand(type_)]),
        lambda value: d.op("vector.maskedstore", [*place, value]),
    )


def compressed(d: Draft, buffer: FilledMemref) -> AccessPlace:
    if not buffer.contiguous_rows:
        raise Skip
    type_ = VectorType((_length(d, buffer),), buffer.type.element)
    place = [*_row_place(d, buffer, type_.size), mask(d, type_.shape)]
    return AccessPlace(
        type_,
        lambda: d.emit("vector.expandload", [*place, d.operand(type_)]),
        lambda value: d.op("vector.compressstore", [*place, value]),
    )


def atomic(d: Draft, buffer: FilledMemref) -> AccessPlace:
    """A write is an atomic update, by its kind or by a body."""
    place, element = _place(d, buffer), buffer.type.element
    kind = d.pick(_FLOAT_UPDATES if isinstance(element, FloatType) else _INT_UPDATES)

    def write(value: Value) -> None:
        if d.chance(0.8):
            d.emit("memref.atomic_rmw", [value, *place], element, kind=integer(ATOMIC_KINDS.index(kind)))
            return
        with d.inside(element) as body:
            name = "arith.subf" if isinstance(element, FloatType) else "arith.subi"
            d.op("memref.atomic_yield", [d.value(name, [value, *body.args])])
        d.pool += d.add(make_op("memref.generic_atomic_rmw", place, [element], regions=[[body]])).results

    return AccessPlace(element, lambda: d.emit("memref.load", place, element), write)


def _transferred_dims(d: Draft, rank: int) -> list[int | None]:
    """The memref dimension that each vector dimension runs along; `None` broadcasts."""
    count = 0 if d.sometimes("0-d", 0.05) else d.between(1, min(rank, 3))
    dims: list[int | None] = list(range(rank - count, rank))
    if d.sometimes("permutations", 0.35):
        dims = list(d.shuffled(range(rank))[:count])
    if 0 < count < 3 and d.sometimes("broadcasts", 0.15):
        dims.insert(d.between(0, count), None)
    return dims


def transfer(d: Draft, buffer: FilledMemref) -> AccessPlace:
    rank, element = len(buffer.extents), buffer.type.element
    dims = _transferred_dims(d, rank)
    sizes: dict[int | None, int] = {None: d.between(1, 3)}
    inside: dict[int | None, bool] = {None: True}
    place = [buffer.value]
    for dim, extent in enumerate(buffer.extents):
        most = min(extent, _LONGEST if len(dims) == 1 else 4)
        sizes[dim] = 1 if dim not in dims else most if d.chance(0.4) else d.between(1, most)
        if dim == rank - 1 and dim in dims and _per_byte(buffer) > 1:
            sizes[dim] = _length(d, buffer)
        inside[dim] = dim not in dims or not d.sometimes("padding", 0.55)
        if not inside[dim] and d.chance(0.25):
            sizes[dim] += _per_byte(buffer)
        overhangs = not inside[dim] and (sizes[dim] > extent or d.chance(0.7))
        place.append(d.bounded(extent, raw=0) if overhangs else _start(d, extent - sizes[dim]))
    type_ = VectorType(tuple(sizes[dim] for dim in dims), element)
    # A mask has the memref's order of dimensions, and none for a broadcast.
    lanes = [mask(d, tuple(sizes[n] for n in range(rank) if n in dims))] if dims and d.sometimes("masks", 0.35) else []
    around = lanes.pop() if lanes and None not in dims and d.sometimes("vector.mask", 0.3) else None
    results: list[AffineExpr] = [0 if dim is None else AffineVar("d", dim) for dim in dims]
    attrs: dict[str, Attribute] = {
        "permutation_map": AffineMap(rank, 0, tuple(results)),
        "in_bounds": tuple(TRUE if inside[dim] else FALSE for dim in dims),
    }

    def read() -> None:
        operands, counts = [*place, d.operand(element), *lanes], segments(1, rank, 1, len(lanes))
        masked(d, around, "vector.transfer_read", operands, [type_], operandSegmentSizes=counts, **attrs)

    def write(value: Value) -> None:
        operands, counts = [value, *place, *lanes], segments(1, 1, rank, len(lanes))
        masked(d, around, "vector.transfer_write", operands, [], operandSegmentSizes=counts, **attrs)

    # Emulations of sub-byte memory decline a program for one transfer_write.
    writable = None not in dims and (_per_byte(buffer) == 1 or d.sometimes("sub-byte writes", 0.1))
    return AccessPlace(type_, read, write if writable else None)


def gather(d: Draft, buffer: FilledMemref) -> AccessPlace:
    """Offsets along the last dimension. Only distinct ones are scattered to."""
    span = d.between((buffer.extents[-1] + 1) // 2, buffer.extents[-1])
    length = d.between(1, min(span, _LONGEST))
    kind = d.pick(("run", "distinct", "distinct", "rotated", "any", "any"))
    shape = d.pick(((length,), (length + 1,), (2, 2), (1, length))) if kind == "any" else (length,)
    type_ = VectorType(shape, d.fixed("offset type", (INDEX, INDEX, I32, I32, I64)))
    if kind == "any":
        offsets = d.value("arith.remui", [d.argument(type_), d.constant(span, type_)])
    else:
        offsets = d.constant(range(length) if kind == "run" else d.shuffled(range(span))[:length], type_)
    if kind == "rotated":
        turn = d.value("arith.remui", [d.argument(type_.element), d.constant(span, type_.element)])
        moved = d.value("arith.addi", [offsets, d.value("vector.broadcast", [turn], type_)])
        offsets = d.value("arith.remui", [moved, d.constant(span, type_)])
    place = [*_place(d, buffer, (span,)), offsets, mask(d, shape)]
    data = VectorType(shape, buffer.type.element)
    return AccessPlace(
        data,
        lambda: d.emit("vector.gather", [*place, d.operand(data)]),
        None if kind == "any" else lambda value: d.op("vector.scatter", [*place, value]),
    )


def _raw_index(d: Draft, room: int, checked: bool) -> Value:
    """Pick an index up to `room`. With a bounds check it is at times larger."""
    beyond = checked and d.sometimes("beyond", 0.5)
    high = room + 4 * beyond
    if d.chance(0.4):
        return d.constant(d.between(0, high), I32)
    argument = d.shared(I32)
    return argument if beyond and d.chance(0.3) else d.value("arith.remui", [argument, d.constant(high + 1, I32)])


def raw_buffer(d: Draft, buffer: FilledMemref) -> AccessPlace:
    old = is_19(d.features)
    if buffer.type.space is not None or (old and buffer.type.element not in _RAW_ELEMENTS_19):
        raise Skip
    width, extent = scalar_of(buffer.type).width, buffer.extents[-1]
    # An instruction moves a byte, a short, or one to four words.
    lengths = [n for n in range(1, extent + 1) if n * width in (8, 16, 32, 64, 96, 128) and buffer.contiguous_rows]
    lengths = [n for n in lengths if not old or n in (2, 4, 8, 16)]
    length = d.pick(lengths) if width < 8 or (lengths and d.chance(0.6)) else None
    type_ = shaped((length,) if length else None, buffer.type.element)
    checked, room = not d.sometimes("unchecked", 0.15), extent - (length or 1)
    attrs: dict[str, Attribute] = {"boundsCheck": TRUE if checked else FALSE}
    if d.sometimes("indexOffset", 0.25):
        offset = d.between(0, room)
        attrs["indexOffset"], room = integer(offset, I32), room - offset
    uniform = []
    if d.sometimes("sgprOffset", 0.2):
        # Whether the bounds check counts this offset is left open, so the access stays in range.
        offset = d.between(0, room)
        uniform, room, checked = [d.constant(offset, I32)], room - offset, False
    indices = [_raw_index(d, high, checked) for high in (*(size - 1 for size in buffer.extents[:-1]), room)]
    place, sizes = [buffer.value, *indices, *uniform], (1, len(indices), len(uniform))
    return AccessPlace(
        type_,
        lambda: d.emit("amdgpu.raw_buffer_load", place, type_, operandSegmentSizes=segments(*sizes), **attrs),
        lambda v: d.op("amdgpu.raw_buffer_store", [v, *place], (), operandSegmentSizes=segments(1, *sizes), **attrs),
    )


def fat_buffer(d: Draft, buffer: FilledMemref) -> AccessPlace:
    if scalar_of(buffer.type).width < 8:
        raise Skip
    return d.pick((masked_vector, masked_vector, vector, scalar))(
        d, buffer if buffer.type.space else fat_view(d, buffer)
    )
