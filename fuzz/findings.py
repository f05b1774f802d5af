"""What a check concludes: results, counterexamples, and the cases that reproduce a cause."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any

from compiler.interface import Flags
from compiler.ir.ops import Program
from fuzz.data import Datum, input_data, output_datum
from fuzz.verdicts import Verdict
from oracles.compare import Comparison, readings_of
from oracles.execute import Outcome, signature
from oracles.readings import Semantics
from oracles.values import Array, any_lane

# In place of a class of input, for a failure that comes and goes.
SOME_RUNS = "some runs"


@dataclass(frozen=True)
class Counterexample:
    """`expected` and `actual` hold the results, then each memref argument that ends up different."""

    inputs: tuple[Datum, ...]
    expected: tuple[Datum, ...]
    actual: tuple[Datum, ...]
    # What the target did that is undefined. Its outputs are then shown as poison.
    undefined_behavior: str | None = None

    @staticmethod
    def of(comparison: Comparison, index: int) -> Counterexample:
        parameters, results = signature(comparison.source)
        wrong = [bool(any_lane(lanes)[index]) for lanes in comparison.mismatches]

        def shown(outcome: Outcome) -> tuple[Datum, ...]:
            return tuple(
                output_datum(output, None if output.in_memory else results[position], index)
                for position, output in enumerate(outcome.outputs)
                if wrong[position] or not output.in_memory
            )

        inputs, expected = input_data(comparison.inputs, parameters, index), shown(comparison.expected)
        if wrong[-1]:
            poison = tuple(replace(item, lanes=("poison",) * len(item.lanes)) for item in expected)
            return Counterexample(inputs, expected, poison, comparison.actual.reason(index))
        # Where only the target runs as a wave, the source's one result stands for every lane.
        pairs = zip(expected, actual := shown(comparison.actual), strict=True)
        expected = tuple(replace(a, lanes=e.lanes * (len(a.lanes) // max(1, len(e.lanes)))) for e, a in pairs)
        return Counterexample(inputs, expected, actual)

    def arrays(self) -> list[Array]:
        """The inputs, as a batch of one."""
        return [item.to_array() for item in self.inputs]

    def to_json(self) -> dict[str, Any]:
        return {
            "inputs": [item.to_json() for item in self.inputs],
            "expected": [item.to_json() for item in self.expected],
            "actual": [item.to_json() for item in self.actual],
            "input_types": [str(item.type) for item in self.inputs],
            "outputs": [item.name for item in self.expected],
            "output_types": [str(item.type) for item in self.expected],
            "undefined_behavior": self.undefined_behavior,
        }


@dataclass(frozen=True)
class Result:
    """The verdict on one function."""

    function: str
    verdict: Verdict
    # The alternatives that would explain a divergence. Empty for a plain bug.
    readings: tuple[str, ...] = ()
    inputs_tried: int = 0
    counterexample: Counterexample | None = None
    # The compiler's diagnostic, or what is unsupported or undefined.
    message: str = ""
    # Lanes that differ only under some candidates for unknown hardware behaviour.
    lanes_left_out: int = 0
    # After an enumeration: how many inputs are wrong, by class.
    wrong_inputs: Mapping[str, int] = field(default_factory=dict)
    flags: Flags = ()

    @staticmethod
    def of(comparison: Comparison) -> Result:
        """`agrees`, `divergent` or `undefined`. Raises `Unsupported`."""
        name, tried = comparison.source.entry[-1], len(comparison.checked)
        if comparison.expected.undefined.all():
            return Result(name, Verdict.UNDEFINED, inputs_tried=tried, message=comparison.expected.reason(0))
        judgement = comparison.judgement
        result = Result(name, Verdict.AGREES, inputs_tried=tried, lanes_left_out=judgement.left_out)
        if not comparison.explains and judgement.wrong.any():
            return replace(result, verdict=Verdict.DIVERGENT)
        if (index := judgement.worst()) is not None:
            readings, example = readings_of(judgement.explanations[index]), Counterexample.of(comparison, index)
            return replace(result, verdict=Verdict.DIVERGENT, readings=readings, counterexample=example)
        if not comparison.checked.any():
            return replace(result, verdict=Verdict.UNDEFINED, message="every result is poison or unspecified")
        if judgement.left_out and (comparison.differs | ~comparison.checked).all():
            return replace(result, verdict=Verdict.UNSUPPORTED, message="hardware behaviour that no source settles")
        return result

    def to_json(self) -> dict[str, Any]:
        return {
            "function": self.function,
            "verdict": self.verdict,
            "readings": list(self.readings),
            "inputs_tried": self.inputs_tried,
            "counterexample": self.counterexample and self.counterexample.to_json(),
            "message": self.message,
            "lanes_left_out": self.lanes_left_out,
            "wrong_inputs": dict(self.wrong_inputs),
            "flags": list(self.flags),
        }


@dataclass(frozen=True)
class Culprit:
    """The rewrite pattern that goes wrong first, or else its pass, with the ops and the circumstances that it takes.

    Its `verdict` is on what it leaves: later rewrites may turn invalid IR into a wrong program.
    """

    verdict: Verdict
    pattern: str
    ops: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Signature:
    """What makes two findings the same cause. It comes from the reduced case.

    With a `culprit`, that decides the id, and the other fields describe one of the ways in which the cause shows.
    """

    verdict: Verdict
    pass_name: str = field(compare=False)
    # The pass, or one that only folds where that shows the fault too: nearly every pass runs the folders.
    origin: str = ""
    # Distinct names, without constants and terminators.
    ops: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    readings: tuple[str, ...] = ()
    # How the result is wrong, or the compiler's message without its particulars.
    error: str = ""
    input_class: str = ""
    culprit: Culprit | None = field(default=None, compare=False)

    @cached_property
    def id(self) -> str:
        """Readable, and safe as a folder name."""
        cause = self.culprit or self
        name, key = (self.culprit.pattern, astuple(cause)[1:]) if self.culprit else (self.origin, astuple(self)[2:-1])
        words = [op.rpartition(".")[2] for op in cause.ops[:3] if "*" not in op] or [name]
        digest = hashlib.sha256(repr((cause.verdict.value, *key)).encode()).hexdigest()
        return f"{cause.verdict}-{re.sub(r'[^A-Za-z0-9_]+', '-', '-'.join(words))[:48]}-{digest[:8]}"

    @property
    def variant(self) -> str:
        """One id can show as invalid IR, and as a wrong program that later rewrites made of such IR."""
        return self.id if self.id.startswith(self.verdict) else f"{self.id} {self.verdict}"

    def is_worse_than(self, other: Signature) -> bool:
        return self.verdict is Verdict.DIVERGENT and other.verdict is not Verdict.DIVERGENT

    @property
    def title(self) -> str:
        """One line, such as `arith-expand: arith.truncf (f32, f4E2M1FN): wrong rounding on a tie`."""
        subject = ", ".join(self.ops) + (f" ({', '.join(self.types)})" if self.types else "")
        problem = f"contested, {' and '.join(self.readings)}" if self.readings else self.error
        if self.verdict is not Verdict.DIVERGENT:
            problem = f"{self.verdict}: {problem}" if problem else self.verdict
        return ": ".join(
            filter(None, [self.pass_name, subject, problem + (self.input_class and f" on {self.input_class}")])
        )


@dataclass(frozen=True)
class Known:
    """Why a case is accepted. The lists hold the major LLVM versions on which it was tried."""

    reason: str
    link: str | None = None
    wrong_on: tuple[int, ...] = ()
    right_on: tuple[int, ...] = ()


@dataclass(frozen=True)
class Resemblance:
    """A known case that is like a new one. It is a hint for whoever reads the finding, and decides nothing."""

    id: str
    reason: str

    def __str__(self) -> str:
        return f"{self.id}: {self.reason}"


@dataclass(frozen=True)
class Case:
    """A reduced program, and all that it takes to see it fail again."""

    signature: Signature
    program: Program
    flags: Flags
    semantics: Semantics
    compiler_version: str
    counterexample: Counterexample | None = None
    # What the compiler said of a crash, a timeout or invalid IR, also of IR that was invalid only midway.
    message: str = ""
    # What the compiler made of the program.
    lowered: Program | None = None
    confirmation: str = "simulated only"
    # A test that needs only stock LLVM tools, where the output runs on a CPU.
    lit_test: str | None = None
    known: Known | None = None
    # Whether to write the program in generic form, as its compiler does not read our custom syntax for it.
    generic: bool = False
    # The rewrite pattern that was blamed, if the compiler names one.
    pattern: str = ""

    @property
    def intermittent(self) -> bool:
        """Whether it failed only among other functions, so that a replay that passes shows nothing."""
        return self.signature.input_class == SOME_RUNS

    @property
    def ops(self) -> list[str]:
        return [op.name for op in self.program.function.walk() if op.name != "func.return"]
