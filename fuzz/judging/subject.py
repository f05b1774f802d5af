"""The compiler and pipeline under test, and what they make of one program."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from mxfuzz.compiler.interface import Compiler, Failure, Flags
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.pipelines.permissions import frees_every_buffer, permissions
from mxfuzz.compiler.pipelines.scripts import passes_of_script
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.inputs import Sizes, make_inputs
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.context import make_explicit
from mxfuzz.oracles.execute import Inputs, affordable_inputs, execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Unsupported
from mxfuzz.oracles.readings import Semantics

INPUTS, _FEW_INPUTS = 1024, 64
# Reductions compile the same small programs again and again.
_CACHED_PROGRAMS = 400


@dataclass(frozen=True)
class Lowered:
    """A program and its compiled form. In a gate, `baseline` is what the base build made of the source."""

    source: Program
    target: Program | Failure
    semantics: Semantics
    baseline: Program | Failure | None = None

    @cached_property
    def unchanged(self) -> bool:
        return isinstance(self.target, Program) and same_ir(self.source.module, self.target.module)

    @cached_property
    def as_before(self) -> bool:
        """Whether base printed the same IR, or failed too. A crash where base only rejected the program is new."""
        if isinstance(self.target, Program):
            return isinstance(self.baseline, Program) and same_ir(self.target.module, self.baseline.module)
        return isinstance(self.baseline, Failure) and (
            self.baseline.kind != "rejected" or self.target.kind == "rejected"
        )

    @property
    def failure(self) -> Failure | None:
        """A crash, a timeout or invalid IR, unless base has one too."""
        if isinstance(self.target, Failure) and self.target.kind != "rejected" and not self.as_before:
            return self.target
        return None

    @property
    def comparable(self) -> bool:
        """Whether running it could show a fault. Where base failed to compile, judge it without its baseline."""
        compiled = isinstance(self.target, Program) and not isinstance(self.baseline, Failure)
        return compiled and not self.unchanged and not self.as_before

    @cached_property
    def is_invalid_by_its_source(self) -> bool:
        """Whether the IR is invalid, but the source undefined on every input, as where its sizes do not fit together.

        A pass that only makes such sizes static is not at fault.
        """
        if not self.failure or self.failure.kind != "invalid":
            return False
        try:
            explicit = make_explicit(self.source, self.source)
            source = explicit.source if explicit else self.source
            inputs = make_inputs(source, 0, min(_FEW_INPUTS, affordable_inputs(source, source)))
            return bool(execute(source, inputs, Setup(self.semantics)).undefined.all())
        except Unsupported:
            return False

    def sample(self, seed: int, count: int = INPUTS, sizes: Sizes | None = None) -> list[Array]:
        """Inputs aimed at both programs; fewer where the values are large. Raises `Unsupported`."""
        target = self.target if isinstance(self.target, Program) else self.source
        return make_inputs(self.source, seed, min(count, affordable_inputs(self.source, target)), target, sizes)

    def compare(self, inputs: Inputs) -> Comparison:
        assert isinstance(self.target, Program) and not isinstance(self.baseline, Failure)
        return Comparison(self.source, self.target, inputs, self.semantics, self.baseline)

    def judge(self, inputs: Inputs | int, explains: bool = True) -> tuple[Result, Comparison | None]:
        """The verdict on these inputs, or on a sample with this seed. With `explains`, its readings and an example."""
        name = self.source.entry[-1]
        if isinstance(self.target, Failure):
            return Result(name, Verdict(self.target.kind), message=self.target.message), None
        if self.unchanged:
            return Result(name, Verdict.UNCHANGED), None
        try:
            comparison = self.compare(self.sample(inputs) if isinstance(inputs, int) else inputs)
            comparison = replace(comparison, explains=explains)
            return Result.of(comparison), comparison
        except Unsupported as error:
            return Result.of_error(name, error), None


# By the flags and the text of the program.
RecentOutputs: TypeAlias = "OrderedDict[tuple[Flags, str], Lowered]"


@dataclass(frozen=True)
class Subject:
    """A compiler with the passes to test. With `base`, only what that build gets right counts against `compiler`.

    Subjects with the same compilers may share their `outputs`.
    """

    compiler: Compiler
    pipeline: Pipeline
    semantics: Semantics
    base: Compiler | None = None
    outputs: RecentOutputs = field(default_factory=OrderedDict, repr=False)

    @property
    def flags(self) -> Flags:
        return self.pipeline.flags

    def with_flags(self, flags: Flags) -> Subject:
        semantics = self.semantics
        if semantics.permitted["deallocation"] and not frees_every_buffer(flags):
            # The passes before the deallocation are not to blame for a leak.
            kept = (reading for reading in semantics.readings if not reading.startswith("deallocation="))
            semantics = replace(semantics, readings=tuple(kept))
        return replace(self, pipeline=replace(self.pipeline, flags=flags), semantics=semantics)

    def _semantics_for(self, program: Program) -> Semantics:
        """With what the passes that its script runs permit."""
        if not (in_script := passes_of_script(program)):
            return self.semantics
        declared = Semantics(self.semantics.target, permissions(self.flags, in_script))
        return declared.under(self.semantics.readings)

    def lower(self, programs: Sequence[Program]) -> list[Lowered]:
        if not programs:
            return []
        targets = self.compiler.compile(programs, self.flags)
        baselines = self.base.compile(programs, self.flags) if self.base else [None] * len(programs)
        return [Lowered(s, t, self._semantics_for(s), b) for s, t, b in zip(programs, targets, baselines, strict=True)]

    def compile_cached(self, programs: Sequence[Program]) -> list[Lowered]:
        """Like `lower`, but reuses the outputs of recent calls."""
        keys = [(self.flags, print_generic(program.module)) for program in programs]
        missing = {key: program for key, program in zip(keys, programs, strict=True) if key not in self.outputs}
        self.outputs.update(zip(missing, self.lower(list(missing.values())), strict=True))
        found = [
            replace(self.outputs[key], source=program, semantics=self._semantics_for(program))
            for key, program in zip(keys, programs, strict=True)
        ]
        for key in keys:
            self.outputs.move_to_end(key)
        while len(self.outputs) > _CACHED_PROGRAMS:
            self.outputs.popitem(last=False)
        return found
