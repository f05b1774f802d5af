"""The verdict on each function of a user's file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from mxfuzz.compiler.interface import Compiler, Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import require_safe, with_explicit_switches
from mxfuzz.compiler.pipelines.litfile import RunLine, Unfollowed, run_lines
from mxfuzz.compiler.pipelines.scripts import without_preloading
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.cases.confirm import CONTRADICTED, confirm
from mxfuzz.fuzz.checking.proof import MOST_BITS, Enumeration, Progress, prove
from mxfuzz.fuzz.checking.sampling import judge_samples
from mxfuzz.fuzz.checking.solving import SECONDS, settle
from mxfuzz.fuzz.checking.sources import (
    LoweredFile,
    MadePublic,
    programs_in,
    read_as_run_line,
    read_modules,
    read_programs,
)
from mxfuzz.fuzz.checking.via import has_unknown_ops, through
from mxfuzz.fuzz.common.files import read_bytes
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.generators.scripts import prepared
from mxfuzz.fuzz.judging.context import InContext, WithContext, with_context
from mxfuzz.fuzz.judging.data import parse_inputs, require_within_limits
from mxfuzz.fuzz.judging.results import Counterexample, Result
from mxfuzz.fuzz.judging.selection import pipeline_of, semantics_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.triage import Triage
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.compiled.solver import require_installed
from mxfuzz.oracles.machine.values import Unsupported


class NoPasses(InputError):
    """Neither the user nor the file names a pass."""


@dataclass
class Checker:
    """With `reduce`, `cases` gains the reduced cause of each failure."""

    compiler: Compiler
    target: str | None = None
    readings: Sequence[str] = ()
    inputs: Sequence[str] = ()
    function: str | None = None
    exhaustive: bool = False
    prove: bool = False
    # The solver's CPU time for one function, if not the default.
    prove_seconds: float | None = None
    reduce: bool = False
    workers: Workers | None = None
    progress: Progress | None = None
    # A lowering that gives unknown ops their meaning.
    via: Flags = ()
    cases: list[Case] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.prove and self.inputs:
            raise InputError("--prove is about all inputs, so it cannot be given with --input")
        if self.prove_seconds is not None and not (self.prove and self.prove_seconds > 0):
            raise InputError("--prove-time needs --prove, and a time above zero")
        if self.prove:
            require_installed()

    def run_line_pipelines(self, path: Path) -> tuple[list[tuple[RunLine, Pipeline]], list[Unfollowed]]:
        """The pipelines of the file's RUN lines, and the lines that cannot be checked.

        The file may come from a stranger, so a line may only name the flags that a saved case may, and scripts
        in the file's folder.
        """
        found = run_lines(read_bytes(path).decode(errors="replace"), path.name, Path(self.compiler.name).name)
        if not found:
            raise NoPasses(f"{path}: no passes to check: give them after --, with --pipeline, or in a RUN line")
        pipelines, refused = [], []
        for run in found:
            if isinstance(run, RunLine):
                try:
                    flags = with_explicit_switches(run.flags, self.compiler.features)
                    require_safe(without_preloading(flags), self.compiler.features)
                    pipelines.append((run, pipeline_of(flags, self.compiler, path)))
                except InputError as error:
                    refused.append(Unfollowed(run.line, str(error)))
        if len(refused) == len(found):
            raise InputError(f"{path}:{refused[0].line}: RUN line: {refused[0].reason}")
        unfollowed = [*refused, *(run for run in found if isinstance(run, Unfollowed))]
        return pipelines, sorted(unfollowed, key=lambda run: run.line)

    def check_file(self, path: Path, pipelines: Sequence[Pipeline] = ()) -> list[Result]:
        """Check each function through each pipeline. Without pipelines, use those of the file's RUN lines."""
        if pipelines:
            programs = read_programs(path, self.compiler, self.function)
            return [result for pipeline in pipelines for result in self.check_programs(programs, pipeline)]
        try:
            runs, unfollowed = self.run_line_pipelines(path)
        except InputError:
            read_programs(path, self.compiler)  # A file that is not MLIR is the more useful complaint.
            raise
        results = [
            Result(f"RUN line {run.line}", Verdict.UNSUPPORTED, message=f"not followed: {run.reason}")
            for run in unfollowed
        ]
        markers = dict.fromkeys(run.marker for run, _ in runs)
        by_marker = {marker: read_as_run_line(path, self.compiler, marker, self.function) for marker in markers}
        for run, pipeline in runs:
            results += self.check_programs(by_marker[run.marker], pipeline)
        return results

    def check_programs(self, programs: Sequence[Program | Result], pipeline: Pipeline) -> Iterator[Result]:
        subject = Subject(self.compiler, pipeline, semantics_of(pipeline, self.target, self.readings))
        triage = Triage(replace(subject, compiler=self.compiler.with_short_timeout()))

        def lower(sources: Iterable[Program]) -> Iterator[Lowered]:
            return iter(subject.lower([prepared(s, pipeline, Random(0), self.compiler.features) for s in sources]))

        lowered = lower(item for item in programs if isinstance(item, Program))
        as_written = lower(item.as_written for item in programs if isinstance(item, MadePublic))
        for item in programs:
            if isinstance(item, MadePublic):
                result = self._check_private(next(as_written), next(lowered), triage)
            else:
                result = item if isinstance(item, Result) else self._check(next(lowered), triage)
            yield replace(result, flags=pipeline.flags)

    def _check_private(self, as_written: Lowered, public: Lowered, triage: Triage) -> Result:
        """Prefer the function as it is written. Without its callers it is dead, so passes may delete or break it."""
        if as_written.failure:
            return self._check(as_written, triage)
        written = self._check(as_written, None)
        if written.verdict.passes and written.verdict.compared:
            return written
        if isinstance(as_written.target, Program) and not public.comparable:
            if written.verdict is Verdict.DIVERGENT:
                reason = "it changes only while it is private, and passes may assume that nothing calls it"
                return Result(written.function, Verdict.UNSUPPORTED, message=reason)
            return written
        result = self._check(public, triage)
        if written.verdict is Verdict.DIVERGENT and result.verdict.passes:
            return result.noting("as a public function: passes may assume that nothing calls the private one")
        return result

    def check_against(self, path: Path, lowered_path: Path) -> list[Result]:
        """Check each function against its counterpart in a file that is already lowered."""
        modules = read_modules(path, self.compiler)
        lowered = LoweredFile(lowered_path, self.compiler, modules)
        semantics = semantics_of(None, self.target, self.readings)
        return [
            source
            if isinstance(source, Result)
            else self._check(Lowered(source, lowered.take(source), semantics), None)
            for source in programs_in(modules, path, self.function)
        ]

    def _check(self, lowered: Lowered, triage: Triage | None) -> Result:
        if not (self.via and has_unknown_ops(lowered)):
            return self._judge(lowered, triage)
        try:
            # Triage would test the ops that the trusted lowering wrote, which the passes never saw.
            return replace(self._judge(through(lowered, self.compiler, self.via), None), via=self.via)
        except Unsupported as error:
            return Result.of_error(lowered.source.entry[-1], error)

    def _judge(self, lowered: Lowered, triage: Triage | None) -> Result:
        try:
            rewritten = with_context(lowered)
        except Unsupported as error:
            return Result.of_error(lowered.source.entry[-1], error)
        if not isinstance(rewritten, WithContext):
            return self._compare(lowered, triage)
        result = rewritten.explained(self._compare(rewritten, None))
        if triage and self.reduce and result.counterexample:
            in_context = InContext.of(lowered)
            diagnosis = triage.diagnose(in_context, in_context.judge(result.counterexample.arrays())[1])
            self.cases += confirm(list(triage.cases(diagnosis)), self.compiler)
        return result

    def _compare(self, lowered: Lowered, triage: Triage | None) -> Result:
        name, types = lowered.source.entry[-1], [argument.type for argument in lowered.source.body.args]
        result = None
        try:
            if lowered.comparable:
                require_within_limits(lowered.source)
            given = parse_inputs(self.inputs, types, name) if self.inputs else None
            result, comparison = lowered.judge(given) if given else judge_samples(lowered)
            if comparison and not given:
                sampled, result = result, self._enumerate(lowered, result)
                if result.counterexample and result.counterexample is not sampled.counterexample:
                    comparison = lowered.compare(result.counterexample.arrays())
            if triage and comparison and result.verdict is Verdict.DIVERGENT and not result.readings:
                result = _op_by_op(result, lowered, comparison, triage)
            if triage and self.reduce and result.verdict.is_finding:
                cases = confirm(list(triage.cases(triage.diagnose(lowered, comparison))), self.compiler)
                self.cases += (standing := [case for case in cases if case.confirmation != CONTRADICTED])
                if cases and not standing:
                    return Result(name, Verdict.ERROR, message=f"the simulator finds a wrong result. {CONTRADICTED}")
        except Unsupported as error:
            # A fault that was seen stands, even if it cannot be counted or reduced.
            if result is None or not result.verdict.is_finding:
                return Result.of_error(name, error)
        return result

    def _enumerate(self, lowered: Lowered, sampled: Result) -> Result:
        # The new arguments stand for only some contexts: one size of a buffer, one meaning of an unknown function.
        has_context = isinstance(lowered, WithContext)
        enumeration = None if has_context else Enumeration.of(lowered)
        if enumeration and (enumeration.is_quick or (self.exhaustive and enumeration.bits <= MOST_BITS)):
            return prove(enumeration, sampled, self.workers, self.progress)
        if self.prove and enumeration and enumeration.beats_solver:
            return prove(enumeration, sampled, self.workers, self.progress)
        if self.prove and enumeration:
            return settle(lowered, sampled, self.prove_seconds or SECONDS)
        context = "bindings, ids, globals, unknown calls or tensors past the limits"
        reason = context if has_context else "dynamic sizes or strides, or several memrefs, which may alias"
        if self.prove and not self.exhaustive:
            return sampled.noting(f"not proved: the function has {reason}") if sampled.verdict.passes else sampled
        if self.exhaustive and sampled.verdict is not Verdict.DIVERGENT:
            reason = f"2^{enumeration.bits} inputs, past the limit of 2^{MOST_BITS}" if enumeration else reason
            return replace(sampled, verdict=Verdict.UNSUPPORTED, message=f"--exhaustive on a function with {reason}")
        return sampled


def _op_by_op(result: Result, lowered: Lowered, comparison: Comparison, triage: Triage) -> Result:
    """A lowering may follow one reading for one op and another for the next, which no single choice explains."""
    if comparison.expected.machine.consulted.keys() <= {"subnormals"} or len(lowered.source.body.ops) <= 2:
        return result
    diagnosis = triage.diagnose(lowered, comparison)
    symptoms = [fault.symptom for fault in diagnosis.faults]
    if suspect := diagnosis.suspect:
        if not suspect.symptom.readings:
            return replace(result, counterexample=Counterexample.of(lowered.compare(suspect.failing.inputs or []), 0))
        symptoms.append(suspect.symptom)
    if not all(symptom.readings for symptom in symptoms):
        return result
    if not symptoms:
        # Only these inputs were judged op by op, however many were enumerated.
        return replace(Result.of(comparison), verdict=Verdict.AGREES, readings=(), counterexample=None)
    return replace(result, readings=tuple(sorted({reading for symptom in symptoms for reading in symptom.readings})))
