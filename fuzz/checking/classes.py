"""Sorts the wrong inputs of a sweep into classes. A function of one scalar op has finer classes than any other."""

from __future__ import annotations

import numpy as np

from mxfuzz.fuzz.triage.single_ops import scalar_form
from mxfuzz.fuzz.triage.symptoms import NEW_POISON, UNDEFINED, WRONG_VALUE, lane_codes, plain_symptom
from mxfuzz.oracles.compare import PLAIN, Comparison, readings_of
from mxfuzz.oracles.machine.values import POISON, Array
from mxfuzz.oracles.refinement import by_input
from mxfuzz.oracles.trial import Trial

# The classes of a plain bug, which go on with the lane codes of a single op.
_COARSE = ("no abort", UNDEFINED, NEW_POISON, WRONG_VALUE)


def class_codes(run: Comparison | Trial, explanations: Array) -> Array:
    """For each input, its explanation, and for a plain bug a number past `PLAIN`. This can be traced."""
    plain, (op, *others) = explanations == PLAIN, run.source.body.ops
    if not plain.any():
        return explanations
    if len(others) == 1 and scalar_form(op.form) is op.form and list(op.operands) == run.source.body.args:
        kinds = lane_codes(op.form, run) + len(_COARSE)
    else:
        pairs = zip(run.mismatches, run.actual.outputs, strict=False)
        poison = by_input([wrong & output.value.marked(POISON) for wrong, output in pairs])
        kinds = np.where(run.actual.undefined, 1, np.where(poison, 2, 3))
    codes: Array = explanations + kinds.astype(np.uint32) * (plain & ~run.expected.aborted)
    return codes


def class_name(code: int) -> str:
    if code < PLAIN:
        return f"contested, {' and '.join(readings_of(code))}"
    if code - PLAIN < len(_COARSE):
        return _COARSE[code - PLAIN]
    symptom = plain_symptom(code - PLAIN - len(_COARSE))
    return symptom.error + (symptom.input_class and f" on {symptom.input_class}")


def count_codes(codes: Array) -> dict[int, int]:
    """How often each code but 0 occurs. Neighbouring inputs mostly share theirs, so this counts runs."""
    starts = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    bounds = np.concatenate([[0], starts, [len(codes)]])
    kinds, which = np.unique(codes[bounds[:-1]], return_inverse=True)
    counts = np.bincount(which, np.diff(bounds))
    return {int(kind): int(count) for kind, count in zip(kinds, counts, strict=True) if kind}
