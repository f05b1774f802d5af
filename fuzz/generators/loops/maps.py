"""Affine and semi-affine expressions, sets, and the ops that split and join indices."""

from __future__ import annotations

import math

from mxfuzz.compiler.ir.affine import Operator, combine
from mxfuzz.compiler.ir.attributes import DYNAMIC, UNIT, AffineExpr, Attribute, IntArray
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I8, INDEX
from mxfuzz.fuzz.generators.draft import Draft
from mxfuzz.fuzz.generators.loops.indices import Bounded, Scope, number, plus, symbol, times, unknown
from mxfuzz.fuzz.generators.loops.statements import affine_if
from mxfuzz.fuzz.generators.profile import Profile, among
from mxfuzz.fuzz.generators.versions import is_19

_DIVISIONS: tuple[Operator, ...] = ("floordiv", "floordiv", "ceildiv", "mod", "mod")


def _index(d: Draft) -> Value:
    """An earlier result, or a number of either sign that is too small to overflow."""
    if d.pool and d.chance(0.7):
        return d.pick(d.pool[-2:])
    if d.chance(0.1):
        return number(d, d.between(-9, 9))
    return d.once(("index", d.chance(0.3)), lambda: d.value("arith.index_cast", [d.argument(I8)], INDEX))


def _scope(d: Draft) -> Scope:
    return Scope(d, tuple(Bounded(_index(d), 0, 0) for _ in range(d.pick((1, 1, 2)))))


def _factor(d: Draft) -> AffineExpr:
    """A positive constant or symbol. A program has few, as simplifications need one to occur twice."""
    return symbol(d, 1, 8) if d.sometimes("semi-affine", 0.3) and d.chance(0.6) else d.swarm("factor", range(2, 9))


def _expression(scope: Scope, parts: list[AffineExpr], depth: int) -> AffineExpr:
    """A random tree. It reuses the earlier `parts`, so that terms cancel and quotients repeat."""
    d = scope.d
    if not depth:
        return _factor(d) if d.chance(0.3) and d.sometimes("semi-affine", 0.3) else d.pick(parts)
    inner = _expression(scope, parts, depth - 1)
    match d.pick(("divide",) * 4 + ("scale", "scale", "shift", "add", "add", "difference")):
        case "divide":
            expr = combine(d.pick(_DIVISIONS), inner, _factor(d))
        case "scale":
            expr = times(inner, times(_factor(d), d.pick((1, 1, -1))))
        case "shift":
            expr = plus(inner, d.between(-8, 8))
        case "add":
            other = _expression(scope, parts, d.between(0, depth - 1))
            expr = plus(inner, times(other, d.pick((1, -1, times(_factor(d), -1)))))
        case _:
            expr = plus(d.pick(parts), times(plus(inner, d.between(-4, 4)), -1))
    parts.append(expr)
    return expr


def _expressions(scope: Scope, count: int) -> list[AffineExpr]:
    parts: list[AffineExpr] = list(scope.dims)
    return [_expression(scope, parts, scope.d.between(1, 4 if count == 1 else 2)) for _ in range(count)]


def _apply(d: Draft) -> None:
    scope, name = _scope(d), d.pick(("affine.apply",) * 3 + ("affine.min", "affine.max"))
    expressions = _expressions(scope, 1 if name == "affine.apply" else d.between(1, 3))
    if name != "affine.apply" and d.chance(0.5):
        expressions.append(d.pick((*scope.dims, *expressions)))
    map_, operands = scope.as_map(*expressions)
    d.emit(name, operands, INDEX, map=map_)


def _if(d: Draft) -> None:
    scope, arms = _scope(d), []
    constraints = [(expr, d.chance(0.3)) for expr in _expressions(scope, d.between(1, 2))]
    for value in (_index(d), number(d, d.between(10, 20))):
        with d.inside() as arm:
            d.op("affine.yield", [value])
        arms.append(arm)
    d.keep(affine_if(scope, constraints, arms).results[0])


def _basis(d: Draft) -> list[int]:
    """Sizes, some of them dynamic. Most ops of a program have the same, so that they undo each other."""

    def draw() -> list[int]:
        return [DYNAMIC if d.chance(0.2) else d.pick((1, 2, 2, 3, 4, 4)) for _ in range(d.between(2, 3))]

    return d.once("basis", draw) if d.chance(0.7) else draw()


def _dynamic_sizes(d: Draft, basis: list[int]) -> list[Value]:
    return [d.once("size", lambda: unknown(d, 2, 5)) for size in basis if size == DYNAMIC]


def _delinearize(d: Draft) -> None:
    """An outer bound promises that the index is in range, so with one the index is drawn to fit."""
    basis, is_bounded = _basis(d), is_19(d.features) or d.chance(0.5)
    linear = unknown(d, 0, math.prod(2 if size == DYNAMIC else size for size in basis) - 1) if is_bounded else _index(d)
    results, basis = [INDEX] * len(basis), basis if is_bounded else basis[1:]
    if is_19(d.features):
        sizes = [unknown(d, 2, 5) if size == DYNAMIC else number(d, size) for size in basis]
        op = make_op("affine.delinearize_index", [linear, *sizes], results)
    else:
        attrs = {"static_basis": IntArray(tuple(basis))}
        op = make_op("affine.delinearize_index", [linear, *_dynamic_sizes(d, basis)], results, attrs)
    d.pool += d.add(op).results


def _linearize(d: Draft) -> None:
    basis, is_disjoint = _basis(d), d.chance(0.3)
    digits = d.pool[-len(basis) :]
    if is_disjoint or len(digits) < len(basis) or d.chance(0.3):
        digits = [unknown(d, 0, 1 if size == DYNAMIC else size - 1) if is_disjoint else _index(d) for size in basis]
    basis = basis if is_disjoint and d.chance(0.5) else basis[1:]
    attrs: dict[str, Attribute] = {"static_basis": IntArray(tuple(basis))}
    attrs |= {"disjoint": UNIT} if is_disjoint else {}
    d.pool += d.grouped("affine.linearize_index", [digits, _dynamic_sizes(d, basis)], [INDEX], **attrs).results


PROFILES = (
    Profile(
        "affine-maps",
        "Chains of affine and semi-affine maps, affine.if, and ops that split and join indices",
        ("affine.apply",),
        (among(INDEX),),
        (_apply, _apply, _apply, _apply, _if, _delinearize, _linearize),
        longest=8,
    ),
)
