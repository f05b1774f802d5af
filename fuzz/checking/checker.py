"""The verdict on each function of a user's file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import require_safe
from mxfuzz.compiler.pipelines.litfile import run_lines
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.checking.proof import MOST_BITS, Enumeration, Progress, prove
from mxfuzz.fuzz.checking.sampling import judge_samples
from mxfuzz.fuzz.checking.sources import read_programs
from mxfuzz.fuzz.common.files import read_bytes
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.judging.data import parse_inputs, require_within_limits
from mxfuzz.fuzz.judging.results import Counterexample, Result
from mxfuzz.fuzz.judging.selection import pipeline_of, semantics_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.triage import Triage
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.machine.values import Unsupported


@dataclass
class Checker:
    """With `reduce`, `cases` gains the reduced cause of each failure."""

    compiler: Compiler
    target: str | None = None
    readings: Sequence[str] = ()
    inputs: Sequence[str] = ()
    function: str | None = None
    exhaustive: bool = False
    reduce: bool = False
    workers: Workers | None = None
    progress: Progress | None = None
    cases: list[Case] = field(default_factory=list)

    def run_line_pipelines(self, path: Path) -> list[Pipeline]:
        """They may come from a stranger, so they are held to what a case may name."""
        found = run_lines(read_bytes(path).decode(errors="replace"))
        if not found:
            raise InputError(f"{path}: no passes to check: give them after --, with --pipeline, or in a RUN line")
        try:
            for flags in found:
                require_safe(flags, self.compiler.features)
            return [pipeline_of(flags, self.compiler) for flags in found]
        except InputError as error:
            raise InputError(f"{path}: RUN line: {error}") from error

    def check_file(self, path: Path, pipelines: Sequence[Pipeline] = ()) -> list[Result]:
        """By default through the passes of the file's RUN lines."""
        programs = read_programs(path, self.compiler, self.function)
        return [r for p in pipelines or self.run_line_pipelines(path) for r in self.check_programs(programs, p)]

    def check_programs(self, programs: Sequence[Program | Result], pipeline: Pipeline) -> Iterator[Result]:
        subject = Subject(self.compiler, pipeline, semantics_of(pipeline, self.target, self.readings))
        triage = Triage(replace(subject, compiler=self.compiler.with_short_timeout()))
        lowered = iter(subject.lower([pipeline.prepare(item) for item in programs if isinstance(item, Program)]))
        for item in programs:
            result = item if isinstance(item, Result) else self._check(next(lowered), triage)
            yield replace(result, flags=pipeline.flags)

    def check_against(self, path: Path, lowered_path: Path) -> list[Result]:
        """Functions of one name are paired in order."""
        targets: dict[str, list[Program | Failure]] = defaultdict(list)
        for item in read_programs(lowered_path, self.compiler):
            if isinstance(item, Program):
                targets[item.entry[-1]].append(item)
            else:
                targets[item.function].append(Failure("rejected", item.message))
        semantics, results = semantics_of(None, self.target, self.readings), []
        for source in read_programs(path, self.compiler, self.function):
            if isinstance(source, Result):
                results.append(source)
                continue
            name = source.entry[-1]
            target = targets[name].pop(0) if targets[name] else Failure("invalid", f"@{name} is not in {lowered_path}")
            results.append(self._check(Lowered(source, target, semantics), None))
        return results

    def _check(self, lowered: Lowered, triage: Triage | None) -> Result:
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
                self.cases += triage.cases(triage.diagnose(lowered, comparison))
        except Unsupported as error:
            # A fault that was seen stands, even if it cannot be counted or reduced.
            if result is None or not result.verdict.is_finding:
                return Result(name, Verdict.UNSUPPORTED, message=str(error))
        return result

    def _enumerate(self, lowered: Lowered, sampled: Result) -> Result:
        enumeration = Enumeration.of(lowered)
        if enumeration and (enumeration.is_quick or (self.exhaustive and enumeration.bits <= MOST_BITS)):
            return prove(enumeration, sampled, self.workers, self.progress)
        if self.exhaustive and sampled.verdict is not Verdict.DIVERGENT:
            size = f"2^{enumeration.bits} inputs, past the limit of 2^{MOST_BITS}" if enumeration else ""
            reason = size or "dynamic sizes or strides, or several memrefs, which may alias"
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
            return replace(result, counterexample=Counterexample.of(lowered.compare(suspect.specimen.inputs or []), 0))
        symptoms.append(suspect.symptom)
    if not all(symptom.readings for symptom in symptoms):
        return result
    if not symptoms:
        # Only these inputs were judged op by op, however many were enumerated.
        return Result(result.function, Verdict.AGREES, inputs_tried=len(comparison.checked))
    return replace(result, readings=tuple(sorted({reading for symptom in symptoms for reading in symptom.readings})))
