"""The enumeration of single ops over type, attribute, shape and kind of operand."""

from __future__ import annotations

import itertools
import math
import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple, get_args, overload

import numpy as np
from numpy.typing import NDArray

from mxfuzz.compiler.ir.attributes import Attribute
from mxfuzz.compiler.ir.ops import Program, Value
from mxfuzz.compiler.ir.types import Scalar, Type, VectorType, element_of
from mxfuzz.fuzz.generators.draft import Draft, Shape, scalar_of
from mxfuzz.fuzz.generators.profile import Profile
from mxfuzz.fuzz.generators.specs import OpRule, OpTypes, over, signatures

# Which operands are constants.
Constants = Literal["none", "all", "last", "first"]
_PARTS = {"arguments": ("none",), "constants": ("all",), "mixed": ("last", "first")}
_LAYOUTS: tuple[tuple[Shape | None, Constants], ...] = (
    *((None, "none"), (None, "all"), ((4,), "none"), (None, "last"), ((3,), "none"), ((4,), "all"), ((2, 3), "none")),
    *((None, "first"), ((2,), "last"), ((8,), "none"), ((1,), "none"), ((), "none"), ((11,), "none")),
)
# One lane that a folder declines stops a whole vector, so each choice of constants gets its own copy of the op.
_COPIES = 16
# Of the choices of constants for one op, at most this many programs' worth are kept.
_PAGES = 8


class _Case(NamedTuple):
    spec: OpRule
    signature: OpTypes
    attrs: Mapping[str, Attribute]
    shape: Shape | None
    constants: Constants
    page: int


class _Family(NamedTuple):
    """The cases of one op on one signature: each choice of attributes in each layout."""

    spec: OpRule
    signature: OpTypes
    attributes: Sequence[Mapping[str, Attribute]]
    layouts: Sequence[tuple[Shape | None, Constants, int]]

    def case(self, number: int) -> _Case:
        choice, layout = divmod(number, len(self.layouts))
        return _Case(self.spec, self.signature, self.attributes[choice], *self.layouts[layout])


@dataclass(frozen=True)
class _Singles(Sequence[Program]):
    """Cases are numbered through the families, which begin at `starts`. `order` has those numbers, the best first."""

    families: Sequence[_Family]
    starts: Sequence[int]
    order: NDArray[np.int32]
    features: frozenset[str]

    def __len__(self) -> int:
        return len(self.order)

    @overload
    def __getitem__(self, index: int) -> Program: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Program]: ...
    def __getitem__(self, index: int | slice) -> Program | Sequence[Program]:
        if isinstance(index, slice):
            return replace(self, order=self.order[index])
        number = int(self.order[index])
        family = bisect_right(self.starts, number) - 1
        return _build(self.families[family].case(number - self.starts[family]), self.features)


def op_rules(profile: Profile) -> list[OpRule]:
    return list(dict.fromkeys(rule for rule in (*profile.rules, *profile.singles) if isinstance(rule, OpRule)))


def parts_of(profile: Profile) -> list[str]:
    """The parts of a profile's enumeration. A pass often changes the programs of one part and none of another."""
    return list(_PARTS) if profile.enumerated and op_rules(profile) else []


def single_ops(profile: Profile, features: frozenset[str], part: str | None = None) -> Sequence[Program]:
    """Programs of one kind of op each, made on demand. Every op comes early, on its likeliest types first."""
    if not profile.available(features):
        return ()
    weights = Counter(t for types in profile.types for t in types(features))
    return _enumerate(profile, features, tuple(weights.items()), part)


@lru_cache(maxsize=256)
def _enumerate(
    profile: Profile, features: frozenset[str], weighted: tuple[tuple[Scalar, int], ...], part: str | None
) -> _Singles:
    weights: dict[object, int] = dict(weighted)
    families, starts, ranks = list[_Family](), list[int](), list[int]()
    for spec in (spec for spec in op_rules(profile) if spec.available(features)):
        typed = sorted(
            signatures(spec, tuple(t for t, _ in weighted)),
            key=lambda s: sum(1 / weights.get(element_of(t), 1) for t in (*s.operands, *s.results)),
        )
        attributes, rarities = zip(*_attributes(spec, features), strict=True)
        for rank, signature in enumerate(_each_type_early(typed)):
            layouts = list(_layouts(spec, signature, _PARTS[part] if part else get_args(Constants)))
            families.append(_Family(spec, signature, attributes, [layout[1:] for layout in layouts]))
            starts.append(len(ranks))
            costs = [(rank + 2) * (place + 2) * (page + 1) for place, _, _, page in layouts]
            ranks += [rarity * cost for rarity in rarities for cost in costs]
    return _Singles(families, starts, np.argsort(ranks, kind="stable").astype(np.int32), features)


def _each_type_early(typed: list[OpTypes]) -> list[OpTypes]:
    """Order signatures so that those come first that give an operand a type that it has not had yet."""
    seen: Counter[tuple[int, Type]] = Counter()
    repeats = {}
    for signature in typed:
        places = list(enumerate((*signature.operands, *signature.results)))
        repeats[signature] = min(seen[place] for place in places)
        seen.update(places)
    return sorted(typed, key=lambda signature: repeats[signature] > 0)


def _attributes(spec: OpRule, features: frozenset[str]) -> Iterator[tuple[dict[str, Attribute], int]]:
    """Each choice of the required attributes, alone and with each optional one, with its rank in the order."""
    required = [[(option.key, value) for value in option.values] for option in spec.options if option.share == 1]
    optional = [option for option in spec.options if option.share < 1 and option.available(features)]
    for rank, chosen in enumerate(itertools.product(*required)):
        yield dict(chosen), 1 + rank // 4
        for option in optional:
            for place, value in enumerate(dict.fromkeys(option.values)):
                yield dict([*chosen, (option.key, value)]), (1 + rank // 4) * (place + round(1 / option.share))


def _layouts(
    spec: OpRule, signature: OpTypes, wanted: Sequence[str]
) -> Iterator[tuple[int, Shape | None, Constants, int]]:
    for place, (shape, constants) in enumerate(_LAYOUTS):
        fits = (shape is None or spec.on_vectors) and (constants in ("none", "all") or len(signature.operands) > 1)
        if fits and constants in wanted:
            count = math.prod(map(len, _columns(spec, signature, constants)))
            pages = min(math.ceil(count / _COPIES), _PAGES if shape is None else 1)
            yield from ((place, shape, constants, page) for page in range(pages))


def _columns(spec: OpRule, signature: OpTypes, constants: Constants) -> list[Sequence[int | None]]:
    """For each operand its constants, or only `None` for an argument."""
    every = range(len(signature.operands))
    chosen = {"none": (), "all": every, "last": every[-1:], "first": every[:1]}[constants]
    columns: list[Sequence[int | None]] = [spec.constants(signature, at) if at in chosen else (None,) for at in every]
    if spec.domain and constants == "all":
        hazards = spec.domain.hazards(scalar_of(signature.operands[-1]))
        columns[-1] = [code for code in columns[-1] if code not in hazards]
    return columns


def _build(case: _Case, features: frozenset[str]) -> Program:
    spec, signature, attrs, shape, constants, page = case
    d = Draft(random.Random(page), features)
    columns = _columns(spec, signature, constants)
    # The leading values of every column meet each other first.
    places = itertools.product(*(range(len(column[: 64 if len(columns) < 3 else 8])) for column in columns))
    choices = sorted(places, key=max)[page * _COPIES :][: _COPIES if shape is None else 4]
    signature = over(signature, shape)
    arguments = {at: d.argument(t) for at, t in enumerate(signature.operands) if columns[at][0] is None}

    def constant(at: int, place: int) -> Value:
        type_, column = signature.operands[at], columns[at]
        count = type_.size if isinstance(type_, VectorType) else 1
        return d.constant([column[(place + lane * (at + 1)) % len(column)] or 0 for lane in range(count)], type_)

    for choice in choices:
        operands = [arguments.get(at) or constant(at, place) for at, place in enumerate(choice)]
        spec.build(d, operands, signature.results, attrs)
    return d.program()
