"""Judges a function that takes values from its context, or that is too large to run whole."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import MemRefType
from mxfuzz.fuzz.inputs import Sizes
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import INPUTS, Lowered
from mxfuzz.oracles.context import Explicit, make_explicit
from mxfuzz.oracles.machine.values import Array


@dataclass(frozen=True)
class WithContext(Lowered):
    """Its programs are those that `oracles.context` rewrote, so they cannot be compiled again or reduced."""

    explicit: Explicit = field(kw_only=True)

    @property
    def unchanged(self) -> bool:
        """The passes changed the function, even if the rewritten programs are the same."""
        return False

    @property
    def repeats(self) -> bool:
        return self.explicit.sampling is not None or any("repeated" in line for line in self.explicit.legend)

    def sample(self, seed: int, count: int = INPUTS, sizes: Sizes | None = None) -> list[Array]:
        sampling = self.explicit.sampling
        return super().sample(seed, min(count, sampling.inputs_a_batch) if sampling else count, sizes)

    def explained(self, result: Result) -> Result:
        """Say what the new arguments of a counterexample are, and count the elements that were not computed."""
        if (sampling := self.explicit.sampling) and result.verdict.compared:
            result = result.noting(
                f"too large to run whole: {sampling.elements} elements of each output, on each input"
            )
            result = replace(result, lanes_total=result.lanes_total * sampling.thinning)
        return result.noting(*self.explicit.legend) if result.counterexample else result


def with_context(lowered: Lowered) -> Lowered:
    """`lowered` itself if it can be compared as it is. Raises `Unsupported`."""
    if not lowered.comparable:
        return lowered
    assert isinstance(lowered.target, Program)
    if not (explicit := make_explicit(lowered.source, lowered.target)):
        return lowered
    semantics = lowered.semantics
    if not any(isinstance(argument.type, MemRefType) for argument in lowered.source.body.args):
        # The new buffers never overlap, so those scenarios need not be run.
        semantics = semantics.under(["aliasing=none"])
    return WithContext(explicit.source, explicit.target, semantics, explicit=explicit)
