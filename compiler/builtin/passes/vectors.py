"""Lowers vector ops that touch no memory to extracts, inserts and elementwise ops."""

from collections.abc import Callable, Sequence
from functools import reduce

from mxfuzz.compiler.builtin.passes.emit import Int, extract, from_lanes, ints_attr, lanes_of, positions
from mxfuzz.compiler.builtin.passes.rewrite import Pattern, Replacement, Rewriter
from mxfuzz.compiler.ir.attributes import DialectAttr, IntArray
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, INDEX, FloatType, Type, VectorType, element_of, shape_of

Position = tuple[int, ...]


def _combine(b: Rewriter, op: Op, values: Sequence[Value]) -> Value:
    kind = op.attrs["kind"]
    assert isinstance(kind, DialectAttr) and kind.body
    suffix = "f" if isinstance(values[0].type, FloatType) else "i"
    name = kind.body + suffix if kind.body in ("add", "mul", "and", "or", "xor") else kind.body
    return reduce(lambda total, value: b.value(f"arith.{name}", [total, value]), values)


def _reduction(b: Rewriter, op: Op) -> Value:
    return _combine(b, op, [*op.operands[1:], *lanes_of(b, op.operands[0])])


def _multi_reduction(b: Rewriter, op: Op) -> Value:
    (source, start), dims = op.operands, ints_attr(op, "reduction_dims")
    groups = {position: [extract(b, start, position)] for position in positions(shape_of(start.type))}
    for position in positions(shape_of(source.type)):
        groups[tuple(at for dim, at in enumerate(position) if dim not in dims)].append(extract(b, source, position))
    return from_lanes(b, [_combine(b, op, group) for group in groups.values()], start.type)


REDUCTIONS: dict[str, Pattern] = {"vector.reduction": _reduction, "vector.multi_reduction": _multi_reduction}


def _moves(origin: Callable[[Op, Position], tuple[int, Position]]) -> Pattern:
    """Make the pattern for an op that only moves lanes. `origin` gives each result lane's operand and position."""

    def gather(b: Rewriter, op: Op) -> Value:
        origins = [origin(op, position) for position in positions(shape_of(op.form.results[0]))]
        lanes = {(operand, at): extract(b, op.operands[operand], at) for operand, at in dict.fromkeys(origins)}
        return from_lanes(b, [lanes[key] for key in origins], op.form.results[0])

    return gather


def broadcast_origin(op: Op, at: Position) -> tuple[int, Position]:
    shape = shape_of(op.form.operands[0])
    return 0, tuple(i % size for i, size in zip(at[len(at) - len(shape) :], shape, strict=True))


def _transpose(op: Op, at: Position) -> tuple[int, Position]:
    return 0, tuple(i for _, i in sorted(zip(ints_attr(op, "permutation"), at, strict=True)))


def _extract_slice(op: Op, at: Position) -> tuple[int, Position]:
    offsets = ints_attr(op, "offsets") + (0,) * len(at)
    return 0, tuple(map(int.__add__, at, offsets))


def _insert_slice(op: Op, at: Position) -> tuple[int, Position]:
    shape, inner = shape_of(op.form.operands[0]), tuple(map(int.__sub__, at, ints_attr(op, "offsets")))
    leading = len(at) - len(shape)
    inside = all(0 <= i < size for i, size in zip(inner, (1,) * leading + shape, strict=True))
    return (0, inner[leading:]) if inside else (1, at)


def _shuffle(op: Op, at: Position) -> tuple[int, Position]:
    # An entry of -1 is poison, which any lane refines.
    row, shape = max(ints_attr(op, "mask")[at[0]], 0), shape_of(op.form.operands[0])
    if not shape:
        return row, ()
    return (0, (row, *at[1:])) if row < shape[0] else (1, (row - shape[0], *at[1:]))


def _interleave(op: Op, at: Position) -> tuple[int, Position]:
    return at[-1] % 2, (*at[:-1], at[-1] // 2) if shape_of(op.form.operands[0]) else ()


def _deinterleave(b: Rewriter, op: Op) -> list[Value]:
    lanes = lanes_of(b, op.operands[0])
    return [from_lanes(b, lanes[parity::2], op.form.results[0]) for parity in (0, 1)]


def _create_mask(b: Rewriter, op: Op) -> Value:
    (type_,) = op.form.results
    shape = shape_of(type_) or (1,)
    bounds, inside = VectorType(shape_of(type_), INDEX), []
    for dim, bound in enumerate(op.operands):
        steps = Int(b, b.constant([position[dim] for position in positions(shape)], bounds))
        inside.append(steps.compare("slt", Int(b, b.value("vector.broadcast", [bound], bounds))))
    return reduce(Int.__and__, inside).value


def _constant_mask(b: Rewriter, op: Op) -> Value:
    sizes, shape = ints_attr(op, "mask_dim_sizes"), shape_of(op.form.results[0])
    return b.constant([int(all(map(int.__lt__, at, sizes))) for at in positions(shape or (1,))], VectorType(shape, I1))


def _step(b: Rewriter, op: Op) -> Value:
    return b.constant(range(shape_of(op.form.results[0])[0]), op.form.results[0])


LANE_PATTERNS: dict[str, Pattern] = {
    **REDUCTIONS,
    "vector.broadcast": _moves(broadcast_origin),
    "vector.splat": _moves(broadcast_origin),
    "vector.transpose": _moves(_transpose),
    "vector.extract_strided_slice": _moves(_extract_slice),
    "vector.insert_strided_slice": _moves(_insert_slice),
    "vector.shuffle": _moves(_shuffle),
    "vector.interleave": _moves(_interleave),
    "vector.deinterleave": _deinterleave,
    "vector.shape_cast": lambda b, op: from_lanes(b, lanes_of(b, op.operands[0]), op.form.results[0]),
    "vector.to_elements": lambda b, op: lanes_of(b, op.operands[0]),
    "vector.create_mask": _create_mask,
    "vector.constant_mask": _constant_mask,
    "vector.step": _step,
}


def unroll_rows(b: Rewriter, op: Op) -> Replacement:
    """Unroll an op on n-D vectors into one op for each row."""
    shape = shape_of(op.form.results[0])
    if len(shape) < 2 or not isinstance(op.form.results[0], VectorType):
        return None
    rows: list[Type] = [VectorType(shape_of(type_)[-1:], element_of(type_)) for type_ in op.form.results]
    results = [b.value("ub.poison", [], type_, value=DialectAttr("ub.poison")) for type_ in op.form.results]
    for position in positions(shape[:-1]):
        row = b.like(op, [extract(b, value, position) for value in op.operands], rows)
        pairs = zip(row.results, results, strict=True)
        results = [b.value("vector.insert", pair, static_position=IntArray(position)) for pair in pairs]
    return results
