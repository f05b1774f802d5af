import re
from dataclasses import replace
from pathlib import Path

import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.fuzz.cases.store import save_case
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.judging.selection import pipeline_of
from mxfuzz.fuzz.triage.case import Known

pytest_plugins = ["pytester"]

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/python.md").read_text()
SCALE = """func.func @f(%x: f4E2M1FN, %s: f32) -> f32 {
  %y = arith.scaling_extf %x, %s : f4E2M1FN, f32 to f32
  return %y : f32
}"""
UNGUARDED = "--convert-arith-to-amdgpu=chipset=gfx950 scale-policy=unguarded"
GOOD, BAD = (f"// RUN: mlir-opt %s '{flag}'\n{SCALE}" for flag in ("--arith-expand", UNGUARDED))
UNDEFINED = """// RUN: mlir-opt %s --convert-to-llvm
func.func @f(%x: i8) -> i8 {
  %z = arith.constant 0 : i8
  %y = arith.divsi %x, %z : i8
  return %y : i8
}"""
BUILTIN = "--mxfuzz-compiler=builtin"


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    path = tmp_path_factory.mktemp("case") / "scale.mlir"
    path.write_text(SCALE)
    checker = Checker(BuiltinCompiler(), inputs=["2", "7"], reduce=True)
    checker.check_file(path, [pipeline_of((UNGUARDED,), checker.compiler)])
    return checker.cases[0]


def outcomes(pytester, *args):
    """By the name of each file or case folder."""
    reports = pytester.inline_run(*args).getreports("pytest_runtest_logreport")
    return {
        re.sub(r"(/case.json|.mlir)::.*", "", r.nodeid): ("xfail" if hasattr(r, "wasxfail") else r.outcome, r)
        for r in reports
        if r.when == "call"
    }


def test_only_a_file_that_was_checked_and_is_right_passes(pytester):
    pytester.makefile(".mlir", good=GOOD, bad=BAD, undefined=UNDEFINED, broken="func.func @f(", no_passes=SCALE)
    found = outcomes(pytester, "--mxfuzz", BUILTIN)
    assert found.pop("good")[0] == "passed"
    causes = {"bad": "divergent", "undefined": "Not checked", "broken": "broken.mlir:1:", "no_passes": "no passes"}
    assert {name: (outcome, causes[name] in r.longreprtext) for name, (outcome, r) in found.items()} == dict.fromkeys(
        causes, ("failed", True)
    )


def test_known_cases_are_expected_to_fail_in_the_same_way(pytester, case):
    known, mended = replace(case, known=Known("reported")), {"flags": ("--arith-expand",)}
    cases = {
        "new": (case, "failed"),
        "mended": (replace(case, **mended), "passed"),
        "known": (known, "xfail"),
        "stale": (replace(known, **mended), "failed"),
        "lacking": (replace(known, flags=("--no-such-pass",)), "skipped"),
        "elsewhere": (replace(known, compiler_version="LLVM 22.1.8", **mended), "passed"),
    }
    for name, (saved, _) in cases.items():
        save_case(saved, pytester.path / name)
    found = outcomes(pytester, *cases, BUILTIN, "--mxfuzz-unchecked=skip")
    assert {name: outcome for name, (outcome, _) in found.items()} == {name: want for name, (_, want) in cases.items()}
    assert "no longer reproduces" in found["stale"][1].longreprtext


def test_nothing_is_collected_unless_it_is_asked_for(pytester, case):
    pytester.makefile(".mlir", **{"lit/stray": GOOD, "lowerings/wanted": GOOD})
    save_case(case, pytester.path / "lit/fixture")

    def collected(*args):
        return sorted(item.nodeid for item in pytester.inline_genitems(*args)[0])

    assert collected() == collected("lit") == []
    assert collected("lit/stray.mlir") == ["lit/stray.mlir::check"]
    assert collected("-o", "mxfuzz_paths=lowerings") == ["lowerings/wanted.mlir::check"]
    assert collected("lit", "--mxfuzz") == ["lit/fixture/case.json::repro", "lit/stray.mlir::check"]


def test_flags_take_the_place_of_run_lines_and_the_configuration_gives_the_compiler(pytester):
    pytester.makefile(".mlir", bad=BAD)
    pytester.makefile(".toml", mxfuzz='compiler = "builtin"')
    pytester.runpytest("bad.mlir", "--mxfuzz-flags=--arith-expand").assert_outcomes(passed=1)


def test_the_manuals_settings_work_under_xdist(pytester, case):
    pytester.makefile(".ini", pytest=re.search(r"```ini\n(.*?)```", MANUAL, re.DOTALL)[1])
    pytester.makefile(".mlir", **{"lowerings/good": GOOD, "lowerings/undefined": UNDEFINED})
    save_case(case, pytester.path / "known/accepted-by-the-reading")
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=2, failed=1)


def test_a_run_with_none_of_our_tests_imports_only_the_plugin(pytester):
    pytester.makepyfile(
        """
        import sys
        def test():
            assert {name for name in sys.modules if name.startswith("mxfuzz")} == {"mxfuzz", "mxfuzz.pytest_plugin"}
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_a_misspelt_setting_is_a_usage_error(pytester):
    assert pytester.runpytest("--mxfuzz-unchecked=pass").ret == pytest.ExitCode.USAGE_ERROR


def test_the_manuals_examples_pass(pytester):
    blocks = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    pytester.makepyfile(**{f"test_example_{index}": block for index, block in enumerate(blocks)})
    pytester.runpytest_subprocess().assert_outcomes(passed=MANUAL.count("def test_"))


def test_prove_reaches_the_solver(pytester):
    pytest.importorskip("bitwuzla")
    wide = "func.func @f(%x: i64, %y: i64) -> i64 {\n%s = arith.addi %x, %y : i64\nreturn %s : i64\n}"
    pytester.makefile(".mlir", wide=f"// RUN: mlir-opt %s --convert-to-llvm\n{wide}")
    for options, is_proved in ((), False), (("--mxfuzz-prove", "--mxfuzz-prove-time=1m"), True):
        outcome, report = outcomes(pytester, "wide.mlir", BUILTIN, *options)["wide"]
        assert outcome == "passed" and ("by the solver" in str(report.sections)) == is_proved
