"""What passes did to a program, as features that any build shows, and how rare those are so far."""

from __future__ import annotations

import heapq
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import FUNCTIONS, Form, Op, Program, Value
from mxfuzz.compiler.ir.types import element_of
from mxfuzz.oracles.machine.values import Array

# Features are counted by a hash, in a table small enough to go with each batch.
SLOTS = 1 << 16
# The weight of a feature that tells rewrites apart, and of one that only tells the uses of one rewrite apart.
_REWRITE, _DETAIL = 1.0, 0.25
# Most passes fold and remove ops. One that adds an op does its own work.
_ADDS = 3
# A lowering that adds more kinds of op than this is not described by them.
_MOST_ADDED = 4

# By slot, the weight of each feature of one program.
Effect = dict[int, float]


@lru_cache(maxsize=1 << 14)
def _slot(*feature: object) -> int:
    """Unlike `hash`, the same in every process."""
    return zlib.crc32(repr(feature).encode()) % SLOTS


def _ops(program: Program) -> list[Op]:
    return [op for op in program.module.walk() if op.name not in FUNCTIONS and not record_of(op).returns]


def _detail(form: Form) -> str:
    """The types of an op without their sizes, and those attributes that take few values."""
    if (text := form.memo.get(_detail)) is None:
        types = [(element_of(type_), len(getattr(type_, "shape", ()))) for type_ in (*form.operands, *form.results)]
        attrs = [(key, getattr(value, "body", getattr(value, "bits", ""))) for key, value in form.attrs.items()]
        text = form.memo[_detail] = repr((types[:1], types[-1:], attrs))
    return str(text)


def _features(source: Program, target: Program) -> Iterator[tuple[int, float]]:
    """A rewritten op is one of a form that became rarer. It is a root unless all its users are rewritten too."""
    ops = _ops(source)
    before, after = Counter(op.form for op in ops), Counter(op.form for op in _ops(target))
    gone = {form for form in before - after if not record_of(form).literal}
    added = tuple(sorted({form.name for form in after - before if not record_of(form).literal}))
    producers = {value: op for op in ops for value in op.results}
    kept_uses = {value for op in source.module.walk() if op.form not in gone for value in op.operands}
    roots = [op for op in ops if op.form in gone and (not op.results or not kept_uses.isdisjoint(op.results))]
    constants: set[Value] = set()
    for op in ops:
        if record_of(op).literal or (op.operands and not op.regions and constants.issuperset(op.operands)):
            constants.update(op.results)

    def origin(value: Value) -> str:
        """An op that the passes left alone had no part in the rewrite."""
        is_gone = value in producers and producers[value].form in gone
        return "constant" if value in constants else producers[value].name if is_gone else ""

    def role(root: Op, value: Value) -> str:
        near = [*root.operands, *(v for other in root.operands if origin(other) for v in producers[other].operands)]
        return "constant" if value in constants else "shared" if near.count(value) > 1 else origin(value) and "op"

    scale = _ADDS if added else 1
    # With several roots, nothing says which of them the new ops came from.
    made = added if len({op.name for op in roots}) <= 1 and len(added) <= _MOST_ADDED else None
    if not roots:
        yield _slot(added[:_MOST_ADDED], min((form.name for form in gone), default="")), _DETAIL * scale
    for root in roots:
        operands = root.operands[:3]
        origins = tuple(map(origin, operands))
        # Two ops of one form that were merged leave one of that form.
        is_merged = root.form in after and any(producers[v].form is root.form for v in operands if origin(v))
        # Without a constant or a repeated operand to explain it, an op that vanishes has cancelled with a neighbour.
        cancels = bool(operands) and "constant" not in origins and len(set(operands)) == len(operands)
        kind, weight = ((root.name,), _ADDS) if (is_merged or cancels) and made == () else (made, scale if made else 1)
        yield _slot(root.name, kind, *(role(root, value) for value in operands)), _REWRITE * weight
        yield _slot(root.name, kind, origins), (_REWRITE if kind else _DETAIL) * weight
        if cancels and made == () and (user := next((op for op in ops if {*op.operands} & {*root.results}), None)):
            yield _slot(root.name, "before", user.name, _detail(user.form)), _REWRITE
        inner = tuple(_detail(producers[v].form) for v in operands if origin(v) and v not in constants)[:1]
        yield _slot(root.name, kind, _detail(root.form), inner if kind else ()), _DETAIL * weight


def effect(source: Program, target: Program | Failure) -> Effect:
    """The features of a change or of a failure."""
    if isinstance(target, Failure):
        message = re.sub(r"<.*>|\d+", "", target.message.partition("\n")[0])
        return {_slot(target.kind, message[:80], target.frames): _REWRITE * _ADDS}
    return dict(_features(source, target))


def no_counts() -> Array:
    return np.zeros(SLOTS, np.uint16)


def count(seen: Array, found: Effect) -> None:
    for slot in found:
        seen[slot] += seen[slot] < np.iinfo(seen.dtype).max


def rarity(found: Effect, seen: Array) -> float:
    return max((weight / (1 + int(seen[slot])) for slot, weight in found.items()), default=0.0)


def rarest(effects: Mapping[int, Effect], seen: Array) -> Iterator[int]:
    """The keys of the effects, the rarest first. The order follows what the caller adds to `seen` meanwhile."""
    heap = [(-rarity(found, seen), place) for place, found in effects.items()]
    heapq.heapify(heap)
    while heap:
        score, place = heapq.heappop(heap)
        if (now := -rarity(effects[place], seen)) > score:
            heapq.heappush(heap, (now, place))
        else:
            yield place
