"""The pytest plugin: case folders and `.mlir` files as tests.

pytest loads it in every run, so it imports little, and has `mxfuzz.pytest_worker` do the work.
"""

from __future__ import annotations

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

_SETTINGS = {
    "compiler": "builtin, a name or a path.",
    "flags": "Passes for .mlir files, in place of their RUN lines.",
    "pipeline": "A stock or configured pipeline for .mlir files, in place of their RUN lines.",
    "target": "cpu, gfx942, gfx950, ...",
    "readings": "Accept these readings, such as 'scale=value,exponent subnormals=flush'.",
    "unchecked": "What a test that could not be checked does: fail (the default) or skip.",
}
_START = "from mxfuzz.pytest_worker import serve; serve()"
_WORKER = pytest.StashKey["subprocess.Popen[str]"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mxfuzz")
    group.addoption("--mxfuzz", action="store_true", help="Collect every case folder and .mlir file as a test.")
    parser.addini("mxfuzz_paths", "Folders whose case folders and .mlir files are tests.", type="paths")
    for name, text in _SETTINGS.items():
        group.addoption(f"--mxfuzz-{name}", help=text, metavar=name.upper())
        parser.addini(f"mxfuzz_{name}", text)


def _setting(config: pytest.Config, name: str) -> str:
    """A compiler's path is relative to where it was written."""
    given = config.getoption(f"mxfuzz_{name}")
    value: str = given or config.getini(f"mxfuzz_{name}")
    if name == "compiler" and "/" in value:
        return str((config.invocation_params.dir if given else config.rootpath) / Path(value).expanduser())
    return value


def pytest_configure(config: pytest.Config) -> None:
    if _setting(config, "unchecked") not in ("", "fail", "skip"):
        raise pytest.UsageError(f"mxfuzz_unchecked is 'fail' or 'skip', not {_setting(config, 'unchecked')!r}")


def _is_case(folder: Path) -> bool:
    return (folder / "case.json").is_file() and (folder / "repro.mlir").is_file()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    if file_path.suffix != ".mlir" and file_path.name != "case.json":
        return None
    config, named = parent.config, parent.session.isinitpath
    wanted = config.getoption("mxfuzz") or any(
        file_path.resolve().is_relative_to(path.resolve()) for path in config.getini("mxfuzz_paths")
    )
    if file_path.suffix == ".mlir":
        chosen = named(file_path) or (wanted and not _is_case(file_path.parent))
    else:
        chosen = _is_case(file_path.parent) and (wanted or named(file_path) or named(file_path.parent))
    return MxfuzzFile.from_parent(parent, path=file_path) if chosen else None


def _start_worker(config: pytest.Config) -> subprocess.Popen[str]:
    roots = [folder for folder in sys.path if Path(folder, "mxfuzz", "pytest_worker.py").is_file()]
    if not roots:
        pytest.fail("mxfuzz is not on sys.path: install it again", pytrace=False)
    command = [sys.executable, "-P", "-c", _START, str(Path(roots[0]).absolute())]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=config.rootpath)


def pytest_unconfigure(config: pytest.Config) -> None:
    if worker := config.stash.get(_WORKER, None):
        del config.stash[_WORKER]
        with suppress(BrokenPipeError), worker:
            worker.terminate()


def _ask(config: pytest.Config, path: Path) -> dict[str, str]:
    if _WORKER not in config.stash:
        config.stash[_WORKER] = _start_worker(config)
    worker, line = config.stash[_WORKER], ""
    assert worker.stdin and worker.stdout
    request = {"path": str(path), **{name: _setting(config, name) for name in _SETTINGS}}
    try:
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=worker.stdin, flush=True)
            line = worker.stdout.readline()
    finally:
        if not line:  # After a timeout too, or its late answer would go to the next test.
            pytest_unconfigure(config)
    return json.loads(line) if line else {"outcome": "fail", "text": "mxfuzz's process died: see the captured stderr"}


class MxfuzzItem(pytest.Item):
    def runtest(self) -> None:
        answer = _ask(self.config, self.path)
        outcome, text = answer["outcome"], answer["text"]
        if outcome == "pass":
            self.add_report_section("call", "mxfuzz", text)
        elif outcome == "known":
            pytest.xfail(text)
        elif outcome == "unchecked" and _setting(self.config, "unchecked") == "skip":
            pytest.skip(text)
        else:
            pytest.fail(text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name if self.name == "check" else self.path.parent.name


class MxfuzzFile(pytest.File):
    """One test, so that collecting needs no compiler, and is the same on each of xdist's workers."""

    def collect(self) -> list[pytest.Item]:
        return [MxfuzzItem.from_parent(self, name="check" if self.path.suffix == ".mlir" else "repro")]
