"""Teach mxfuzz an op of your own: its meaning in numpy and, if you wish, how to generate it.

Name your module under `plugins` in `mxfuzz.toml`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mxfuzz.compiler.ir import facts
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.fuzz.generators import PROFILES
from mxfuzz.fuzz.generators.plugins import profile_of, rule_of
from mxfuzz.fuzz.generators.specs import OpRule
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine.registry import meaning
from mxfuzz.oracles.numpy_meanings import NumpyFunction, numpy_meaning

__all__ = ["op", "rounded"]

_F = TypeVar("_F", bound=NumpyFunction)
# By dialect, and then by op.
_RULES: dict[str, dict[str, list[OpRule]]] = defaultdict(dict)


def op(name: str, *, elementwise: bool = False, generate: Sequence[str] = ()) -> Callable[[_F], _F]:
    """Make a function the meaning of the op `name`, which has no side effects.

    The function gets one array for each operand, whose first axis runs over the inputs. Floats are float64, `i1` is
    bool, and other integers are signed int64. Its keyword-only parameters get the attributes of those names. It returns
    an array, or a tuple of them, which is then rounded or wrapped to the result's type. A masked element is poison.

    Each entry of `generate` is a form for campaigns to write, such as `(f32) -> f32 {cap = 6.0 : f32}`.
    """
    dialect, dot, _ = name.partition(".")
    if not dot:
        raise InputError(f"'{name}' is no op name: write it as dialect.op")
    if name in facts.records() and not facts.record_of(name).from_plugin:
        raise InputError(f"mxfuzz has its own meaning for {name}")
    if generate and dialect in PROFILES and dialect not in _RULES:
        raise InputError(f"cannot generate {name}: '{dialect}' is the name of a stock profile")
    rules = [rule_of(name, example) for example in ([generate] if isinstance(generate, str) else generate)]

    def declare(function: _F) -> _F:
        facts.plugin_op(name, elementwise)
        meaning(name)(partial(numpy_meaning, function=function, elementwise=elementwise))
        if rules:
            _RULES[dialect][name] = rules
            PROFILES[dialect] = profile_of(dialect, [rule for of_op in _RULES[dialect].values() for rule in of_op])
        return function

    return declare


def rounded(values: ArrayLike, format: str) -> NDArray[np.float64]:
    """The nearest values of a float format such as `bf16`, for an op that rounds between its steps."""
    if format not in FORMATS:
        raise ValueError(f"no float format is named {format!r}")
    return decode(encode(np.array(values, np.float64, ndmin=1), FORMATS[format]).bits, FORMATS[format])
