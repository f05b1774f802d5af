"""The packed conversions of `amdgpu`. Their types name the formats, so they mean the same on every chip."""

from __future__ import annotations

from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.types import shape_of
from mxfuzz.oracles.amd.conversions import gathered, narrow, placed, widen
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, format_of, meaning
from mxfuzz.oracles.machine.values import Lanes, Unsupported


def _group(spec: Spec, name: str, count: int, width: int) -> int:
    """An index that counts groups of `count` elements in a 32-bit register."""
    index = spec.integer(name)
    if (index + 1) * count * width > 32:
        raise Unsupported(f"{name} {index} on {spec.name}, which is past the end of the register")
    return index


def _padded(m: Machine, value: Lanes, width: int, length: int) -> Lanes:
    """Make a vector of at least `length` lanes. The added ones are undefined."""
    missing = length - (len(value.bits) if value.bits.ndim > 1 else 1)
    return gathered(value, m.arbitrary(width, (missing,))) if missing > 0 else gathered(value)


@meaning("amdgpu.ext_packed_fp8", "amdgpu.scaled_ext_packed")
def extend(spec: Spec) -> Kernel:
    source, result = format_of(spec.operands[0]), format_of(spec.result)
    count = 2 if shape_of(spec.result) else 1
    start = _group(spec, "index", count, source.width) * count
    chosen = slice(start, start + 2) if count == 2 else start

    def run(m: Machine, packed: Lanes, scale: Lanes | None = None) -> Lanes:
        codes = _padded(m, packed, source.width, start + count).move(lambda a: a[chosen])
        return widen(m, codes, source, result, scale)

    return run


def _truncate(spec: Spec, index_name: str, count: int) -> Kernel:
    """The kernel of a packed truncation.

    It takes the values, the scale, the seed and the existing register if there is one.
    """
    source, result = format_of(spec.operands[0]), format_of(spec.result)
    index = _group(spec, index_name, count, result.width)

    def run(m: Machine, values: Lanes, scale: Lanes | None, seed: Lanes | None, old: Lanes | None = None) -> Lanes:
        codes = narrow(m, _padded(m, values, source.width, count), source, result, scale, seed)
        return placed(old or m.arbitrary(result.width, shape_of(spec.result)), codes, index)

    return run


@meaning("amdgpu.packed_trunc_2xfp8")
def truncate_pair(spec: Spec) -> Kernel:
    spec.ignore("operandSegmentSizes")
    truncate, given = _truncate(spec, "wordIndex", 2), spec.operands.count(F32)
    return lambda m, *operands: truncate(m, gathered(*operands[:given]), None, None, *operands[given:])


@meaning("amdgpu.packed_scaled_trunc")
def truncate_scaled(spec: Spec) -> Kernel:
    truncate = _truncate(spec, "index", 2)
    return lambda m, values, scale, *old: truncate(m, values, scale, None, *old)


@meaning("amdgpu.packed_stoch_round_fp8")
def truncate_stochastically(spec: Spec) -> Kernel:
    truncate = _truncate(spec, "storeIndex", 1)
    return lambda m, value, seed, *old: truncate(m, value, None, seed, *old)
