"""Combining many lanes into one, for `vector`, `gpu` and `llvm` ops alike.

No op fixes the order of a float sum or product. A target usually goes left to right. In a source the result has
the range of every order.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

import numpy as np

from mxfuzz.compiler.ir.formats import F32, F64
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import FloatType, Type
from mxfuzz.oracles.floats.codec import decode, decode_native, encode, is_nan
from mxfuzz.oracles.floats.fastmath import with_other_zero
from mxfuzz.oracles.floats.ranges import largest, seen_by_op, without_ranges
from mxfuzz.oracles.floats.reordering import SUMMED, Expression, is_open, reordered
from mxfuzz.oracles.floats.rules import rounded
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import LaneKernel, lane_kernel_of, width_of
from mxfuzz.oracles.machine.values import (
    EITHER_SIGN,
    NAN_BITS,
    POISON,
    SEVERAL_VALUES,
    UNBOUNDED,
    Array,
    Lanes,
    Unsupported,
    combine,
    full,
    inherit,
    merge,
    signed,
    spread,
    wrap,
)

# Takes the machine and terms along axis 0.
Reducer: TypeAlias = Callable[[Machine, Lanes], Lanes]

_INTEGER_KINDS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    **dict.fromkeys(("minsi", "minui"), np.minimum),
    **dict.fromkeys(("maxsi", "maxui"), np.maximum),
}
_FLOAT_NEUTRALS = {
    "add": -0.0,
    "mul": 1.0,
    "minimumf": np.inf,
    "maximumf": -np.inf,
    "minnumf": np.inf,
    "maxnumf": -np.inf,
}
# Each term costs an op. For a minimum or maximum, and for a sum or product, whose usual value depends on the order.
_MOST_IN_ORDER = 128, 2048


def scalar_kernel(name: str, element: Type, arity: int = 2) -> LaneKernel:
    """The kernel of an elementwise op. It takes lanes of any shape."""
    return lane_kernel_of(Form.of(name, [element] * arity, [element]))


def combiner(kind: str, element: Type) -> LaneKernel:
    """The `arith` op behind a combining kind such as `add` or `minsi`."""
    is_float = isinstance(element, FloatType)
    if kind not in (_FLOAT_NEUTRALS if is_float else _INTEGER_KINDS):
        raise Unsupported(f"the combining kind {kind} on {element}")
    suffix = "" if len(kind) > 3 else "f" if is_float else "i"
    return scalar_kernel(f"arith.{kind}{suffix}", element)


def neutral(kind: str, element: Type) -> Lanes:
    """The value that changes no other."""
    width = width_of(element)
    if not isinstance(element, FloatType):
        half = 1 << (width - 1)
        return full({"mul": 1, "and": -1, "minui": -1, "minsi": half - 1, "maxsi": half}.get(kind, 0), width)
    if not element.has_zero:
        raise Unsupported(f"a masked reduction of {element}")
    if "num" in kind and element.nan_code is not None:
        return full(element.nan_code, width)
    return Lanes(encode(np.array([_FLOAT_NEUTRALS[kind]]), element, saturate=element.inf_code is None).bits)


def masked_terms(terms: Lanes, mask: Lanes, kind: str, element: Type) -> Lanes:
    """Put the neutral value in each inactive lane."""
    return inherit(merge(mask.bits.view(bool), terms, neutral(kind, element)), spread(mask))


def starting_from(first: Lanes, terms: Lanes) -> Lanes:
    return combine(lambda arrays: np.concatenate([arrays[0][None], arrays[1]]), [first, terms])


def as_products(m: Machine, products: Lanes, factors: Sequence[Lanes], fmt: FloatType) -> Lanes:
    """In a source: products as the terms of a reduction, which may use them before they are rounded."""
    a, b = (Expression.of(seen_by_op(m, factor, fmt), fmt) for factor in factors)
    # An Inf that only the rounding made decides nothing.
    overflow = ~np.isfinite(decode(products.bits, fmt)) & np.isfinite(a.size + b.size)
    return products.with_planes(a.times(b)._asdict()).mark(overflow, UNBOUNDED)


def _is_decided(terms: Lanes, kind: str, fmt: FloatType) -> Array:
    """Where a NaN or an Inf among the terms gives the same result in every order."""
    values, fixed = decode(terms.bits, fmt), ~terms.marked(SEVERAL_VALUES)
    finite = np.isfinite(values)
    if kind == "add":
        # Rounding at most doubles a sum, so then the only Inf is the one among the terms.
        no_overflow = np.where(finite, np.abs(values), 0).sum(0) <= largest(fmt) / 2
    else:
        sizes = np.where(finite & (values != 0), np.abs(values), 1)
        no_overflow = (np.maximum(sizes, 1).prod(0) <= largest(fmt) / 2) & (
            np.minimum(sizes, 1).prod(0) >= 2.0**fmt.min_exponent
        )
    return as_array((np.isnan(values) & fixed).any(0) | ~finite.all(0) & no_overflow & fixed.all(0))


def _sums_as_the_host_does(m: Machine, fmt: FloatType) -> bool:
    semantics = m.setup.semantics
    widened = m.permits("excess-precision", fmt.name) or fmt.name in semantics.wider_formats
    return (
        fmt in (F32, F64) and m.reading("subnormals") == "keep" and not widened and not semantics.permitted["fast-math"]
    )


def _halved(m: Machine, step: LaneKernel, terms: Lanes) -> Lanes:
    half = len(terms.bits) // 2
    paired = step(m, terms.move(lambda a: a[:half]), terms.move(lambda a: a[half : 2 * half]))
    return combine(np.concatenate, [paired, terms.move(lambda a: a[2 * half :])])


def _in_order(m: Machine, step: LaneKernel, terms: Lanes, kind: str, fmt: FloatType) -> Lanes:
    """Left to right along axis 0. A source first combines very many terms in pairs. Those of a sum have no ranges."""
    if kind == "add" and len(terms.bits) > 1 and _sums_as_the_host_does(m, fmt):
        # One call in place of an op for each term. Unlike `sum`, it keeps the order.
        total, marks = np.add.accumulate(decode_native(terms.bits, fmt))[-1], spread(terms)
        return inherit(rounded(m, total, fmt), None if marks is None else np.bitwise_or.reduce(marks))
    while m.latitude and len(terms.bits) > _MOST_IN_ORDER[kind in ("add", "mul")]:
        terms = _halved(m, step, terms)
    result, *others = rows(terms)
    for term in others:
        result = step(m, result, term)
    return result


def _in_any_order(m: Machine, step: LaneKernel, terms: Lanes, kind: str, fmt: FloatType) -> Lanes:
    """A sum or product in a source."""
    terms = seen_by_op(m, terms, fmt)
    each = Expression.of(terms, fmt)
    made, several = each.total() if kind == "add" else each.product(), terms.marked(SEVERAL_VALUES).any(0)
    usual = without_ranges(terms)
    result = reordered(
        _in_order(m, step, usual, kind, fmt), made, fmt, is_open(made) | several, _is_decided(terms, kind, fmt)
    )
    result = result.mark(is_nan(result.bits, fmt), NAN_BITS)
    # A lowering may start a sum at +0.
    open_sign = (result.bits == fmt.sign_mask) & (kind == "add") | several & (result.bits & fmt.magnitude_mask == 0)
    result = result.mark(open_sign & fmt.has_negative_zero, EITHER_SIGN)
    return result.with_planes({SUMMED: np.ones(1)}) if kind == "add" else result


def _float_reducer(kind: str, fmt: FloatType, flags: Collection[str]) -> Reducer:
    step = combiner(kind, fmt)

    def run(m: Machine, terms: Lanes) -> Lanes:
        if m.latitude and kind in ("add", "mul"):
            result = _in_any_order(m, step, terms, kind, fmt)
        else:
            backwards = kind in ("add", "mul") and len(terms.bits) > 2 and m.takes_second_choice()
            result = _in_order(m, step, terms.move(lambda a: a[::-1]) if backwards else terms, kind, fmt)
            result = m.allow(result, is_nan(result.bits, fmt), NAN_BITS)
        if "num" in kind and fmt.inf_code:
            # A signalling NaN may swallow whichever term it meets.
            signalling = is_nan(terms.bits, fmt) & (terms.bits >> (fmt.mantissa_bits - 1) & 1 == 0)
            result = m.allow(result, signalling.any(0))
        if "nsz" in flags and fmt.has_negative_zero and m.takes_second_choice():
            result = with_other_zero(result, fmt)
        if flags:
            values = decode(starting_from(result, terms).bits, fmt)
            forbidden: Array = np.isnan(values) & ("nnan" in flags) | np.isinf(values) & ("ninf" in flags)
            result = m.allow(
                result.mark(as_array(forbidden.any(0)), POISON), (values[0] == 0) & ("nsz" in flags), EITHER_SIGN
            )
        return result

    return run


def reducer(kind: str, element: Type, flags: Collection[str] = ()) -> Reducer:
    """Combines lanes along axis 0. `kind` is spelled as in `#vector.kind`, and `flags` are fast-math flags."""
    if isinstance(element, FloatType):
        return _float_reducer(kind, element, flags)
    if kind not in _INTEGER_KINDS:
        raise Unsupported(f"the combining kind {kind} on {element}")
    width, compute = width_of(element), _INTEGER_KINDS[kind]

    def run(m: Machine, terms: Lanes) -> Lanes:
        values, marks = signed(terms.bits, width) if "si" in kind else terms.bits, spread(terms)
        bits = wrap(compute.reduce(values, 0, values.dtype), width)
        return Lanes(bits, None if marks is None else np.bitwise_or.reduce(marks))

    return run


def rows(value: Lanes) -> list[Lanes]:
    """Split along axis 0."""
    return [value.move(operator.itemgetter(index)) for index in range(len(value.bits))]
