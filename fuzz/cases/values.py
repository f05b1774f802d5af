"""A counterexample in words, numbers and bits."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from mxfuzz.compiler.external.iree_compile import TOOL, flags_for
from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.fuzz.cases.versions import is_builtin
from mxfuzz.fuzz.judging.data import Datum, Lane, number_text
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.oracles.readings import describe

# Lanes shown of one value.
_LANES = 16


class Row(NamedTuple):
    label: str
    type: str
    numbers: str
    bits: str


def _window(count: int, focus: int) -> range:
    start = max(0, min(focus - _LANES // 2, count - _LANES))
    return range(start, min(count, start + _LANES))


def _bits(lane: Lane, width: int) -> str:
    return f"0x{lane:0{-(-width // 4)}x}" if isinstance(lane, int) else lane


def row(label: str, item: Datum, focus: int = 0) -> Row:
    """A long value is cut to the lanes around `focus`."""
    window = _window(len(item.lanes), focus)

    def listed(texts: list[str]) -> str:
        before = [f"... {window.start} more"] if window.start else []
        after = ["..."] if window.stop < len(item.lanes) else []
        return texts[0] if item.type is item.element else f"[{', '.join([*before, *texts, *after])}]"

    lanes = [item.lanes[index] for index in window]
    numbers = [number_text(lane, item.element) for lane in lanes]
    bits = [_bits(lane, item.element.width) for lane in lanes]
    return Row(label, str(item.type), listed(numbers), listed(bits))


def first_difference(expected: Datum, actual: Datum) -> int | None:
    """The first lane that looks wrong, of those that both have."""
    pairs = enumerate(zip(expected.lanes, actual.lanes, strict=False))
    texts = (
        (i, number_text(e, expected.element), number_text(a, actual.element))
        for i, (e, a) in pairs
        if isinstance(e, int)
    )
    return next((index for index, want, got in texts if want != got), None)


def rows(example: Counterexample) -> list[Row]:
    """The inputs, then expected and actual for each output that differs."""
    found = [row(item.name, item) for item in example.inputs]
    for expected, actual in zip(example.expected, example.actual, strict=True):
        lane = first_difference(expected, actual)
        if lane is None and expected.type != actual.type:
            lane = min(len(expected.lanes), len(actual.lanes))
        if lane is not None:
            name = "" if len(example.expected) == 1 and expected.name == "result 0" else f" {expected.name}"
            found += [row(f"expected{name}", expected, lane), row(f"actual{name}", actual, lane)]
    return found


def notes(example: Counterexample | None, readings: tuple[str, ...]) -> list[str]:
    found = [f"Contested ({reading}): {describe(reading)}." for reading in readings]
    if example and example.condition:
        found.append(f"Here {example.condition}.")
    if example and example.undefined_behavior:
        found.append(f"Only the compiled function has undefined behaviour: {example.undefined_behavior}.")
    return found


def differing_op(case: Case) -> str | None:
    """Where source and target first differ. Reduction cuts a function off at that op, so it is the last."""
    ops = [op.name for op in case.program.body.ops[:-1] if not record_of(op).literal]
    return ops[-1] if ops and case.counterexample and case.tool != TOOL else None


def source_text(case: Case) -> str:
    return case.printed or print_custom(case.program.module)


def command(case: Case) -> str:
    if is_builtin(case.compiler_version):
        return shlex.join(["mxfuzz", "opt", "repro.mlir", "--", *case.flags])
    return shlex.join([case.tool, "repro.mlir", *tool_flags(case)])


def tool_flags(case: Case) -> Flags:
    """With those that choose the target of a whole kernel."""
    return flags_for(case.semantics.target, case.flags) if case.tool == TOOL else case.flags
