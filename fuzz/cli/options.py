"""A command's options, with defaults from the configuration file, and helpers for its output."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from mxfuzz.compiler.discover import find_compiler, find_iree_compile
from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.interface import Compiler, Flags
from mxfuzz.fuzz.common.config import Config, load_config, parse_duration
from mxfuzz.fuzz.common.workers import Workers, tune_process
from mxfuzz.fuzz.report.terminal import printable


@dataclass
class Options:
    """The options of all commands. Each command sets the fields that it declares."""

    file: Path = Path()
    paths: tuple[Path, ...] = ()
    flags: Flags = ()
    what: str = ""
    compiler: str | None = None
    compilers: tuple[str, ...] = ()
    base: str = ""
    head: str = ""
    pipelines: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    target: str | None = None
    readings: tuple[str, ...] = ()
    max_ulp: int | None = None
    inputs: tuple[str, ...] = ()
    function: str | None = None
    time: str | None = None
    programs: int | None = None
    min_ops: int | None = None
    seed: int | None = None
    seeds: tuple[Path, ...] = ()
    jobs: int | None = None
    scheduler: str | None = None
    shard: str | None = None
    resume: bool = False
    known: tuple[Path, ...] = ()
    no_corpus: bool = False
    out: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    against: Path | None = None
    via: str = ""
    exhaustive: bool = False
    prove: bool = False
    prove_time: str | None = None
    trace: bool = False
    generic: bool = False
    bisect: bool = False
    reason: str = ""
    site: bool = False
    link: str | None = None
    timeout: str | None = None
    config: Path | None = None
    as_json: bool = False

    def __post_init__(self) -> None:
        tune_process()
        # An untrusted case folder could hold a configuration that names a program to run.
        self.project: Config = load_config(self.config, distrusted=self.paths)
        self.target = self.target or self.project.target
        self.readings = (*self.project.readings, *self.readings)
        self.readings += () if self.max_ulp is None else (f"max-ulp={self.max_ulp}",)
        self.function = self.function and self.function.removeprefix("@")

    @cached_property
    def compiler_seconds(self) -> float | None:
        return parse_duration(self.timeout) if self.timeout else self.project.timeout

    def find(self, name: str | None = None) -> Compiler:
        return find_compiler(name or self.compiler or self.project.compiler, self.compiler_seconds)

    def find_iree_compile(self, name: str | None = None) -> IreeCompile | None:
        return find_iree_compile(name or self.compiler or self.project.compiler, self.compiler_seconds)

    def workers(self, *compilers: Compiler) -> Workers:
        jobs = self.jobs or (None if self.scheduler else self.project.jobs)
        return Workers(jobs, self.scheduler, compilers, self.compiler_seconds)

    def say(self, text: str) -> None:
        """Print text for a person: on stdout, or on stderr under `--json`."""
        click.echo(printable(text), err=self.as_json)

    def answer(self, document: dict[str, Any], text: Callable[[], str]) -> None:
        click.echo(json.dumps(document) if self.as_json else printable(text()))


def tell(text: str) -> None:
    click.echo(printable(text), err=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, float, str], None]]:
    """Yield a function that shows progress, given the work done, the total and a remark. Only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total, remark: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, remark: bar.update(task, completed=done, total=total, description=remark)
