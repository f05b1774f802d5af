"""The checks behind the pytest plugin's tests. The plugin imports this module only when it runs one."""

from __future__ import annotations

from contextlib import chdir
from pathlib import Path
from typing import Literal

from mxfuzz.api import check
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.cases.replay import replay
from mxfuzz.fuzz.cases.store import load_case
from mxfuzz.fuzz.cases.versions import applies
from mxfuzz.fuzz.common.config import NAME, Config, load_config
from mxfuzz.fuzz.common.probed import probed_compiler
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.report.terminal import printable, result_text

# The plugin's settings by name, each empty if it is not set.
Settings = dict[str, str]
Outcome = Literal["pass", "fail", "known", "unchecked"]


def _check_file(path: Path, settings: Settings, config: Path | None) -> tuple[Outcome, str]:
    compiler, pipeline, target = (settings[name] or None for name in ("compiler", "pipeline", "target"))
    report = check(
        path,
        settings["flags"],
        compiler=compiler,
        pipeline=pipeline,
        target=target,
        readings=settings["readings"],
        prove=bool(settings["prove"]),
        prove_time=(settings["prove"] and settings["prove_time"]) or None,
        config=config,
    )
    return "pass" if report else "fail" if report.findings else "unchecked", str(report)


def _replay_case(path: Path, settings: Settings, config: Path | None) -> tuple[Outcome, str]:
    """Replay a case. A known case is expected to fail, except on a version that it lists as right."""
    project = load_config(config) if config else Config()
    case, compiler = load_case(path.parent), probed_compiler(settings["compiler"] or project.compiler, project.timeout)
    target, readings = settings["target"] or project.target, (*project.readings, *settings["readings"].split())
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


def run_test(path: Path, settings: Settings, root: Path) -> tuple[Outcome, str]:
    """Check a `.mlir` file or replay a case. Relative paths and `mxfuzz.toml` are looked up in pytest's `root`."""
    config = root / NAME if (root / NAME).is_file() else None
    try:
        with chdir(root):
            outcome, text = (_check_file if path.suffix == ".mlir" else _replay_case)(path, settings, config)
    except (InputError, OSError) as error:
        outcome, text = "fail", str(error)
    return outcome, printable(f"Not checked: {text}" if outcome == "unchecked" else text)
