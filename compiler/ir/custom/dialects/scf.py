"""The `scf` dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.custom.attribute_kinds import UNIT
from mxfuzz.compiler.ir.custom.declaration import Body, Decl, OpSlots, need_types
from mxfuzz.compiler.ir.custom.syntax import YIELD, ParsedParts, Piece, Shown, Use, region, signature
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import I1, INDEX, Type

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter

_YIELD = ("scf.yield",)


def _read_carried(p: Parser, parts: ParsedParts) -> None:
    """`(%argument = %initial, ...)`. The types follow later, and `_read_loop_body` puts them in."""

    def pair() -> Use:
        parts.arguments.append((p.binding(), INDEX))
        p.expect("=")
        return p.use()

    parts.uses["inits"] = p.enclosed("(", pair)


def _write_carried(w: CustomPrinter, shown: Shown) -> str:
    inits = shown.values["inits"]
    pairs = zip(shown.op.regions[0][0].args[-len(inits) :], inits, strict=True)
    return f"({', '.join(f'{w.argument(argument)} = {w.name(init)}' for argument, init in pairs)})"


def _read_loop_body(p: Parser, parts: ParsedParts, types: Sequence[Type], implicit: str | None) -> None:
    if len(types) != len(parts.arguments):
        raise p.error("the loop needs one type for each value that it carries")
    arguments = [(name, type_) for (name, _), type_ in zip(parts.arguments, types, strict=True)]
    parts.regions.append(p.closed_region(arguments, implicit))


def _read_for_body(p: Parser, parts: ParsedParts) -> None:
    parts.types["lower"] = [p.type() if p.accept(":") else INDEX]
    parts.types["inits"] = parts.types["results"]
    _read_loop_body(p, parts, [*parts.types["lower"], *parts.types["inits"]], "scf.yield")


def _write_for_body(w: CustomPrinter, shown: Shown) -> str:
    counter = shown.view["lower"]
    return ("" if counter is INDEX else f" : {counter}") + f" {w.body(shown.op.regions[0], 'scf.yield')}"


def _for_bodies(view: OpSlots, _: Op) -> list[Body]:
    need_types(view.types["results"], view.types["inits"], "the results")
    return [Body([view["lower"], *view.types["inits"]], _YIELD, view.types["results"])]


def _if_bodies(view: OpSlots, _: Op) -> list[Body]:
    results = view.types["results"]
    return [Body((), _YIELD, results), Body((), _YIELD, results, may_be_empty=not results)]


def _while_bodies(view: OpSlots, _: Op) -> list[Body]:
    inits, results = view.types["inits"], view.types["results"]
    return [Body(inits, ("scf.condition",), [I1, *results]), Body(results, _YIELD, inits)]


_CARRIED = Piece(_read_carried, _write_carried, starts=lambda p: p.peek("("), present=lambda s: s.values["inits"])
_COUNTER = Piece(
    lambda p, parts: parts.arguments.append((p.binding(), INDEX)),
    lambda w, shown: w.argument(shown.op.regions[0][0].args[0]),
)
_ELSE = Piece(
    lambda p, parts: parts.regions.append(p.closed_region((), "scf.yield") if p.accept("else") else []),
    lambda w, shown: f" else {w.body(shown.op.regions[1], 'scf.yield')}" if shown.op.regions[1] else "",
)
_BEFORE = Piece(
    lambda p, parts: _read_loop_body(p, parts, parts.types["inits"], None), lambda w, shown: w.body(shown.op.regions[0])
)
OPS = {
    "scf.if": Decl(
        "condition=i1",
        "results*",
        " $condition~arrow(results) $then$else$attrs",
        pieces={"then": region(0, "scf.yield"), "else": _ELSE},
        bodies=_if_bodies,
    ),
    "scf.for": Decl(
        "lower:int upper=lower step=lower inits*",
        "results*",
        "{ unsigned$unsignedCmp} $counter = $lower to $upper step $step{ iter_args$carried}arrow(results)$body$attrs",
        {"unsignedCmp": UNIT},
        pieces={"counter": _COUNTER, "carried": _CARRIED, "body": Piece(_read_for_body, _write_for_body)},
        bodies=_for_bodies,
    ),
    "scf.while": Decl(
        "inits*",
        "results*",
        "{ $carried} : $signature $before do $after$attributes",
        pieces={"carried": _CARRIED, "signature": signature("inits", "results"), "before": _BEFORE, "after": region(1)},
        bodies=_while_bodies,
    ),
    "scf.condition": Decl("condition=i1 values*", "", "($condition)$attrs{ $values : type(values)}", terminator=True),
    "scf.yield": YIELD,
}
