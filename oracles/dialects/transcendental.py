"""The `math` ops that implementations only approximate. They are exact at their special values."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.formats import F64
from mxfuzz.compiler.ir.types import I1, FloatType
from mxfuzz.oracles.dialects.math import narrow_width
from mxfuzz.oracles.floats.accuracy import gross_range, is_meaningless, record_call, ulp_bound
from mxfuzz.oracles.floats.codec import decode, encode, is_nan
from mxfuzz.oracles.floats.fastmath import flags_in_force, with_fast_math
from mxfuzz.oracles.floats.ranges import Monotone, Range, around, largest, nearest, stepped, widened
from mxfuzz.oracles.floats.rules import flushed, rounded
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import (
    FAST_MATH,
    Kernel,
    LaneKernel,
    Spec,
    format_of,
    meaning,
)
from mxfuzz.oracles.machine.setup import MathFunction
from mxfuzz.oracles.machine.values import (
    OR_NAN,
    UNBOUNDED,
    Array,
    Lanes,
    inherit,
    signed,
    spread,
)

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    # numpy has no error function.
    **{name: np.vectorize(getattr(math, name), [np.float64]) for name in ("erf", "erfc")},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    # For any NaN, as in C99. The host's pow treats a signalling one differently.
    "powf": lambda x, y: np.where((x == 1) | (y == 0), 1, np.float_power(x, y)),
}


def _within_a_quarter_turn(x: Range) -> Array:
    """Where no extreme value and no pole of a periodic function lies inside the range, other than at zero."""
    low, high = (np.trunc(end / (np.pi / 2)) for end in x)
    return as_array((low == high) & (np.abs(low) < 2.0**30) | (x.low == x.high))


_MONOTONE: dict[str, Monotone] = {
    "sin": _within_a_quarter_turn,
    "cos": _within_a_quarter_turn,
    "tan": _within_a_quarter_turn,
    # A negative base has a power only at whole exponents.
    "powf": lambda x, y: as_array(~np.signbit(x.low) | (y.low == y.high)),
}


def _precise(m: Machine, x: Lanes, fmt: FloatType) -> Array:
    """Compute in a host type that has precision to spare."""
    return decode(flushed(m, x, fmt).bits, fmt).astype(np.longdouble if fmt is F64 else np.float64, copy=False)


def _is_special(arguments: list[Array], value: Array) -> Array:
    """Whether C99's Annex F fixes this result: a NaN, a whole or infinite one at 0 or Inf, a pole or root at 1."""
    extreme = (value == 0) | np.isinf(value)
    special: Array = np.isnan(value)
    for x in arguments:
        special = special | ((x == 0) | ~np.isfinite(x)) & (value == np.rint(value)) | (np.abs(x) == 1) & extreme
    return special | (arguments[0] == 1) & (value == 1) if len(arguments) > 1 else special


def _result(m: Machine, value: Array, fmt: FloatType) -> Lanes:
    return flushed(m, rounded(m, value.astype(np.float64), fmt), fmt)


def _within_the_bound(m: Machine, arguments: list[Array], value: Array, fmt: FloatType) -> Range:
    """The results that agree with `value`. A special value is exact, and so is an overflow that is not close."""
    usual = nearest(value.astype(np.float64), fmt)
    exact = _is_special(arguments, value) | (np.abs(value) / 2 >= largest(fmt)) & (fmt.inf_code is not None)
    return Range(usual, usual).where(exact, around(usual, ulp_bound(m, fmt), fmt))


def _documented_steps(m: Machine, name: str, x: Array, fmt: FloatType) -> Range:
    """The results of the formulas by which MathOps.td defines `log1p` and `expm1`, rounding each step."""
    if name == "log1p":
        total = nearest((1 + x).astype(np.float64), fmt).astype(x.dtype)
        return _within_the_bound(m, [total], np.log(total), fmt)
    return Range(*(nearest(end - 1, fmt) for end in _within_the_bound(m, [x], np.exp(x), fmt)))


def _counting_calls(spec: Spec, function: MathFunction, kernel: LaneKernel) -> LaneKernel:
    """`kernel` takes one more operand than the op, which says where its result has latitude."""
    extended = with_fast_math(spec, kernel, monotone=_MONOTONE.get(function.name), extra=[I1])
    return lambda m, *operands: extended(m, *operands, record_call(m, function, operands))


def transcendental(spec: Spec, name: str) -> LaneKernel:
    fmt, compute, flags = format_of(spec.result), _FUNCTIONS[name], spec.flags(*FAST_MATH)
    function = MathFunction(name, fmt)

    def with_latitude(m: Machine, result: Lanes, arguments: list[Array], value: Array, where: Array) -> Lanes:
        where = where & (value == value)
        result = widened(result, fmt, _within_the_bound(m, arguments, value, fmt), where)
        if name in ("log1p", "expm1") and m.setup.semantics.max_ulp is None:
            result = widened(result, fmt, _documented_steps(m, name, arguments[0], fmt), where)
        if function in m.setup.approximated or "afn" in flags_in_force(m, flags):
            result = widened(
                result, fmt, gross_range(name, compute, arguments, fmt, _is_special(arguments, value)), where
            )
            result = result.mark(where & is_meaningless(name, arguments[0], fmt), UNBOUNDED)
        return result

    def run(m: Machine, *given: Lanes) -> Lanes:
        *operands, unshared = given
        arguments = [_precise(m, operand, fmt) for operand in operands]
        result = _result(m, value := compute(*arguments), fmt)
        if m.setup.source_is_exact and m.takes_second_choice():
            usual = decode(result.bits, fmt)
            other = np.where(_is_special(arguments, value) | ~np.isfinite(usual), usual, stepped(usual, 1, fmt))
            result = Lanes(encode(other, fmt).bits)
        if m.latitude and unshared.bits.any():
            result = with_latitude(m, result, arguments, value, unshared.bits.view(bool))
            # glibc's pow gives NaN for a signalling NaN where C99 asks for 1.
            for bits in (operand.bits for operand in operands if fmt.inf_code):
                signalling = is_nan(bits, fmt) & (bits >> (fmt.mantissa_bits - 1) & 1 == 0)
                result = result.mark(signalling & unshared.bits.view(bool), OR_NAN)
        return inherit(result, spread(*operands))

    return _counting_calls(spec, function, run)


for _name in _FUNCTIONS:
    meaning(f"math.{_name}")(partial(transcendental, name=_name))


@meaning("math.sincos")
def sincos(spec: Spec) -> Kernel:
    kernels = [transcendental(spec, name) for name in ("sin", "cos")]
    return lambda m, x: [kernel(m, x) for kernel in kernels]


@meaning("math.fpowi")
def fpowi(spec: Spec) -> LaneKernel:
    """Lowerings multiply in any order, and invert first or last, so the error grows with the power."""
    fmt, width = format_of(spec.result), narrow_width(spec)

    def run(m: Machine, base: Lanes, power: Lanes, unshared: Lanes) -> Lanes:
        x, n = _precise(m, base, fmt), signed(power.bits, width).astype(np.float64)
        size = np.where(n == 0, 1, np.float_power(np.abs(x), n))
        result = _result(m, np.where(np.signbit(x) & (power.bits & 1 == 1), -size, size), fmt)
        if m.latitude and unshared.bits.any():
            rounds = unshared.bits.view(bool) & (x != 0) & np.isfinite(x) & (np.abs(x) != 1) & (n != 0)
            # With room for the reciprocal too.
            in_range = np.abs(np.log2(size)) < min(-fmt.min_exponent, (fmt.max_code >> fmt.mantissa_bits) - fmt.bias)
            products = np.where(np.abs(np.frexp(x)[0]) == 0.5, 0, np.abs(n))
            bounded = in_range & (products <= max(2, 2.0 ** (fmt.mantissa_bits - 2)))
            steps = ulp_bound(m, fmt) + 3 * np.where(bounded, products, 0).astype(np.int64)
            result = widened(result, fmt, around(decode(result.bits, fmt), steps, fmt), rounds & bounded)
            result = result.mark(rounds & ~bounded, UNBOUNDED)
        return inherit(result, spread(base, power))

    return _counting_calls(spec, MathFunction("fpowi", fmt), run)
