"""Combining many lanes into one, for `vector`, `gpu` and `llvm` ops alike.

No op fixes the order of a float sum or product. A target goes left to right. In a source the result is specified only
where every order gives the same value.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeAlias

import numpy as np

from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import FloatType, Type
from mxfuzz.oracles.floats.codec import decode, encode, is_nan
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, kernel_of, width_of
from mxfuzz.oracles.machine.values import (
    EITHER_SIGN,
    NAN_BITS,
    POISON,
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


def scalar_kernel(name: str, element: Type, arity: int = 2) -> Kernel:
    """The kernel of an elementwise op. It takes lanes of any shape."""
    return kernel_of(Form.of(name, [element] * arity, [element]))


def combiner(kind: str, element: Type) -> Kernel:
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
    """With the neutral value in each inactive lane."""
    return inherit(merge(mask.bits.view(bool), terms, neutral(kind, element)), spread(mask))


def starting_from(first: Lanes, terms: Lanes) -> Lanes:
    return combine(lambda arrays: np.concatenate([arrays[0][None], arrays[1]]), [first, terms])


def _largest(fmt: FloatType) -> float:
    return float(decode(full(fmt.max_code, fmt.width).bits, fmt)[0])


def _sum_has_one_value(terms: Array, fmt: FloatType) -> Array:
    """Two terms; or multiples of a unit that is fine enough for the largest partial sum, so that nothing rounds."""
    finite = np.isfinite(terms)
    sizes = np.where(finite, np.abs(terms), 0)
    total = sizes.sum(0)
    unit = np.ldexp(1.0, np.maximum(np.frexp(total)[1] - fmt.mantissa_bits - 1, -1074))
    exact = (np.floor(sizes / unit) * unit == sizes).all(0) & (total <= _largest(fmt))
    # Rounding at most doubles a sum, so then the only Inf is the one among the terms.
    infinite = ~finite.all(0) & (total <= _largest(fmt) / 2)
    found: Array = (np.count_nonzero(terms, axis=0) <= 2) | exact | infinite | np.isnan(terms).any(0)
    return found


def product_is_exact(terms: Array, fmt: FloatType) -> Array:
    """Whether no product of any of the terms along axis 0 rounds, overflows or underflows."""
    sizes = np.where(np.isfinite(terms) & (terms != 0), np.abs(terms), 1)
    significands = np.ldexp(np.frexp(sizes)[0], 53).astype(np.int64)
    odd = (significands // (significands & -significands)).astype(np.float64)
    in_range = (np.maximum(sizes, 1).prod(0) <= _largest(fmt)) & (np.minimum(sizes, 1).prod(0) >= 2.0**fmt.min_exponent)
    exact: Array = (odd.prod(0) < 2.0 ** (fmt.mantissa_bits + 1)) & in_range
    return exact | np.isnan(terms).any(0)


def _with_latitude(result: Lanes, m: Machine, terms: Lanes, kind: str, fmt: FloatType) -> Lanes:
    values = decode(terms.bits, fmt)
    result = result.mark(is_nan(result.bits, fmt), NAN_BITS)
    if kind == "add":
        # A lowering may start the sum at +0.
        result = result.mark((result.bits == fmt.sign_mask) & fmt.has_negative_zero, EITHER_SIGN)
        return m.allow(result, ~_sum_has_one_value(values, fmt))
    if kind == "mul":
        return m.allow(result, (np.count_nonzero(np.abs(values) != 1, axis=0) > 2) & ~product_is_exact(values, fmt))
    if "num" in kind and fmt.inf_code:
        # A signalling NaN may swallow whichever term it meets.
        return m.allow(result, (np.isnan(values) & (terms.bits >> (fmt.mantissa_bits - 1) & 1 == 0)).any(0))
    return result


def _float_reducer(kind: str, fmt: FloatType, flags: Collection[str]) -> Reducer:
    step = combiner(kind, fmt)

    def run(m: Machine, terms: Lanes) -> Lanes:
        result, *others = rows(terms)
        result = Lanes(result.bits, spread(result))
        for term in others:
            result = step(m, result, term)
        if m.latitude:
            result = _with_latitude(result, m, terms, kind, fmt)
        if flags:
            values = decode(starting_from(result, terms).bits, fmt)
            forbidden: Array = np.isnan(values) & ("nnan" in flags) | np.isinf(values) & ("ninf" in flags)
            result = m.allow(
                result.mark(np.asarray(forbidden.any(0)), POISON), (values[0] == 0) & ("nsz" in flags), EITHER_SIGN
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
    return [Lanes(bits, None if value.marks is None else value.marks[i]) for i, bits in enumerate(value.bits)]
