"""Ops as table rows, and the rules that build chains of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import Attribute
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, FloatType, Scalar, Type, element_of
from mxfuzz.fuzz.generators.constants import extremes, specials, ties
from mxfuzz.fuzz.generators.draft import Draft, Shape, Skip, offers, scalar_of, shaped

SHAPES: tuple[Shape | None, ...] = (
    *[None] * 12,
    *[(2,), (3,), (4,)] * 2,
    *((1,), (5,), (7,), (8,), (11,), (16,), (2, 2), (2, 3), (1, 4), (3, 1), (2, 1, 3), ()),
)


class OpTypes(NamedTuple):
    operands: tuple[Type, ...]
    results: tuple[Type, ...]


@lru_cache(maxsize=4096)
def over(signature: OpTypes, shape: Shape | None) -> OpTypes:
    """The signature of an elementwise op on vectors."""
    return OpTypes(*(tuple(shaped(shape, t) for t in types) for types in signature))


Typing = Callable[[Sequence[Scalar]], Iterable[OpTypes]]


@dataclass(frozen=True, eq=False)
class Option:
    """An attribute that `share` of programs use; all ops have it where that is 1. It may need a `feature`."""

    key: str
    values: tuple[Attribute, ...]
    share: float = 1
    feature: str | None = None

    def available(self, features: frozenset[str]) -> bool:
        return self.feature is None or self.feature in features


@dataclass(frozen=True, eq=False)
class Domain:
    """What an op's last operand must be for a defined result: some constants, and how to force a variable there.

    `hazards` are those of the constants that make the op undefined for some first operand.
    """

    constants: Callable[[Scalar], Sequence[int]]
    limit: Callable[[Draft, Value], Value] | None = None
    hazards: Callable[[Scalar], Sequence[int]] = lambda type_: ()


@dataclass(frozen=True, eq=False)
class OpRule:
    """The rule that generates one op. `typing` lists its types over some scalars; an elementwise op also gets vectors.

    The results of an op that is not `exact` are only returned, so that later ops leave its error plain to see.
    """

    name: str
    typing: Typing
    options: tuple[Option, ...] = ()
    domain: Domain | None = None
    exact: bool = True
    # Needed besides the op itself.
    feature: str | None = None

    @cached_property
    def on_vectors(self) -> bool:
        record = record_of(self.name)
        return record.elementwise and not record.scalars_only

    def available(self, features: frozenset[str]) -> bool:
        return offers(features, self.name) and (self.feature is None or self.feature in features)

    def __call__(self, d: Draft) -> Op:
        """The rule that adds this op, mostly on the newest value."""
        signature = self.signature(d)
        chained = 0 if self.domain or d.chance(0.7) else d.between(0, len(signature.operands) - 1)
        operands = [self.operand(d, signature, at, at == chained) for at in range(len(signature.operands))]
        return self.build(d, operands, signature.results, self.attributes(d))

    def signature(self, d: Draft, first: Type | None = None) -> OpTypes:
        """Pick the op's types, with `first` as the first operand's. By default they mostly fit the newest value."""
        options = signatures(self, d.types)
        if first or (len(options) > 1 and d.pool and d.chance(0.8)):
            wanted = first or d.pool[-1].type
            wanted = element_of(wanted) if self.on_vectors else wanted
            options = [option for option in options if option.operands[0] is wanted] or ([] if first else options)
        if not self.on_vectors:
            return d.pick(options)
        return over(d.pick(options), getattr(first, "shape", None) if first else d.fixed("shape", SHAPES))

    def takes(self, d: Draft, first: Type) -> bool:
        return any(signature.operands[0] is element_of(first) for signature in signatures(self, d.types))

    def attributes(self, d: Draft) -> dict[str, Attribute]:
        return {
            option.key: d.swarm(option, option.values, 6 if option.share == 1 else 2)
            for option in self.options
            if option.share == 1 or (option.available(d.features) and d.sometimes(option.key, option.share))
        }

    def constants(self, signature: OpTypes, at: int) -> Sequence[int]:
        """The special values of one operand."""
        type_, result = scalar_of(signature.operands[at]), element_of(signature.results[0])
        if self.domain and at == len(signature.operands) - 1:
            return self.domain.constants(type_)
        if isinstance(type_, FloatType) and isinstance(result, FloatType) and result.width < type_.width:
            return specials(type_) + ties(type_, result)
        return specials(type_)

    def operand(self, d: Draft, signature: OpTypes, at: int, chained: bool = False) -> Value:
        type_ = signature.operands[at]
        if self.domain and at == len(signature.operands) - 1:
            if d.wants_constant() or d.chance(0.3):
                return d.special(type_, self.constants(signature, at))
            if self.domain.limit and d.chance(0.75):
                return self.domain.limit(d, d.variable(type_))
            # A computed value may be outside the domain on every input; an argument cannot be.
            return d.shared(type_)
        if chained and any(value.type is type_ for value in d.pool):
            return d.latest(type_)
        if d.wants_constant():
            return d.special(type_, self.constants(signature, at) if d.chance(0.5) else ())
        return d.variable(type_)

    def build(self, d: Draft, operands: Sequence[Value], results: Sequence[Type], attrs: Mapping[str, Attribute]) -> Op:
        op = d.add(make_op(self.name, operands, results, attrs))
        if self.exact:
            d.pool += op.results
        return op

    def on(self, d: Draft, first: Value) -> Value:
        """Add this op on a given first operand."""
        signature = self.signature(d, first.type)
        others = [self.operand(d, signature, at) for at in range(1, len(signature.operands))]
        return self.build(d, [first, *others], signature.results, self.attributes(d)).results[0]


@lru_cache(maxsize=1 << 13)
def signatures(spec: OpRule, types: tuple[Scalar, ...]) -> Sequence[OpTypes]:
    return list(spec.typing(types))


def uniform(kind: type | tuple[type, ...], operands: int, results: int = 1) -> Typing:
    """Operands and results of one type."""
    return lambda types: (OpTypes((t,) * operands, (t,) * results) for t in types if isinstance(t, kind))


def comparing(kind: type | tuple[type, ...], operands: int = 2) -> Typing:
    return lambda types: (OpTypes((t,) * operands, (I1,)) for t in types if isinstance(t, kind))


def casting(fits: Callable[[Scalar, Scalar], bool]) -> Typing:
    return lambda types: (OpTypes((a,), (b,)) for a in types for b in types if fits(a, b))


def rows(
    names: str, typing: Typing, *options: Option, domain: Domain | None = None, exact: bool = True
) -> tuple[OpRule, ...]:
    """Elementwise ops that differ only in name, as in `arith: addf subf`."""
    dialect, ops = names.split(":")
    return tuple(OpRule(f"{dialect}.{op}", typing, options, domain, exact=exact) for op in ops.split())


SELECT = OpRule("arith.select", lambda types: (OpTypes((I1, t, t), (t,)) for t in types))


def twice(specs: Sequence[OpRule]) -> Callable[[Draft], None]:
    """A binary op on its own result, both times with a constant and the same flags."""

    def rule(d: Draft) -> None:
        first = d.pick(specs)
        signature, attrs = first.signature(d), first.attributes(d)
        type_, extreme = signature.operands[0], d.chance(0.6)
        value = d.latest(type_) if d.chance(0.25) else d.shared(type_)
        second = first if d.chance(0.7) else d.pick([spec for spec in specs if spec.options == first.options])
        constant = None
        for spec in (first, second):
            if constant is None or spec.domain is not first.domain or d.chance(0.7):
                codes = extremes(scalar_of(type_)) if extreme and not spec.domain else spec.constants(signature, 1)
                constant = d.special(type_, codes)
            operands = [constant, value] if not spec.domain and d.chance(0.2) else [value, constant]
            value = spec.build(d, operands, signature.results, attrs).results[0]

    return rule


def undone(specs: Sequence[OpRule]) -> Callable[[Draft], None]:
    """A binary op on another's result and one of that op's operands, as in `(a + b) - b`."""

    def rule(d: Draft) -> None:
        inner, outer = d.pick(specs)(d), d.pick(specs)
        operands = [inner.results[0], inner.operands[1] if outer.domain else d.pick(inner.operands)]
        if outer.domain and outer.domain is not next(spec.domain for spec in specs if spec.name == inner.name):
            raise Skip
        swap = not outer.domain and d.chance(0.3)
        outer.build(d, operands[::-1] if swap else operands, inner.form.results, outer.attributes(d))

    return rule


def compared(specs: Sequence[OpRule], compare: OpRule) -> Callable[[Draft], None]:
    """A comparison of a result with zero, an operand or a constant, and at times a choice between the two."""

    def rule(d: Draft) -> None:
        op = d.pick(specs)(d)
        value, kind = op.results[0], d.between(0, 3)
        signature = compare.signature(d, value.type)
        alike = [operand for operand in op.operands if operand.type is value.type]
        other = d.pick(alike) if kind == 0 and alike else d.special(value.type, () if kind == 1 else (0,))
        pair = [other, value] if d.chance(0.25) else [value, other]
        condition = compare.build(d, pair, signature.results, compare.attributes(d)).results[0]
        if d.chance(0.3):
            d.emit("arith.select", [condition, *d.shuffled(pair)])

    return rule


def round_trip(casts: Sequence[OpRule]) -> Callable[[Draft], None]:
    """A cast, and another back to the first type."""

    def rule(d: Draft) -> None:
        there = d.pick(casts)(d)
        start = there.operands[0].type
        wanted = OpTypes((element_of(there.results[0].type),), (element_of(start),))
        back = d.pick([spec for spec in casts if spec.name in d.features and wanted in signatures(spec, d.types)])
        back.build(d, there.results, [start], back.attributes(d))

    return rule
