"""The notation of custom syntax. One string both reads and prints an op.

    $name                an operand slot, an attribute, or one of the op's `pieces`
    $attrs, $attributes  the other attributes in braces; the same after the word `attributes`
    type(slot)           the slot's types
    arrow(slot)          ` -> (types)`, if there are any
    mixed(slot,attr)     `[%a, 4]`: constants in the attribute, values in the slot
    ~                    nothing; it ends a name
    {a|b}                `a` if the first slot or attribute in it is there, else `b`, which may be left out

Anything else stands for itself. White space is printed as written, and is free in what is read.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from mxfuzz.compiler.ir.attributes import DYNAMIC, Attribute, IntArray
from mxfuzz.compiler.ir.custom.declaration import SEGMENTS, Decl, OpSlots, listed
from mxfuzz.compiler.ir.ops import Block, Op, Region, Value
from mxfuzz.compiler.ir.types import FunctionType, Type

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter


class Use(NamedTuple):
    """A use of a value, `%name#number`, with its place in the text."""

    name: str
    number: int
    pos: int


@dataclass
class ParsedParts:
    """What has been read of an op, by slot."""

    uses: dict[str, list[Use]] = field(default_factory=dict)
    types: dict[str, list[Type]] = field(default_factory=dict)
    attrs: dict[str, Attribute] = field(default_factory=dict)
    # Of the entry block of a region that is still to come.
    arguments: list[tuple[Use, Type]] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)


@dataclass(frozen=True)
class Shown:
    """An op that is being printed. `attrs` lacks those that have their default."""

    op: Op
    view: OpSlots
    values: Mapping[str, Sequence[Value]]
    attrs: Mapping[str, Attribute]


@dataclass(frozen=True)
class Piece:
    """A stretch of syntax. `covers` names the attributes that it spells, which `$attrs` then leaves out.

    In an optional group, the first piece `starts` it and the first with `present` decides whether it is printed.
    """

    read: Callable[[Parser, ParsedParts], object]
    write: Callable[[CustomPrinter, Shown], str]
    covers: tuple[str, ...] = ()
    starts: Callable[[Parser], bool] = lambda _: True
    present: Callable[[Shown], object] | None = None


_ITEM = re.compile(r"\{([^|}]*)\|?([^}]*)\}|\$(\w+)|(type|arrow|mixed)\(([\w,]+)\)")
_MARK = re.compile(r"\w+|->|\S")


def _literal(text: str) -> Piece:
    text = text.replace("~", "")
    marks = _MARK.findall(text)
    return Piece(
        lambda p, _: p.expect(*marks),
        lambda *_: text,
        starts=lambda p: p.next_word() == marks[0] if marks[0][0].isalpha() else p.peek(marks[0]),
    )


def _operands(slot: str, many: bool) -> Piece:
    return Piece(
        lambda p, parts: parts.uses.update({slot: p.uses() if many else [p.use()]}),
        lambda w, shown: w.values(shown.values[slot]),
        starts=lambda p: p.peek("%"),
        present=lambda shown: shown.values[slot],
    )


def _types(slot: str, many: bool) -> Piece:
    return Piece(
        lambda p, parts: parts.types.update({slot: p.commas(p.type) if many else [p.type()]}),
        lambda _, shown: listed(shown.view.types[slot]),
        present=lambda shown: shown.values[slot],
    )


def _arrow(slot: str) -> Piece:
    return Piece(
        lambda p, parts: parts.types.update({slot: p.result_types() if p.accept("->") else []}),
        lambda _, shown: f" -> ({listed(shown.view.types[slot])})" if shown.values[slot] else "",
    )


def _attribute(name: str, decl: Decl) -> Piece:
    kind = decl.attrs[name]
    return Piece(
        lambda p, parts: parts.attrs.update({name: kind.read(p)}),
        lambda w, shown: kind.write(w, shown.op.attrs[name]),
        (name,),
        kind.starts,
        lambda shown: name in shown.attrs,
    )


def _mixed(slot: str, name: str) -> Piece:
    def read(p: Parser, parts: ParsedParts) -> None:
        items: list[Use | int] = p.enclosed("[", lambda: p.use() if p.peek("%") else p.integer())
        parts.uses[slot] = [item for item in items if isinstance(item, Use)]
        parts.attrs[name] = IntArray(tuple(DYNAMIC if isinstance(item, Use) else item for item in items))

    def write(w: CustomPrinter, shown: Shown) -> str:
        names = map(w.name, shown.values[slot])
        return f"[{', '.join(next(names, '?') if n == DYNAMIC else str(n) for n in shown.view.ints(name))}]"

    return Piece(read, write, (name,))


def _dictionary(decl: Decl, keyword: bool) -> Piece:
    def read(p: Parser, parts: ParsedParts) -> None:
        if p.accept("attributes") if keyword else p.peek("{"):
            start, entries = p.pos, p.dictionary()
            if repeated := entries.keys() & parts.attrs.keys():
                raise p.error(f"the attribute '{min(repeated)}' is given twice", start)
            parts.attrs |= entries

    def write(w: CustomPrinter, shown: Shown) -> str:
        covered = (SEGMENTS, *compiled(decl).covers)
        others = [item for item in shown.attrs.items() if item[0] not in covered]
        return f"{' attributes' * keyword} {w.dictionary(others)}" if others else ""

    return Piece(read, write)


def _sequence(pieces: Sequence[Piece]) -> Piece:
    return Piece(
        lambda p, parts: [piece.read(p, parts) for piece in pieces],
        lambda w, shown: "".join([piece.write(w, shown) for piece in pieces]),
        tuple(name for piece in pieces for name in piece.covers),
    )


def _group(text: str, otherwise: str, decl: Decl) -> Piece:
    pieces = list(_pieces(text, decl))
    first = next(_pieces(text.lstrip(), decl))
    present = next(piece.present for piece in pieces if piece.present)
    body, other = _sequence(pieces), _sequence(list(_pieces(otherwise, decl)))
    return Piece(
        lambda p, parts: (body if first.starts(p) else other).read(p, parts),
        lambda w, shown: (body if present(shown) else other).write(w, shown),
        body.covers,
    )


def _pieces(text: str, decl: Decl) -> Iterator[Piece]:
    many = {slot.name: slot.count == "*" for slot in (*decl.inputs, *decl.outputs)}
    end = 0
    for item in _ITEM.finditer(text):
        if item.start() > end:
            yield _literal(text[end : item.start()])
        end = item.end()
        group, otherwise, name, directive, slot = item.groups()
        if group:
            yield _group(group, otherwise, decl)
        elif directive == "mixed":
            yield _mixed(*slot.split(","))
        elif directive:
            yield _types(slot, many[slot]) if directive == "type" else _arrow(slot)
        elif name in ("attrs", "attributes"):
            yield _dictionary(decl, name == "attributes")
        else:
            yield decl.pieces.get(name) or (
                _attribute(name, decl) if name in decl.attrs else _operands(name, many[name])
            )
    if end < len(text):
        yield _literal(text[end:])


@cache
def compiled(decl: Decl) -> Piece:
    """The whole syntax of an op, after its name."""
    return _sequence(list(_pieces(decl.syntax, decl)))


def signature(operands: str, results: str) -> Piece:
    """`(types) -> types`, of two slots."""

    def read(p: Parser, parts: ParsedParts) -> None:
        type_ = p.function_type()
        parts.types |= {operands: list(type_.inputs), results: list(type_.results)}

    return Piece(read, lambda _, s: str(FunctionType(tuple(s.view.types[operands]), tuple(s.view.types[results]))))


def region(position: int = 0, implicit: str | None = None) -> Piece:
    """A region that names its own arguments. `implicit` is a terminator that may be left out if it yields nothing."""
    return Piece(
        lambda p, parts: parts.regions.append(p.closed_region((), implicit)),
        lambda w, shown: w.body(shown.op.regions[position], implicit, entry_label=True),
    )


# A terminator that hands values to the op around it.
YIELD = Decl("values*", "", "$attrs{ $values : type(values)}", terminator=True)
