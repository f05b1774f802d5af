"""`scf.parallel` and `affine.parallel`. Their iterations run in order, and a race is undefined."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap, Dense, Number
from mxfuzz.compiler.ir.custom.dialects.memref import ATOMIC_KINDS
from mxfuzz.compiler.ir.ops import Block, Region
from mxfuzz.compiler.ir.types import FloatType, Type, element_of, shape_of
from mxfuzz.oracles.dialects.affine import Map
from mxfuzz.oracles.dialects.arith import PREDICATES, taint
from mxfuzz.oracles.dialects.control import yields
from mxfuzz.oracles.floats.reductions import neutral, reducer
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.loops import LoopAxis, each_iteration
from mxfuzz.oracles.machine.registry import FAST_MATH, Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    UNBOUNDED,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    all_lanes,
    combine,
    full,
    merge,
    of_kind,
)

meaning("scf.reduce", "scf.reduce.return")(yields)

# What each iteration gave to one reduction, with the inputs on which it ran, or `None` for all.
_Terms = Sequence[tuple[Runtime, Array | None]]
# The ops whose order does not matter, but for rounding, and their kinds in `floats.reductions`.
_KINDS = {
    **{f"{kind}{suffix}": kind for kind in ("add", "mul") for suffix in "if"},
    **{f"{kind}i": kind for kind in ("and", "or", "xor")},
    **{f"{end}{rest}": f"{end}{rest}" for end in ("min", "max") for rest in ("si", "ui", "imumf", "numf")},
}


def _run(m: Machine, axes: Sequence[LoopAxis], reductions: int) -> list[_Terms]:
    loop = m.op
    terms: list[list[tuple[Runtime, Array | None]]] = [[] for _ in range(reductions)]
    for counters, mask in each_iteration(m, loop, axes):
        for found, term in zip(terms, m.run_scope(loop.regions[0], counters), strict=True):
            found.append((term, mask))
    return list(terms)


def _reduced(m: Machine, kind: str, type_: Type, initial: Lanes, terms: _Terms, flags: frozenset[str]) -> Lanes:
    element, rows = element_of(type_), [initial]
    for term, mask in terms:
        rows.append(of_kind(Lanes, term if mask is None else merge(mask, term, neutral(kind, element))))
    if not terms:
        return initial
    result, ran = reducer(kind, element, flags)(m, combine(np.stack, rows)), terms[0][1]
    return result if ran is None else merge(ran, result, initial)


def _known_kind(block: Block) -> tuple[str, frozenset[str]] | None:
    """The kind of a combining region and its fast-math flags, if it is one such op, or a select of the lesser."""
    *ops, last = block.ops
    if not ops or list(last.operands) != list(ops[-1].results) or set(ops[-1].operands[-2:]) != set(block.args):
        return None
    name = ops[0].name.removeprefix("arith.")
    if len(ops) == 1 and name in _KINDS:
        is_float = isinstance(element_of(block.args[0].type), FloatType)
        # With `nsw` or `nuw` some orders give poison, and others do not.
        return None if ops[0].attrs and not is_float else (_KINDS[name], Spec(ops[0].form).flags(*FAST_MATH))
    if [op.name for op in ops] == ["arith.cmpi", "arith.select"] and set(ops[0].operands) == set(block.args):
        number, (condition, chosen, _) = ops[0].attrs.get("predicate"), ops[1].operands
        if isinstance(number, Number) and condition is ops[0].results[0] and len(word := PREDICATES[number.bits]) == 3:
            takes_less = (word[1] == "l") == (chosen is ops[0].operands[0])
            return f"{'min' if takes_less else 'max'}{word[0]}i", frozenset()
    return None


def _combined(m: Machine, region: Region, type_: Type, initial: Runtime, terms: _Terms) -> Runtime:
    """In a source, the result of a region of no known kind may depend on the order. It has the usual one's bits."""
    if known := _known_kind(region[0]):
        return _reduced(m, known[0], type_, of_kind(Lanes, initial), terms, known[1])
    result = initial
    for term, mask in terms:
        with m.only(running := m.running(mask)):
            (value,) = m.run(region, [result, term])
        result = merge(running, taint(value, np.full(1, UNBOUNDED, np.uint8)) if m.latitude else value, result)
    return result


@meaning("scf.parallel")
def scf_parallel(spec: Spec) -> Kernel:
    *limits, initial = spec.segments()
    spec.ignore("mapping")

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        regions = m.op.regions[0][0].ops[-1].regions
        axes = [LoopAxis.of(m, axis) for axis in zip(*(all_lanes(operands[group]) for group in limits), strict=True)]
        reductions = zip(regions, spec.results, operands[initial], _run(m, axes, len(regions)), strict=True)
        return [_combined(m, *reduction) for reduction in reductions]

    return run


def _bounds(spec: Spec, end: str) -> list[Map]:
    """A map for each counter, whose results are all bounds on it."""
    whole, groups = spec.attr(f"{end}BoundsMap", AffineMap), spec.attr(f"{end}BoundsGroups", Dense)
    count = shape_of(groups.type)[0]
    sizes = groups.bits * count if len(groups.bits) == 1 else groups.bits
    ends = pairwise(accumulate(sizes, initial=0))
    return [Map(AffineMap(whole.dims, whole.symbols, whole.results[start:stop])) for start, stop in ends]


def _affine_result(m: Machine, name: str, type_: Type, terms: _Terms, trips: Array) -> Runtime:
    """With no initial value, a reduction starts at its kind's identity."""
    zero = full(0, width_of(type_), shape_of(type_))
    if name == "assign":
        m.undefined_if(trips != 1, "an assign reduction of more or fewer iterations than one")
        return terms[0][0] if terms else zero
    kind = _KINDS[f"{name}i" if name.endswith(("s", "u")) else name]
    identity = zero if kind == "add" else Lanes(zero.bits | neutral(kind, element_of(type_)).bits)
    return _reduced(m, kind, type_, identity, terms, frozenset())


@meaning("affine.parallel")
def affine_parallel(spec: Spec) -> Kernel:
    steps = [full(step, 64) for step in spec.integers("steps")]
    lower, upper = (_bounds(spec, end) for end in ("lower", "upper"))
    if any(not 0 <= number < len(ATOMIC_KINDS) for number in spec.integers("reductions")):
        raise Unsupported(f"this kind of reduction in {spec.name}")
    names, split = [ATOMIC_KINDS[number] for number in spec.integers("reductions")], lower[0].inputs if lower else 0

    def run(m: Machine, *operands: Lanes) -> list[Runtime]:
        axes = [
            LoopAxis.of(m, [low.greatest(m, operands[:split]), high.least(m, operands[split:]), step])
            for low, high, step in zip(lower, upper, steps, strict=True)
        ]
        trips = np.prod(np.broadcast_arrays(np.ones(1), *(axis.trips for axis in axes)), axis=0)
        reductions = zip(names, spec.results, _run(m, axes, len(names)), strict=True)
        return [_affine_result(m, *reduction, trips) for reduction in reductions]

    return run
