"""How a result is wrong, and on what class of input."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.facts import Role, record_of, roles_of
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import FloatType, Scalar, element_of
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison, readings_of
from mxfuzz.oracles.floats.codec import Mode, decode, encode, is_nan, is_subnormal
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, any_lane
from mxfuzz.oracles.readings import READINGS
from mxfuzz.oracles.trial import Trial

UNDEFINED, NEW_POISON, WRONG_VALUE = "new undefined behaviour", "new poison", "wrong value"
# In both lists, a lane gets the first entry that holds for it.
VALUE_ERRORS = ("needless NaN", "wrong sign", "wrong rounding", WRONG_VALUE)
ERRORS = (UNDEFINED, NEW_POISON, *VALUE_ERRORS)
CLASSES = ("NaN", "infinity", "overflow", "a tie", "zero", "a subnormal", "an integer limit", "")
# In place of a class of input, for a failure that comes and goes.
SOME_RUNS = "some runs"
# An op that has one error on several of these classes of input has one fault, named for the first of them.
_EDGES = ("a subnormal", "zero", "overflow", "infinity")
# One oversight gives these from every pattern of a pass: a type that none expects, or a region that holds one op.
OF_A_PASS = re.compile(r"has a wrong type|^'vector\.mask' op")
_FLUSH = "subnormals=flush"


def without_lists(complaint: str) -> str:
    """A verifier's complaint in which a list of numbers, such as a shape, has no length."""
    return re.sub(r"\[[-_, ]+\]", "[_]", complaint)


@dataclass(frozen=True, order=True)
class Symptom:
    verdict: Verdict = Verdict.DIVERGENT
    readings: tuple[str, ...] = ()
    error: str = ""
    input_class: str = ""

    def __str__(self) -> str:
        problem = f"contested, {' and '.join(self.readings)}" if self.readings else self.error
        if self.verdict is not Verdict.DIVERGENT:
            problem = f"{self.verdict}: {problem}" if problem else self.verdict
        return problem + (self.input_class and f" on {self.input_class}")

    @staticmethod
    def of_failure(failure: Failure) -> Symptom:
        """Invalid IR is told apart by the verifier's complaint, without its types and numbers."""
        if failure.kind != "invalid":
            return Symptom(Verdict(failure.kind))
        complaint = re.sub(r" op (operand|result) .*", " op has a wrong type", failure.message.partition("\n")[0])
        complaint = re.sub(r", but got.*| must be .*| \('.*?'\)", "", complaint)
        complaint = re.sub(r"'(?![a-z_]+\.[a-z_.0-9]+' op)[^']*'(?= |$)|#?\b\d+\b|@\S+", "_", complaint)
        # These come from a trait, or from the conversion of a type, and so from whichever op happens to be there.
        complaint = re.sub(r"'\S+' op (?=requires the same)", "an op ", complaint)
        complaint = re.sub(r"'llvm\.\S+' op (?=has a wrong type)", "an llvm op ", complaint)
        return Symptom(Verdict.INVALID, error=without_lists(complaint.removeprefix("error: "))[:120])

    @staticmethod
    def of_input(comparison: Comparison, index: int) -> Symptom:
        """The symptom of one input of a program of any size. It has only a coarse kind of error."""
        if readings := readings_of(comparison.judgement.explanations[index]):
            return Symptom(readings=readings)
        if comparison.actual.undefined[index]:
            return Symptom(error=UNDEFINED)
        pairs = zip(comparison.mismatches, comparison.actual.outputs, strict=False)
        poison = any(any_lane(wrong & output.value.marked(POISON))[index] for wrong, output in pairs)
        return Symptom(error=NEW_POISON if poison else WRONG_VALUE)

    def is_of(self, failure: Failure | None) -> bool:
        return failure is not None and Symptom.of_failure(failure) == self

    def within(self, others: Collection[Symptom]) -> Symptom:
        """The broadest symptom of the same op that covers this one."""
        if self.readings:
            return self._reading_within(others)
        broader = [replace(self, input_class=name) for name in ("", *(_EDGES if self.input_class in _EDGES else ()))]
        if self.error == "wrong rounding" or (self.error == "wrong sign" and not self.input_class):
            broader.insert(0, Symptom(error=WRONG_VALUE))
        return next((symptom for symptom in broader if symptom in others), self)

    def _reading_within(self, others: Collection[Symptom]) -> Symptom:
        """Drop the readings that fit only by chance.

        An op follows one answer to each question. Any wrong zero for a subnormal looks like flushing. Where a scale
        should not have been cut at all, it does not matter how it was cut.
        """
        rivals = [
            other for other in others if _FLUSH not in other.readings and other.error not in (UNDEFINED, NEW_POISON)
        ]
        if self.readings == ("e8m0-rounding=exponent",) and _EXPONENT in others:
            return _EXPONENT
        if self.readings == (_FLUSH,) and rivals:
            return min(rivals, key=lambda rival: (rival.input_class, rival))
        names = [reading.partition("=")[0] for reading in self.readings]
        singles = (Symptom(readings=(f"{name}={value}",)) for name in names for value in READINGS[name].answers)
        unflushed = Symptom(readings=tuple(reading for reading in self.readings if reading != _FLUSH) or self.readings)
        return next((symptom for symptom in singles if symptom in others), unflushed)


_EXPONENT = Symptom(readings=("scale=exponent",))


def _first(conditions: Sequence[Array], count: int) -> Array:
    first = np.full(count, len(conditions), np.uint8)
    for position, condition in reversed(list(enumerate(conditions))):
        first = np.where(condition, np.uint8(position), first)
    return first


def _errors(expected: Lanes, actual: Lanes, element: Scalar, undefined: Array) -> Array:
    nan = sign = near = np.zeros(1, bool)
    if isinstance(element, FloatType):
        want, got = ((value.bits & element.magnitude_mask).astype(np.int64) for value in (expected, actual))
        near = (np.abs(want - got) <= 1) & (np.maximum(want, got) <= (element.inf_code or element.max_code))
        # NaN is the step after the largest value in a format with no Inf, and one with no -0 has no sign to lose.
        nan = is_nan(actual.bits, element)
        stepped = nan & (want == element.max_code) & (element.inf_code is None)
        near, nan = near & ~nan & ~is_nan(expected.bits, element) | stepped, nan & ~stepped
        signed = ~is_nan(actual.bits, element) & (element.has_negative_zero | (np.minimum(want, got) > 0))
        sign = near & signed & ((expected.bits ^ actual.bits) & element.sign_mask != 0)
    return _first([undefined, actual.marked(POISON), nan, sign, near], len(undefined))


def _classes(form: Form, operands: Sequence[Array], expected: Array, count: int) -> Array:
    nan, infinite, overflow, tie, zero, subnormal, limit = np.zeros((7, count), bool)
    values = []
    for bits, element in zip(operands, map(element_of, form.operands), strict=True):
        if isinstance(element, FloatType):
            values.append(decode(bits, element))
            nan |= np.isnan(values[-1])
            infinite |= np.isinf(values[-1])
            zero |= values[-1] == 0
            subnormal |= is_subnormal(bits, element) | ((bits == 0) & (not element.has_zero))
        elif isinstance(element, Scalar) and element.width > 1:
            half = 1 << (element.width - 1)
            limit |= (bits == half) | (bits == half - 1)
    if isinstance(result := element_of(form.results[0]), FloatType):
        overflow |= (expected & result.magnitude_mask) > result.max_code
        subnormal |= (expected & result.magnitude_mask) < result.has_zero << result.mantissa_bits
        if record_of(form).cast and values:
            with np.errstate(all="ignore"):
                exact = values[0]
                if len(values) > 1:
                    exact = exact * (1 / values[1] if Role.SCALED in roles_of(form) else values[1])
                above, below = (encode(x, result, Mode.to_nearest_away) for x in (exact, np.nextafter(exact, 0)))
            overflow |= encode(exact, result, Mode.toward_zero).overflow | above.overflow
            tie |= (above.bits != below.bits) & (exact != 0) & (result.width < 64)
    return _first([nan, infinite, overflow, tie, zero, subnormal, limit], count)


def lane_codes(form: Form, comparison: Comparison | Trial, chosen: Array | slice = slice(None)) -> Array:
    """For one scalar op, a number for each chosen input that `plain_symptom` spells out where the input is wrong."""
    expected, undefined = comparison.expected.outputs, comparison.actual.undefined
    position = next((i for i, wrong in enumerate(comparison.mismatches[:-1]) if wrong.any()), 0)
    outputs = expected[0], expected[position], (comparison.actual.outputs or expected)[position]
    first, want, got = (o.value.move(lambda a: np.broadcast_to(a, undefined.shape)[chosen]) for o in outputs)
    errors = _errors(want, got, expected[position].element, undefined[chosen])
    classes = _classes(form, [bits[chosen] for bits in comparison.inputs], first.bits, len(errors))
    # Which way a tie goes has nothing to do with its sign.
    ties = (classes == CLASSES.index("a tie")) & (errors == ERRORS.index("wrong sign"))
    codes: Array = errors.astype(np.int32) * len(CLASSES) + np.where(ties, CLASSES.index("a subnormal"), classes)
    return codes


def plain_symptom(code: int) -> Symptom:
    error, input_class = divmod(code, len(CLASSES))
    return Symptom(error=ERRORS[error], input_class=CLASSES[input_class])
