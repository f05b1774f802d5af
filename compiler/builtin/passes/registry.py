"""The passes by name, and their options from text.

A pass is a function that changes a module in place. Its keyword parameters are its options, and their annotations say
how to read them.
"""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache, partial
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from mxfuzz.compiler.builtin.passes import (
    amdgpu,
    buffers,
    control_flow,
    emulate,
    expand,
    imitate,
    llvm,
    mx,
    rewrite,
    simplify,
    subbyte,
    tiles,
    transfers,
)
from mxfuzz.compiler.builtin.passes.targets import TARGETS, Target
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import IntType, Type
from mxfuzz.compiler.pipelines.flags import Pass

_FUNCTIONS: list[Callable[..., None]] = [
    simplify.canonicalize,
    simplify.cse,
    mx.verify_mx,
    expand.arith_expand,
    expand.expand_float_casts,
    emulate.arith_emulate_unsupported_floats,
    imitate.imitate_unsupported_types,
    subbyte.emulate_sub_byte_memrefs,
    tiles.convert_wave_to_gpu,
    amdgpu.convert_arith_to_amdgpu,
    amdgpu.convert_amdgpu_to_rocdl,
    buffers.convert_vector_to_rocdl,
    transfers.convert_vector_to_scf,
    control_flow.convert_scf_to_cf,
    llvm.convert_to_llvm,
    rewrite.reconcile_unrealized_casts,
]
PASSES: dict[str, Callable[..., None]] = {
    **{function.__name__.replace("_", "-"): function for function in _FUNCTIONS},
    **{f"convert-{name}-to-llvm": llvm.lowering_of(name) for name in ("arith", "math", "vector", "ub", "cf", "func")},
    "finalize-memref-to-llvm": llvm.lowering_of("memref"),
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def _lookup(name: str, choices: dict[str, Any], what: str) -> Any:
    if name not in choices:
        raise InputError(f"unknown {what} {name!r}{_suggestion(name, choices)}")
    return choices[name]


def _suggestion(name: str, choices: Iterable[str]) -> str:
    if close := get_close_matches(name, choices, 1):
        return f"; did you mean {close[0]!r}?"
    return f"; the choices are {', '.join(choices)}" if choices else "; there are none"


def _read(text: str, kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _read(text, arguments[0])
    if origin is tuple:
        return tuple(_read(item.strip(), arguments[0]) for item in text.split(",") if item.strip())
    if origin is Literal:
        return _lookup(text, {choice: choice for choice in arguments}, "value")
    if kind is int:
        if not re.fullmatch(r"[0-9]{1,9}", text):
            raise InputError(f"{text!r} is not a count")
        return int(text)
    if kind is Type and re.fullmatch(r"i[1-9][0-9]{0,3}", text):
        return IntType(int(text[1:]))
    if issubclass(kind, Type):
        return _lookup(text, FORMATS, "type" if kind is Type else "float type")
    return _lookup(text, TARGETS, "target") if kind is Target else _lookup(text.lower(), _BOOLEANS, "value")


@cache
def options_of(name: str) -> dict[str, Any]:
    """A pass's options, with their annotations."""
    hints = get_type_hints(PASSES[name])
    return {key.replace("_", "-"): kind for key, kind in hints.items() if key not in ("module", "return")}


def configure(step: Pass) -> Callable[[Op], None]:
    """Bind a pass to its options. Raises `InputError` for an unknown pass, option or value."""
    function = _lookup(step.name, PASSES, "pass of the built-in compiler")
    try:
        kinds = {key: _lookup(key, options_of(step.name), "option") for key in step.options}
        return partial(function, **{key.replace("-", "_"): _read(step.options[key], kinds[key]) for key in kinds})
    except InputError as error:
        raise InputError(f"--{step.name}: {error}") from None
