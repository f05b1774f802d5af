"""Gives a site to a case that was saved before cases had one."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from mxfuzz.compiler.interface import Failure, Rewrite
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.triage.blame import FOLDING_PASSES, Blame
from mxfuzz.fuzz.triage.case import Signature, Site
from mxfuzz.fuzz.triage.single_ops import only_scalar_op
from mxfuzz.fuzz.triage.sites import signature_of
from mxfuzz.fuzz.triage.symptoms import SOME_RUNS, Symptom


def upgraded(data: dict[str, Any], failing: FailingProgram, symptom: Symptom, target: Program | None) -> Signature:
    """The signature that triage gives the case today, worked out from what its `case.json` says was to blame."""
    fields, pattern = data["signature"], data.get("pattern", "")
    if symptom.input_class == SOME_RUNS:
        return Signature(Site(fields["pass"]), symptom, pass_name=fields["pass"])
    # A pattern with no name was written as "math.ceil to arith.addf, ...".
    root, unnamed, _ = (fields.get("culprit") or {}).get("pattern", "").partition(" to ")
    rewrite = Rewrite(0, pattern, root) if pattern or unnamed else None
    blame = Blame(rewrite, folds=fields["origin"] in FOLDING_PASSES and not only_scalar_op(failing.program))
    if symptom.verdict is Verdict.INVALID:
        symptom = Symptom.of_failure(Failure("invalid", data["message"]))
    elif not only_scalar_op(failing.program):
        symptom = replace(symptom, input_class="")
    frames = re.findall(r"^  under mlir::(\S+)$", data["message"], re.MULTILINE)
    return signature_of(failing, symptom, fields["pass"], blame, target, frames)
