"""Public Hypothesis strategies: programs as MLIR text, and the values of a float format, named as in MLIR."""

from __future__ import annotations

import math
import os

from hypothesis import strategies as st

from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.literals import float_bits, float_value
from mxfuzz.compiler.ir.scanner import suggestion
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.fuzz.common.probed import probed_compiler
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.generators.versions import is_19

__all__ = ["codes", "edges", "programs", "ties", "values"]


def programs(*profiles: str, compiler: str | os.PathLike[str] | None = None) -> st.SearchStrategy[str]:
    """Draw a function that `compiler` can read, from these profiles of `mxfuzz list profiles`, or from any."""
    tool = probed_compiler(os.fspath(compiler) if compiler else None, None)
    available = {name: profile for name, profile in PROFILES.items() if profile.available(tool.features)}
    for name in profiles:
        if name not in available:
            raise InputError(f"{tool.name} has no profile '{name}'{suggestion(name, available) or ''}")
    # Our custom syntax is that of later versions.
    show = print_generic if is_19(tool.features) else print_custom
    chosen = st.sampled_from(profiles or list(available))
    return st.builds(lambda name, rng: show(generate(available[name], rng, tool.features).module), chosen, st.randoms())


def _format(name: str) -> FloatType:
    if name not in FORMATS:
        raise InputError(f"unknown float format '{name}': choose from {', '.join(FORMATS)}")
    return FORMATS[name]


def codes(format: str) -> st.SearchStrategy[int]:
    """Every bit pattern, NaNs included."""
    return st.integers(0, (1 << _format(format).width) - 1)


def values(format: str) -> st.SearchStrategy[float]:
    """The value of every bit pattern."""
    fmt = _format(format)
    return codes(format).map(lambda bits: float_value(bits, fmt))


def edges(format: str) -> st.SearchStrategy[float]:
    """Draw zero, one, the ends of the subnormal and normal ranges, Inf and NaN, in both signs, where they exist."""
    fmt = _format(format)
    normal = fmt.has_zero << fmt.mantissa_bits
    magnitudes = {0, int(fmt.has_zero), max(0, normal - 1), normal, float_bits(1, fmt), fmt.max_code, fmt.inf_code or 0}
    finite = [code | sign for code in sorted(magnitudes) for sign in (0, fmt.sign_mask)]
    found = dict.fromkeys([*finite, fmt.nan_code or 0])
    return st.sampled_from([float_value(bits, fmt) for bits in found])


def ties(format: str, *, neighbours_in: str | None = None) -> st.SearchStrategy[float]:
    """Halfway between two values of `format`, or half a step past the largest, where overflow begins.

    With `neighbours_in`, a wider format, also the value of that format on either side of each tie.
    """
    fmt, wide = _format(format), _format(neighbours_in or "f64")
    covers = wide.min_exponent <= fmt.min_exponent and float_value(wide.max_code, wide) > float_value(fmt.max_code, fmt)
    if wide.mantissa_bits <= fmt.mantissa_bits or not covers:
        raise InputError(f"{wide} is too narrow to hold the ties of {fmt}")

    def tie(code: int, step: int, sign: int) -> float:
        exponent = max((code >> fmt.mantissa_bits) - fmt.bias, fmt.min_exponent)
        middle = float_value(code, fmt) + math.ldexp(0.5, exponent - fmt.mantissa_bits)
        return sign * float_value(min(max(0, float_bits(middle, wide) + step), wide.max_code), wide)

    steps, signs = (0, -1, 1) if neighbours_in else (0,), (1, -1) if fmt.signed else (1,)
    return st.builds(tie, st.integers(0, fmt.max_code), st.sampled_from(steps), st.sampled_from(signs))
