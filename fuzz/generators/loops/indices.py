"""Index expressions whose range is known, so that a generator can keep each subscript inside its buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mxfuzz.compiler.ir.affine import combine, substitute, variables
from mxfuzz.compiler.ir.attributes import AffineExpr, AffineMap, AffineVar
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I32, INDEX, FloatType, IntType, Type
from mxfuzz.fuzz.generators.draft import Draft


class Bounded(NamedTuple):
    """An index, with the least and the greatest value that it can have."""

    value: Value
    low: int
    high: int


def number(d: Draft, value: int, type_: Type = INDEX) -> Value:
    """An integer constant at the top of the function."""
    with d.at_entry():
        return d.index(value) if type_ is INDEX else d.once((value, type_), lambda: d.constant(value, type_))


def unknown(d: Draft, low: int, high: int, type_: Type = INDEX) -> Value:
    """An integer from `low` to `high` that comes from a narrow argument. Two calls often give the same one."""

    def make() -> Value:
        width = max(1, (high - low).bit_length())
        value = d.value("arith.index_castui" if type_ is INDEX else "arith.extui", [d.argument(IntType(width))], type_)
        if high - low + 1 < 1 << width:
            value = d.value("arith.minui", [value, number(d, high - low, type_)])
        return d.value("arith.addi", [value, number(d, low, type_)]) if low else value

    with d.at_entry():
        return d.once(("unknown", low, high, type_, d.chance(0.25)), make)


def symbol(d: Draft, low: int, high: int) -> AffineVar:
    """An `unknown` index as a variable of an expression."""
    bounded = Bounded(unknown(d, low, high), low, high)
    if bounded not in d.notes:
        d.notes.append(bounded)
    return AffineVar("s", d.noted(Bounded).index(bounded))


def plus(a: AffineExpr, b: AffineExpr) -> AffineExpr:
    return combine("+", a, b)


def times(a: AffineExpr, b: AffineExpr) -> AffineExpr:
    return combine("*", a, b)


def converted(d: Draft, value: Value, type_: Type) -> Value:
    """An integer or an index as a value of `type_`."""
    if value.type is type_:
        return value
    if isinstance(type_, FloatType):
        return d.value("arith.sitofp", [converted(d, value, I32)], type_)
    if isinstance(value.type, IntType) and isinstance(type_, IntType):
        return d.value("arith.extsi" if value.type.width < type_.width else "arith.trunci", [value], type_)
    return d.value("arith.index_cast", [value], type_)


@dataclass(frozen=True)
class Scope:
    """A place in a nest. In its expressions `d0` is the outermost counter, and `s0` the program's first symbol."""

    d: Draft
    counters: tuple[Bounded, ...] = ()
    # Whether every counter belongs to an affine loop, so that affine ops may use it.
    affine: bool = True
    # The counters of parallel loops.
    parallel: tuple[AffineVar, ...] = ()

    @property
    def dims(self) -> list[AffineVar]:
        return [AffineVar("d", position) for position in range(len(self.counters))]

    def entering(self, counters: Sequence[Bounded], *, affine: bool, parallel: bool) -> Scope:
        inner = replace(self, counters=(*self.counters, *counters), affine=self.affine and affine)
        return replace(inner, parallel=(*self.parallel, *inner.dims[len(self.counters) :])) if parallel else inner

    def _variable(self, variable: AffineVar) -> Bounded:
        return (self.counters if variable.kind == "d" else self.d.noted(Bounded))[variable.position]

    def span(self, expr: AffineExpr) -> tuple[int, int]:
        """Bounds on the least and the greatest value of an expression."""
        if isinstance(expr, int):
            return expr, expr
        if isinstance(expr, AffineVar):
            return self._variable(expr)[1:]
        left, right = self.span(expr.left), self.span(expr.right)
        if expr.operator == "mod":
            return 0, right[1] - 1
        corners = [n for a in left for b in right if isinstance(n := combine(expr.operator, a, b), int)]
        return min(corners), max(corners)

    def as_map(self, *exprs: AffineExpr) -> tuple[AffineMap, list[Value]]:
        """A map of just the variables in use, and its operands."""
        used = sorted({v for expr in exprs for v in variables(expr)}, key=lambda v: (v.kind, v.position))
        dims = sum(v.kind == "d" for v in used)
        renamed = {v: AffineVar(v.kind, at if v.kind == "d" else at - dims) for at, v in enumerate(used)}
        results = tuple(substitute(expr, renamed) for expr in exprs)
        return AffineMap(dims, len(used) - dims, results), [self._variable(v).value for v in used]

    def applied(self, name: str, *exprs: AffineExpr) -> Value:
        """An `affine.apply`, `affine.min` or `affine.max`. It stands outside the nest if it needs no counter."""
        map_, operands = self.as_map(*exprs)
        if map_.dims:
            return self.d.value(name, operands, INDEX, map=map_)
        with self.d.at_entry():
            return self.d.once((name, exprs), lambda: self.d.value(name, operands, INDEX, map=map_))

    def as_value(self, expr: AffineExpr) -> Value:
        if isinstance(expr, int):
            return number(self.d, expr)
        if isinstance(expr, AffineVar):
            return self._variable(expr).value
        if expr.operator in "+*" and self.d.fixed("arithmetic on indices", (True, False)):
            name = "arith.addi" if expr.operator == "+" else "arith.muli"
            return self.d.value(name, [self.as_value(expr.left), self.as_value(expr.right)])
        return self.applied("affine.apply", expr)
