"""The `arith` dialect. Rounded arithmetic, `nneg`, `convertf` and `flush_denormals` are newer than MLIR 22."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.attributes import Attribute, Dense, Number, OpaqueAttr, is_unread_resource
from mxfuzz.compiler.ir.custom.attribute_kinds import ANY, FASTMATH, OVERFLOW, ROUNDING, UNIT, Attr, numbered
from mxfuzz.compiler.ir.custom.declaration import Decl, OpSlots, bools, need, table
from mxfuzz.compiler.ir.custom.syntax import ParsedParts, Piece, Shown
from mxfuzz.compiler.ir.errors import ParseError
from mxfuzz.compiler.ir.generic.attribute_parser import AttributeParser
from mxfuzz.compiler.ir.types import I1, INDEX, MemRefType, Type, element_of, with_element

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter

# Each modifier's attribute and syntax, in the order in which they are written.
_MODIFIERS: dict[str, tuple[str, Attr, str]] = {
    "rounding": ("roundingmode", ROUNDING, "{ $roundingmode}"),
    "fastmath": ("fastmath", FASTMATH, "{ fastmath$fastmath}"),
    "overflow": ("overflowFlags", OVERFLOW, "{ overflow$overflowFlags}"),
    "exact": ("isExact", UNIT, "{ exact$isExact}"),
    "nneg": ("nonNeg", UNIT, "{ nneg$nonNeg}"),
}


def modified(operands: str, results: str, head: str, modifiers: str, types: str) -> Decl:
    """An op written as `head`, its modifiers, its attributes and `: types`."""
    chosen = [_MODIFIERS[word] for word in modifiers.split()]
    syntax = f" {head}{''.join(text for _, _, text in chosen)}$attrs : {types}"
    return Decl(operands, results, syntax, {name: kind for name, kind, _ in chosen})


def elementwise(arity: int, kind: str, modifiers: str = "", results: str = "result=a") -> Decl:
    """An op whose operands are all of one type."""
    others = "bc"[: arity - 1]
    operands = " ".join([f"a:{kind}", *(f"{name}=a" for name in others)])
    return modified(operands, results, ", ".join(f"${name}" for name in f"a{others}"), modifiers, "type(a)")


def same_container(view: OpSlots, first: str, second: str) -> None:
    a, b = view[first], view[second]
    need(with_element(a, element_of(b)) is b, f"{a} and {b} differ in shape or layout")


def _cast(source: str, target: str, modifiers: str = "", widths: str | None = None, scaled: bool = False) -> Decl:
    compare: Callable[[int, int], bool] = _WIDTHS[widths] if widths else lambda *_: True

    def check(view: OpSlots) -> None:
        same_container(view, "in", "out")
        a, b = element_of(view["in"]), element_of(view["out"])
        need(compare(b.width, a.width), f"the result must be {widths} the operand, but {a} becomes {b}")  # type: ignore[attr-defined]
        if scaled and view["scale"] is not element_of(view["scale"]):
            same_container(view, "in", "scale")

    decl = modified(
        f"in:{source}" + " scale:floats" * scaled,
        f"out:{target}",
        "$in" + ", $scale" * scaled,
        modifiers,
        f"type(in){', type(scale)' * scaled} to type(out)",
    )
    return replace(decl, check=check)


_WIDTHS = {"wider than": operator.gt, "narrower than": operator.lt, "as wide as": operator.eq}


def _check_index_cast(view: OpSlots) -> None:
    same_container(view, "in", "out")
    need((element_of(view["in"]) is INDEX) != (element_of(view["out"]) is INDEX), "exactly one side must be index")


def _check_convertf(view: OpSlots) -> None:
    _CONVERTF.check(view)
    need(view["in"] is not view["out"], "the result must be of another format")


def _check_select(view: OpSlots) -> None:
    condition, result = view["condition"], view["result"]
    lanewise = not isinstance(result, MemRefType) and condition is bools(result)
    need(condition is I1 or lanewise, f"a condition of type {condition} cannot select {result}")


def _compare(kind: str, predicates: str, modifiers: str = "") -> Decl:
    decl = modified(f"a:{kind} b=a", "result=bools(a)", "$predicate, $a, $b", modifiers, "type(a)")
    return replace(decl, attrs={**decl.attrs, "predicate": numbered(predicates)})


def _read_select_types(p: Parser, parts: ParsedParts) -> None:
    first = p.type()
    condition, result = (first, p.type()) if p.accept(",") else (I1, first)
    parts.types |= {"condition": [condition], "result": [result]}


def _write_select_types(_: CustomPrinter, shown: Shown) -> str:
    condition, result = shown.view["condition"], shown.view["result"]
    return str(result) if condition is I1 else f"{condition}, {result}"


def _type_of(value: Attribute) -> Type | None:
    """The type of a typed attribute."""
    if isinstance(value, OpaqueAttr):
        _, colon, spelling = value.spelling.rpartition(" : ")
        return AttributeParser(spelling).type() if colon else None
    return value.type if isinstance(value, Number | Dense) else None


def _read_constant(p: Parser, parts: ParsedParts) -> None:
    start = p.pos
    value = parts.attrs["value"] = p.attribute()
    try:
        type_ = _type_of(value)
    except ParseError:
        type_ = None
    if type_ is None:
        raise p.error("expected a number or a dense literal with its type", start)
    parts.types["result"] = [type_]


def _check_constant(view: OpSlots) -> None:
    value, result = view.attrs["value"], view["result"]
    if is_unread_resource(value):
        return
    need(isinstance(value, Number | Dense) and _type_of(value) is result, f"the value must be a literal of {result}")
    need(not isinstance(value, Dense) or len(value.bits) in (1, result.size), f"the value does not fill {result}")


_CONVERTF = _cast("floats", "floats", "rounding fastmath", "as wide as")
_FAMILIES = {
    "addi subi muli shli": elementwise(2, "ints", "overflow"),
    "divsi divui shrsi shrui": elementwise(2, "ints", "exact"),
    "ceildivsi ceildivui floordivsi remsi remui andi ori xori maxsi maxui minsi minui": elementwise(2, "ints"),
    "mulsi_extended mului_extended": elementwise(2, "ints", results="low=a high=a"),
    "addui_extended": modified("a:ints b=a", "sum=a overflow=bools(a)", "$a, $b", "", "type(a), type(overflow)"),
    "addf subf mulf divf": elementwise(2, "floats", "rounding fastmath"),
    "remf maximumf minimumf maxnumf minnumf": elementwise(2, "floats", "fastmath"),
    "negf flush_denormals": elementwise(1, "floats", "fastmath"),
    "cmpi": _compare("ints", "eq ne slt sle sgt sge ult ule ugt uge"),
    "cmpf": _compare("floats", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true", "fastmath"),
    "extsi": _cast("sized", "sized", "", "wider than"),
    "extui": _cast("sized", "sized", "nneg", "wider than"),
    "trunci": _cast("sized", "sized", "overflow", "narrower than"),
    "extf": _cast("floats", "floats", "fastmath", "wider than"),
    "truncf": _cast("floats", "floats", "rounding fastmath", "narrower than"),
    "convertf": replace(_CONVERTF, check=_check_convertf),
    "scaling_extf": _cast("floats", "floats", "fastmath", "wider than", scaled=True),
    "scaling_truncf": _cast("floats", "floats", "rounding fastmath", "narrower than", scaled=True),
    "sitofp": _cast("sized", "floats"),
    "uitofp": _cast("sized", "floats", "nneg"),
    "fptosi fptoui": _cast("floats", "sized"),
    "bitcast": _cast("bits", "bits", "", "as wide as"),
    "index_cast": replace(_cast("ints", "ints"), check=_check_index_cast),
    "index_castui": replace(_cast("ints", "ints", "nneg"), check=_check_index_cast),
    "select": Decl(
        "condition a=result b=result",
        "result",
        " $condition, $a, $b$attrs : $types",
        check=_check_select,
        pieces={"types": Piece(_read_select_types, _write_select_types)},
    ),
    "constant": Decl(
        "",
        "result",
        "$attrs $value",
        {"value": ANY},
        _check_constant,
        pieces={"value": Piece(_read_constant, lambda w, shown: w.attribute(shown.attrs["value"]), ("value",))},
    ),
}
OPS = table("arith", _FAMILIES)
