"""Checks every lit test in a folder, and counts what kept functions from being compared."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.litfile import BYTECODE_MAGIC
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.checking.checker import Checker, NoPasses
from mxfuzz.fuzz.checking.sources import function_names
from mxfuzz.fuzz.common.files import read_bytes
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case

_CAUSE_CHARS = 90


@dataclass
class CheckedFile:
    """`results` is empty for a file with no passes to check, such as a test of the parser."""

    path: Path
    results: list[Result] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    # How many functions the text defines. A result for the whole file or for a RUN line stands for them all.
    functions: int = 1


def _check(task: tuple[Checker, Path, Sequence[Pipeline]]) -> CheckedFile:
    checker, path, pipelines = task
    checker, checked = replace(checker, cases=[]), CheckedFile(path)
    try:
        text = read_bytes(path)
        checked.functions = text.startswith(BYTECODE_MAGIC) or len(function_names(text))
        if checked.functions:
            checked.results, checked.cases = checker.check_file(path, pipelines), checker.cases
    except NoPasses:
        pass
    except (InputError, OSError) as error:
        checked.results = [Result("the file", Verdict.REJECTED, message=str(error))]
    except Exception as error:  # A bug of ours on one file must not lose the others.
        checked.results = [Result("the file", Verdict.ERROR, message=f"a bug in mxfuzz: {error!r}")]
    return checked


def lit_files(paths: Sequence[Path]) -> list[Path]:
    """Each file once: those that are named, and the `.mlir` files below each folder."""
    found = []
    for path in paths:
        below = sorted(file for file in path.rglob("*.mlir") if not file.is_dir()) if path.is_dir() else [path]
        if not below:
            raise InputError(f"{path}: no .mlir file in this folder or below")
        found += below
    return list(dict.fromkeys(found))


def check_tree(
    checker: Checker,
    roots: Sequence[Path],
    pipelines: Sequence[Pipeline],
    workers: Workers,
    progress: Callable[[CheckedFile, int, int], None],
) -> list[CheckedFile]:
    """Check the files of `roots`, each in one worker. `progress` gets each file, and the counts so far."""
    paths = lit_files(roots)
    alone = replace(checker, workers=None, progress=None)
    tasks = ((alone, path, pipelines) for path in paths)
    done: dict[Path, CheckedFile] = {}
    for (_, path, _), checked in workers.map(_check, tasks):
        died = Result("the file", Verdict.ERROR, message="the worker that checked it died")
        done[path] = checked or CheckedFile(path, [died])
        progress(done[path], len(done), len(paths))
    if not any(checked.results for checked in done.values()):
        named = roots[0] if len(roots) == 1 else f"{roots[0]} and the others"
        raise InputError(f"{named}: no file has both a function and passes: give them after --, or in RUN lines")
    return [done[path] for path in paths]


def cause_of(result: Result) -> str:
    """The first line of a result's message, without the places, names and sizes that differ between functions."""
    text = re.sub(
        r"^(not followed: )?(.*?\.mlir(:\d+)*: )?(RUN line: |error: )?", "", result.message.partition("\n")[0]
    )
    text = re.sub(r"<.*>", "<...>", re.sub(r"@[\w$.]+", "@...", text))
    text = text if len(text) <= _CAUSE_CHARS else f"{text[: _CAUSE_CHARS - 3]}..."
    return f"{result.verdict}: {text}" if text else str(result.verdict)


class Blocker(NamedTuple):
    cause: str
    functions: int
    example: str


@dataclass(frozen=True)
class TreeTally:
    """A function counts once for each pipeline that it goes through."""

    files: int
    files_skipped: int
    unchanged: int
    compared: int
    findings: int
    # Most common first.
    blockers: list[Blocker]

    @staticmethod
    def of(files: Sequence[CheckedFile]) -> TreeTally:
        blocked: dict[str, list[str]] = defaultdict(list)
        for file in files:
            for result in file.results:
                if not result.verdict.compared and result.verdict is not Verdict.UNCHANGED:
                    stands_for_all = result.function == "the file" or result.function.startswith("RUN line ")
                    places = [f"{file.path} {result.label}"] * (file.functions if stands_for_all else 1)
                    blocked[cause_of(result)] += places
        verdicts = [result.verdict for file in files for result in file.results]
        blockers = (Blocker(cause, len(places), places[0]) for cause, places in blocked.items())
        return TreeTally(
            len(files),
            sum(not file.results for file in files),
            verdicts.count(Verdict.UNCHANGED),
            sum(verdict.compared for verdict in verdicts),
            sum(verdict.is_finding for verdict in verdicts),
            sorted(blockers, key=lambda blocker: (-blocker.functions, blocker.cause)),
        )

    @property
    def changed(self) -> int:
        """With the functions of which it is unknown whether the passes change them."""
        return self.compared + sum(blocker.functions for blocker in self.blockers)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "changed": self.changed, "blockers": [blocker._asdict() for blocker in self.blockers]}
