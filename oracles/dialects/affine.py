"""The `affine` dialect."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from mxfuzz.compiler.ir.attributes import DYNAMIC, AffineBinary, AffineExpr, AffineMap, AffineVar
from mxfuzz.oracles.dialects.control import counted_loop
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.machine.access import Access, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    inherit,
    signed,
    spread,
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
    """No less than the magnitude of any part of the expression."""
    if isinstance(expr, AffineVar):
        return np.asarray(np.abs(variables[expr.kind][expr.position].astype(np.float64)))
    if not isinstance(expr, AffineBinary):
        return np.full(1, float(abs(expr)))
    left, right = _bound(expr.left, variables), _bound(expr.right, variables)
    return np.asarray(np.maximum(left, 1) * np.maximum(right, 1) if expr.operator == "*" else left + right)


def _applied(m: Machine, map_: AffineMap, operands: Sequence[Lanes]) -> list[Lanes]:
    values = [signed(operand.bits, 64) for operand in operands]
    variables: dict[str, Sequence[Array]] = {"d": values[: map_.dims], "s": values[map_.dims :]}
    results = []
    for expr in map_.results:
        result = Lanes(_value(m, expr, variables).view(np.uint64), spread(*operands))
        if m.latitude and isinstance(expr, AffineBinary):
            result = result.mark(np.atleast_1d(_bound(expr, variables) > _SAFE), POISON)
        results.append(result)
    return results


def _extreme(m: Machine, map_: AffineMap, operands: Sequence[Lanes], pick: np.ufunc) -> Lanes:
    results = _applied(m, map_, operands)
    return Lanes(reduce(pick, [signed(result.bits, 64) for result in results]).view(np.uint64), spread(*results))


@meaning("affine.apply", "affine.min", "affine.max")
def apply(spec: Spec) -> Kernel:
    map_, pick = spec.attr("map", AffineMap), np.minimum if spec.name == "affine.min" else np.maximum
    return lambda m, *operands: _extreme(m, map_, operands, pick)


@meaning("affine.load")
def load(spec: Spec) -> Kernel:
    access, map_ = Access.of(spec, spec.operands[0]), spec.attr("map", AffineMap)
    return lambda m, view, *at: access.read(m, view, numbers(m, _applied(m, map_, at)))


@meaning("affine.store")
def store(spec: Spec) -> Kernel:
    access, map_ = Access.of(spec, spec.operands[1]), spec.attr("map", AffineMap)

    def run(m: Machine, value: Lanes, view: View, *at: Lanes) -> None:
        access.write(m, view, numbers(m, _applied(m, map_, at)), value)

    return run


@meaning("affine.for")
def loop(spec: Spec) -> Kernel:
    lower, upper = (spec.attr(f"{end}BoundMap", AffineMap) for end in ("lower", "upper"))
    step, (first, second, carried) = Lanes(np.array([spec.integer("step")], np.uint64)), spec.segments()
    run = counted_loop(64, unsigned=False)
    return lambda m, *operands: run(
        m,
        _extreme(m, lower, operands[first], np.maximum),
        _extreme(m, upper, operands[second], np.minimum),
        step,
        *operands[carried],
    )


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
        beyond = beyond | (reduce(operator.mul, basis, np.ones(1)) > _SAFE)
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
