"""Structured ops as descriptions, and `linalg.generic` with any maps and body."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from mxfuzz.compiler.ir.attributes import AffineBinary, AffineExpr, AffineMap, AffineVar, Attribute, DialectAttr
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import INDEX, FloatType, Scalar
from mxfuzz.fuzz.generators.draft import Draft, Skip, scalar_of, segments
from mxfuzz.fuzz.generators.tensors import terms as t
from mxfuzz.fuzz.generators.tensors import values as v
from mxfuzz.fuzz.generators.versions import is_22_or_later

GENERIC = "linalg.generic"
# The most points of an iteration space.
MOST_POINTS = 200
_UNGROUPED = ("linalg.map", "linalg.reduce", "linalg.transpose", "linalg.broadcast")


def loop(position: int) -> AffineVar:
    return AffineVar("d", position)


def loops_of(positions: Sequence[int]) -> tuple[AffineExpr, ...]:
    return tuple(map(loop, positions))


@dataclass
class Operand:
    """`indexing` is `None` for a scalar. `value` is set where the operand is an earlier value."""

    indexing: tuple[AffineExpr, ...] | None
    element: Scalar
    value: Value | None = None


@dataclass
class Structured:
    """A structured op before it is built. `maps_in` names the attribute that holds its indexing maps, if one does."""

    name: str
    loops: list[v.Size]
    ins: list[Operand]
    outs: list[Operand]
    yields: list[t.Term]
    attrs: dict[str, Attribute] = field(default_factory=dict)
    maps_in: str | None = None

    def is_reduced(self, position: int) -> bool:
        return loop(position) not in (self.outs[0].indexing or ())

    @property
    def reduces(self) -> bool:
        return any(map(self.is_reduced, range(len(self.loops))))


def leaves(operands: Sequence[Operand]) -> list[t.Term]:
    return [t.leaf(position, operand.element) for position, operand in enumerate(operands)]


def _highest(expr: AffineExpr, loops: Sequence[v.Size]) -> int:
    """The highest value of an expression whose products have a number on the right."""
    if isinstance(expr, AffineVar):
        return v.known(loops[expr.position]) - 1
    if isinstance(expr, int):
        return expr
    left, right = _highest(expr.left, loops), _highest(expr.right, loops)
    if expr.operator == "mod":
        return right - 1
    return {"+": left + right, "*": max(left * right, 0)}.get(expr.operator, left // (right or 1))


def _sizes(d: Draft, op: Structured, indexing: Sequence[AffineExpr]) -> list[v.Size]:
    slack = d.fixed("slack", (0, 0, 0, 1, 3))
    return [op.loops[e.position] if isinstance(e, AffineVar) else _highest(e, op.loops) + 1 + slack for e in indexing]


def build(d: Draft, op: Structured) -> list[Value]:
    """Add the op with the operands that it still lacks. Returns its results, or on buffers its outputs."""
    if v.count(op.loops) > 2 * MOST_POINTS:
        raise Skip
    used = {term.leaf for result in op.yields for term in result.walk()}
    operands = []
    for place, item in enumerate([*op.ins, *op.outs]):
        if item.value or item.indexing is None:
            operands.append(item.value or v.scalar(d, item.element))
        elif v.count(sizes := _sizes(d, op, item.indexing)) > 2 * v.MOST_ELEMENTS:
            raise Skip
        elif place < len(op.ins):
            operands.append(v.source(d, sizes, item.element, tied=True))
        else:
            operands.append(v.destination(d, sizes, item.element, place in used or op.reduces, tied=True))
    outs, attrs = operands[len(op.ins) :], dict(op.attrs)
    in_body = op.ins if op.name == "linalg.map" and not is_22_or_later(d.features) else [*op.ins, *op.outs]
    with d.inside(*(item.element for item in in_body)) as body:
        d.op("linalg.yield", t.emit(d, op.yields, body.args))
    if maps_in := "indexing_maps" if op.name == GENERIC else op.maps_in:
        attrs[maps_in] = tuple(AffineMap(len(op.loops), 0, item.indexing or ()) for item in [*op.ins, *op.outs])
    if op.name == GENERIC:
        kinds = ("reduction" if op.is_reduced(position) else "parallel" for position in range(len(op.loops)))
        attrs["iterator_types"] = tuple(DialectAttr("linalg.iterator_type", kind) for kind in kinds)
    if op.name not in _UNGROUPED:
        attrs["operandSegmentSizes"] = segments(len(op.ins), len(op.outs))
    types = [] if v.on_buffers(d) else [value.type for value in outs]
    results = d.add(make_op(op.name, operands, types, attrs, [[body]])).results
    return [v.with_sizes(d, new, v.sizes_of(d, old)) for new, old in zip(results, outs, strict=False)] or outs


def start(d: Draft, given: Value | None, least_rank: int = 0) -> tuple[list[v.Size], Operand]:
    """Loops, and a first input that has them all in order: the given tensor, or a new one."""
    if given and len(sizes := v.sizes_of(d, given)) >= least_rank:
        return list(sizes), Operand(loops_of(range(len(sizes))), scalar_of(given.type), given)
    rank = max(least_rank, v.new_rank(d))
    return v.new_sizes(d, rank, may_be_unknown=True), Operand(loops_of(range(rank)), d.types[0])


def some_loops(d: Draft, among: Sequence[int], least: int = 0) -> list[int]:
    """Mostly all of the loops in order. At times fewer, as in a broadcast, or in another order."""
    chosen = list(among)
    if len(chosen) > least and d.sometimes("broadcasts", 0.35) and d.chance(0.7):
        chosen = sorted(d.shuffled(chosen)[: d.between(least, len(chosen) - 1)])
    return d.shuffled(chosen) if d.sometimes("permutations", 0.35) else chosen


def _bent(d: Draft, loops: Sequence[v.Size], position: int) -> AffineExpr:
    """An index that is not just the loop's: shifted, strided, repeating, reversed, fixed or a sum of two loops."""
    if (size := v.extent(loops[position])) is None:
        return loop(position)
    i, kind = loop(position), d.swarm("bend", ("+", "+", "*", "mod", "floordiv", "reverse", "fixed", "sum"))
    others = [other for other in range(len(loops)) if other != position and v.extent(loops[other])]
    if kind == "sum" and others:
        return AffineBinary("+", *loops_of(sorted((position, d.pick(others)))))
    if kind == "reverse" and size > 1:
        return AffineBinary("+", AffineBinary("*", i, -1), size - 1)
    if kind == "mod" or kind == "floordiv" or kind == "*":
        return AffineBinary("mod" if kind == "mod" else "*" if kind == "*" else "floordiv", i, d.between(2, 3))
    return d.between(0, 1) if kind == "fixed" else AffineBinary("+", i, d.between(1, 2))


def _input(d: Draft, loops: Sequence[v.Size], element: Scalar) -> Operand:
    if d.sometimes("scalar operands", 0.1):
        return Operand(None if d.chance(0.5) else (), element)
    positions = some_loops(d, range(len(loops)))
    bends = d.sometimes("bent maps", 0.25)
    return Operand(tuple(_bent(d, loops, p) if bends and d.chance(0.7) else loop(p) for p in positions), element)


def _gathered(d: Draft, loops: Sequence[v.Size], element: Scalar) -> t.Term:
    """An element of another tensor, at a place that the loops give."""
    sizes = [d.between(2, 5) for _ in range(d.between(1, 2))]
    places = []
    for size in sizes:
        position = d.between(0, len(loops) - 1)
        place = t.loop_index(position)
        if d.chance(0.2):
            place = t.leaf(v.as_value(d, v.position(d, size - 1)), INDEX)
        elif (v.extent(loops[position]) or size + 1) > size or d.chance(0.3):
            place = t.arith("remui", t.arith("addi", place, t.number(d.between(0, 2), INDEX)), t.number(size, INDEX))
        places.append(place)
    return t.Term("tensor.extract", element, (t.leaf(v.source(d, sizes, element), element), *places))


def extras(d: Draft, loops: Sequence[v.Size], element: Scalar) -> list[t.Term]:
    """What a body may use besides its arguments."""
    found = []
    if loops and d.sometimes("linalg.index", 0.3):
        found += [t.loop_index(position) for position in d.shuffled(range(len(loops)))[: d.between(1, 2)]]
    if d.sometimes("outer values", 0.15):
        found.append(t.leaf(v.scalar(d, element), element))
    if loops and not v.on_buffers(d) and d.sometimes("gathers", 0.08):
        found.append(_gathered(d, loops, element))
    return found


def result_element(d: Draft, element: Scalar) -> Scalar:
    """Mostly the same type. At times the program's other one, if values of this one convert to it."""
    other = d.pick(d.types)
    fits = isinstance(other, FloatType) or not isinstance(element, FloatType)
    return other if fits and d.sometimes("casts", 0.3) else element


def generic(d: Draft, given: Value | None, reduces: bool) -> Structured:
    loops, first = start(d, given, least_rank=int(reduces))
    own = list(range(len(loops)))
    if len(loops) < v.HIGHEST_RANK and d.sometimes("broadcasts", 0.35) and v.count(loops) <= v.MOST_ELEMENTS // 4:
        loops.append(v.new_size(d))
    order = d.shuffled(range(len(loops))) if d.sometimes("permutations", 0.35) else list(range(len(loops)))
    if len(loops) > len(own) and d.chance(0.5):
        order.insert(0, order.pop())
    loops = [loops[order.index(position)] for position in range(len(loops))]
    first.indexing = loops_of([order[dim] for dim in own])
    reduced = d.shuffled([order[dim] for dim in own])[: d.pick((1, 1, 1, 2))] if reduces else []
    kept = [position for position in range(len(loops)) if position not in reduced]
    ins = [first, *(_input(d, loops, first.element) for _ in range(d.pick((0, 0, 1, 1, 1, 2))))]
    if not reduces and not first.value and all(v.extent(size) for size in loops) and d.chance(0.4):
        ins = ins[1:] or ins
    element = result_element(d, first.element)
    outs = [
        Operand(loops_of(d.shuffled(kept) if d.sometimes("permutations", 0.35) and d.chance(0.4) else kept), element)
        for _ in range(2 if d.sometimes("two results", 0.1) else 1)
    ]
    arguments, yields = leaves([*ins, *outs]), list[t.Term]()
    terms = [*arguments[: len(ins)], *extras(d, loops, first.element)]
    for old in arguments[len(ins) :]:
        used = d.shuffled(terms)[: d.between(1, len(terms))] if yields or d.chance(0.1) else terms
        if reduces:
            yields.append(t.combine(d, old, t.mix(d, used, element)))
        else:
            reads = d.pick((1, 1, 2)) if d.sometimes("reads outs", 0.4) else 0
            yields.append(t.mix(d, [*used, *[old] * reads, *yields[: d.between(0, 1)]], element))
    return Structured(GENERIC, loops, ins, outs, yields)


def elementwise(d: Draft, given: Value | None) -> Structured:
    return generic(d, given, reduces=False)


def reduction(d: Draft, given: Value | None) -> Structured:
    return generic(d, given, reduces=True)


def in_place(d: Draft, target: Value) -> Value:
    """A generic that updates each element of a tensor."""
    loops, out = start(d, target)
    ins = [Operand(out.indexing, out.element, target if d.chance(0.3) else None) for _ in range(d.between(0, 1))]
    terms = leaves([*ins, out])[: len(ins) if ins and d.chance(0.4) else None]
    body = t.mix(d, [*terms, *extras(d, loops, out.element)], out.element)
    return build(d, Structured(GENERIC, loops, ins, [out], [body]))[0]
