"""Checks a gate's reduced cases against both builds, so that each regression and each fix is a real one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.campaign.causes import Causes, Failing
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.oracles.compare import PLAIN


def keeping(causes: Causes, keep: Callable[[Case], bool]) -> Causes:
    """`causes` without the cases that `keep` turns down, and without their hits."""
    cases = list(filter(keep, causes.cases))
    dropped = {case.signature.id for case in causes.cases} - {case.signature.id for case in cases}
    return replace(
        causes,
        cases=cases,
        hits=Counter({name: hits for name, hits in causes.hits.items() if name not in dropped}),
        reduced=[signature for signature in causes.reduced if signature.id not in dropped],
    )


def _compiled(case: Case, compiler: Compiler) -> Lowered:
    return Lowered(case.program, compiler.compile([case.program], case.flags)[0], case.semantics)


def is_right_by_luck(lowered: Lowered) -> bool:
    """Whether the output is plainly wrong on some inputs, and right only where the answer is one particular value.

    Such code computes nothing: it is right as a stopped clock is. Code that is faulty for a class of inputs, however
    large, still gets different answers right, and a regression on those counts.
    """
    result, comparison = lowered.judge(0)
    if result.verdict is not Verdict.DIVERGENT or not comparison or PLAIN not in comparison.judgement.explanations:
        return False
    right = comparison.checked & (comparison.judgement.explanations != PLAIN)
    answers = (output.value.bits for output in comparison.expected.outputs)
    answers = (np.broadcast_to(bits, (*bits.shape[:-1], len(right)))[..., right] for bits in answers)
    return all((bits == bits[..., :1]).all() for bits in answers)


def is_regression(case: Case, base: Compiler) -> bool:
    """Whether head's failure on a reduced program counts against it. It does if base cannot compile the program."""
    if not case.counterexample or not case.lowered or case.intermittent or case.in_context:
        return True
    before = _compiled(case, base)
    if isinstance(before.target, Failure):
        return True
    both = Lowered(case.program, case.lowered, case.semantics, before.target)
    verdicts = (both.judge(inputs)[0].verdict for inputs in (case.counterexample.arrays(), 0))
    return not both.as_before and Verdict.DIVERGENT in verdicts and not is_right_by_luck(before)


def miscompiled_instead(fix: Case, head: Compiler) -> Failing | None:
    """For a program that base failed to compile: head's output and its comparison, if that output is wrong."""
    if fix.counterexample or not isinstance((after := _compiled(fix, head)).target, Program):
        return None
    result, comparison = after.judge(0, explains=False)
    return (after, comparison) if result.verdict is Verdict.DIVERGENT else None
