"""`func`, `scf` and `cf`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.attributes import Dense, Symbol
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.oracles.compiled.nests import run_nest
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.loops import LoopAxis, each_trip
from mxfuzz.oracles.machine.registry import Jump, Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Runtime,
    all_lanes,
    merge,
    of_kind,
    signed,
    wrap,
)

_ALWAYS = np.ones(1, bool)


@meaning("func.return", "util.return", "scf.yield", "scf.condition", "affine.yield")
@meaning("vector.yield", "gpu.yield", "memref.atomic_yield", "memref.alloca_scope.return")
def yields(spec: Spec) -> Kernel:
    return lambda m, *operands: list(operands)


@meaning("func.call")
def call(spec: Spec) -> Kernel:
    callee = spec.attr("callee", Symbol)
    spec.ignore("no_inline")
    return lambda m, *operands: m.call(m.lookup(callee), operands)


def truth(m: Machine, condition: Lanes) -> Array:
    return m.known(condition, "a condition").view(bool)


def either(m: Machine, conditions: Sequence[Array]) -> list[Runtime]:
    """Run each region of the current op where its condition holds."""
    results = None
    regions = m.op.regions
    if conditions[0].size == 1 and m.running().any():
        region = next(region for region, condition in zip(regions, conditions, strict=True) if condition)
        return m.run(region) if region else []
    for region, condition in zip(regions, conditions, strict=True):
        mask = m.running(condition)
        # With no input left, the last region still gives results of the right types.
        if region and (mask.any() or (results is None and region is regions[-1])):
            with m.only(mask):
                yielded = tuple(m.run(region))
            results = yielded if results is None else merge(mask, yielded, results)
    return list(results or ())


@meaning("scf.if")
def scf_if(spec: Spec) -> Kernel:
    return lambda m, condition: either(m, [taken := truth(m, condition), ~taken])


@meaning("scf.index_switch")
def index_switch(spec: Spec) -> Kernel:
    cases = spec.integers("cases")

    def run(m: Machine, selector: Lanes) -> list[Runtime]:
        value = signed(m.known(selector, "a condition"), 64)
        return either(m, [~np.isin(value, cases), *(value == case for case in cases)])

    return run


@meaning("scf.execute_region", "memref.alloca_scope")
def execute_region(spec: Spec) -> Kernel:
    spec.ignore("no_inline")
    if spec.name == "memref.alloca_scope":
        return lambda m: m.run_scope(m.op.regions[0])
    return lambda m: m.run(m.op.regions[0])


@meaning("scf.for")
def scf_for(spec: Spec) -> Kernel:
    return counted_loop(width_of(spec.operands[0]), spec.has("unsignedCmp"))


def counted_loop(width: int, unsigned: bool) -> Kernel:
    """The kernel of a counted loop.

    It takes the lower bound, upper bound and step, and then the values that the loop carries.
    """
    fills_dtype = width in (8, 16, 32, 64)

    def by_numpy(m: Machine, loop: Op, axis: LoopAxis, carried: Sequence[Runtime]) -> list[Runtime]:
        index, step, trips = axis
        carried = tuple(carried)
        for mask in each_trip(m, loop, trips):
            yielded = tuple(m.run_scope(loop.regions[0], [Lanes(index), *carried]))
            carried = yielded if mask is None else merge(mask, yielded, carried)
            index = index + step if fills_dtype else wrap(index + step, width)
        return list(carried)

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        loop, limits, carried = m.op, all_lanes(operands[:3]), operands[3:]
        if m.recorder:
            return m.recorder.loop(loop, limits, carried)
        return run_nest(m, loop, LoopAxis.of(m, limits, width, unsigned), carried, partial(by_numpy, m, loop))

    return run


@meaning("scf.while")
def scf_while(spec: Spec) -> Kernel:
    def run(m: Machine, *initial: Runtime) -> list[Runtime]:
        (before, after), mask = m.op.regions, m.running()
        carried, results = list(initial), None
        while True:
            with m.only(mask):
                m.step()
                condition, *forwarded = m.run(before, carried)
                results = tuple(forwarded) if results is None else merge(mask, tuple(forwarded), results)
                mask = m.running(truth(m, of_kind(Lanes, condition)))
            if not mask.any():
                return list(results)
            with m.only(mask):
                carried = m.run(after, forwarded)

    return run


@meaning("cf.br")
def branch(spec: Spec) -> Kernel:
    return lambda m, *operands: [Jump(_ALWAYS, operands)]


@meaning("cf.cond_br")
def conditional_branch(spec: Spec) -> Kernel:
    _, first, second = spec.segments()
    spec.ignore("branch_weights")
    return lambda m, *operands: [Jump(taken := truth(m, operands[0]), operands[first]), Jump(~taken, operands[second])]


@meaning("cf.switch")
def switch(spec: Spec) -> Kernel:
    _, default, rest = spec.segments()
    sizes = spec.integers("case_operand_segments")
    cases = spec.attr("case_values", Dense).bits if spec.get("case_values") else ()
    spec.ignore("branch_weights")

    def run(m: Machine, *operands: Runtime) -> list[Jump]:
        value = m.known(of_kind(Lanes, operands[0]), "a condition")
        passed = [operands[rest][sum(sizes[:i]) : sum(sizes[: i + 1])] for i in range(len(cases))]
        others = ~np.isin(value, np.array(cases, value.dtype))
        return [
            Jump(others, operands[default]),
            *(Jump(value == case, p) for case, p in zip(cases, passed, strict=True)),
        ]

    return run


@meaning("cf.assert")
def assertion(spec: Spec) -> Kernel:
    spec.ignore("msg")
    return lambda m, condition: m.abort_if(~truth(m, condition), "a failed assertion")
