"""The ranges of counted loops, and each loop op that can run one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from mxfuzz.compiler.ir.attributes import DYNAMIC, AffineExpr, Attribute, IntArray, dense, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.custom.dialects.memref import ATOMIC_KINDS
from mxfuzz.compiler.ir.ops import Block, Value
from mxfuzz.compiler.ir.types import I32, INDEX, FloatType, TensorType, Type
from mxfuzz.fuzz.generators.draft import Draft, i64s
from mxfuzz.fuzz.generators.loops.indices import Bounded, Scope, plus, symbol

# Builds a loop's body from the values that it carries, and returns their next values.
Body: TypeAlias = Callable[[Scope, Sequence[Value]], Sequence[Value]]
# Builds a parallel loop's body, and returns the terms of its reductions.
ParallelBody: TypeAlias = Callable[[Scope], Sequence[Value]]

_INTEGER_REDUCTIONS = ("addi", "addi", "muli", "andi", "ori", "maxs", "mins", "maxu", "minu")
_FLOAT_REDUCTIONS = ("addf", "maximumf", "minimumf")
_RANGES = ("constant",) * 6 + ("up to a symbol",) * 3 + ("from a symbol", "clamped", "triangular", "tile", "empty")


class LoopRange(NamedTuple):
    """From the greatest of `lower` up to the least of `upper`."""

    lower: tuple[AffineExpr, ...]
    upper: tuple[AffineExpr, ...]
    step: int = 1

    def counter(self, scope: Scope, value: Value) -> Bounded:
        low, high = max(scope.span(e)[0] for e in self.lower), min(scope.span(e)[1] for e in self.upper) - 1
        if all(isinstance(expr, int) for expr in self.lower):
            high -= (high - low) % self.step
        return Bounded(value, low, max(low, high))

    def limit(self, scope: Scope, position: int) -> Value:
        """The lower bound, the upper bound or the step, as the operand at this position of an `scf.for`."""
        exprs = (self.lower, self.upper, (self.step,))[position]
        if len(exprs) == 1:
            return scope.as_value(exprs[0])
        return scope.applied("affine.min" if position else "affine.max", *exprs)

    def limits(self, scope: Scope) -> list[Value]:
        return [self.limit(scope, position) for position in range(3)]


def usual_extent(d: Draft) -> int:
    """The length of most ranges in the program. Passes join and exchange loops only where their ranges are alike."""
    return d.fixed("extent", (2, 3, 3, 4, 4, 5, 6))


def draw_range(scope: Scope) -> LoopRange:
    d = scope.d
    start = d.pick((1, 1, 2, -1, -2)) if d.sometimes("other starts", 0.35) else 0
    step = d.pick((2, 2, 3)) if d.sometimes("other steps", 0.25) else 1
    end = start + usual_extent(d)
    if d.sometimes("other extents", 0.5) and d.chance(0.6):
        end = start + d.between(1, usual_extent(d) + 1)
    match d.swarm("range", _RANGES):
        case "up to a symbol":
            return LoopRange((start,), (symbol(d, min(0, start - d.pick((0, 0, 2))), max(end, 1)),), step)
        case "from a symbol":
            return LoopRange((symbol(d, start, end + 1),), (end,), step)
        case "clamped":
            lower = (symbol(d, start - 1, start + 2), start) if d.chance(0.3) else (start,)
            return LoopRange(lower, (symbol(d, 0, 7), end), step)
        case "triangular" if scope.counters:
            edge = plus(d.pick(scope.dims), d.pick((0, 0, 1, -1)))
            return LoopRange((edge,), (end,), step) if d.chance(0.5) else LoopRange((start,), (edge,), step)
        case "tile" if scope.counters:
            return LoopRange((scope.dims[-1],), (plus(scope.dims[-1], d.pick((2, 3))), end))
        case "empty" if d.chance(0.6):
            return LoopRange((start + 1,), (start + d.pick((1, 0, -1)),), step)
    return LoopRange((start,), (end,), step)


def _body(scope: Scope, range_: LoopRange, initial: Sequence[Value], body: Body, dialect: str) -> Block:
    with scope.d.inside(INDEX, *(value.type for value in initial)) as block:
        inner = scope.entering([range_.counter(scope, block.args[0])], affine=dialect == "affine", parallel=False)
        scope.d.op(f"{dialect}.yield", body(inner, block.args[1:]))
    return block


def affine_for(scope: Scope, range_: LoopRange, initial: Sequence[Value], body: Body) -> Sequence[Value]:
    (lower, first), (upper, second) = scope.as_map(*range_.lower), scope.as_map(*range_.upper)
    block, types = _body(scope, range_, initial, body, "affine"), [value.type for value in initial]
    groups, step = [first, second, initial], integer(range_.step, INDEX)
    return scope.d.grouped(
        "affine.for", groups, types, block, lowerBoundMap=lower, upperBoundMap=upper, step=step
    ).results


def scf_for(scope: Scope, range_: LoopRange, initial: Sequence[Value], body: Body) -> Sequence[Value]:
    operands, types = [*range_.limits(scope), *initial], [value.type for value in initial]
    return scope.d.add(
        make_op("scf.for", operands, types, regions=[[_body(scope, range_, initial, body, "scf")]])
    ).results


def _in_parallel(scope: Scope, ranges: Sequence[LoopRange], block: Block, affine: bool) -> Scope:
    counters = [range_.counter(scope, value) for range_, value in zip(ranges, block.args, strict=True)]
    return scope.entering(counters, affine=affine, parallel=True)


def reduction_kind(d: Draft, type_: Type, signless: bool = False) -> str:
    """`affine.parallel` takes a signed or an unsigned kind only on a type that says so, and needs `signless`."""
    kinds = _FLOAT_REDUCTIONS if isinstance(type_, FloatType) else _INTEGER_REDUCTIONS
    return d.pick([kind for kind in kinds if not (signless and kind.endswith(("s", "u")))])


def reduced(d: Draft, kind: str, a: Value, b: Value) -> Value:
    """The `arith` op of a reduction kind."""
    return d.value(f"arith.{kind}i" if kind.endswith(("s", "u")) else f"arith.{kind}", [a, b])


def scf_parallel(scope: Scope, ranges: Sequence[LoopRange], body: ParallelBody) -> Sequence[Value]:
    d, combiners = scope.d, []
    limits = list(zip(*(range_.limits(scope) for range_ in ranges), strict=True))
    with d.inside(*[INDEX] * len(ranges)) as block:
        terms = body(_in_parallel(scope, ranges, block, affine=False))
        for term in terms:
            with d.inside(term.type, term.type) as combiner:
                d.op("scf.reduce.return", [reduced(d, reduction_kind(d, term.type), *combiner.args)])
            combiners.append([combiner])
        d.add(make_op("scf.reduce", terms, regions=combiners))
    types = [term.type for term in terms]
    return d.grouped("scf.parallel", [*limits, list(map(d.shared, types))], types, block).results


def scf_forall(scope: Scope, ranges: Sequence[LoopRange], body: ParallelBody) -> Sequence[Value]:
    """Its body must return no terms, as the op has no reductions."""
    d, groups = scope.d, []
    attrs: dict[str, Attribute] = {}
    for position, name in enumerate(("staticLowerBound", "staticUpperBound", "staticStep")):
        static, dynamic = [], []
        for range_ in ranges:
            first, *others = (range_.lower, range_.upper, (range_.step,))[position]
            static.append(first if isinstance(first, int) and not others else DYNAMIC)
            if static[-1] == DYNAMIC:
                dynamic.append(range_.limit(scope, position))
        attrs[name] = IntArray(tuple(static))
        groups.append(dynamic)
    with d.inside(*[INDEX] * len(ranges)) as block:
        body(_in_parallel(scope, ranges, block, affine=False))
        d.add(make_op("scf.forall.in_parallel", regions=[[Block()]]))
    return d.grouped("scf.forall", [*groups, []], [], block, **attrs).results


def affine_parallel(scope: Scope, ranges: Sequence[LoopRange], body: ParallelBody) -> Sequence[Value]:
    d, operands = scope.d, []
    attrs: dict[str, Attribute] = {"steps": i64s([range_.step for range_ in ranges])}
    for end, groups in (("lower", [r.lower for r in ranges]), ("upper", [r.upper for r in ranges])):
        attrs[f"{end}BoundsMap"], used = scope.as_map(*(expr for group in groups for expr in group))
        attrs[f"{end}BoundsGroups"] = dense(tuple(map(len, groups)), TensorType((len(groups),), I32))
        operands += used
    with d.inside(*[INDEX] * len(ranges)) as block:
        terms = body(_in_parallel(scope, ranges, block, affine=True))
        d.op("affine.yield", terms)
    attrs["reductions"] = i64s([ATOMIC_KINDS.index(reduction_kind(d, term.type, signless=True)) for term in terms])
    return d.add(make_op("affine.parallel", operands, [term.type for term in terms], attrs, [[block]])).results
