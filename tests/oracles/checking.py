"""Checks one function against another, both written as a list of ops."""

from tests.oracles.dialects.evaluating import one_op, program

from mxfuzz.fuzz.checking.proof import Enumeration, prove
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.readings import Semantics


def judged(source, target, arguments, result=None, readings=(), count=1024):
    """`source` and `target` are ops separated by `;`, as for `one_op`, or whole functions."""
    texts = (text if "func.func" in text else one_op(text, arguments, result) for text in (source, target))
    lowered = Lowered(*map(program, texts), Semantics("cpu", tuple(readings)))
    found = lowered.judge(lowered.sample(0, count))[0]
    enumeration = Enumeration.of(lowered) if found.verdict != "unsupported" else None
    return prove(enumeration, found, None, None) if enumeration and enumeration.bits <= 16 else found
