"""The `affine` dialect."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from mxfuzz.compiler.ir.affine import FOLDS, IntegerSet
from mxfuzz.compiler.ir.attributes import DYNAMIC, AffineBinary, AffineExpr, AffineMap, AffineVar, to_signed
from mxfuzz.oracles.dialects import memref, vector_memory
from mxfuzz.oracles.dialects.control import counted_loop, either
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.machine.access import Access, numbers
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.index_width import safe_magnitude
from mxfuzz.oracles.machine.memory import View
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    inherit,
    signed,
    spread,
    uniform,
)

_OPERATORS: dict[str, Callable[[Array, Array], Array]] = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: a // b + (a % b != 0),
    "mod": operator.mod,
}
# MLIR reassociates affine expressions as if they never overflowed. A source that comes near gives poison.
_SAFE = 2.0**60
# Counters and sizes are mostly below this.
_SMALL = 1 << 16


def _value(m: Machine, expr: AffineExpr, variables: dict[str, Sequence[Array]]) -> Array:
    if isinstance(expr, AffineVar):
        return variables[expr.kind][expr.position]
    if not isinstance(expr, AffineBinary):
        return np.array([expr])
    left, right = _value(m, expr.left, variables), _value(m, expr.right, variables)
    if expr.operator not in "+*":
        m.undefined_if(right <= 0, "an affine divisor that is not positive")
    return _OPERATORS[expr.operator](left, right)


def _bound(expr: AffineExpr, variables: dict[str, Sequence[Array]]) -> Array:
    """An upper bound on the magnitude of every part of the expression."""
    if isinstance(expr, AffineVar):
        return as_array(np.abs(variables[expr.kind][expr.position].astype(np.float64)))
    if not isinstance(expr, AffineBinary):
        return np.full(1, float(abs(expr)))
    left, right = _bound(expr.left, variables), _bound(expr.right, variables)
    return as_array(np.maximum(left, 1) * np.maximum(right, 1) if expr.operator == "*" else left + right)


def _on_integers(expr: AffineExpr, dims: int) -> Callable[[Sequence[int]], int]:
    """The expression as a function of Python integers. It raises `ZeroDivisionError` for any divisor below 1."""
    if isinstance(expr, AffineVar):
        return operator.itemgetter(expr.position + dims * (expr.kind == "s"))
    if not isinstance(expr, AffineBinary):
        return lambda values: expr
    left, right, compute = _on_integers(expr.left, dims), _on_integers(expr.right, dims), FOLDS[expr.operator]
    if expr.operator in "+*":
        return lambda values: compute(left(values), right(values))
    return lambda values: compute(left(values), max(right(values), 0))


class Map:
    """Evaluates an affine map. Operands that are small and the same on all inputs take a faster way."""

    def __init__(self, map_: AffineMap) -> None:
        self.map, self.inputs = map_, map_.dims + map_.symbols
        self._functions = [_on_integers(expr, map_.dims) for expr in map_.results]
        small: dict[str, Sequence[Array]] = dict.fromkeys("ds", [np.full(1, _SMALL)] * self.inputs)
        self._is_safe = all(np.max(_bound(expr, small)) <= _SAFE for expr in map_.results)

    def uniform(self, operands: Sequence[Lanes]) -> list[int] | None:
        """The results as Python integers, or `None` if only `results` can give them."""
        if not self._is_safe or (values := uniform(operands)) is None:
            return None
        if values and max(values) > _SMALL:
            values = [to_signed(value, 64) for value in values]
            if max(map(abs, values)) > _SMALL:
                return None
        try:
            return [function(values) for function in self._functions]
        except ZeroDivisionError:
            return None

    def results(self, m: Machine, operands: Sequence[Lanes]) -> list[Lanes]:
        if m.index_width == 64 and (found := self.uniform(operands)) is not None:
            return list(map(_index, found))
        values = [signed(operand.bits, 64) for operand in operands]
        variables: dict[str, Sequence[Array]] = {"d": values[: self.map.dims], "s": values[self.map.dims :]}
        results = []
        for expr in self.map.results:
            result = Lanes(_value(m, expr, variables).view(np.uint64), spread(*operands))
            if m.latitude and isinstance(expr, AffineBinary):
                safe = min(_SAFE, safe_magnitude(m.index_width))
                result = result.mark(np.atleast_1d(_bound(expr, variables) > safe), POISON)
            results.append(result)
        return results

    def least(self, m: Machine, operands: Sequence[Lanes]) -> Lanes:
        return _extreme(self.results(m, operands), np.minimum)

    def greatest(self, m: Machine, operands: Sequence[Lanes]) -> Lanes:
        return _extreme(self.results(m, operands), np.maximum)


def _index(value: int) -> Lanes:
    return Lanes(np.array([value], np.int64).view(np.uint64))


def _extreme(results: Sequence[Lanes], pick: np.ufunc) -> Lanes:
    if len(results) == 1:
        return results[0]
    return Lanes(reduce(pick, [signed(result.bits, 64) for result in results]).view(np.uint64), spread(*results))


@meaning("affine.apply", "affine.min", "affine.max")
def apply(spec: Spec) -> Kernel:
    map_ = Map(spec.attr("map", AffineMap))
    pick = map_.least if spec.name == "affine.min" else map_.greatest
    return lambda m, *operands: pick(m, operands)


@meaning("affine.load")
def load(spec: Spec) -> Kernel:
    access, map_ = Access.of(spec, spec.operands[0]), Map(spec.attr("map", AffineMap))
    return lambda m, view, *at: (
        access.read_uniform(m, view, map_.uniform(at)) or access.read(m, view, numbers(m, map_.results(m, at)))
    )


@meaning("affine.store")
def store(spec: Spec) -> Kernel:
    access, map_ = Access.of(spec, spec.operands[1]), Map(spec.attr("map", AffineMap))

    def run(m: Machine, value: Lanes, view: View, *at: Lanes) -> None:
        if not access.write_uniform(m, view, map_.uniform(at), value):
            access.write(m, view, numbers(m, map_.results(m, at)), value)

    return run


@meaning("affine.vector_load")
def vector_load(spec: Spec) -> Kernel:
    map_, read = Map(spec.attr("map", AffineMap)), vector_memory.load(spec)
    return lambda m, view, *at: read(m, view, *map_.results(m, at))


@meaning("affine.vector_store")
def vector_store(spec: Spec) -> Kernel:
    map_, write = Map(spec.attr("map", AffineMap)), vector_memory.store(spec)
    return lambda m, value, view, *at: write(m, value, view, *map_.results(m, at))


@meaning("affine.prefetch")
def prefetch(spec: Spec) -> Kernel:
    spec.ignore("map")
    return memref.prefetch(spec)


@meaning("affine.for")
def loop(spec: Spec) -> Kernel:
    lower, upper = (Map(spec.attr(f"{end}BoundMap", AffineMap)) for end in ("lower", "upper"))
    step, (first, second, carried) = _index(spec.integer("step")), spec.segments()
    run = counted_loop(64, unsigned=False)
    return lambda m, *operands: run(
        m, lower.greatest(m, operands[first]), upper.least(m, operands[second]), step, *operands[carried]
    )


@meaning("affine.if")
def conditional(spec: Spec) -> Kernel:
    if not (condition := IntegerSet.of(spec.get("condition"))):
        raise Unsupported("this form of 'condition' on affine.if")
    map_ = Map(condition.map)

    def run(m: Machine, *operands: Lanes) -> list[Runtime]:
        holds = np.ones(1, bool)
        values = numbers(m, map_.results(m, operands), "a condition")
        for value, is_equality in zip(values, condition.equalities, strict=True):
            holds = holds & (value == 0 if is_equality else value >= 0)
        return either(m, [holds, ~holds])

    return run


def _basis(m: Machine, static: Sequence[int], given: Sequence[Lanes]) -> list[Array]:
    basis = filled(m, static, given)
    for size in basis:
        m.undefined_if(size <= 0, "a basis element that is not positive")
    return basis


@meaning("affine.delinearize_index")
def delinearize(spec: Spec) -> Kernel:
    static = spec.integers("static_basis") if spec.get("static_basis") else (DYNAMIC,) * (len(spec.operands) - 1)
    inner = len(spec.results) - 1

    def run(m: Machine, linear: Lanes, *given: Lanes) -> list[Lanes]:
        basis, rest, digits = _basis(m, static, given), signed(linear.bits, 64), []
        for size in reversed(basis[len(basis) - inner :]):
            digits.append(rest % size)
            rest = rest // size
        # Folders take an outer bound as a promise.
        beyond = (rest < 0) | (rest >= basis[0]) if len(basis) > inner else np.zeros(1, bool)
        total = reduce(operator.mul, basis, np.ones(1))
        m.undefined_if(total >= 2.0 ** (m.index_width - 1), "a basis whose product overflows")
        beyond = beyond | (total > _SAFE)
        marked = m.allow(Lanes(linear.bits, spread(linear)), beyond, POISON)
        return [Lanes(digit.view(np.uint64), marked.marks) for digit in (rest, *reversed(digits))]

    return run


@meaning("affine.linearize_index")
def linearize(spec: Spec) -> Kernel:
    static, (digits, sizes), disjoint = spec.integers("static_basis"), spec.segments(), spec.has("disjoint")

    def run(m: Machine, *operands: Lanes) -> Lanes:
        basis, values = _basis(m, static, operands[sizes]), [signed(digit.bits, 64) for digit in operands[digits]]
        bounded = len(basis) == len(values)
        linear, bound, broken = values[0], np.abs(values[0] * 1.0) + 1, disjoint & (values[0] < 0)
        if bounded:
            # Folders take the outer bound as a promise, as with `disjoint`.
            broken = (values[0] < 0) | (values[0] >= basis[0])
        for value, size in zip(values[1:], basis[bounded:], strict=True):
            linear, bound = linear * size + value, bound * size + np.abs(value * 1.0)
            broken = broken | disjoint & ((value < 0) | (value >= size))
        return inherit(m.allow(Lanes(linear.view(np.uint64)), broken | (bound > _SAFE), POISON), spread(*operands))

    return run
