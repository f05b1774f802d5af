"""The conversion instructions on a machine's lanes, with poison, latitude and unknown behaviour."""

from __future__ import annotations

import numpy as np

from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.amd import instructions
from mxfuzz.oracles.floats.codec import decode, is_nan, is_subnormal
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import (
    NAN_BITS,
    OR_BELOW,
    UNSPECIFIED,
    Array,
    Lanes,
    any_lane,
    combine,
    inherit,
    spread,
)

# Two open questions that concern different lanes, so one switch serves both. "strict" overflows on anything above
# the largest value, not only on what rounds past it, and flushes subnormal inputs.
NARROWING_EDGES = "narrowing-edges", ("exact", "strict")


def finished(m: Machine, bits: Array, fmt: FloatType, *operands: Lanes | None) -> Lanes:
    """A result with the marks of its operands. No source settles the bits of a NaN that an instruction makes."""
    result = Lanes(bits).mark(is_nan(bits, fmt), NAN_BITS) if m.latitude else Lanes(bits)
    return inherit(result, spread(*(operand for operand in operands if operand is not None)))


def widen(m: Machine, x: Lanes, source: FloatType, result: FloatType, scale: Lanes | None = None) -> Lanes:
    return finished(m, instructions.widen(x.bits, source, result, scale.bits if scale else None), result, x, scale)


def narrow(
    m: Machine, x: Lanes, source: FloatType, result: FloatType, scale: Lanes | None = None, seed: Lanes | None = None
) -> Lanes:
    """Round into a narrow format as the chip does. With a seed the rounding is stochastic."""
    values = instructions.quotient(x.bits, source, scale.bits if scale else None)
    above = np.abs(values) > decode(np.array([result.max_code]), result)
    if seed is None:
        bits = instructions.narrow(values, result)
        subnormal = is_subnormal(x.bits, source)
        matters = subnormal & (bits & result.magnitude_mask != 0) & (values == values)
        if result.nan_code is not None:
            matters |= above & (bits & result.magnitude_mask == result.max_code)
        if m.running(any_lane(matters)).any() and m.unknown(*NARROWING_EDGES) == "strict":
            bits = instructions.narrow(values * np.where(subnormal, 0.0, np.where(above, np.inf, 1.0)), result)
        narrowed = finished(m, bits, result, x, scale)
    else:
        # Sources disagree on how the seed is used. A source accepts both neighbours, and a target takes one of them.
        inward, outward = instructions.neighbours(values, result)
        bits = outward if m.latitude else np.where(seed.bits >> 31, outward, inward)
        narrowed = m.allow(finished(m, bits, result, x, scale, seed), inward != outward, OR_BELOW)
        narrowed = m.allow(narrowed, above & (inward != outward))
    # The result follows the sign of the NaN, which is free.
    return m.allow(narrowed, np.isnan(values), UNSPECIFIED) if result.nan_code is None else narrowed


def placed(old: Lanes, new: Lanes, index: int) -> Lanes:
    """Put `new` into `old`, as its `index`th group of that many lanes."""
    start, end = index * len(new.bits), (index + 1) * len(new.bits)
    return combine(lambda parts: np.concatenate([parts[0][:start], parts[1], parts[0][end:]]), [old, new])


def gathered(*values: Lanes) -> Lanes:
    """Join scalars and vectors into one vector."""
    return combine(np.vstack, values)
