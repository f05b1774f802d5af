"""The exact ops of the `math` dialect: rounding, signs, classes and bits."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats import exact
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.floats.fastmath import Algebra, with_fast_math
from mxfuzz.oracles.floats.reductions import scalar_kernel
from mxfuzz.oracles.floats.rules import float_op, with_sign
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import (
    Kernel,
    Spec,
    format_of,
    meaning,
    width_of,
)
from mxfuzz.oracles.machine.values import (
    EITHER_SIGN,
    Array,
    Lanes,
    Unsupported,
    inherit,
    signed,
    spread,
    wrap,
)


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    away: Array = np.copysign(np.abs(whole) + (np.abs(x - whole) >= 0.5), x)
    return away


_EXACT: dict[str, Callable[[Array], Array]] = {
    "ceil": np.ceil,
    "floor": np.floor,
    "trunc": np.trunc,
    "round": _round_half_away,
    "roundeven": np.rint,
}
for _name, _function in _EXACT.items():
    meaning(f"math.{_name}")(partial(float_op, compute=lambda x, fmt, mode, function=_function: function(x)))
meaning("math.sqrt")(partial(float_op, compute=lambda x, fmt, mode: np.sqrt(x), algebra=Algebra.SQUARE_ROOT))
meaning("math.fma", "vector.fma")(partial(float_op, compute=exact.fused_multiply_add, algebra=Algebra.MULTIPLY_ADD))


@meaning("math.absf")
def absf(spec: Spec) -> Kernel:
    fmt = format_of(spec.result)
    return with_fast_math(spec, lambda m, x: with_sign(m, x, x.bits & 0, fmt))


@meaning("math.copysign")
def copysign(spec: Spec) -> Kernel:
    fmt = format_of(spec.result)

    def run(m: Machine, x: Lanes, sign: Lanes) -> Lanes:
        result = inherit(with_sign(m, x, sign.bits, fmt), spread(sign, by_bits=True))
        # Below f32 a type may be emulated in a wider one, which need not keep a NaN's sign.
        return m.allow(result, np.isnan(decode(sign.bits, fmt)) & (fmt.width < 32), EITHER_SIGN)

    return with_fast_math(spec, run)


@meaning("math.clampf")
def clampf(spec: Spec) -> Kernel:
    """Clamp as upstream corrected it after MLIR 22, whose formula swaps the bounds (llvm-project #175012)."""
    fmt = format_of(spec.result)
    at_least, at_most = (scalar_kernel(f"arith.{name}imumf", fmt) for name in ("max", "min"))

    def run(m: Machine, x: Lanes, low: Lanes, high: Lanes) -> Lanes:
        result = at_most(m, at_least(m, x, low), high)
        value, lowest, highest = (decode(operand.bits, fmt) for operand in (x, low, high))
        zeros = sum((v == 0 for v in (value, lowest, highest)), 0)
        result = m.allow(result, (zeros > 1) & (decode(result.bits, fmt) == 0), EITHER_SIGN)
        return m.allow(result, ~(lowest <= highest) | np.isnan(value))

    return with_fast_math(spec, run)


_CLASSES: dict[str, Callable[[Array, FloatType], Array]] = {
    "isnan": lambda x, fmt: np.isnan(x),
    "isinf": lambda x, fmt: np.isinf(x),
    "isfinite": lambda x, fmt: np.isfinite(x),
    "isnormal": lambda x, fmt: np.isfinite(x) & (np.abs(x) >= 2.0**fmt.min_exponent),
}


def classify(spec: Spec, test: Callable[[Array, FloatType], Array]) -> Kernel:
    fmt = format_of(spec.operands[0])
    return with_fast_math(spec, lambda m, x: Lanes(test(decode(x.bits, fmt), fmt).view(np.uint8), spread(x)))


for _name, _test in _CLASSES.items():
    meaning(f"math.{_name}")(partial(classify, test=_test))


def narrow_width(spec: Spec) -> int:
    if (width := width_of(spec.operands[-1])) > 64:
        raise Unsupported(f"{spec.name} on {spec.operands[-1]}")
    return width


@meaning("math.ipowi")
def ipowi(spec: Spec) -> Kernel:
    width = narrow_width(spec)

    def run(m: Machine, base: Lanes, power: Lanes) -> Lanes:
        negative = signed(m.known(power, "an exponent"), width) < 0
        m.undefined_if(negative & (m.known(base, "a divisor", negative) == 0), "division by zero")
        # Only 1 and -1 have a whole reciprocal, and then the exponent's parity decides.
        exponent, square = np.where(negative, power.bits & 1, power.bits), base.bits
        result = (~negative | (square == 1) | (signed(square, width) == -1)).astype(square.dtype)
        for bit in range(int(np.bitwise_or.reduce(exponent, axis=None)).bit_length()):
            result, square = np.where(exponent >> bit & 1, result * square, result), square * square
        return Lanes(wrap(result, width), spread(base, power))

    return run


def _leading_zeros(bits: Array, width: int) -> Array:
    for shift in range((width - 1).bit_length()):
        bits = bits | bits >> (1 << shift)
    count: Array = width - np.bitwise_count(bits)
    return count


_ON_BITS: dict[str, Callable[[Array, int], Array]] = {
    "absi": lambda bits, width: np.abs(signed(bits, width)),
    "ctpop": lambda bits, width: np.bitwise_count(bits),
    "ctlz": _leading_zeros,
    "cttz": lambda bits, width: np.bitwise_count(wrap((bits - 1) & ~bits, width)),
}


def on_bits(spec: Spec, compute: Callable[[Array, int], Array]) -> Kernel:
    width = narrow_width(spec)
    return lambda m, x: Lanes(wrap(compute(x.bits, width), width), spread(x))


for _name, _count in _ON_BITS.items():
    meaning(f"math.{_name}")(partial(on_bits, compute=_count))
