"""What a function computes on one input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import Scalar, element_of
from mxfuzz.fuzz.judging.data import Datum, cut, datum, output_datum, require_within_limits
from mxfuzz.oracles.execute import Inputs, execute, signature
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.tensors import sizes_of
from mxfuzz.oracles.machine.values import DynamicTensor, Lanes, Unsupported
from mxfuzz.oracles.readings import Semantics


@dataclass(frozen=True)
class Evaluation:
    """The outcome of one run.

    With undefined behaviour there are no results. `trace` has each op's name and results, as they ran.
    """

    results: list[Datum]
    memory: list[Datum]
    undefined: str | None
    trace: list[tuple[str, list[Datum]]]

    def to_json(self) -> dict[str, Any]:
        return {
            "results": [item.to_json() for item in self.results],
            "memory": {item.name: item.to_json() for item in self.memory},
            "undefined_behavior": self.undefined,
            "trace": [{"op": op, "results": [item.to_json() for item in results]} for op, results in self.trace],
        }


def evaluate_once(
    source: Program, target: Program | None, inputs: Inputs, semantics: Semantics, traced: bool
) -> Evaluation:
    """Run the source by the reference, or the target by the simulator if there is one. Raises `Unsupported`."""
    require_within_limits(source)
    trace: list[tuple[str, list[Datum]]] = []

    def note(m: Machine, op: Op, operands: list[Any], results: list[Any]) -> list[Any]:
        exact = (cut(v.elements, sizes_of(v), 0) if isinstance(v, DynamicTensor) else v for v in results)
        pairs = zip(op.form.results, exact, strict=False)
        data = [datum(op.name, t, v, 0) for t, v in pairs if isinstance(v, Lanes) and isinstance(element_of(t), Scalar)]
        if data and m.running().any():
            trace.append((op.name, data))
        return results

    outcome = execute(
        target or source,
        inputs,
        Setup(semantics, target is None, observer=note if traced else None, compiles=False),
        source,
    )
    if outcome.machine.out_of_steps:
        raise Unsupported(outcome.reason(0))
    if outcome.undefined[0]:
        return Evaluation([], [], outcome.reason(0), trace)
    results = [output_datum(o, type_, 0) for o, type_ in zip(outcome.outputs, signature(source)[1], strict=False)]
    memory = [
        output_datum(output, None, 0)
        for output in outcome.outputs
        if output.name.startswith(("argument", "global", "printed"))
    ]
    return Evaluation(results, memory, None, trace)
