"""Whether a target's outputs are among those that the source allows."""

from __future__ import annotations

import numpy as np

from mxfuzz.compiler.ir.types import FloatType, Scalar
from mxfuzz.oracles.execute import Outcome
from mxfuzz.oracles.floats.codec import is_nan
from mxfuzz.oracles.machine.values import (
    ANYTHING,
    APPROXIMATE,
    EITHER_SIGN,
    OR_BELOW,
    OR_NAN,
    POISON,
    Array,
    Lanes,
    any_lane,
)


def ulp_bound(fmt: FloatType) -> int:
    """MLIR promises no accuracy. This admits a way through `exp` and `log`, which loses the bits of the exponent."""
    return max(4, 1 << max(0, min(fmt.exponent_bits, fmt.mantissa_bits - 2)))


def _ordinal(bits: Array, fmt: FloatType) -> Array:
    magnitude = (bits & fmt.magnitude_mask).astype(np.int64)
    return np.where(bits & fmt.sign_mask, -magnitude, magnitude)


def wrong_lanes(expected: Lanes, actual: Lanes, element: Scalar) -> Array:
    """Any NaN matches any NaN, and the sign of zero counts."""
    wrong: Array = expected.bits != actual.bits
    if isinstance(element, FloatType) and wrong.any():
        nan = is_nan(actual.bits, element)
        allowed = nan & (is_nan(expected.bits, element) | expected.marked(OR_NAN))
        if expected.marked(EITHER_SIGN | OR_BELOW | APPROXIMATE).any():
            want, got = _ordinal(expected.bits, element), _ordinal(actual.bits, element)
            same_sign = (expected.bits ^ actual.bits) & element.sign_mask == 0
            near = expected.marked(EITHER_SIGN) & (np.abs(want) == np.abs(got))
            near |= expected.marked(OR_BELOW) & (same_sign | (actual.bits == 0)) & (np.abs(want) - 1 == np.abs(got))
            bound = ulp_bound(element)
            near |= expected.marked(APPROXIMATE) & (want - bound <= got) & (got <= want + bound)
            allowed = allowed | (near & ~nan)
        wrong = wrong & ~allowed
    if actual.marks is not None:
        wrong = wrong | actual.marked(POISON)
    return wrong if expected.marks is None else wrong & ~expected.marked(ANYTHING)


def mismatches(expected: Outcome, actual: Outcome) -> list[Array]:
    """The wrong lanes of each output, and last the inputs on which only the target has undefined behaviour."""
    defined = ~expected.undefined
    both = defined & ~actual.undefined
    if not expected.outputs or not actual.outputs:
        return [*(both for _ in expected.outputs), defined & actual.undefined]
    pairs = zip(expected.outputs, actual.outputs, strict=True)
    return [*(wrong_lanes(e.value, a.value, e.element) & both for e, a in pairs), defined & actual.undefined]


def by_input(lanes: list[Array]) -> Array:
    """The inputs on which any lane of any array is set."""
    found: Array = np.zeros(1, bool)
    for array in lanes:
        found = found | any_lane(array)
    return found


def constrained(expected: Outcome) -> Array:
    """The inputs on which the source demands anything of a target."""
    lanes = [~output.value.marked(ANYTHING) for output in expected.outputs]
    demanding: Array = ~expected.undefined & (by_input(lanes) if lanes else True)
    return demanding
