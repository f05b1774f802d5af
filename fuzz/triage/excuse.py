"""Sets aside the lanes that ops already known to be faulty get wrong, so that they hide nothing else."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from compiler.ir.ops import Form, Op, Program
from fuzz.triage.studies import Fault, Studies, scalar_form
from oracles.compare import Comparison
from oracles.execute import Inputs
from oracles.machine import Machine
from oracles.values import ANYTHING, UNSPECIFIED, Lanes


def scalar_forms(programs: Iterable[Program]) -> list[Form]:
    return [scalar for program in programs for form in program.forms if (scalar := scalar_form(form))]


def excuse(comparison: Comparison, studies: Studies) -> tuple[Comparison, dict[Fault, Inputs]]:
    """The comparison with those lanes unspecified, and the faults that were met, each with operands that show it.

    Each faulty op is run compiled and alone, on the operands that the source really gives it.
    """
    studies.prefetch(scalar_forms([comparison.source]))
    scalars = {form: scalar for form in comparison.source.forms if (scalar := scalar_form(form))}
    faulty = {form: study for form, scalar in scalars.items() if (study := studies[scalar]).faulty}
    faults: dict[Fault, Inputs] = {}
    if not faulty:
        return comparison, faults
    noting = True

    def observe(m: Machine, op: Op, operands: list[Lanes], results: list[Any]) -> list[Any]:
        study = faulty.get(op.form)
        if study is None:
            return results
        shape = (*results[0].bits.shape[:-1], m.batch)
        alone = study.compare([np.broadcast_to(operand.bits, shape).ravel() for operand in operands])
        live = (m.running() & ~results[0].marked(ANYTHING)).ravel()
        if noting:
            faults.update(study.faults(alone, live) | faults)
        unsound = study.unsound(alone) & live
        m.undefined_if((unsound & alone.actual.undefined).reshape(shape), "a fault of one op")
        return [result.mark(unsound.reshape(shape), UNSPECIFIED) for result in results]

    excused = comparison.observed(observe)
    excused.expected  # noqa: B018 (the first run is the one under the readings in force)
    noting = False
    return excused, faults
