"""Profiles, and free-form programs drawn from them."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from mxfuzz.compiler.ir.attributes import Attribute
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS, TF32
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import FloatType, MemRefType, Scalar
from mxfuzz.fuzz.generators.draft import Draft, Skip
from mxfuzz.fuzz.generators.specs import OpRule
from mxfuzz.fuzz.generators.versions import is_19

Rule = Callable[[Draft], object]
# Types to draw one from, given the compiler's features. A type listed twice is twice as likely.
Types = Callable[[frozenset[str]], Sequence[Scalar]]

# A rule may not apply to a program's types. After this many in a row, the program starts again.
_PATIENCE = 12
_RESTARTS = 200
_LEAST_BREADTH = 5


@dataclass(frozen=True, eq=False)
class Profile:
    """A family of programs.

    A program draws one type from each entry of `types` and a few of `rules`; a rule listed twice is twice as likely.
    The rules that are a `OpRule`, and `singles`, are enumerated as single ops. The compiler must have one of `needs`.
    `start` runs first, and `finish` last, as to turn what is left in memory into results.
    """

    name: str
    description: str
    needs: tuple[str, ...]
    types: tuple[Types, ...]
    rules: tuple[Rule, ...]
    singles: tuple[OpRule, ...] = ()
    longest: int = 25
    # Its share of a campaign, against other profiles that the passes change as often.
    priority: int = 1
    # False where other profiles enumerate all of its ops.
    enumerated: bool = True
    # Whether a campaign may mutate its programs. It may not if they keep rules that the reference does not check.
    mutable: bool = True
    start: Rule | None = None
    finish: Rule | None = None
    module_attrs: Mapping[str, Attribute] | None = None

    @cached_property
    def breadth(self) -> int:
        """The number of different rules. One of few rules makes many choices itself, and counts for more."""
        return max(_LEAST_BREADTH, len(set(self.rules)))

    def available(self, features: frozenset[str]) -> bool:
        return any(name in features for name in self.needs) and all(types(features) for types in self.types)


def among(*types: Scalar, others: Callable[[FloatType], bool] = lambda fmt: False) -> Types:
    """These types, and once each the known formats that `others` admits, as far as the compiler has them."""

    @lru_cache(maxsize=16)
    def accepted(features: frozenset[str], declared_formats: int) -> list[Scalar]:
        candidates = (*types, *filter(others, FORMATS.values()))
        unfit = TF32 if is_19(features) else None
        return [t for t in candidates if not isinstance(t, FloatType) or (t.name in features and t is not unfit)]

    return lambda features: accepted(features, len(FORMATS))


def generate(profile: Profile, rng: random.Random, features: frozenset[str], ops: int | None = None) -> Program:
    """A program that depends only on the state of `rng`, of at least `ops` ops where that is given."""
    for restart in range(_RESTARTS if profile.available(features) else 0):
        # Hypothesis may answer every draw alike, so that no rule ever applies.
        source = random.Random(restart) if restart >= _RESTARTS // 10 else rng
        if program := _attempt(profile, Draft(source, features), ops):
            return program
    raise InputError(f"the compiler lacks the ops or types of the profile {profile.name}")


def _attempt(profile: Profile, d: Draft, ops: int | None) -> Program | None:
    d.types = tuple(dict.fromkeys(d.pick(types(d.features)) for types in profile.types))
    size = ops or (d.between(1, 4) if d.chance(0.45) else d.between(5, profile.longest))
    rules = [d.pick(profile.rules) for _ in range(d.between(2, 4 + size // 6))]
    repeats = d.chance(0.3)
    if profile.start:
        d.attempt(profile.start)
    size, idle = max(size, d.size + 1), 0
    while d.size < size:
        before = d.size
        d.attempt(_repeat if repeats and d.chance(0.15) else d.pick(rules))
        idle = 0 if d.size > before else idle + 1
        if idle > _PATIENCE:
            return None
    if profile.finish:
        d.attempt(profile.finish)
    return d.program(profile.module_attrs)


def _repeat(d: Draft) -> None:
    """An earlier op again, which may be merged with the first unless memory changed between."""
    op = d.pick(d.block.ops)
    if op.regions or not op.operands or not op.results or isinstance(op.results[0].type, MemRefType):
        raise Skip
    copy = d.add(make_op(op.name, op.operands, op.form.results, op.attrs))
    d.pool += [new for old, new in zip(op.results, copy.results, strict=True) if old in d.pool]
