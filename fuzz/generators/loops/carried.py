"""`scf` loops that carry values: counters of any integer type, and ranges that are empty, inverted or near a limit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import UNIT, AffineMap, AffineVar, Attribute, IntArray, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Block, Value
from mxfuzz.compiler.ir.types import I1, I8, I16, I32, I64, INDEX, IndexType, IntType
from mxfuzz.fuzz.generators.draft import Draft
from mxfuzz.fuzz.generators.loops.indices import converted, number, plus, times, unknown
from mxfuzz.fuzz.generators.loops.statements import mixed
from mxfuzz.fuzz.generators.profile import Profile, among

_DEEPEST = 3
_COUNTER_TYPES: tuple[IntType | IndexType, ...] = (*[INDEX] * 7, I32, I32, I8, I8, I16, I64)
_NOT_EQUAL, _LESS, _AT_MOST, _GREATER, _UNSIGNED_LESS = map(integer, (1, 2, 3, 4, 6))
_DIVISIONS = ("divui", "divsi", "remui", "remsi", "ceildivui", "ceildivsi", "floordivsi")
_D0, _S0 = AffineVar("d", 0), AffineVar("s", 0)


class _Limits(NamedTuple):
    lower: Value
    upper: Value
    step: Value
    unsigned: bool = False


@dataclass(frozen=True)
class _Place:
    """A place in a nest, with each enclosing loop's counter and limits, and the values that those loops carry."""

    loops: tuple[tuple[Value, _Limits], ...] = ()
    carried: tuple[Value, ...] = ()
    depth: int = 0

    def inside(self, counter: Value, limits: _Limits, carried: Sequence[Value]) -> _Place:
        return _Place((*self.loops, (counter, limits)), (*self.carried, *carried), self.depth + 1)


def _is_unsigned(d: Draft) -> bool:
    return "scf.for:unsignedCmp" in d.features and d.once("unsigned", lambda: d.chance(0.2))


def _is_near_limits(d: Draft) -> bool:
    """Whether the program's ranges lie near the ends of the signed or the unsigned integers."""
    return d.once("near limits", lambda: d.chance(0.6 if _is_unsigned(d) else 0.08))


def _limits(d: Draft, place: _Place, may_be_unsigned: bool = True) -> _Limits:
    """A range of at most 9 trips, whose counter does not wrap."""
    type_ = d.fixed("counter", _COUNTER_TYPES)
    unsigned = may_be_unsigned and _is_unsigned(d)
    step, half = d.swarm("step", (1, 1, 1, 2, 2, 3, 4)), 1 << type_.width - 1
    start = d.swarm("start", (0, 0, 0, 1, 1, 2, 4, *(() if unsigned else (-1, -3))))
    if _is_near_limits(d):
        start += d.pick((half - 5, half - 2, half, 2 * half - 20) if unsigned else (half - 20, 8 - half))
        lower, upper = number(d, start, type_), number(d, start + d.between(-1, 9), type_)
        return _Limits(lower, upper, number(d, step, type_), unsigned)
    lower = number(d, start, type_) if not d.sometimes("unknown starts", 0.15) else unknown(d, 0, 3, type_)
    match d.swarm("end", ("constant",) * 3 + ("unknown",) * 4 + ("least", "outer counter")):
        case "unknown":
            upper = unknown(d, *d.swarm("ends", ((0, 3), (0, 7), (0, 7), (0, 1), (0 if unsigned else -3, 4))), type_)
        case "least" if type_ is INDEX:
            size, least = unknown(d, 0, 7), AffineMap(0, 1, (_S0, d.between(2, 5)))
            with d.at_entry():
                upper = d.value("affine.min", [size], map=least)
        case "outer counter" if place.loops:
            upper, unsigned = place.loops[-1][0], unsigned and place.loops[-1][1].unsigned
        case _:
            upper = number(d, max(start + d.between(-2, 8), 0 if unsigned else -9), type_)
    by = unknown(d, 1, 4, type_) if d.sometimes("unknown steps", 0.15) else number(d, step, type_)
    return _Limits(lower, upper, by, unsigned)


def _of_counter(d: Draft, place: _Place) -> Value:
    """A counter, at times scaled and shifted by values from outside, or what is left of its range."""
    counter, limits = d.pick(place.loops[-1:] if d.chance(0.6) else place.loops)
    match d.swarm("use of the counter", ("plain", "linear", "linear", "rest", "compared")):
        case "linear":
            for _ in range(d.pick((1, 1, 2))):
                type_ = counter.type
                other = unknown(d, 0, 3, type_) if d.chance(0.2) else number(d, d.pick((2, 3, 4, 5, 1, -1, 0)), type_)
                counter = d.value(d.pick(("arith.addi", "arith.muli")), d.shuffled([counter, other]))
        case "rest" if counter.type is INDEX and not _is_near_limits(d):
            rest = AffineMap(2, 0, (d.between(1, 4), plus(times(_D0, -1), AffineVar("d", 1))))
            counter = d.value(d.pick(("affine.min", "affine.min", "affine.max")), [counter, limits.upper], map=rest)
        case "compared":
            other = d.pick((limits.upper, limits.lower, number(d, d.between(-1, 6), counter.type)))
            holds = d.value("arith.cmpi", [counter, other], I1, predicate=integer(d.between(0, 9)))
            return d.value("arith.select", [holds, d.shared(d.types[0]), number(d, 1, d.types[0])])
    return converted(d, counter, d.types[0])


def _invariant(d: Draft, place: _Place) -> Value:
    """An op on values from outside the loop. A division may be undefined just where the loop has no trips."""
    type_, limits = d.types[0], d.pick(place.loops)[1]
    if d.chance(0.3):
        return mixed(d, d.shared(type_), d.shared(type_))
    divisor = limits.upper if d.chance(0.7) else unknown(d, 0, 3, limits.upper.type)
    quotient = d.value(f"arith.{d.pick(_DIVISIONS)}", [d.shared(divisor.type), divisor])
    return converted(d, quotient, type_)


def _term(d: Draft, place: _Place, value: Value) -> Value:
    match d.swarm("term", ("counter",) * 4 + ("itself", "carried", "carried", "invariant", "argument"), 3):
        case "counter" if place.loops:
            return _of_counter(d, place)
        case "carried" if place.carried:
            return d.pick(place.carried)
        case "invariant" if place.loops:
            return _invariant(d, place)
        case "itself":
            return value
    return d.shared(value.type) if d.chance(0.7) else number(d, d.between(1, 3), value.type)


def _next_values(d: Draft, place: _Place, values: Sequence[Value]) -> Sequence[Value]:
    """What a body makes of its values. An inner loop that takes and gives them as they are keeps the nest perfect."""
    if place.depth < d.fixed("depth", (1, 1, 1, 2, 2, 2, _DEEPEST)) and d.chance(0.85):
        values = d.swarm("inner", (_for,) * 6 + (_while, _if, _switch))(d, place, values)
        if d.chance(0.8):
            return values
    results = [mixed(d, values[0], _term(d, place, values[0]))]
    for value in values[1:]:
        match d.pick(("updated", "updated", "kept", "replaced")):
            case "updated":
                value = mixed(d, value, _term(d, place, value))
            case "replaced":
                results[0], value = mixed(d, results[0], value), _term(d, place, values[0])
        results.append(value)
    return d.shuffled(results) if d.chance(0.3) else results


def _for(d: Draft, place: _Place, initial: Sequence[Value]) -> Sequence[Value]:
    limits, types = _limits(d, place), [value.type for value in initial]
    with d.inside(limits.lower.type, *types) as body:
        counter, *carried = body.args
        d.op("scf.yield", _next_values(d, place.inside(counter, limits, carried), carried))
    attrs: dict[str, Attribute] = {"unsignedCmp": UNIT} if limits.unsigned else {}
    return d.add(make_op("scf.for", [*limits[:3], *initial], types, attrs, [[body]])).results


def _while(d: Draft, place: _Place, initial: Sequence[Value]) -> Sequence[Value]:
    """A counted loop as `scf.while`, with the counter at any position. Its last value joins the first result."""
    limits = _limits(d, place, may_be_unsigned=False)
    at = d.between(0, len(initial))
    operands = [*initial[:at], limits.lower, *initial[at:]]
    types = [value.type for value in operands]
    order = d.shuffled(range(len(types))) if d.chance(0.25) else list(range(len(types)))
    with d.inside(*types) as before:
        pair, predicate = [before.args[at], limits.upper], d.pick((_LESS, _LESS, _LESS, _GREATER, _AT_MOST))
        more = d.value("arith.cmpi", pair[::-1] if predicate is _GREATER else pair, I1, predicate=predicate)
        d.op("scf.condition", [more, *(before.args[position] for position in order)])
    with d.inside(*(types[position] for position in order)) as after:
        carried = [after.args[order.index(position)] for position in range(len(types))]
        counter = carried.pop(at)
        values = list(_next_values(d, place.inside(counter, limits, carried), carried))
        values.insert(at, d.value("arith.addi", d.shuffled([counter, limits.step])))
        d.op("scf.yield", values)
    op = d.add(make_op("scf.while", operands, [types[position] for position in order], regions=[[before], [after]]))
    results = [op.results[order.index(position)] for position in range(len(types))]
    last = results.pop(at)
    return [mixed(d, results[0], converted(d, last, results[0].type)), *results[1:]] if place.depth else results


def _arms(d: Draft, place: _Place, values: Sequence[Value], count: int) -> list[list[Block]]:
    arms: list[list[Block]] = []
    for _ in range(count):
        with d.inside() as arm:
            inner = replace(place, depth=place.depth + 1)
            d.op("scf.yield", values if arms and d.chance(0.3) else _next_values(d, inner, values))
        arms.append([arm])
    return d.shuffled(arms)


def _if(d: Draft, place: _Place, values: Sequence[Value]) -> Sequence[Value]:
    predicate = d.pick((_NOT_EQUAL, _LESS, _UNSIGNED_LESS))
    condition = d.value("arith.cmpi", [_term(d, place, values[0]), d.shared(values[0].type)], I1, predicate=predicate)
    types = [value.type for value in values]
    return d.add(make_op("scf.if", [condition], types, regions=_arms(d, place, values, 2))).results


def _switch(d: Draft, place: _Place, values: Sequence[Value]) -> Sequence[Value]:
    """On a counter or on any index. A case may be negative, or wider than 32 bits."""
    selector = converted(d, place.loops[-1][0], INDEX) if place.loops and d.chance(0.6) else d.shared(INDEX)
    cases = tuple(dict.fromkeys(d.pick((0, 1, 1, 2, 3, 5, -1, 1 << 31, (1 << 32) + 4)) for _ in range(d.between(1, 3))))
    arms, types = _arms(d, place, values, len(cases) + 1), [value.type for value in values]
    return d.add(make_op("scf.index_switch", [selector], types, {"cases": IntArray(cases)}, arms)).results


def _loop(d: Draft) -> None:
    type_ = d.types[0]
    initial = [
        number(d, d.between(0, 2), type_) if d.sometimes("constant starts", 0.3) else d.latest(type_)
        for _ in range(d.pick((1, 1, 1, 2, 2, 3)))
    ]
    for result in d.swarm("outer", (_for,) * 8 + (_while, _while, _switch))(d, _Place(), initial):
        d.keep(result)


def _start(d: Draft) -> None:
    d.fixed("constants", (0,))


PROFILES = (
    Profile(
        "carried-values",
        "scf.for, scf.while and scf.index_switch on values, with narrow and unsigned counters and empty ranges",
        ("scf.for",),
        (among(I32, I32, I32, INDEX, INDEX, I8, I64),),
        (_loop,),
        longest=10,
        priority=2,
        start=_start,
    ),
)
