"""Searches for programs that make the passes do something new.

To compile a small program costs a tenth of what it costs to compare it. So a batch compiles many candidates, and
compares those whose effect is rarest. The candidates are tiny trees, free-form programs, and mutants of the programs
that had a new effect before.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.campaign.mutants import is_endless
from mxfuzz.fuzz.campaign.novelty import Effect, count, effect, no_counts, rarest, rarity
from mxfuzz.fuzz.generators import PROFILES, chaining_rules, generate
from mxfuzz.fuzz.generators.scripts import prepared
from mxfuzz.fuzz.generators.trees import trees
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.mutate import Material, mutant, variant
from mxfuzz.oracles.machine.values import Array

# For each program that is compared, the candidates may cost this much: about what the comparison does. Costs are
# counted in ops written and read, and not in time, so that a seed always gives the same programs.
_OPS_A_PROGRAM = 150
_OPS_A_FAILURE = {"rejected": 40, "invalid": 100, "crash": 2000, "timeout": 6000}
_OPS_A_BUILTIN_OP, _OPS_A_MUTATION = 6, 15
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 1.5, 14
# Of the mutants, those with the same ops. They mostly meet the same rewrite, on other values.
_VARIANTS = 0.6
_TREES, _MUTANTS = 0.72, 0.25
# Of one profile in one pipeline: the programs that are kept, and the parents that go with one batch.
_MOST_KEPT, _PARENTS = 120, 16
_LARGEST_KEPT = 40
# A profile gets at most this many times the programs that were asked of it.
_MOST_GAIN = 4
# The promise of a profile is an average over about this many programs.
_REMEMBERED, _LEAST_PROMISE = 10, 0.1


class Guide(NamedTuple):
    """What a batch knows of the earlier ones."""

    seen: Array
    # By profile.
    parents: Mapping[str, Sequence[Program]]
    # By profile, for each program that is compared.
    candidates: Mapping[str, float]


class Kept(NamedTuple):
    profile: str
    program: Program
    effect: Effect


@dataclass
class Progress:
    """What one batch's search adds to the history."""

    effects: list[Effect] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    # By profile.
    ops_a_candidate: dict[str, float] = field(default_factory=dict)
    # For each program that was chosen: its profile, and how rare its effect was, up to 1.
    rarities: list[tuple[str, float]] = field(default_factory=list)


class History:
    """The effects that one pipeline has had, and the programs that first showed them."""

    def __init__(self) -> None:
        self._seen = no_counts()
        self._kept: dict[str, list[Kept]] = defaultdict(list)
        self._ops_a_candidate: dict[str, float] = {}
        self._promise: dict[str, float] = {}

    def learn(self, progress: Progress) -> None:
        for found in progress.effects:
            count(self._seen, found)
        for kept in progress.kept:
            self._kept[kept.profile].append(kept)
        for name in {kept.profile for kept in progress.kept if len(self._kept[kept.profile]) > _MOST_KEPT}:
            self._kept[name].sort(key=self._rarity, reverse=True)
            del self._kept[name][_MOST_KEPT * 3 // 4 :]
        for name, ops in progress.ops_a_candidate.items():
            self._ops_a_candidate[name] = (self._ops_a_candidate.get(name, ops) + ops) / 2

        for name, latest in progress.rarities:
            self._promise[name] = self.promise(name) + (latest - self.promise(name)) / _REMEMBERED

    def promise(self, profile: str) -> float:
        """How rare the recent effects of a profile were. It falls as the profile runs out of new ones."""
        return max(_LEAST_PROMISE, self._promise.get(profile, 1.0))

    def _candidates(self, profile: str) -> float:
        affordable = _OPS_A_PROGRAM / self._ops_a_candidate.get(profile, _OPS_A_PROGRAM)
        return max(_FEWEST_CANDIDATES, min(_MOST_CANDIDATES, affordable))

    def _rarity(self, kept: Kept) -> float:
        return rarity(kept.effect, self._seen)

    def guide(self, programs: Mapping[str, int], rng: random.Random) -> Guide:
        """For a batch with so many programs of each profile. Parents are mostly those whose effect is still rare."""
        parents = {}
        for name, wanted in programs.items():
            if kept := self._kept[name]:
                chosen = rng.choices(kept, list(map(self._rarity, kept)), k=min(_PARENTS, 2 * wanted))
                parents[name] = [item.program for item in chosen]
        return Guide(self._seen.copy(), parents, {name: self._candidates(name) for name in programs})


class _Candidate(NamedTuple):
    profile: str
    # Before the pipeline prepared it.
    program: Program
    is_mutant: bool


def _candidates(
    name: str, wanted: int, parents: Sequence[Program], rng: random.Random, features: frozenset[str]
) -> Iterator[_Candidate]:
    profile = PROFILES[name]
    elements = [type_ for types in profile.types for type_ in types(features)]
    tiny, material = trees(profile, rng, features), Material(rng, features, elements, chaining_rules(profile), parents)
    for _ in range(wanted):
        draw = rng.random()
        if draw < _MUTANTS and parents and profile.mutable:
            yield _Candidate(
                name, (variant if rng.random() < _VARIANTS else mutant)(rng.choice(parents), material), True
            )
        else:
            yield _Candidate(name, next(tiny) if draw < _MUTANTS + _TREES else generate(profile, rng, features), False)


def _size(program: Program) -> int:
    return sum(1 for _ in program.module.walk())


def _cost(lowered: Lowered) -> int:
    target = lowered.target
    return _size(lowered.source) + (_size(target) if isinstance(target, Program) else _OPS_A_FAILURE[target.kind])


def _is_telling(lowered: Lowered) -> bool:
    """Whether the passes changed the program or failed on it. In a gate, the builds must differ too."""
    if isinstance(lowered.target, Program):
        return not lowered.unchanged and not lowered.as_before
    return bool(lowered.failure) or isinstance(lowered.baseline, Program)


def _invalid_mutants(subject: Subject, candidates: Sequence[_Candidate], lowered: Sequence[Lowered]) -> set[int]:
    """The places of the mutants that may be invalid. What a compiler does with those says nothing about its passes."""
    doubtful = {at for at, item in enumerate(lowered) if candidates[at].is_mutant and isinstance(item.target, Failure)}
    failing = sorted(at for at in doubtful if _is_telling(lowered[at]))
    reread = (subject.base or subject.compiler).compile([lowered[at].source for at in failing], ()) if failing else []
    valid = (at for at, again in zip(failing, reread, strict=True) if isinstance(again, Program))
    return doubtful - {at for at in valid if not lowered[at].is_invalid_by_its_source}


def _choose(
    effects: Mapping[int, Effect], candidates: Sequence[_Candidate], wanted: Mapping[str, int], seen: Array
) -> list[int]:
    """The places of the rarest effects. A profile may get more than its share, but its programs may be slow."""
    room, total, chosen = {name: _MOST_GAIN * n for name, n in wanted.items()}, sum(wanted.values()), list[int]()
    for at in rarest(effects, seen):
        if len(chosen) == total:
            break
        name, program, is_mutant = candidates[at]
        if room[name] and not (is_mutant and is_endless(program)):
            room[name] -= 1
            chosen.append(at)
            count(seen, effects[at])
    return chosen


def search(
    subject: Subject, wanted: Mapping[str, int], guide: Guide, rng: random.Random, features: frozenset[str]
) -> tuple[list[tuple[str, Lowered]], Progress]:
    """As many programs in all as `wanted` asks of its profiles, each with its profile."""
    candidates: list[_Candidate] = []
    for name, programs in wanted.items():
        many = round(programs * guide.candidates[name])
        candidates += _candidates(name, many, guide.parents.get(name, ()), rng, features)
    lowered = subject.lower([prepared(candidate.program, subject.pipeline, rng, features) for candidate in candidates])
    invalid = _invalid_mutants(subject, candidates, lowered)
    telling = (at for at, item in enumerate(lowered) if at not in invalid and _is_telling(item))
    effects = {at: effect(lowered[at].source, lowered[at].target) for at in telling}
    chosen = _choose(effects, candidates, wanted, guide.seen.copy())
    progress = Progress([effects[at] for at in chosen])
    for at in chosen:
        name, program, _ = candidates[at]
        progress.rarities.append((name, min(1.0, rarity(effects[at], guide.seen))))
        is_new = not all(guide.seen[slot] for slot in effects[at])
        if is_new and isinstance(lowered[at].target, Program) and _size(program) <= _LARGEST_KEPT:
            progress.kept.append(Kept(name, program, effects[at]))
    price = (_OPS_A_BUILTIN_OP if subject.compiler.name == "builtin" else 1) * (2 if subject.base else 1)
    for name in wanted:
        own = (pair for pair in zip(candidates, lowered, strict=True) if pair[0].profile == name)
        progress.ops_a_candidate[name] = fmean(price * _cost(item) + _OPS_A_MUTATION * c.is_mutant for c, item in own)
    # Where too few were changed, others fill the batch, and show how little the passes do.
    others = [at for at, item in enumerate(lowered) if not (at in invalid and item.failure) and at not in chosen]
    chosen += sorted(others, key=lambda at: (at in invalid, at in effects and candidates[at].is_mutant, rng.random()))
    return [(candidates[at].profile, lowered[at]) for at in chosen[: sum(wanted.values())]], progress
