"""The kinds of attribute that ops declare: which values are valid, and how custom syntax spells them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mxfuzz.compiler.ir import attributes as a
from mxfuzz.compiler.ir.generic.attribute_parser import AttributeParser
from mxfuzz.compiler.ir.generic.printer import Printer
from mxfuzz.compiler.ir.types import I1, I32, I64, INDEX, IndexType, IntType


@dataclass(frozen=True)
class Attr:
    """`what` completes "must be". `starts` tells whether one is next, for an attribute that opens an optional group.

    `normal` turns other spellings, and those of older versions, into MLIR 22's. A `loose` attribute is one that MLIR
    keeps among the discardable ones.
    """

    what: str
    valid: Callable[[Any], bool]
    read: Callable[[AttributeParser], a.Attribute] = AttributeParser.attribute
    write: Callable[[Printer, Any], str] = Printer.attribute
    starts: Callable[[AttributeParser], bool] = lambda _: True
    normal: Callable[[Any], a.Attribute] = lambda value: value
    required: bool = True
    default: a.Attribute | None = None
    loose: bool = False


def optional(kind: Attr, default: a.Attribute | None = None) -> Attr:
    return replace(kind, required=False, default=default)


def instance(what: str, *classes: type) -> Attr:
    return Attr(what, lambda value: isinstance(value, classes))


def array_of(what: str, item: Attr) -> Attr:
    return Attr(
        f"an array of {what}",
        lambda value: isinstance(value, tuple) and all(map(item.valid, value)),
        starts=lambda p: p.peek("["),
        normal=lambda value: tuple(map(item.normal, value)) if isinstance(value, tuple) else value,
    )


def number(type_: IntType | IndexType, allowed: range | None = None) -> Attr:
    def read(p: AttributeParser) -> a.Attribute:
        start, value = p.pos, p.integer()
        if a.integer(value, type_).signed != value:
            raise p.error(f"{value} does not fit in {type_}", start)
        return a.integer(value, type_)

    return Attr(
        f"an {type_}" + (f" from {allowed[0]} to {allowed[-1]}" if allowed else ""),
        lambda value: isinstance(value, a.Number) and value.type is type_ and (not allowed or value.signed in allowed),
        read,
        lambda _, value: str(value.signed),
    )


def _enum(values: dict[str, a.Attribute], brackets: bool = False) -> Attr:
    words = {value: word for word, value in values.items()}

    def read(p: AttributeParser) -> a.Attribute:
        if p.peek(("#", '"')):
            found = p.attribute()
            return values.get(found, found) if isinstance(found, str) else found
        p.expect(*"<" * brackets)
        word = p.choice(values)
        p.expect(*">" * brackets)
        return values[word]

    return Attr(
        f"one of {', '.join(values)}",
        words.__contains__,
        read,
        lambda _, value: f"<{words[value]}>" if brackets else words[value],
        lambda p: p.next_word() in values,
        lambda value: values.get(value, value),
    )


def numbered(words: str, type_: IntType = I64) -> Attr:
    """An enumeration that is stored as the position of its word."""
    return _enum({word: a.Number(code, type_) for code, word in enumerate(words.split())})


def worded(name: str, words: str, prefix: str = "") -> Attr:
    """An enumeration that is stored as `#name<word>`, or as `#name<prefix word>`."""
    return _enum({word: a.DialectAttr(name, f"{prefix} {word}".lstrip()) for word in words.split()}, not prefix)


def flags(name: str, words: Sequence[str], every: str | None = None) -> Attr:
    """A set of words, stored as `#name<a,b>`. The word `every` stands for them all."""
    known = ("none", *words, *filter(None, [every]))

    def valid(value: a.Attribute) -> bool:
        return isinstance(value, a.DialectAttr) and value.name == name and set(str(value.body).split(",")) <= set(known)

    def normal(value: Any) -> a.Attribute:
        if not valid(value):
            return value  # type: ignore[no-any-return]
        given = value.body.split(",")
        chosen = [word for word in words if word in given or every in given]
        return a.DialectAttr(name, every if every and len(chosen) == len(words) else ",".join(chosen) or "none")

    return Attr(
        f"#{name}<...> of {', '.join(known)}",
        valid,
        lambda p: a.DialectAttr(name, ",".join(p.enclosed("<", lambda: p.choice(known)))),
        lambda _, value: f"<{value.body}>",
        normal=normal,
        required=False,
    )


def _read_name(p: AttributeParser) -> str:
    p.expect("@")
    return p.name()


def _read_ints(p: AttributeParser) -> a.IntArray:
    return a.IntArray(tuple(p.enclosed("[", p.integer)))


def _write_ints(_: Printer, value: Any) -> str:
    if isinstance(value, a.IntArray):
        return str(list(value.values))
    return f"[{', '.join(_write_ints(_, item) for item in value)}]" if isinstance(value, tuple) else str(value.signed)


ANY = Attr("an attribute", lambda _: True)
STRING = replace(instance("a string", str), starts=lambda p: p.peek('"'))
NAME = replace(STRING, read=_read_name, write=lambda w, v: w.attribute(a.Symbol((v,))), starts=lambda p: p.peek("@"))
SYMBOL = instance("a symbol", a.Symbol)
MAP = instance("an affine map", a.AffineMap)
# The keyword that stands for it is part of the op's syntax.
UNIT = Attr("a unit attribute", lambda value: value == a.UNIT, lambda _: a.UNIT, lambda *_: "", required=False)
BOOL = Attr("true or false", lambda value: isinstance(value, a.Number) and value.type is I1)
INT_LIST = replace(array_of("i64", number(I64)), write=_write_ints)
INT_LISTS = replace(array_of("arrays of i64", INT_LIST), write=_write_ints)
# MLIR 19 has some of these as arrays of attributes.
INTS = Attr(
    "an array<i64>",
    lambda value: (isinstance(value, a.IntArray) and value.width == 64) or INT_LIST.valid(value),
    _read_ints,
    _write_ints,
    normal=lambda value: a.IntArray(tuple(item.signed for item in value)) if INT_LIST.valid(value) else value,
)
INTS32 = Attr("an array<i32>", lambda value: isinstance(value, a.IntArray) and value.width == 32)
ALIGNMENT = optional(Attr("an i64 power of two", lambda v: number(I64).valid(v) and v.bits.bit_count() == 1))
UPPER_BOUND = optional(number(INDEX))
VISIBILITY = optional(
    replace(STRING, what="public, private or nested", valid={"public", "private", "nested"}.__contains__)
)
FASTMATH = flags("arith.fastmath", ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"), "fast")
OVERFLOW = flags("arith.overflow", ("nsw", "nuw"))
ROUNDING = optional(numbered("to_nearest_even downward upward toward_zero to_nearest_away", I32))
