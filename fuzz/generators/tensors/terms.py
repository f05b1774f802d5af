"""The bodies of structured ops, as expression trees that can be changed before they become ops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from mxfuzz.compiler.ir.attributes import Attribute, Number, integer
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, I32, INDEX, FloatType, IntType, Scalar
from mxfuzz.fuzz.generators.constants import code_of
from mxfuzz.fuzz.generators.draft import Draft, Skip

# Associative and commutative, so that a reduction may take its terms in any order. The first of each is the sum.
INT_COMBINERS = ("addi", "muli", "maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori")
FLOAT_COMBINERS = ("addf", "mulf", "maximumf", "minimumf")
_INT_BINARY = (*("addi", "subi", "muli") * 3, "xori", "andi", "ori", "maxsi", "minui")
_FLOAT_BINARY = (*("addf", "subf", "mulf") * 3, "divf", "maximumf", "minimumf")
_FLOAT_UNARY = ("arith.negf", "arith.negf", "math.absf", "math.floor", "math.ceil")
_INT_UNARY = ("math.ctpop", "math.ctlz")
_SIGNED_LESS, _ORDERED_LESS = integer(2), integer(4)


@dataclass(frozen=True, eq=False)
class Term:
    """An op on other terms. A leaf has no name, and is the body's argument at a position or a value from outside."""

    name: str
    type: Scalar
    operands: tuple[Term, ...] = ()
    attrs: dict[str, Attribute] = field(default_factory=dict)
    leaf: int | Value | None = None

    def walk(self) -> Iterator[Term]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def replacing(self, old: Term, new: Term) -> Term:
        if self is old:
            return new
        return replace(self, operands=tuple(t.replacing(old, new) for t in self.operands)) if self.operands else self


def leaf(source: int | Value, type_: Scalar) -> Term:
    return Term("", type_, leaf=source)


def arith(name: str, *operands: Term) -> Term:
    return Term(f"arith.{name}", operands[-1].type, operands)


def number(value: float, type_: Scalar) -> Term:
    if isinstance(type_, FloatType):
        return Term("arith.constant", type_, attrs={"value": Number(code_of(value, type_), type_)})
    return Term("arith.constant", type_, attrs={"value": integer(int(value), type_)})


def loop_index(loop: int) -> Term:
    return Term("linalg.index", INDEX, attrs={"dim": integer(loop)})


def cast(term: Term, type_: Scalar, unsigned: bool = False) -> Term:
    """Convert as a named op does."""
    old = term.type
    if old is type_:
        return term
    if old is INDEX:
        return cast(Term("arith.index_cast", type_ if isinstance(type_, IntType) else I32, (term,)), type_)
    if isinstance(type_, IntType) and isinstance(old, IntType):
        name = "trunci" if type_.width < old.width else "extui" if unsigned else "extsi"
    elif isinstance(old, IntType):
        name = "uitofp" if unsigned else "sitofp"
    elif isinstance(type_, FloatType) and old.width != type_.width:
        name = "truncf" if type_.width < old.width else "extf"
    else:
        # Most floats are poison as integers, and no one op converts between floats of one width.
        raise Skip
    return Term(f"arith.{name}", type_, (term,))


def add(a: Term, b: Term, logical: bool = True) -> Term:
    """With `logical`, i1 is a truth value, as in named ops."""
    return arith("addf" if isinstance(a.type, FloatType) else "ori" if logical and a.type is I1 else "addi", a, b)


def multiply(a: Term, b: Term, logical: bool = True) -> Term:
    return arith("mulf" if isinstance(a.type, FloatType) else "andi" if logical and a.type is I1 else "muli", a, b)


def choose_less(a: Term, b: Term, yes: Term, no: Term) -> Term:
    name, less = ("cmpf", _ORDERED_LESS) if isinstance(a.type, FloatType) else ("cmpi", _SIGNED_LESS)
    return arith("select", Term(f"arith.{name}", I1, (a, b), {"predicate": less}), yes, no)


def binary(d: Draft, a: Term, b: Term) -> Term:
    if d.chance(0.05):
        return choose_less(a, b, *d.shuffled((a, b)))
    return arith(d.pick(_FLOAT_BINARY if isinstance(a.type, FloatType) else _INT_BINARY), *d.shuffled((a, b)))


def unary(d: Draft, term: Term) -> Term:
    if d.chance(0.2 if isinstance(term.type, FloatType) else 0.75):
        return binary(d, term, term if d.chance(0.4) else number(d.pick((1, 2, 3, -1)), term.type))
    return Term(d.pick(_FLOAT_UNARY if isinstance(term.type, FloatType) else _INT_UNARY), term.type, (term,))


def combine(d: Draft, accumulator: Term, term: Term) -> Term:
    names = FLOAT_COMBINERS if isinstance(term.type, FloatType) else INT_COMBINERS
    operands = (term, accumulator) if d.chance(0.3) else (accumulator, term)
    return arith(d.pick(names[:2] if d.chance(0.5) else names), *operands)


def mix(d: Draft, terms: Sequence[Term], type_: Scalar) -> Term:
    """An expression of this type that uses each term."""
    first, *rest = (cast(term, type_, d.sometimes("unsigned", 0.4)) for term in d.shuffled(terms))
    for term in rest:
        first = binary(d, first, unary(d, term) if d.chance(0.1) else term)
    return unary(d, first) if d.chance(0.15 if rest else 0.6) else first


def emit(d: Draft, terms: Sequence[Term], arguments: Sequence[Value]) -> list[Value]:
    """Add the ops of the terms. A term that occurs twice is computed once."""
    values: dict[Term, Value] = {}

    def value_of(term: Term) -> Value:
        if term.leaf is not None:
            return arguments[term.leaf] if isinstance(term.leaf, int) else term.leaf
        if term not in values:
            values[term] = d.value(term.name, list(map(value_of, term.operands)), term.type, **term.attrs)
        return values[term]

    return list(map(value_of, terms))
