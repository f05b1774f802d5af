"""The pytest plugin's child process. For each line of JSON that names a test, it prints one with the outcome."""

from __future__ import annotations

import json
import signal
import sys
from contextlib import suppress
from pathlib import Path

from mxfuzz.api import check
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.cases.known import applies
from mxfuzz.fuzz.cases.replay import replay
from mxfuzz.fuzz.cases.store import load_case
from mxfuzz.fuzz.common.config import NAME, Config, load_config
from mxfuzz.fuzz.common.probed import probed_compiler
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.report.terminal import printable, result_text

Request = dict[str, str]


def _check_file(path: Path, request: Request, config: Path | None) -> tuple[str, str]:
    compiler, pipeline, target = (request[name] or None for name in ("compiler", "pipeline", "target"))
    flags, readings = request["flags"], request["readings"]
    report = check(path, flags, compiler=compiler, pipeline=pipeline, target=target, readings=readings, config=config)
    return "pass" if report else "fail" if report.findings else "unchecked", str(report)


def _replay_case(path: Path, request: Request, config: Path | None) -> tuple[str, str]:
    """On a build that should not have the fault, such as a version that fixed it, a known case is an ordinary test."""
    project = load_config(config) if config else Config()
    case, compiler = load_case(path.parent), probed_compiler(request["compiler"] or project.compiler, project.timeout)
    target, readings = request["target"] or project.target, (*project.readings, *request["readings"].split())
    semantics_of(None, target, readings)
    (result,) = replay([case], compiler, target, readings)
    text = f"{case.signature.title}\n{result_text(result, compiler.name)}"
    if not result.verdict.passes and not result.verdict.is_finding:
        return "unchecked", text
    if not case.known or not applies(case, compiler.version):
        return "pass" if result.verdict.passes else "fail", text
    if result.verdict.passes:
        return "fail", f"This known case no longer reproduces. Remove it, or set its `known` to null.\n{text}"
    if result.verdict is not case.signature.verdict:
        return "fail", f"This case is known as {case.signature.verdict}, and is now {result.verdict}.\n{text}"
    return "known", f"{case.known.reason} {case.known.link or ''}".rstrip()


def serve() -> None:
    """The working folder is pytest's root."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    config = Path(NAME).absolute() if Path(NAME).is_file() else None
    with suppress(KeyboardInterrupt):
        for request in map(json.loads, sys.stdin):
            path = Path(request["path"])
            try:
                outcome, text = (_check_file if path.suffix == ".mlir" else _replay_case)(path, request, config)
            except (InputError, OSError) as error:
                outcome, text = "fail", str(error)
            text = f"Not checked: {text}" if outcome == "unchecked" else text
            print(json.dumps({"outcome": outcome, "text": printable(text)}), flush=True)
