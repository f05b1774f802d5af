"""The `func` dialect, and the syntax that all functions share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.attributes import Attribute, Dictionary
from mxfuzz.compiler.ir.custom import attribute_kinds as kinds
from mxfuzz.compiler.ir.custom.declaration import Body, Decl, Invalid, Lookup, OpSlots, need, need_types
from mxfuzz.compiler.ir.custom.syntax import YIELD, ParsedParts, Piece, Shown, signature
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import FunctionType, Type

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter

_DICTIONARIES = kinds.optional(kinds.array_of("dictionaries", kinds.instance("a dictionary", Dictionary)))
FUNCTION_ATTRS = {
    "sym_name": kinds.NAME,
    "function_type": kinds.instance("a function type", FunctionType),
    "arg_attrs": _DICTIONARIES,
    "res_attrs": _DICTIONARIES,
}


def _read_entries(p: Parser, parts: ParsedParts, attribute: str, named: bool) -> tuple[Type, ...]:
    """`(%a: type {attributes}, ...)`, with or without the names."""
    dictionaries: list[Attribute] = []

    def entry() -> Type:
        name = p.binding() if named else None
        p.expect(*":" * named)
        type_ = p.type()
        dictionaries.append(p.attribute() if p.peek("{") else Dictionary(()))
        p.location()
        if name:
            parts.arguments.append((name, type_))
        return type_

    types = p.enclosed("(", entry)
    if any(entries != Dictionary(()) for entries in dictionaries):
        parts.attrs[attribute] = tuple(dictionaries)
    return tuple(types)


def _read_signature(p: Parser, parts: ParsedParts) -> None:
    start = p.pos
    p.expect("(")
    named, p.pos = p.peek("%"), start
    inputs = _read_entries(p, parts, "arg_attrs", named)
    results: tuple[Type, ...] = ()
    if p.accept("->"):
        results = _read_entries(p, parts, "res_attrs", False) if p.peek("(") else (p.type(),)
    parts.attrs["function_type"] = FunctionType(inputs, results)


def _write_signature(w: CustomPrinter, shown: Shown) -> str:
    def entries(texts: Sequence[str], attribute: str) -> str:
        dictionaries = shown.view.attrs.get(attribute) or [Dictionary(())] * len(texts)
        pairs = zip(texts, dictionaries, strict=True)
        return ", ".join(f"{text} {w.attribute(d)}" if d.entries else text for text, d in pairs)

    type_, blocks = shown.view.attrs["function_type"], shown.op.regions[0]
    inputs = [w.arguments([arg]) for arg in blocks[0].args[: len(type_.inputs)]] if blocks else map(str, type_.inputs)
    results = entries(list(map(str, type_.results)), "res_attrs")
    if results and (len(type_.results) > 1 or "res_attrs" in shown.attrs or results.startswith("(")):
        results = f"({results})"
    return f"({entries(list(inputs), 'arg_attrs')}){' -> ' if results else ''}{results}"


def check_function(view: OpSlots) -> None:
    type_ = view.attrs["function_type"]
    for name, types in (("arg_attrs", type_.inputs), ("res_attrs", type_.results)):
        need(len(view.attrs.get(name, types)) == len(types), f"'{name}' must have {len(types)} entries")


FUNCTION_PIECES = {
    "signature": Piece(_read_signature, _write_signature, ("function_type", "arg_attrs", "res_attrs")),
    "body": Piece(
        lambda p, parts: parts.regions.append(p.closed_region(parts.arguments) if p.peek("{") else []),
        lambda w, shown: f" {w.body(shown.op.regions[0])}" if shown.op.regions[0] else "",
    ),
}


def _bodies(view: OpSlots, op: Op) -> list[Body]:
    type_ = view.attrs["function_type"]
    need(any(op.regions) or view.attrs.get("sym_visibility", "public") != "public", "needs a body, or to be private")
    return [Body(type_.inputs, ("func.return",), type_.results, may_be_empty=True, many_blocks=True)]


def _check_callee(view: OpSlots, lookup: Lookup) -> None:
    callee = lookup(view.attrs["callee"].path)
    type_ = callee.attrs.get("function_type")
    if callee.name != "func.func" or not isinstance(type_, FunctionType):
        raise Invalid("the callee is not a func.func")
    need_types(view.types["arguments"], type_.inputs, "the arguments")
    need_types(view.types["results"], type_.results, "the results")


_VISIBILITIES = ("public", "private", "nested")
_VISIBILITY = replace(
    kinds.VISIBILITY,
    read=lambda p: p.choice(_VISIBILITIES),
    write=lambda _, word: str(word),
    starts=lambda p: p.next_word() in _VISIBILITIES,
)
OPS = {
    "func.func": Decl(
        "",
        "",
        "{ $sym_visibility} $sym_name$signature$attributes$body",
        {**FUNCTION_ATTRS, "sym_visibility": _VISIBILITY, "no_inline": kinds.UNIT},
        check_function,
        pieces=FUNCTION_PIECES,
        bodies=_bodies,
    ),
    "func.call": Decl(
        "arguments*",
        "results*",
        " $callee($arguments)$attrs : $signature",
        {"callee": kinds.SYMBOL, "arg_attrs": _DICTIONARIES, "res_attrs": _DICTIONARIES, "no_inline": kinds.UNIT},
        pieces={"signature": signature("arguments", "results")},
        links=_check_callee,
    ),
    "func.return": YIELD,
}
