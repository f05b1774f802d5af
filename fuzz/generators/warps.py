"""`warp_execute_on_lane_0`, whose vectors a lowering spreads over the lanes of a warp."""

from mxfuzz.compiler.ir.attributes import TRUE, AffineMap, Attribute, DialectAttr, IntArray, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import (
    I1,
    I8,
    I32,
    INDEX,
    MemRefType,
    Type,
    VectorType,
    element_of,
    shape_of,
    with_element,
)
from mxfuzz.fuzz.generators.draft import Draft, Shape, segments
from mxfuzz.fuzz.generators.profile import Profile, among

# Each spelling of the op, with its terminator.
_OPS = {"gpu.warp_execute_on_lane_0": "gpu.yield", "vector.warp_execute_on_lane_0": "vector.yield"}


def _place(d: Draft, shape: Shape, element: Type) -> tuple[list[Value], dict[str, Attribute]]:
    """Each transfer has a buffer of its own, so that lanes do not race once it is spread."""
    rank, offset = len(shape), d.pick((0, 0, 1, 3))
    buffer = d.argument(MemRefType((*shape[:-1], shape[-1] + offset), element))
    place = [buffer, *(d.index(0) for _ in shape[:-1]), d.index(offset)]
    return place, {"in_bounds": (TRUE,) * rank, "permutation_map": AffineMap.minor_identity(rank, rank)}


def _read(d: Draft, type_: Type) -> Value:
    """Floats are small integers, whose sums are exact in any order."""
    shape, stored = shape_of(type_), I8 if element_of(type_) is F32 else I32
    place, attrs = _place(d, shape, stored)
    attrs["operandSegmentSizes"] = segments(1, len(shape), 1, 0)
    value = d.value("vector.transfer_read", [*place, d.constant(0, stored)], VectorType(shape, stored), **attrs)
    return value if stored is I32 else d.value("arith.sitofp", [value], type_)


def _write(d: Draft, value: Value) -> None:
    place, attrs = _place(d, shape_of(value.type), element_of(value.type))
    d.op("vector.transfer_write", [value, *place], (), operandSegmentSizes=segments(1, 1, len(place) - 1, 0), **attrs)


def _position(d: Draft, value: Value) -> IntArray:
    return IntArray(tuple(d.between(0, dim - 1) for dim in shape_of(value.type)))


def _scalar(d: Draft, value: Value) -> Value:
    """One element or a reduction, either of which crosses lanes."""
    element = element_of(value.type)
    if len(shape_of(value.type)) > 1 or d.chance(0.3):
        return d.value("vector.extract", [value], element, static_position=_position(d, value))
    kinds = ("add", "add", "maximumf", "minimumf") if element is F32 else ("add", "add", "mul", "xor", "maxsi", "minui")
    start = [_uniform(d, element)] if d.chance(0.3) else []
    return d.value("vector.reduction", [value, *start], element, kind=DialectAttr("vector.kind", d.pick(kinds)))


def _uniform(d: Draft, element: Type) -> Value:
    return d.value("arith.sitofp", [d.argument(I8)], F32) if element is F32 else d.argument(element)


def _combine(d: Draft, value: Value) -> Value:
    element, kind = element_of(value.type), d.between(0, 3)
    if kind < 2:
        other = _read(d, value.type)
    else:
        other = d.value("vector.broadcast", [_scalar(d, value) if kind == 2 else _uniform(d, element)], value.type)
    names = ("arith.addf", "arith.subf") if element is F32 else ("arith.addi", "arith.subi", "arith.muli", "arith.xori")
    return d.value(d.pick(names), [value, other])


def _insert(d: Draft, value: Value) -> Value:
    operands = [_uniform(d, element_of(value.type)), value]
    return d.value("vector.insert", operands, static_position=_position(d, value))


def _select(d: Draft, value: Value) -> Value:
    bounds = [d.bounded(dim, raw=0) for dim in shape_of(value.type)]
    lanes = d.value("vector.create_mask", bounds, with_element(value.type, I1))
    return d.value("arith.select", [lanes, value, d.constant(0, value.type)])


def _warp(d: Draft) -> None:
    name = d.pick([name for name in _OPS if name in d.features])
    lane = d.once("lane", lambda: d.argument(INDEX))
    size = d.fixed("warp size", (4, 8, 32))
    rows, each = d.pick(((), (), (), (2,))), d.pick((1, 1, 2) if size > 8 else (1, 2, 3))
    whole, part = (VectorType((*rows, length), d.types[0]) for length in (size * each, each))
    with d.inside() as body:
        value = _read(d, whole)
        for _ in range(d.between(0, 2)):
            value = d.pick((_combine, _combine, _combine, _insert, _select))(d, value)
        ends = d.shuffled(("write", "scalar", "spread"))[: d.between(1, 2)]
        if "write" in ends:
            _write(d, value)
        yielded = [value if end == "spread" else _scalar(d, value) for end in ends if end != "write"]
        d.op(_OPS[name], yielded)
    results = [part if item.type is whole else item.type for item in yielded]
    d.add(make_op(name, [lane], results, {"warp_size": integer(size)}, [[body]]))


PROFILES = (
    Profile(
        "warps",
        "Transfers, arithmetic and reductions in a region that runs on one lane of a warp",
        tuple(_OPS),
        (among(I32, I32, F32),),
        (_warp,),
        longest=8,
    ),
)
