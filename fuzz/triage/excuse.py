"""Sets aside the lanes that an op also gets wrong on its own, so that any other fault in the program shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from mxfuzz.compiler.ir.ops import Form, Op, Program
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.fuzz.triage.single_ops import SingleOpTests, only_op, same_bits, scalar_form
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, subset
from mxfuzz.oracles.floats.ranges import NEVER
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import ANYTHING, NAN_BITS, UNSPECIFIED, Array, Lanes


def scalar_forms(programs: Iterable[Program]) -> list[Form]:
    return [scalar for program in programs for form in program.forms if (scalar := scalar_form(form))]


def _with_either_nan(form: Form, inputs: Inputs, computed: list[Array]) -> Iterator[Inputs]:
    """A computed NaN may have either sign in the target. Only a format with one NaN of each sign is tried."""
    options = [
        [bits, np.where(lanes, bits ^ fmt.sign_mask, bits)]
        if isinstance(fmt, FloatType) and fmt.has_negative_zero and not fmt.inf_code and lanes.any()
        else [bits]
        for fmt, bits, lanes in zip(form.operands, inputs, computed, strict=True)
    ]
    return product(*options)


def excuse(comparison: Comparison, tests: SingleOpTests) -> tuple[Comparison, dict[Form, Inputs]]:
    """The comparison with those lanes unspecified, and for each scalar form the operands that it got wrong.

    Each faulty op is run compiled and alone, on the operands that the source really gives it.
    """
    tests.prefetch(scalar_forms([comparison.source]))
    scalars = {form: scalar for form in comparison.source.forms if (scalar := scalar_form(form))}
    faulty = {form: test for form, scalar in scalars.items() if (test := tests[scalar]).faulty}
    if not faulty:
        return comparison.observed(None), {}
    # The operands that went wrong in the first run, which is the one under the readings in force.
    met: dict[Form, list[Inputs]] = {}
    first_run = True
    # Where the program is that op on vectors, a lane is excused only if it has the bits that the scalar op gives.
    exact = (op := only_op(comparison.source)) and op.form is not scalars[op.form] and not comparison.baseline

    def observe(m: Machine, op: Op, operands: list[Lanes], results: list[Lanes]) -> list[Lanes]:
        test = faulty.get(op.form)
        if test is None:
            return results
        shape = (*results[0].bits.shape[:-1], m.batch)

        def flat(array: Array) -> Array:
            return (array if array.shape == shape else np.broadcast_to(array, shape)).ravel()

        inputs, expected = [flat(operand.bits) for operand in operands], [result.move(flat) for result in results]
        if not first_run:
            expected = [output.value for output in test.compare(inputs).expected.outputs]
        live = flat(m.running() & ~results[0].marked(ANYTHING))
        wrong, undefined = np.zeros((2, len(live)), bool)
        computed = [flat(operand.marked(NAN_BITS)) if operand.has(NAN_BITS) else NEVER for operand in operands]
        for given in _with_either_nan(test.form, inputs, computed):
            found, trapped = (lanes & live for lanes in test.wrong_on(given, expected))
            if first_run and found.any():
                met.setdefault(test.form, []).append(subset(given, found))
            wrong, undefined = wrong | found, undefined | trapped
        if exact and wrong.any():
            whole = replace(comparison, inputs=[operand.bits for operand in operands])
            for scalar, vector in zip(test.compare(inputs).actual.outputs, whole.actual.outputs, strict=False):
                wrong &= same_bits(scalar.value, vector.value.move(flat), scalar.element) | undefined
        m.undefined_if(undefined.reshape(shape), "a fault of one op")
        return [result.mark(wrong.reshape(shape), UNSPECIFIED) for result in results]

    excused = comparison.observed(observe)
    excused.expected  # noqa: B018 (this runs it)
    first_run = False
    return excused, {form: list(map(np.concatenate, zip(*parts, strict=True))) for form, parts in met.items()}
