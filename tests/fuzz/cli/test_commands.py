import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from mxfuzz.fuzz.cli import main

FROZEN = Path(__file__).parents[1] / "frozen"
F4 = "--arith-expand=include-f4e2m1=true"
BUILTIN = ("--compiler", "builtin")


def function(name, source, result, op):
    return f"func.func @{name}(%x: {source}) -> {result} {{\n  %0 = {op}\n  return %0 : {result}\n}}\n"


def cast(name, source, result, op="arith.truncf"):
    return function(name, source, result, f"{op} %x : {source} to {result}")


LIT = f"""// RUN: mlir-opt %s --split-input-file \\
// RUN:   --arith-expand="include-f4e2m1=true include-bf16=true" | FileCheck %s
{cast("narrow", "f16", "f4E2M1FN")}// -----
#here = loc("a.py":1:1)
module @inner {{
{cast("widen", "bf16", "f32", "arith.extf")}{cast("sampled", "f32", "bf16")}}} loc(#here)
// -----
{function("same", "f32", "f32", "arith.negf %x : f32")}"""


@pytest.fixture
def case(mxfuzz, tool):
    """That of a tie which MLIR 22 rounds up."""
    Path("f.mlir").write_text(cast("f", "f32", "f4E2M1FN"))
    args = ("f.mlir", "--compiler", tool("mlir-opt-22"), "--input", 2.5, "--out", "out dir", "--", F4)
    findings = mxfuzz.json("check", *args, code=1)["findings"]
    return next(Path(finding["path"]) for finding in findings if "tie" in finding["title"])


@pytest.mark.parametrize(("compiler", "first", "code"), [("mlir-opt-22", "divergent", 1), ("builtin", "proved", 0)])
def test_check_gives_one_verdict_a_function_through_the_run_lines(mxfuzz, tool, compiler, first, code):
    Path("f.mlir").write_text(LIT)
    name = compiler if compiler == "builtin" else tool(compiler)
    assert mxfuzz.verdicts("check", "f.mlir", "--compiler", name, code=code) == [first, "proved", "agrees", "unchanged"]


def test_an_unsupported_function_stops_no_other(mxfuzz, tool):
    odd = function("odd", "complex<f32>", "complex<f32>", "complex.neg %x : complex<f32>")
    dead = "  %1 = arith.constant 0 : i8\n  return"
    Path("f.mlir").write_text((odd + function("f", "i8", "i8", "arith.addi %x, %x : i8")).replace("  return", dead))
    args = ("check", "f.mlir", "--compiler", tool("mlir-opt-22"), "--", "--cse")
    assert mxfuzz.verdicts(*args, code=3) == ["unsupported", "proved"]


def test_only_an_enumeration_proves_and_it_counts_the_wrong_inputs(mxfuzz):
    def product(factors):
        steps = "".join(
            f"%c{n} = arith.constant {f} : i22\n%v{n + 1} = arith.muli %v{n}, %c{n} : i22\n" for n, f in factors
        )
        return f"func.func @f(%v0: i22) -> i22 {{\n{steps}return %v{len(factors)} : i22\n}}"

    Path("a.mlir").write_text(product([(0, 15)]))
    Path("b.mlir").write_text(product([(0, 3), (1, 5)]))
    args = ("check", "a.mlir", *BUILTIN, "--against", "b.mlir", "--jobs", 1)
    assert mxfuzz.verdicts(*args) == ["agrees"]
    assert mxfuzz.verdicts(*args, "--input", 7) == ["agrees"]
    (result,) = mxfuzz.json(*args, "--exhaustive")["results"]
    assert (result["verdict"], result["inputs_tried"]) == ("proved", 1 << 22)
    needle = (
        "%k = arith.constant 1234567 : i22\n%e = arith.cmpi eq, %v2, %k : i22\n%r = arith.select %e, %c0, %v2 : i22\n"
    )
    Path("b.mlir").write_text(product([(0, 3), (1, 5)]).replace("return %v2", needle + "return %r"))
    (result,) = mxfuzz.json(*args, "--exhaustive", code=1)["results"]
    assert result["counterexample"]["expected"] == [hex(1234567)] and sum(result["wrong_inputs"].values()) == 1


def test_eval_prints_the_reference_or_the_compiled_value(mxfuzz, tool):
    Path("f.mlir").write_text(cast("f", "vector<2xf32>", "vector<2xf4E2M1FN>"))
    args = ("eval", "f.mlir", "--compiler", tool("mlir-opt-22"), "--input", "[2.5, 0x3f800000]", "--trace")
    reference, compiled = mxfuzz.json(*args), mxfuzz.json(*args, "--", F4)
    assert (reference["results"], compiled["results"]) == ([["0x4", "0x2"]], [["0x5", "0x2"]])
    assert [step["op"] for step in reference["trace"]] == ["arith.truncf"] and len(compiled["trace"]) > 10


def test_eval_of_undefined_behaviour_cannot_tell(mxfuzz):
    Path("f.mlir").write_text(function("f", "i8", "i8", "arith.divui %x, %x : i8"))
    assert mxfuzz.json("eval", "f.mlir", *BUILTIN, "--input", 0, code=3)["undefined_behavior"]


def test_what_opt_prints_is_proved_against_its_source(mxfuzz):
    Path("f.mlir").write_text(cast("f", "f16", "f4E2M1FN"))
    Path("low.mlir").write_text(mxfuzz("opt", "f.mlir", "--pipeline", "expand").stdout)
    assert mxfuzz.verdicts("check", "f.mlir", *BUILTIN, "--against", "low.mlir") == ["proved"]


def test_repro_says_which_builds_are_affected(mxfuzz, tool, case):
    compilers = ("--compiler", "mlir-opt-22", "--compiler", tool("mlir-opt-19"), *BUILTIN)
    assert mxfuzz.verdicts("repro", case, *compilers, code=1) == ["divergent", "rejected", "agrees"]
    assert "Affected: mlir-opt-22 (LLVM 22" in mxfuzz("repro", case.parent, *compilers, code=1).stdout
    for compiler, code in ("mlir-opt-22", 1), ("builtin", 0), ("mlir-opt-19", 125):
        mxfuzz("repro", case, "--compiler", compiler, "--bisect", code=code)


@pytest.mark.parametrize("flag", ["", "--help", "include-f4e2m1"])
def test_a_bisection_skips_a_build_that_crashes_before_it_gives_a_value(mxfuzz, wrapper, case, flag):
    mxfuzz("repro", case, "--compiler", wrapper("broken", flag, "kill -SEGV $$"), "--bisect", code=125)


def test_a_misspelt_command_or_bisect_option_stops_a_bisection(mxfuzz, case):
    for words in ("rerpo", "--bisect"), ("--bisect", "repro"), ("repro", "--bisec"), ("repro", "--bisect=1"):
        assert "Error" in mxfuzz(*words, case, code=128).stderr


def test_a_wrapper_that_names_a_missing_tool_stops_a_bisection(mxfuzz, wrapper, case):
    mxfuzz("repro", case, "--compiler", wrapper("opt", "", "exec ./mlir-otp"), "--bisect", code=128)


@pytest.mark.parametrize(
    "mistake",
    [
        ("no-such-case",),
        ("--reading", "scale=odd"),
        ("--tiemout", "5s"),
        ("--timeout", "soon"),
        ("--compiler", "mlir-otp"),
        ("--compiler", "./biuld/bin/mlir-opt"),
        ("--compiler", "true"),
    ],
)
def test_a_mistake_in_the_command_stops_a_bisection(mxfuzz, case, mistake):
    assert mxfuzz("repro", case, *BUILTIN, "--bisect", *mistake, code=128).stderr


def test_a_reproducer_runs_as_it_is_and_may_be_edited(mxfuzz, case):
    source = case / "repro.mlir"
    assert mxfuzz.verdicts("check", source, "--compiler", "mlir-opt-22", code=1) == ["divergent"]
    source.write_text(
        source.read_text().replace(
            "%0 = arith.truncf %arg0", "%h = arith.addf %arg0, %arg0 : f32\n%0 = arith.truncf %h"
        )
    )
    (result,) = mxfuzz.json("repro", source, "--compiler", "mlir-opt-22", code=1)["results"]
    assert result["counterexample"]["expected"] == ["0x6"]
    source.write_text(cast("f", "f16", "f4E2M1FN"))
    assert "the function takes a f16" in mxfuzz.refusal("repro", case)


@pytest.mark.parametrize("what", ["pipelines", "profiles", "formats", "readings", "ops"])
def test_list_names_the_same_things_in_both_forms(mxfuzz, what):
    names = [[entry["name"] for entry in entries] for entries in mxfuzz.json("list", what, *BUILTIN).values()]
    tables = mxfuzz("list", what, *BUILTIN).stdout.split("\n\n")
    assert all(names) and names == [[line.split()[0] for line in table.splitlines()[1:]] for table in tables]


def test_the_permissions_are_listed_with_the_readings(mxfuzz):
    assert {"name": "fp8-overflow", "values": ["saturate"]} in mxfuzz.json("list", "readings")["permissions"]


def test_a_configured_pipeline_never_draws_from_a_profile_that_it_skips(mxfuzz):
    Path("mxfuzz.toml").write_text('[pipelines.ours]\nflags = ["--cse"]\nskip-profiles = ["index"]\n')
    assert "skips them" in mxfuzz.refusal("run", *BUILTIN, "--pipeline", "ours", "--profile", "index")


def test_help_loads_none_of_the_work():
    code = "import sys, mxfuzz.fuzz.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "click" in loaded and not {"numpy", "mxfuzz.oracles", "rich", "jsonschema", "jinja2"} & set(loaded)


def test_a_terminal_gets_a_progress_bar_beside_clean_json(mxfuzz):
    ours, theirs = pty.openpty()
    args = ("run", *BUILTIN, "--pipeline", "expand", "--profile", "scaling", "--programs", 8, "--jobs", 1, "--seed", 1)
    process = mxfuzz.start(*args, "--json", "--no-corpus", stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while data := os.read(ours, 4096):
            shown += data
    os.close(ours)
    assert json.loads(process.communicate()[0])["programs"] == 8 and b"100%" in shown


def test_an_error_of_our_own_is_not_taken_for_a_finding(mxfuzz, monkeypatch):
    monkeypatch.setattr("mxfuzz.fuzz.cli.cases.replay", None)
    result = CliRunner().invoke(main, ["repro", str(FROZEN / "case"), *BUILTIN])
    assert result.exit_code == 3 and "a bug in mxfuzz" in result.stderr
