"""Tiny trees of two or three ops. Most rewrites match no more than that, on the right leaves."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Program, Value
from mxfuzz.compiler.ir.types import I1, Type, element_of
from mxfuzz.fuzz.generators.constants import extremes
from mxfuzz.fuzz.generators.draft import Draft, Skip, scalar_of
from mxfuzz.fuzz.generators.profile import Profile, Rule, generate
from mxfuzz.fuzz.generators.singles import op_rules
from mxfuzz.fuzz.generators.specs import SELECT, SHAPES, OpRule, OpTypes, over, signatures

# How often to draw types for one tree before going on to the next.
_TRIES = 4
# The weights of pairs of ops. Two that have nothing in common have 1.
_CLOSE, _RELATED, _LOOSE = 24, 8, 3
_FEW_RULES = 8
_STEPS = (1009, 2003, 3001, 4001, 5003, 7919)
_COMPARISONS = ("arith.cmpi", "arith.cmpf", "index.cmp")
_SEEN_THROUGH = ("arith.bitcast", "arith.negf", "arith.select", *_COMPARISONS)
# Beside the pairs of table ops, this share of the trees is one of the profile's other rules, such as an op twice.
_IDIOMS = 0.25


class _Edge(NamedTuple):
    """One op as an operand of another."""

    user: OpRule
    position: int
    producer: OpRule

    @property
    def weight(self) -> int:
        """How often one round of the enumeration has it.

        Rewrites mostly join two ops of one family, or look through a cast, a negation or a comparison.
        """
        user, producer = self.user, self.producer
        outer, inner = (record_of(rule.name).cast or rule.name in _SEEN_THROUGH for rule in (user, producer))
        is_family = user.options == producer.options and user.domain is producer.domain
        if user is producer or (outer and inner) or (is_family and user.options):
            return _CLOSE
        return _RELATED if inner or user.name in _COMPARISONS else _LOOSE if outer or is_family else 1


@lru_cache(maxsize=64)
def _edges(profile: Profile, features: frozenset[str]) -> Sequence[_Edge]:
    """Every pair of the profile's table ops whose types can fit. Likelier ones are listed several times."""
    types = tuple(dict.fromkeys((I1, *(type_ for types in profile.types for type_ in types(features)))))
    rules = [rule for rule in op_rules(profile) if rule.available(features) and signatures(rule, types)]
    gives = {rule: {signature.results[0] for signature in signatures(rule, types)} for rule in rules if rule.exact}
    edges = []
    for user in rules:
        for position, takes in enumerate(zip(*(s.operands for s in signatures(user, types)), strict=False)):
            edges += [_Edge(user, position, rule) for rule in gives if not gives[rule].isdisjoint(takes)]
    return [edge for edge in edges for _ in range(edge.weight)]


def _leaf(d: Draft, rule: OpRule, signature: OpTypes, at: int, may_be_constant: bool) -> Value:
    """A constant, one of two arguments, or a value that is in the tree already."""
    type_ = signature.operands[at]
    if may_be_constant and d.chance(d.fixed("constant leaves", (0, 0.7, 0.95))):
        codes = rule.constants(signature, at)
        limits = codes if rule.domain else extremes(scalar_of(type_))
        return d.keep(d.special(type_, d.pick((codes[:3], codes, limits))))
    known = [value for value in d.pool if value.type is type_]
    return d.pick(known) if known and d.chance(0.3) else d.keep(d.shared(type_))


def _node(d: Draft, rule: OpRule, result: Type | None, children: dict[int, tuple[OpRule, ...]]) -> Sequence[Value]:
    """Add an op. Each child is a chain of ops, of which the first gives the operand at that position."""
    options = [s for s in signatures(rule, d.types) if result is None or s.results[0] is element_of(result)]
    # A second op of one kind mostly has the types of the first, as in `extsi(a) * extsi(b)`.
    signature = d.fixed((rule, result), options) if d.chance(0.8) else d.pick(options)
    if rule.on_vectors:
        signature = over(signature, d.fixed("shape", SHAPES) if result is None else getattr(result, "shape", None))
    if result not in (None, signature.results[0]):
        raise Skip
    operands = {}
    # An op on constants alone only folds, and the enumeration of single ops has those.
    children = {at: chain for at, chain in children.items() if at < len(signature.operands)}
    variable = next(iter(children), 0 if rule.domain or d.chance(0.6) else len(signature.operands) - 1)
    for at in d.shuffled(range(len(signature.operands))):
        if chain := children.get(at):
            below = {d.between(0, 1): chain[1:]} if chain[1:] else {}
            operands[at] = _node(d, chain[0], signature.operands[at], below)[0]
        else:
            operands[at] = _leaf(d, rule, signature, at, may_be_constant=at != variable)
    return rule.build(d, [operands[at] for at in sorted(operands)], signature.results, rule.attributes(d)).results


def _tree(d: Draft, edge: _Edge, edges: Sequence[_Edge]) -> Program:
    """The two ops of the edge, and at times a third beside or below the producer."""
    # Many rewrites need a flag on both ops, or must drop one.
    for option in (*edge.user.options, *edge.producer.options):
        d.once(option.key, lambda: d.chance(0.4))
    children: dict[int, tuple[OpRule, ...]] = {edge.position: (edge.producer,)}
    third = d.pick((edge.producer, edge.user, d.pick(edges).producer))
    is_unary = all(len(signature.operands) == 1 for signature in signatures(edge.producer, d.types))
    if d.chance(0.6 if is_unary else 0.12):
        children[int(not edge.position)] = (edge.producer if d.chance(0.8) else third,)
    elif d.chance(0.12):
        children[edge.position] += (third,)
    results = _node(d, edge.user, None, children)
    # Some rewrites need a result to be unused.
    return d.finish([d.pick(results)] if d.chance(0.5) else results)


def _chain(d: Draft, profile: Profile, rules: Sequence[Rule]) -> Program:
    """For rules that are not table rows: each mostly takes the result of the one before."""
    for rule in rules:
        del d.pool[:-1]
        rule(d)
    if profile.finish:
        d.attempt(profile.finish)
    # Some rewrites need a result to be unused.
    dead = [value for op in d.block.ops if len(op.results) > 1 for value in op.results if d.chance(0.25)]
    return d.program(profile.module_attrs, dead)


def _drawn(
    profile: Profile,
    item: _Edge | tuple[Rule, ...],
    edges: Sequence[_Edge],
    rng: random.Random,
    features: frozenset[str],
) -> list[Program]:
    """One program for a pair of ops or for some rules, or none if no types that were drawn fit them."""
    for _ in range(_TRIES):
        d = Draft(rng, features)
        d.types = tuple(dict.fromkeys(d.pick(types(features)) for types in profile.types))
        with suppress(Skip):
            if profile.start:
                d.attempt(profile.start)
            if isinstance(item, _Edge):
                d.types += (I1,) if SELECT in profile.rules and I1 not in d.types and d.chance(0.4) else ()
                return [_tree(d, item, edges)]
            # Where a profile has few rules, each writes several ops.
            length = 1 if edges else d.pick((2, 2, 2, 3) if profile.breadth > _FEW_RULES else (1, 1, 2))
            return [_chain(d, profile, (*item, d.pick(profile.rules))[:length])]
    return []


def trees(profile: Profile, rng: random.Random, features: frozenset[str]) -> Iterator[Program]:
    """An endless enumeration of the pairs of the profile's ops and rules, in a random order and on random leaves."""
    edges, rules = _edges(profile, features), list(dict.fromkeys(profile.rules))
    pairs: Sequence[_Edge | tuple[Rule, ...]] = edges or list(itertools.product(rules, repeat=2))
    idioms = [rule for rule in rules if edges and not isinstance(rule, OpRule)]
    while True:
        # A step that has no factor in common with the length visits every pair.
        start, step = rng.randrange(len(pairs)), rng.choice([n for n in _STEPS if len(pairs) % n])
        for item in (pairs[(start + step * count) % len(pairs)] for count in range(len(pairs))):
            yield from _drawn(profile, item, edges, rng, features)
            if idioms and rng.random() < _IDIOMS / (1 - _IDIOMS):
                yield from _drawn(profile, (rng.choice(idioms),), edges, rng, features)
        if not edges:
            # So that each round gives a program, even where no pair of rules fits.
            yield generate(profile, rng, features)
