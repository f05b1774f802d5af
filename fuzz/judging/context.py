"""Judges a function that takes values from its context, or that is too large to run whole."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import MemRefType, Scalar, Type, element_of
from mxfuzz.fuzz.inputs import Sizes
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import INPUTS, Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.context import Explicit, make_explicit
from mxfuzz.oracles.execute import Inputs
from mxfuzz.oracles.machine.values import Array, Unsupported, dtype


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


def _fit(inputs: Inputs, program: Program) -> bool:
    def fits(bits: Array, type_: Type) -> bool:
        element, shape = element_of(type_), getattr(type_, "shape", ())
        if not isinstance(element, Scalar) or bits.dtype != dtype(element.width) or bits.ndim != len(shape) + 1:
            return False
        in_range = not bits.size or int(bits.max()) >> element.width == 0
        return in_range and all(size in (None, given) for size, given in zip(shape, bits.shape, strict=False))

    types = [argument.type for argument in program.body.args]
    return len(inputs) == len(types) and all(map(fits, inputs, types))


@dataclass(frozen=True)
class InContext(Lowered):
    """Holds the programs as they are written, and judges them with their context, if they need one."""

    inputs: int = INPUTS

    @staticmethod
    def of(lowered: Lowered, inputs: int = INPUTS) -> InContext:
        if isinstance(lowered, InContext):
            return lowered
        return InContext(lowered.source, lowered.target, lowered.semantics, lowered.baseline, inputs)

    @cached_property
    def rewritten(self) -> Lowered:
        """Raises `Unsupported`."""
        return with_context(Lowered(self.source, self.target, self.semantics, self.baseline))

    @property
    def needs_context(self) -> bool:
        """For a function that was compared."""
        return isinstance(self.rewritten, WithContext)

    def judge(self, inputs: Inputs | int, explains: bool = True) -> tuple[Result, Comparison | None]:
        """Given inputs are for the rewritten programs, which differ with the build. So a new sample follows them."""
        if not self.comparable:
            return super().judge(inputs, explains)
        try:
            rewritten = self.rewritten
            given = not isinstance(inputs, int) and _fit(inputs, rewritten.source)
            result, comparison = rewritten.judge(inputs, explains) if given else (None, None)
            if not result or result.verdict is not Verdict.DIVERGENT:
                sample = rewritten.sample(inputs if isinstance(inputs, int) else 0, self.inputs)
                result, comparison = rewritten.judge(sample, explains)
        except Unsupported as error:
            return Result.of_error(self.source.entry[-1], error), None
        if not isinstance(rewritten, WithContext):
            return result, comparison
        if comparison and result.verdict is Verdict.DIVERGENT and isinstance(self.baseline, Program):
            before = InContext(self.source, self.baseline, self.semantics, None, self.inputs)
            if before.judge(comparison.inputs, explains=False)[0].verdict is Verdict.DIVERGENT:
                return replace(result, verdict=Verdict.AGREES, readings=(), counterexample=None), None
        return rewritten.explained(result), comparison
