"""The profile of a dialect that a plugin declares: its ops, among ordinary arithmetic on their types."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.types import FunctionType, Scalar, element_of
from mxfuzz.fuzz.generators.floats import BASIC
from mxfuzz.fuzz.generators.profile import Profile, among
from mxfuzz.fuzz.generators.specs import SELECT, OpRule, Option, OpTypes

_SIGNATURE = "mxfuzz.signature"


def rule_of(name: str, example: str) -> OpRule:
    """From a text such as `(f32) -> f32 {cap = 6.0 : f32}`."""
    types, attributes = re.fullmatch(r"([^{]*)(.*)", example, re.DOTALL).groups()  # type: ignore[union-attr]
    line = f'"{name}"() <{attributes or "{}"}> {{{_SIGNATURE} = {types}}} : () -> ()'
    problem = f"{example!r} is not like '(f32) -> f32 {{cap = 6.0 : f32}}'"
    try:
        (parsed,) = read_generic(f'"builtin.module"() ({{\n{line}\n}}) : () -> ()\n').children()
    except InputError as error:
        raise InputError(problem) from error
    signature = parsed.attrs[_SIGNATURE]
    if not isinstance(signature, FunctionType) or not signature.inputs or not signature.results:
        raise InputError(problem)
    options = tuple(Option(key, (value,)) for key, value in parsed.attrs.items() if key != _SIGNATURE)
    return OpRule(name, lambda drawn: [OpTypes(signature.inputs, signature.results)], options)


def profile_of(dialect: str, rules: Sequence[OpRule]) -> Profile:
    used = (
        element_of(type_) for rule in rules for types in rule.typing(()) for type_ in (*types.operands, *types.results)
    )
    scalars = among(*dict.fromkeys(type_ for type_ in used if isinstance(type_, Scalar)))
    ordinary = (*BASIC, SELECT)
    # Three quarters of a program's rules are the plugin's.
    own = tuple(rules) * -(-3 * len(ordinary) // len(rules))
    return Profile(
        dialect, f"The ops of {dialect}, from a plugin", ("func.return",), (scalars,), own + ordinary, longest=12
    )
