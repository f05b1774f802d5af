"""The public Python API: `check`, and what it returns.

It takes and gives only text, numbers and the two records below, so that the IR and the oracles stay free to change.
"""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.common.config import Config, load_config, parse_duration
from mxfuzz.fuzz.common.probed import probed_compiler
from mxfuzz.fuzz.judging import results as findings
from mxfuzz.fuzz.judging.data import Datum
from mxfuzz.fuzz.judging.selection import chosen_pipelines, trusted_lowering
from mxfuzz.fuzz.judging.verdicts import Exit, Verdict
from mxfuzz.fuzz.report.terminal import printable, result_text

__all__ = ["InputError", "Report", "Result", "check"]

# As in the JSON documents: bits in hex, "poison" or "unspecified", and a flat tuple of those for a vector or memref.
_Value = str | tuple[str, ...]
_Input = str | float | Sequence[str | float]


@dataclass(frozen=True, kw_only=True)
class Result:
    """The verdict on one function through one pipeline. It is true if that is a pass, and prints as the command does.

    `inputs`, `expected` and `actual` are the counterexample of a `divergent` function, and otherwise empty.
    """

    function: str
    verdict: str
    flags: tuple[str, ...]
    via: tuple[str, ...]
    readings: tuple[str, ...]
    inputs_tried: int
    compared_share: float | None
    worst_ulp: int | None
    by_solver: bool
    message: str
    inputs: tuple[_Value, ...]
    expected: tuple[_Value, ...]
    actual: tuple[_Value, ...]
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return Verdict(self.verdict).passes

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True, kw_only=True)
class Report:
    """The results of one `check`. It is true only if every function was checked and passed."""

    results: tuple[Result, ...]

    @property
    def findings(self) -> tuple[Result, ...]:
        """The results that show a fault. Any other false result is a function that was not checked."""
        return tuple(result for result in self.results if Verdict(result.verdict).is_finding)

    def __bool__(self) -> bool:
        return Exit.of([Verdict(result.verdict) for result in self.results]) is Exit.OK

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __str__(self) -> str:
        lines, flags = [], None
        for result in self.results:
            if result.flags and result.flags != flags:
                lines.append(printable(f"Passes: {shlex.join(result.flags)}"))
            lines.append(str(result))
            flags = result.flags
        return "\n".join(lines)


def _values(data: Sequence[Datum]) -> tuple[_Value, ...]:
    return tuple(value if isinstance(value, str) else tuple(value) for value in map(Datum.to_json, data))


def _plain(result: findings.Result) -> Result:
    example = result.counterexample or findings.Counterexample((), (), ())
    return Result(
        function=result.function,
        verdict=result.verdict.value,
        flags=result.flags,
        via=result.via,
        readings=result.readings,
        inputs_tried=result.inputs_tried,
        compared_share=result.compared_share,
        worst_ulp=result.worst_ulp,
        by_solver=result.by_solver,
        message=result.message,
        inputs=_values(example.inputs),
        expected=_values(example.expected),
        actual=_values(example.actual),
        _text=printable(result_text(result)),
    )


def _words(given: str | Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(given) if isinstance(given, str) else given)
    except ValueError as error:
        raise InputError(f"cannot split {given!r} into words: {error}") from error


def _input_text(value: _Input) -> str:
    return ",".join(map(str, value)) if isinstance(value, Sequence) and not isinstance(value, str) else str(value)


def _check_text(checker: Checker, text: str, pipelines: Sequence[Pipeline]) -> list[findings.Result]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "source.mlir")
        path.write_text(text, encoding="utf-8", errors="replace")
        try:
            return checker.check_file(path, pipelines)
        except InputError as error:
            message = str(error).replace(str(path), "<string>")
            if text.endswith(".mlir") and "\n" not in text:
                message += "; a str is MLIR text, so give a file as a Path"
            raise InputError(message) from None


def check(
    source: str | os.PathLike[str],
    flags: str | Sequence[str] = (),
    *,
    compiler: str | os.PathLike[str] | None = None,
    pipeline: str | None = None,
    function: str | None = None,
    inputs: Sequence[_Input] = (),
    target: str | None = None,
    readings: str | Sequence[str] = (),
    exhaustive: bool = False,
    prove: bool = False,
    prove_time: float | str | None = None,
    via: str | Sequence[str] = (),
    config: str | os.PathLike[str] | None = None,
) -> Report:
    """Validate each function of `source` through the passes, as `mxfuzz check` does with the options of these names.

    A `str` is MLIR text, and a `Path` a file. With neither `flags` nor `pipeline`, the passes are those of the RUN
    lines. No `mxfuzz.toml` is read but `config`. Raises `InputError` for bad input, and `OSError` for a missing file.
    """
    if isinstance(inputs, str):
        raise InputError("inputs takes a list, with one entry for each argument")
    project = load_config(Path(config)) if config else Config()
    tool = probed_compiler(os.fspath(compiler) if compiler else project.compiler, project.timeout)
    pipelines = chosen_pipelines(tool, project, [pipeline] if pipeline else [], _words(flags))
    checker = Checker(
        tool,
        target=target or project.target,
        readings=(*project.readings, *_words(readings)),
        inputs=list(map(_input_text, inputs)),
        function=function and function.removeprefix("@"),
        exhaustive=exhaustive,
        prove=prove,
        prove_seconds=parse_duration(prove_time) if isinstance(prove_time, str) else prove_time,
        via=trusted_lowering(via, project, tool),
    )
    if isinstance(source, str):
        return Report(results=tuple(map(_plain, _check_text(checker, source, pipelines))))
    return Report(results=tuple(map(_plain, checker.check_file(Path(source), pipelines))))
