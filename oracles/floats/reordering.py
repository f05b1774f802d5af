"""How far a sum or product may move when its terms are combined in another order.

`reassoc`, `arcp` and the reductions allow other roundings, not other arithmetic. So each result keeps a summary of the
expression that made it. Where no order can round, the result is exact. Otherwise every order lies within the classic
bound of ((1 + u)^n - 1) times the sum of the terms' sizes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.floats.ranges import NEVER, Range, largest, nearest, range_of, widened
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.values import OR_NAN, UNBOUNDED, Array, Lanes

# This plane is 1 on the result of a reduction that adds. MLIR's canonicalizer makes the next addend its accumulator.
SUMMED = "summed"


class Expression(NamedTuple):
    """For each lane, a summary of the sums and products that may be rearranged. Each field travels as a plane."""

    # How many ops round. It is 0 for a lane that no such op made.
    roundings: Array
    # Its value with every term made positive.
    size: Array
    # A power of two that divides every term, or 0 where none is known.
    unit: Array
    # No partial result of any order is larger than `peak`, or has a finer unit than `finest`.
    peak: Array
    finest: Array
    # How far the ranges of its operands can move it.
    slack: Array
    # How many of its ops divide, and a size that no product of its factors falls below.
    divisions: Array
    least: Array

    @staticmethod
    def of(value: Lanes, fmt: FloatType) -> Expression:
        usual, span = decode(value.bits, fmt), range_of(value, fmt)
        slack = np.where(span.low == span.high, 0, np.maximum(span.high - usual, usual - span.low))
        size = np.where(value.marked(OR_NAN), np.inf, np.abs(usual) + slack)
        unit = np.where(slack == 0, _lowest_bit(usual), 0)
        none, least = np.zeros_like(size), np.where(size == 0, 1, np.clip(np.abs(usual) - slack, 0, 1))
        leaf = Expression(none, size, unit, size, np.minimum(unit, 1), slack, none, least)
        if not (made := value.plane("roundings") > 0).any():
            return leaf
        found = Expression(*(np.where(made, value.plane(name), own) for name, own in leaf._asdict().items()))
        return found._replace(least=np.minimum(found.least, least))

    def plus(self, other: Expression) -> Expression:
        # Adding zero rounds nothing. But a rewrite may cancel a NaN or an Inf against itself, and leave that zero.
        rounds = (self.size != 0) & (other.size != 0) | ~np.isfinite(self.size + other.size)
        return Expression(
            self.roundings + other.roundings + rounds,
            self.size + other.size,
            np.minimum(self.unit, other.unit),
            self.peak + other.peak,
            np.minimum(self.finest, other.finest),
            self.slack + other.slack,
            self.divisions + other.divisions,
            np.minimum(self.least, other.least),
        )

    def times(self, other: Expression) -> Expression:
        return Expression(
            self.roundings + other.roundings + 1,
            self.size * other.size,
            # A zero term has the unit Inf, also where the other factor has none.
            np.where((self.size == 0) | (other.size == 0), np.inf, self.unit * other.unit),
            np.maximum(self.peak, 1) * np.maximum(other.peak, 1),
            self.finest * other.finest,
            self.size * other.slack + other.size * self.slack,
            self.divisions + other.divisions,
            self.least * other.least,
        )

    def total(self) -> Expression:
        """The sum along axis 0."""
        each = Expression(*np.broadcast_arrays(*self))
        total = Expression(*(field.sum(0) for field in each))
        additions = np.maximum(np.count_nonzero(each.size, axis=0) - 1, 0)
        return total._replace(
            roundings=total.roundings + additions,
            unit=each.unit.min(0),
            finest=each.finest.min(0),
            least=each.least.min(0),
        )

    def product(self) -> Expression:
        """The product along axis 0. A factor of 1 rounds nothing, but a partial product of 1 is one order only."""
        first, *others = (Expression(*row) for row in zip(*np.broadcast_arrays(*self), strict=True))
        for factor in others:
            neutral = [(e.size == 1) & (e.unit == 1) & (e.roundings == 0) for e in (first, factor)]
            first = first.times(factor)
            first = first._replace(roundings=first.roundings - (neutral[0] | neutral[1]))
        return first


def _lowest_bit(values: Array) -> Array:
    """The value of the lowest bit that is set. Inf for zero."""
    fraction, exponent = np.frexp(np.where(np.isfinite(values), values, 0))
    significand = np.ldexp(fraction, 53).astype(np.int64)
    return np.where(significand == 0, np.inf, np.ldexp((significand & -significand).astype(np.float64), exponent - 53))


def reciprocal(value: Lanes, fmt: FloatType, rounds: bool) -> Expression:
    """`1 / value` as a factor. With `rounds` it may be computed first, as `arcp` allows."""
    inner, usual, span = Expression.of(value, fmt), decode(value.bits, fmt), range_of(value, fmt)
    size = np.where(span.low * np.sign(span.high) > 0, 1 / np.minimum(np.abs(span.low), np.abs(span.high)), np.inf)
    slack = size - 1 / np.maximum(np.abs(span.low), np.abs(span.high))
    unit = np.where((np.abs(np.frexp(usual)[0]) == 0.5) & (slack == 0) & (inner.unit > 0), size, 0)
    # Another order may divide by any one factor of the divisor, or by the product of two divisors.
    peak = np.maximum(inner.peak, 1) * np.maximum(size, 1)
    finest, least = np.minimum(unit, 1) * inner.finest, np.minimum(size, 1) * inner.least
    return Expression(inner.roundings + rounds, size, unit, peak, finest, slack, inner.divisions + 1, least)


def is_open(made: Expression) -> Array:
    """Where the order matters. One op alone has just one."""
    return as_array(made.roundings > 1)


def reordered(result: Lanes, made: Expression, fmt: FloatType, where: Array, decided: Array = NEVER) -> Lanes:
    """`result` with the range of every order, in the lanes `where`. In the lanes `decided` it is NaN or Inf in any."""
    smallest = 2.0 ** (fmt.min_exponent - fmt.mantissa_bits)
    precise = (made.size < made.unit * 2.0 ** (fmt.mantissa_bits + 1)) & (made.finest >= smallest)
    # `a * (c / b)` may become `a / (b / c)`, which inverts a factor. A lone division has no such factor.
    inverts = (made.divisions > 0) & (made.roundings > 2)
    peak = np.where(inverts, made.peak / made.least, made.peak)
    exact = precise & ~inverts & (peak <= largest(fmt)) & fmt.has_zero
    if (inexact := where & ~exact & ~decided).any():
        growth = np.expm1(made.roundings * np.log1p(2.0 ** -(fmt.mantissa_bits + 1)))
        underflow = ((made.finest < smallest) | inverts) * made.roundings * smallest * np.maximum(peak, 1)
        # Both the usual order and the other one may be this far from the true value.
        distance = (made.slack + underflow) * (1 + growth) + 2 * growth * made.size
        usual = decode(result.bits, fmt)
        bounded = (peak * (1 + growth) <= largest(fmt)) & np.isfinite(distance) & fmt.has_zero
        span = Range(nearest(usual - distance, fmt), nearest(usual + distance, fmt))
        result = widened(result, fmt, span, inexact & bounded).mark(inexact & ~bounded, UNBOUNDED)
    return result.with_planes(made._asdict())
