"""Reads a team's lit tests as the seeds of a campaign. Each RUN line becomes a pipeline with its own functions."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.facts import records
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.folding import only_folded
from mxfuzz.fuzz.campaign.mutants import Seed, for_seeds, judged_lightly
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.checking.sources import read_as_run_line, read_programs
from mxfuzz.fuzz.checking.tree import cause_of, lit_files
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.generators.scripts import prepared
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.mutate import smaller_versions
from mxfuzz.fuzz.mutate.shapes import volume

# The weight of a function that the passes leave alone: a near miss may be rewritten by mistake. And of one that cannot
# be compared, whose mutants can only show crashes and invalid IR.
_UNCHANGED, _NOT_COMPARED = 0.15, 0.05
# A function of more elements or iterations is drawn less often, and gets a small version if the passes change one.
_LARGE = 1 << 13
_LEAST_WEIGHT = 0.01
# How many of a pipeline's functions are compared at most, to find one that can be.
_PROBES = 4


@dataclass
class Seeds:
    pipelines: list[Pipeline] = field(default_factory=list)
    # By pipeline.
    functions: dict[str, list[Seed]] = field(default_factory=dict)
    # By file or RUN line: why it gives no seed.
    left_out: dict[str, str] = field(default_factory=dict)

    def add(self, pipeline: Pipeline, functions: Sequence[Seed]) -> None:
        if pipeline.name not in self.functions:
            self.pipelines.append(pipeline)
        self.functions.setdefault(pipeline.name, []).extend(functions)


def _is_changed(lowered: Lowered) -> bool:
    return isinstance(lowered.target, Program) and not lowered.unchanged


def _lower(subject: Subject, programs: Sequence[Program]) -> list[Lowered]:
    features = subject.compiler.features
    return subject.lower([prepared(program, subject.pipeline, random.Random(0), features) for program in programs])


def _with_small_versions(subject: Subject, programs: Sequence[Program]) -> Iterator[tuple[Program, Lowered]]:
    """Each function, and after a large one the largest of its small versions that the passes still change."""
    material = for_seeds(random.Random(0), subject.compiler.features, ())
    versions = {p: smaller_versions(p, material) if volume(p) > _LARGE else [] for p in programs}
    small = [version for own in versions.values() for version in own if volume(version) <= 4 * _LARGE]
    lowered = dict(zip([*programs, *small], _lower(subject, [*programs, *small]), strict=True))
    for program in programs:
        yield program, lowered[program]
        if fitting := [
            version for version in versions[program] if version in lowered and _is_changed(lowered[version])
        ]:
            best = max(fitting, key=volume)
            yield best, lowered[best]


def _seeds(subject: Subject, programs: Sequence[Program]) -> tuple[list[Seed], str | None]:
    """The functions with their weights, and why none of them can be compared, if none can."""
    pairs = list(_with_small_versions(subject, programs))
    changed = [lowered for _, lowered in pairs if _is_changed(lowered)]
    folded = only_folded(changed, subject.compiler, subject.flags)
    changed = [lowered for lowered in changed if lowered.source not in folded]
    known = {low.source: all(form.name in records() for form in low.source.forms) for _, low in pairs}
    results: dict[Program, Result] = {}
    for lowered in sorted(changed, key=lambda low: (not known[low.source], volume(low.source)))[:_PROBES]:
        if not any(result.verdict.compared for result in results.values()):
            results[lowered.source] = judged_lightly(lowered).judge(0, explains=False)[0]
    seeds, is_changed = [], {lowered.source for lowered in changed}
    for program, lowered in pairs:
        result, size = results.get(lowered.source), volume(program)
        compares = result.verdict.compared if result else known[lowered.source] and isinstance(lowered.target, Program)
        weight = (1 if lowered.source in is_changed else _UNCHANGED) * (1 if compares else _NOT_COMPARED)
        seeds.append(Seed(program, weight * max(_LEAST_WEIGHT, min(1, _LARGE / size)), size > 4 * _LARGE))
    if any(result.verdict.compared for result in results.values()) or any(lowered.failure for _, lowered in pairs):
        return seeds, None
    declined = [lowered.judge(0)[0] for _, lowered in pairs if not isinstance(lowered.target, Program)]
    first = next(iter([*results.values(), *declined]), None)
    return seeds, cause_of(first) if first else "the passes change no function by more than folding"


def _runs(
    checker: Checker, path: Path, pipelines: Sequence[Pipeline]
) -> Iterator[tuple[Pipeline, list[Program | Result]]]:
    if pipelines:
        programs = read_programs(path, checker.compiler)
        yield from ((pipeline, programs) for pipeline in pipelines)
        return
    runs = checker.run_line_pipelines(path)[0]
    by_marker = {
        marker: read_as_run_line(path, checker.compiler, marker, None) for marker in {r.marker for r, _ in runs}
    }
    distinct = {(pipeline, run.marker): run for run, pipeline in reversed(runs)}
    for (pipeline, marker), run in sorted(distinct.items(), key=lambda item: item[1].line):
        yield replace(pipeline, name=f"{path}:{run.line}"), by_marker[marker]


def _read(task: tuple[Checker, Path, Sequence[Pipeline]]) -> list[tuple[Pipeline, list[Seed], str | None]] | str:
    """For each pipeline of a file: its seeds, and why they are of little use. Or else why the file cannot be read."""
    checker, path, pipelines = task
    found = []
    try:
        for pipeline, items in _runs(checker, path, pipelines):
            semantics = semantics_of(pipeline, checker.target, checker.readings)
            programs = [Program(item.module, item.entry) for item in items if isinstance(item, Program)]
            found.append((pipeline, *_seeds(Subject(checker.compiler, pipeline, semantics), programs)))
    except (InputError, OSError) as error:
        return str(error).partition("\n")[0].removeprefix(f"{path}").lstrip(": ")
    except Exception as error:  # A bug of ours on one file must not lose the others.
        return f"a bug in mxfuzz: {error!r}"
    return found


def read_seeds(paths: Sequence[Path], checker: Checker, pipelines: Sequence[Pipeline], workers: Workers) -> Seeds:
    """With `pipelines`, every function goes through those, and not through its file's RUN lines.

    A RUN line in a folder is left out if none of its functions can be compared, unless that holds for all of them.
    """
    files = lit_files(paths)
    read = {task[1]: found for task, found in workers.map(_read, ((checker, file, pipelines) for file in files))}
    seeds, doubtful = Seeds(), Seeds()
    for file in files:
        if not isinstance(found := read[file], list):
            seeds.left_out[str(file)] = found or "the worker that read it died"
            if file in paths:
                raise InputError(f"{file}: {seeds.left_out[str(file)]}")
            continue
        for pipeline, functions, reason in found:
            if reason and not pipelines and file not in paths:
                seeds.left_out[pipeline.name] = reason
                doubtful.add(pipeline, functions)
            else:
                seeds.add(pipeline, functions)
    if not seeds.pipelines and not doubtful.pipelines:
        name, why = next(iter(seeds.left_out.items()))
        raise InputError(f"--seeds: no file has both a function and passes; {name}: {why}")
    if not seeds.pipelines:
        doubtful.left_out = {name: reason for name, reason in seeds.left_out.items() if name not in doubtful.functions}
    return seeds if seeds.pipelines else doubtful
