"""Tells apart the faults of a loop pass. Such a pass has no patterns to blame, and goes wrong on a nest as a whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from mxfuzz.compiler.ir.attributes import AffineBinary, AffineExpr, Number, to_signed
from mxfuzz.compiler.ir.facts import Effect, record_of
from mxfuzz.compiler.ir.loops import LOOPS, counters_of, map_operands
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import MemRefType, VectorType
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Lanes, Runtime, Unsupported

_AFFINE_ACCESSES = frozenset({"affine.load", "affine.store", "affine.vector_load", "affine.vector_store"})


def nest_kind(ops: Sequence[Op]) -> str:
    """The op that stands for a loop program in its site: its first loop. Empty for any other program."""
    loops = (op.name for op in ops if op.name in LOOPS)
    return next(loops, "affine.store" if any(op.name in _AFFINE_ACCESSES for op in ops) else "")


def _parts(expr: AffineExpr) -> Iterator[AffineBinary]:
    if isinstance(expr, AffineBinary):
        yield from (expr, *_parts(expr.left), *_parts(expr.right))


def _ranges(failing: FailingProgram, loops: Sequence[Op]) -> tuple[bool, bool]:
    """Whether on the failing input a loop is reached and never runs, and whether an `scf` counter is negative."""
    counters = {counter for loop in loops if loop.name.startswith("scf.") for counter in counters_of(loop)}
    ran, negative = Counter[Op](), set[Value]()

    def note(m: Machine, op: Op, operands: list[Runtime], results: list[Runtime]) -> list[Runtime]:
        ran[op] += 1
        for value, seen in zip(op.operands, operands, strict=True):
            if value in counters and isinstance(seen, Lanes) and to_signed(int(seen.bits[0]), width_of(value.type)) < 0:
                negative.add(value)
        return results

    try:
        if failing.inputs is not None:
            execute(failing.program, failing.inputs, Setup(failing.semantics, observer=note))
    except Unsupported:
        return False, False
    working = (loop for loop in loops if loop.results or len(loop.regions[-1][0].ops) > 1)
    return any(ran[loop] and not ran[loop.regions[-1][0].ops[-1]] for loop in working), bool(negative)


def has_long_step(failing: FailingProgram, ops: Sequence[Op]) -> bool:
    """Whether a counted loop has another step than 1, on the failing input."""
    for loop in (op for op in ops if op.name in ("affine.for", "scf.for", "scf.parallel")):
        if isinstance(step := loop.attrs.get("step"), Number):
            steps = [step.bits]
        else:
            axes = len(counters_of(loop))
            seen = (failing.seen.get(value) for value in loop.operands[2 * axes : 3 * axes])
            steps = [int(value.bits[0]) for value in seen if isinstance(value, Lanes)]
        if any(step != 1 for step in steps):
            return True
    return False


def nest_classes(failing: FailingProgram, ops: Sequence[Op]) -> list[str]:
    """What is unusual in a loop program, the most telling first. Reduction removes what the fault does not need."""
    if not nest_kind(ops):
        return []
    loops, names = [op for op in ops if op.name in LOOPS], {op.name for op in ops}
    parts = [part for op in ops for _, map_, _ in map_operands(op) for expr in map_.results for part in _parts(expr)]
    makers = [op for op in ops if any(isinstance(type_, MemRefType) for type_ in op.form.results)]
    is_empty, is_negative = _ranges(failing, loops)
    limits = [map_ for loop in loops for _, map_, _ in map_operands(loop)]
    classes = {
        "a call": "func.call" in names,
        "an alias": any(record_of(op).effects is not Effect.ALLOCATE for op in makers),
        "unsigned bounds": any("unsignedCmp" in loop.attrs for loop in loops),
        "an empty range": is_empty,
        "a vector access": any(isinstance(t, VectorType) for op in ops for t in (*op.form.operands, *op.form.results)),
        "a branch": bool(names & {"affine.if", "scf.if"}),
        "a carried value": any(loop.results for loop in loops),
        "a semi-affine map": any(part.operator != "+" and not isinstance(part.right, int) for part in parts),
        "a negative counter": is_negative,
        "a divided subscript": any(part.operator not in "+*" for part in parts),
        "a local buffer": bool(makers),
        "a variable bound": any(map_.dims or map_.symbols for map_ in limits),
        "a strided subscript": any(part.operator == "*" and part.right != -1 for part in parts),
    }
    return [name for name, holds in classes.items() if holds]
