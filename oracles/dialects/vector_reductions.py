"""The `vector` ops that combine lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap, AffineVar, DialectAttr
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import FloatType, Type, element_of, shape_of
from mxfuzz.oracles.dialects.vector import enclosing_mask
from mxfuzz.oracles.floats.reductions import (
    as_products,
    combiner,
    masked_terms,
    reducer,
    scalar_kernel,
    starting_from,
)
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import (
    FAST_MATH,
    Kernel,
    LaneKernel,
    Spec,
    lane_kernel_of,
    meaning,
    width_of,
)
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Unsupported,
    any_lane,
    combine,
    inherit,
    merge,
    spread,
)


def _kind(spec: Spec) -> str:
    return spec.keyword("kind") if spec.get("kind") else "add"


def _reduced_first(shape: Sequence[int], kept: Sequence[int]) -> Callable[[Array], Array]:
    """Rearrange an array of `shape` into one axis for all that is reduced, and then the axes `kept`."""
    order = [*(axis for axis in range(len(shape)) if axis not in kept), *kept, len(shape)]
    return lambda a: a.transpose(order).reshape(-1, *(shape[axis] for axis in kept), a.shape[-1])


def _reducing(spec: Spec, shape: Sequence[int], kept: Sequence[int]) -> LaneKernel:
    kind, element = _kind(spec), element_of(spec.result)
    reduce, arrange = reducer(kind, element, spec.flags(*FAST_MATH)), _reduced_first(shape, kept)

    def run(m: Machine, terms: Lanes, accumulator: Lanes | None = None) -> Lanes:
        if mask := enclosing_mask(m):
            terms = masked_terms(terms, mask, kind, element)
        terms = terms.move(arrange)
        result = reduce(m, starting_from(accumulator, terms) if accumulator else terms)
        if mask and not accumulator and isinstance(element, FloatType):
            # Lowerings differ in their neutral values.
            return m.allow(result, ~any_lane(mask.bits))
        return result

    return run


@meaning("vector.reduction")
def reduction(spec: Spec) -> Kernel:
    return _reducing(spec, shape_of(spec.operands[0]), ())


@meaning("vector.multi_reduction")
def multi_reduction(spec: Spec) -> Kernel:
    shape, reduced = shape_of(spec.operands[0]), spec.integers("reduction_dims")
    return _reducing(spec, shape, [axis for axis in range(len(shape)) if axis not in reduced])


@meaning("vector.scan")
def scan(spec: Spec) -> Kernel:
    """Scan as upstream lowers it: an inclusive scan does not use the initial value."""
    kind, element, axis = _kind(spec), element_of(spec.result), spec.integer("reduction_dim")
    reduce, inclusive, shape = reducer(kind, element), spec.has("inclusive"), shape_of(spec.result)
    prefixes = Lanes(np.tri(shape[axis], dtype=np.uint8).T.reshape(shape[axis], shape[axis], *(1,) * len(shape)))

    def run(m: Machine, source: Lanes, initial: Lanes) -> list[Lanes]:
        terms = source.move(lambda a: np.moveaxis(a, axis, 0))
        if not inclusive:
            terms = starting_from(initial, terms.move(lambda a: a[:-1]))
        scanned = reduce(m, masked_terms(terms.move(lambda a: a[:, None]), prefixes, kind, element))
        return [scanned.move(lambda a: np.moveaxis(a, 0, axis)), scanned.move(lambda a: a[-1])]

    return run


def _dims(map_: object) -> list[int]:
    if not isinstance(map_, AffineMap) or not all(isinstance(result, AffineVar) for result in map_.results):
        raise Unsupported("a contraction whose maps are not permutations")
    return [result.position for result in map_.results if isinstance(result, AffineVar)]


def _promotion(old: Type, new: Type) -> LaneKernel:
    if old is new:
        return lambda m, x: x
    if width_of(old) >= width_of(new) or isinstance(old, FloatType) != isinstance(new, FloatType):
        raise Unsupported(f"a contraction of {old} into {new}")
    return lane_kernel_of(Form.of("arith.extf" if isinstance(new, FloatType) else "arith.extsi", [old], [new]))


def _spanning(dims: Sequence[int], shape: Sequence[int]) -> Callable[[Array], Array]:
    """Spreads an operand, whose axes are `dims`, over the whole iteration space."""
    order, missing = [*np.argsort(dims), len(dims)], tuple(dim for dim in range(len(shape)) if dim not in dims)
    return lambda a: np.broadcast_to(np.expand_dims(a.transpose(order), missing), (*shape, a.shape[-1]))


def _products(kind: str, element: Type) -> LaneKernel:
    """Multiply terms for an op that goes on to combine them.

    Only a minimum or a maximum is the same whether they round or not.
    """
    multiply = combiner("mul", element)

    def run(m: Machine, *factors: Lanes) -> Lanes:
        products: Lanes = multiply(m, *factors)
        if not m.latitude or kind not in ("add", "mul") or not isinstance(element, FloatType):
            return products
        return as_products(m, products, factors, element)

    return run


@meaning("vector.contract")
def contract(spec: Spec) -> Kernel:
    *factor_dims, kept = map(_dims, spec.attr("indexing_maps", tuple))
    element, factor_types = element_of(spec.result), spec.operands[:2]
    sizes = {
        d: n for dims, t in zip(factor_dims, factor_types, strict=True) for d, n in zip(dims, shape_of(t), strict=True)
    }
    iterators = [kind.body for kind in spec.attr("iterator_types", tuple) if isinstance(kind, DialectAttr)]
    if sorted(kept) != [dim for dim, kind in enumerate(iterators) if kind == "parallel"] or len(sizes) < len(iterators):
        raise Unsupported("a contraction with an unused dimension")
    shape = [sizes[dim] for dim in range(len(iterators))]
    spans = [_spanning(dims, shape) for dims in factor_dims]
    promotions = [_promotion(element_of(type_), element) for type_ in factor_types]
    multiply, reduce = _products(_kind(spec), element), _reducing(spec, shape, kept)
    spec.flags()

    def run(m: Machine, lhs: Lanes, rhs: Lanes, accumulator: Lanes) -> Lanes:
        factors = [promote(m, x).move(span) for x, promote, span in zip((lhs, rhs), promotions, spans, strict=True)]
        result: Lanes = reduce(m, multiply(m, *factors), accumulator)
        return result

    return run


@meaning("vector.outerproduct")
def outerproduct(spec: Spec) -> Kernel:
    kind, element, shape = _kind(spec), element_of(spec.result), shape_of(spec.result)
    multiply, products, reduce = combiner("mul", element), _products(kind, element), reducer(kind, element)
    # The op's documentation guarantees one rounding.
    fused = scalar_kernel("math.fma", element, 3) if kind == "add" and isinstance(element, FloatType) else None
    spans = [_spanning([0], shape), _spanning([1][: len(shape) - 1], shape)]

    def run(m: Machine, lhs: Lanes, rhs: Lanes, accumulator: Lanes | None = None) -> Lanes:
        factors, mask = (lhs.move(spans[0]), rhs.move(spans[1])), enclosing_mask(m)
        if accumulator is None:
            result: Lanes = multiply(m, *factors)
        elif fused:
            result = fused(m, *factors, accumulator)
        else:
            result = reduce(m, combine(np.stack, [products(m, *factors), accumulator]))
        if mask is None:
            return result
        inactive = accumulator or m.allow(result, np.ones(1, bool))
        return inherit(merge(mask.bits.view(bool), result, inactive), spread(mask))

    return run
