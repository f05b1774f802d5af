"""The pytest plugin: case folders and `.mlir` files as tests.

pytest loads it in every run, so it imports the rest of mxfuzz only when one of its tests runs.
"""

from __future__ import annotations

from pathlib import Path

import pytest

_SETTINGS = {
    "compiler": "builtin, a name or a path.",
    "flags": "Passes for .mlir files, in place of their RUN lines.",
    "pipeline": "A stock or configured pipeline for .mlir files, in place of their RUN lines.",
    "target": "cpu, gfx942, gfx950, ...",
    "readings": "Accept these readings, such as 'scale=value,exponent subnormals=flush'.",
    "prove_time": "The solver's CPU time for one function. Default: 30s.",
    "unchecked": "What a test that could not be checked does: fail (the default) or skip.",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mxfuzz")
    group.addoption("--mxfuzz", action="store_true", help="Collect every case folder and .mlir file as a test.")
    parser.addini("mxfuzz_paths", "Folders whose case folders and .mlir files are tests.", type="paths")
    proving = "Settle the functions of .mlir files over all inputs, with a solver."
    group.addoption("--mxfuzz-prove", action="store_true", help=proving)
    parser.addini("mxfuzz_prove", proving, type="bool")
    for name, text in _SETTINGS.items():
        group.addoption(f"--mxfuzz-{name.replace('_', '-')}", help=text, metavar=name.upper())
        parser.addini(f"mxfuzz_{name}", text)


def _setting(config: pytest.Config, name: str) -> str:
    """The option, else the ini value. A compiler's path starts from the working or the root folder respectively."""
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


class MxfuzzItem(pytest.Item):
    def runtest(self) -> None:
        from mxfuzz.pytest_checks import run_test

        settings = {name: _setting(self.config, name) for name in _SETTINGS}
        settings["prove"] = "yes" if _setting(self.config, "prove") else ""
        outcome, text = run_test(self.path, settings, self.config.rootpath)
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
    """A file is a single test, so that collecting needs no compiler and gives the same on every xdist worker."""

    def collect(self) -> list[pytest.Item]:
        return [MxfuzzItem.from_parent(self, name="check" if self.path.suffix == ".mlir" else "repro")]
