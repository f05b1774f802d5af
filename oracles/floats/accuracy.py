"""How far an approximated op such as `exp` may be from the true value.

MLIR promises no accuracy, so there are two ranges. A result within the ULP bound agrees. One that is outside it, but
within the gross bound, is inexact. Anything else is another function.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats.ranges import Range, largest, nearest
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.setup import MathFunction
from mxfuzz.oracles.machine.values import Array, Lanes, wrap

# The crudest approximations in use, such as an `exp` made by writing the exponent field, are off by up to 6%.
_GROSS_RELATIVE = 1 / 16
# A formula such as `exp(x) - 1` has a small absolute error where its result is near zero.
_GROSS_ABSOLUTE = 2.0**-10
PERIODIC = ("sin", "cos", "tan")


def ulp_bound(m: Machine, fmt: FloatType) -> int:
    """The user's bound, or one that admits a way through `exp` and `log`, which loses the bits of the exponent."""
    asked = m.setup.semantics.max_ulp
    own = max(4, 1 << max(0, min(fmt.exponent_bits, fmt.mantissa_bits - 2)))
    return own if asked is None else min(asked, fmt.max_code)


def record_call(m: Machine, function: MathFunction, operands: Sequence[Lanes]) -> Lanes:
    """Count a call and its operands. The result is 1 for each input on which the call has latitude."""
    mixed = np.zeros(1, np.uint64)
    for operand in operands:
        mixed = (mixed ^ wrap(operand.bits, 64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        mixed ^= mixed >> 29
    lanes = mixed.reshape(-1, mixed.shape[-1])
    added = np.stack(np.broadcast_arrays(np.uint64(len(lanes)), lanes.sum(0, dtype=np.uint64))) * m.running()
    m.calls[function] = m.calls.get(function, 0) + added
    unshared = m.setup.unshared
    where = (
        np.full(1, unshared is None) if not unshared or function not in unshared else unshared[function].repeat(m.wave)
    )
    return Lanes(where.view(np.uint8)).move(lambda a: np.broadcast_to(a, (*mixed.shape[:-1], len(a))))


def _by_input(m: Machine, function: MathFunction) -> Array:
    calls = m.calls.get(function, np.zeros((2, m.batch), np.uint64))
    return as_array(calls.reshape(2, -1, m.wave).sum(-1, dtype=np.uint64))


def unshared_calls(source: Machine, target: Machine) -> dict[MathFunction, Array]:
    """For each function, the inputs on which the two programs did not call it on the same operands."""
    defined = ~source.undefined.reshape(-1, source.wave).any(1)
    differ = {f: (_by_input(source, f) != _by_input(target, f)).any(0) & defined for f in source.calls}
    return {function: inputs for function, inputs in differ.items() if inputs.any()}


def approximated_functions(source: Machine, target: Machine) -> frozenset[MathFunction]:
    """Those that the target calls less often than the source, in as precise a format. It computes them another way."""

    def count(m: Machine, function: MathFunction) -> Array:
        name, fmt = function
        same = (f for f in m.calls if f.name == name and f.format.mantissa_bits >= fmt.mantissa_bits)
        return sum((_by_input(m, f)[0] for f in same), np.zeros(1, np.uint64))

    finished = ~target.undefined.reshape(-1, target.wave).any(1)
    return frozenset(f for f in source.calls if ((count(target, f) < count(source, f)) & finished).any())


def _relative_step(fmt: FloatType) -> float:
    """A few roundings' worth of relative error."""
    return min(0.5, 2.0 ** (2 - fmt.mantissa_bits))


def is_meaningless(name: str, x: Array, fmt: FloatType) -> Array:
    """Where neighbouring arguments of a periodic function are more than half a period apart."""
    return as_array((name in PERIODIC) & (np.abs(x) >= 2.0 ** (fmt.mantissa_bits + 2)) & np.isfinite(x))


def gross_range(
    name: str, compute: Callable[..., Array], arguments: list[Array], fmt: FloatType, special: Array
) -> Range:
    """The finite results that still approximate the function: near its value at some argument near the given one."""
    step, smallest_normal = _relative_step(fmt), 2.0**fmt.min_exponent
    low = high = value = compute(*arguments)
    for position, x in enumerate(arguments):
        # A subnormal argument may be flushed to zero, or raised to the smallest normal number.
        tiny = np.abs(x) < smallest_normal
        inward, outward = x * ~tiny * (1 - step), np.where(tiny, np.copysign(smallest_normal, x), x * (1 + step))
        for moved in inward, outward:
            near = np.where(special, value, compute(*arguments[:position], moved, *arguments[position + 1 :]))
            low, high = np.fmin(low, near), np.fmax(high, near)
    absolute = max(_GROSS_ABSOLUTE, step) * ~special
    if name in PERIODIC:
        drift = np.where(special, 0, np.abs(arguments[0]) * step)
        near_a_pole = (name == "tan") & (np.abs(np.cos(arguments[0])) <= drift)
        absolute = np.where((drift >= 1) | near_a_pole, np.inf, absolute + drift)
    limit = largest(fmt)
    low, high = (np.clip(end.astype(np.float64), -2 * limit, 2 * limit) for end in (low, high))
    low, high = low - np.abs(low) * _GROSS_RELATIVE - absolute, high + np.abs(high) * _GROSS_RELATIVE + absolute
    # The sign of an approximated zero is open too.
    low, high = np.where(low == 0, -0.0, low), np.where(high == 0, 0.0, high)
    overflows = (low > limit) | (high < -limit)
    ends = (np.where(overflows, np.nan, np.clip(end, -limit, limit)).astype(np.float64) for end in (low, high))
    return Range(*(np.where(end == end, nearest(end, fmt), end) for end in ends))
