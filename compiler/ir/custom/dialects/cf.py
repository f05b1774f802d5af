"""The `cf` dialect."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from mxfuzz.compiler.ir.attributes import Dense, IntArray, dense, to_signed
from mxfuzz.compiler.ir.custom.attribute_kinds import INTS32, STRING, instance, optional
from mxfuzz.compiler.ir.custom.declaration import Decl, OpSlots, listed, need
from mxfuzz.compiler.ir.custom.syntax import ParsedParts, Piece, Shown
from mxfuzz.compiler.ir.ops import Block, Value
from mxfuzz.compiler.ir.types import IntType, Type, VectorType

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter

T = TypeVar("T")


def _read_target(p: Parser, parts: ParsedParts, slot: str) -> int:
    """`^label(%a, %b : types)`. Adds to the slot, and returns the number of values."""
    parts.successors.append(p.successor())
    if not p.accept("("):
        return 0
    uses = p.uses()
    p.expect(":")
    types = p.commas(p.type)
    if len(types) != len(uses):
        raise p.error(f"{len(uses)} values with {len(types)} types")
    p.expect(")")
    parts.uses.setdefault(slot, []).extend(uses)
    parts.types.setdefault(slot, []).extend(types)
    return len(uses)


def _write_target(w: CustomPrinter, block: Block, values: Sequence[Value]) -> str:
    return w.label(block) + (f"({w.values(values)} : {listed(value.type for value in values)})" if values else "")


def _target(position: int, slot: str) -> Piece:
    return Piece(
        lambda p, parts: _read_target(p, parts, slot),
        lambda w, shown: _write_target(w, shown.op.successors[position], shown.values[slot]),
    )


def _by_case(view: OpSlots, items: Sequence[T]) -> list[list[T]]:
    rest = iter(items)
    return [list(islice(rest, size)) for size in view.ints("case_operand_segments")]


def _read_cases(p: Parser, parts: ParsedParts) -> None:
    flag, values, sizes = parts.types["flag"][0], [], []
    if not isinstance(flag, IntType):
        raise p.error(f"cannot switch on {flag}")
    while p.accept(","):
        values.append(p.lane(flag))
        p.expect(":")
        sizes.append(_read_target(p, parts, "cases"))
    parts.attrs["case_operand_segments"] = IntArray(tuple(sizes), 32)
    if values:
        parts.attrs["case_values"] = dense(tuple(values), VectorType((len(values),), flag))


def _write_cases(w: CustomPrinter, shown: Shown) -> str:
    groups, text = _by_case(shown.view, shown.values["cases"]), ""
    for case, (block, values) in enumerate(zip(shown.op.successors[1:], groups, strict=True)):
        bits = shown.view.attrs["case_values"].bits
        text += f", {to_signed(bits[case % len(bits)], shown.view['flag'].width)}: {_write_target(w, block, values)}"
    return text


def _switch_branches(view: OpSlots) -> list[Sequence[Type]]:
    sizes, values = view.ints("case_operand_segments"), view.attrs.get("case_values")
    need(min(sizes, default=0) >= 0 and sum(sizes) == len(view.types["cases"]), "the case segments do not add up")
    wanted = VectorType((len(sizes),), view["flag"]) if sizes else None
    need(not values or isinstance(values.type, VectorType), "needs its cases in a vector")
    need(isinstance(view["flag"], IntType) and (values and values.type) is wanted, "needs one integer for each case")
    return [view.types["default"], *_by_case(view, view.types["cases"])]


OPS = {
    "cf.br": Decl(
        "values*",
        "",
        " $target$attrs",
        pieces={"target": _target(0, "values")},
        branches=lambda view: [view.types["values"]],
        terminator=True,
    ),
    "cf.cond_br": Decl(
        "condition=i1 yes* no*",
        "",
        " $condition, $yes, $no$attrs",
        {"branch_weights": optional(INTS32)},
        pieces={"yes": _target(0, "yes"), "no": _target(1, "no")},
        branches=lambda view: [view.types["yes"], view.types["no"]],
        terminator=True,
    ),
    "cf.switch": Decl(
        "flag default* cases*",
        "",
        " $flag : type(flag), [default: $default$cases]$attrs",
        {"case_values": optional(instance("a dense literal", Dense)), "case_operand_segments": INTS32},
        pieces={
            "default": _target(0, "default"),
            "cases": Piece(_read_cases, _write_cases, ("case_values", "case_operand_segments")),
        },
        branches=_switch_branches,
        terminator=True,
    ),
    "cf.assert": Decl("condition=i1", "", " $condition, $msg$attrs", {"msg": STRING}),
}
