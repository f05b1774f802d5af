"""Every way to make a mask, and `vector.mask`."""

from collections.abc import Sequence

from mxfuzz.compiler.ir.attributes import Attribute, IntArray, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, I8, INDEX, Type, VectorType
from mxfuzz.fuzz.generators.draft import Draft, Shape, int_list


def _constant_mask(d: Draft, type_: VectorType) -> Value:
    # If one dimension of the mask is empty, all must be.
    sizes = [0] * len(type_.shape) if d.chance(0.1) else [d.between(1, dim) for dim in type_.shape]
    return d.value("vector.constant_mask", [], type_, mask_dim_sizes=int_list(d, sizes))


def _create_mask(d: Draft, type_: VectorType) -> Value:
    def bound(dim: int) -> Value:
        if d.sometimes("dynamic bounds", 0.7):
            return d.once(("bound", d.between(0, 1)), lambda: d.argument(INDEX))
        return d.index(d.between(-1, dim + 1) if d.chance(0.3) else d.between(1, dim))

    return d.value("vector.create_mask", [bound(dim) for dim in type_.shape], type_)


def _dense(d: Draft, type_: VectorType) -> Value:
    return d.constant(d.between(0, 1) if d.chance(0.3) else [d.between(0, 1) for _ in range(type_.size)], type_)


def _argument(d: Draft, type_: VectorType) -> Value:
    return d.argument(type_)


def _comparison(d: Draft, type_: VectorType) -> Value:
    lanes = VectorType(type_.shape, I8)
    pair = [d.argument(lanes), d.constant(d.pick((0, 64, -64)), lanes)]
    return d.value("arith.cmpi", pair, type_, predicate=integer(d.between(2, 5)))


def _uniform(d: Draft, type_: VectorType) -> Value:
    return d.value("vector.broadcast", [d.argument(I1)], type_)


def _row(d: Draft, type_: VectorType) -> Value:
    """One row of a larger mask."""
    whole = d.pick((_create_mask, _constant_mask))(d, VectorType((2, *type_.shape), I1))
    return d.value("vector.extract", [whole], type_, static_position=IntArray((d.between(0, 1),)))


def _combined(d: Draft, type_: VectorType) -> Value:
    pair = [d.pick((_create_mask, _constant_mask, _dense))(d, type_) for _ in range(2)]
    return d.value(d.pick(("arith.andi", "arith.ori", "arith.xori")), pair)


_PREFIXES = (_create_mask, _create_mask, _constant_mask)
_KINDS = (*_PREFIXES * 2, _dense, _dense, _argument, _argument, _comparison, _uniform, _row, _combined)


def mask(d: Draft, shape: Shape) -> Value:
    # Emulations of sub-byte memory rebuild a mask from its bounds, so most of those programs keep to masks with bounds.
    prefix = d.types[0].width < 8 and d.fixed("prefix masks", (True, True, False))
    return d.swarm("mask", _PREFIXES if prefix else _KINDS)(d, VectorType(shape, I1))


def masked(
    d: Draft, lanes: Value | None, name: str, operands: Sequence[Value], results: Sequence[Type], **attrs: Attribute
) -> None:
    """Add an op, inside `vector.mask` where `lanes` is given."""
    if lanes is None:
        d.pool += d.op(name, operands, results, **attrs).results
        return
    with d.inside() as body:
        d.op("vector.yield", d.op(name, operands, results, **attrs).results)
    d.pool += d.add(make_op("vector.mask", [lanes], results, regions=[[body]])).results
