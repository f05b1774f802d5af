"""What a check concludes: results and their counterexamples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mxfuzz.compiler.interface import Flags
from mxfuzz.fuzz.judging.data import Datum, input_data, output_datum
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison, readings_of
from mxfuzz.oracles.execute import Outcome, signature
from mxfuzz.oracles.machine.values import Array, KernelBug, Unsupported, any_lane


@dataclass(frozen=True)
class Counterexample:
    """An input on which the target is wrong.

    `expected` and `actual` hold the results, then each memref argument that ends up different.
    """

    inputs: tuple[Datum, ...]
    expected: tuple[Datum, ...]
    actual: tuple[Datum, ...]
    # What the target did that is undefined. Its outputs are then shown as poison.
    undefined_behavior: str | None = None
    # What it takes besides the inputs, such as two arguments in one buffer. A native run does not show that.
    condition: str | None = None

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
        if comparison.expected.aborted[index]:
            return Counterexample(inputs, (), (), condition="the source aborts, and the target does not")
        condition = comparison.scenario.condition
        if wrong[-1]:
            poison = tuple(replace(item, lanes=("poison",) * len(item.lanes)) for item in expected)
            return Counterexample(inputs, expected, poison, comparison.actual.reason(index), condition)
        # Where only the target runs as a wave, the source's one result stands for every lane.
        pairs = zip(expected, actual := shown(comparison.actual), strict=True)
        if comparison.actual.machine.wave > 1:
            expected = tuple(replace(a, lanes=e.lanes * (len(a.lanes) // max(1, len(e.lanes)))) for e, a in pairs)
        return Counterexample(inputs, expected, actual, condition=condition)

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
            "condition": self.condition,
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
    # The trusted lowering that both programs went through, if the verdict rests on one.
    via: Flags = ()
    # Of the lanes that the source computes on the inputs tried, those that the target was really held to.
    lanes_compared: int = 0
    lanes_total: int = 0
    # For `inexact`: the worst error of an output, in units in the last place.
    worst_ulp: int | None = None
    # Whether the solver proved it, or found its counterexample. `inputs_tried` counts only the inputs that were run.
    by_solver: bool = False

    @property
    def label(self) -> str:
        """The function as MLIR spells it. A result may also be for a RUN line, a part of a file or a whole file."""
        return (
            self.function
            if self.function.startswith(("RUN line ", "the part at line ", "the file"))
            else f"@{self.function}"
        )

    @staticmethod
    def of(comparison: Comparison) -> Result:
        """The verdict on the comparison's inputs. Raises `Unsupported`."""
        expected, judgement, coverage = comparison.expected, comparison.judgement, comparison.coverage
        result = Result(comparison.source.entry[-1], Verdict.AGREES, inputs_tried=len(coverage.inputs))
        result = replace(
            result, lanes_compared=coverage.compared, lanes_total=coverage.total, lanes_left_out=judgement.left_out
        )
        if not comparison.explains and judgement.wrong.any():
            return replace(result, verdict=Verdict.DIVERGENT)
        if (index := judgement.worst()) is not None:
            readings, example = readings_of(judgement.explanations[index]), Counterexample.of(comparison, index)
            return replace(result, verdict=Verdict.DIVERGENT, readings=readings, counterexample=example)
        if not coverage.compared:
            reason = "no output is defined and bounded" if coverage.total else "it returns and writes nothing"
            return replace(
                result, verdict=Verdict.UNDEFINED, message=expected.reason(0) if expected.undefined.all() else reason
            )
        if judgement.left_out and (comparison.differs | ~coverage.inputs).all():
            return replace(result, verdict=Verdict.UNSUPPORTED, message="hardware behaviour that no source settles")
        return (
            result
            if judgement.inexact is None
            else replace(result, verdict=Verdict.INEXACT, worst_ulp=judgement.inexact)
        )

    @staticmethod
    def of_error(function: str, error: Unsupported) -> Result:
        return Result(
            function, Verdict.ERROR if isinstance(error, KernelBug) else Verdict.UNSUPPORTED, message=str(error)
        )

    @property
    def compared_share(self) -> float | None:
        """The share of the output lanes that were compared, or `None` where nothing was run."""
        return self.lanes_compared / max(1, self.lanes_total) if self.inputs_tried else None

    def noting(self, *notes: str) -> Result:
        """With more lines at the end of the message."""
        return replace(self, message="\n".join(filter(None, (self.message, *notes))))

    def counting(self, parts: Sequence[Result]) -> Result:
        """This verdict, with the counts of all the batches that led to it."""
        errors = [part.worst_ulp for part in parts if part.worst_ulp is not None and self.verdict is Verdict.INEXACT]
        counts = ("inputs_tried", "lanes_compared", "lanes_total", "lanes_left_out")
        totals: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in counts}
        return replace(self, worst_ulp=max(errors, default=None), **totals)

    def to_json(self) -> dict[str, Any]:
        return {
            "function": self.function,
            "verdict": self.verdict,
            "readings": list(self.readings),
            "inputs_tried": self.inputs_tried,
            "counterexample": self.counterexample and self.counterexample.to_json(),
            "message": self.message,
            "lanes_left_out": self.lanes_left_out,
            "lanes_compared": self.lanes_compared,
            "lanes_total": self.lanes_total,
            "compared_share": self.compared_share,
            "worst_ulp": self.worst_ulp,
            "by_solver": self.by_solver,
            "wrong_inputs": dict(self.wrong_inputs),
            "flags": list(self.flags),
            "via": list(self.via),
        }
