import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from mxfuzz.compiler.ir.limits import LIMITS

ROOT = Path(__file__).parents[3]
FROZEN = ROOT / "tests/fuzz/frozen"
BUILTIN = ("--compiler", "builtin")
SOURCE = """// RUN: mlir-opt %s --split-input-file \\
// RUN:   --arith-expand=include-bf16=true
func.func @f(%x: bf16) -> f32 {
  %0 = arith.extf %x : bf16 to f32
  return %0 : f32
}
"""
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("  ", "\t"),
    "no final newline": str.rstrip,
}


@pytest.fixture
def case(mxfuzz):
    return Path(shutil.copytree(FROZEN / "case", "a case"))


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_read_the_same_however_they_were_saved(mxfuzz, case, form):
    clean = mxfuzz.json("repro", case, *BUILTIN, code=1)
    Path("größe 1.mlir").write_text(SOURCE + "// größe ≥ 1\n// -----\n" + SOURCE)
    Path("mxfuzz.toml").write_text('# größe\n  compiler = "builtin"\n')
    for path in [*case.iterdir(), Path("größe 1.mlir"), Path("mxfuzz.toml")]:
        path.write_bytes(SAVED_AS[form](path.read_text()).encode())
    assert mxfuzz.verdicts("check", "größe 1.mlir") == ["proved", "proved"]
    assert mxfuzz.json("repro", case, code=1) == clean


@pytest.mark.parametrize(
    ("text", "args", "said"),
    [
        ("", (), "f.mlir: no function"),
        (SOURCE[:-30], (), "f.mlir:4:"),
        (SOURCE.replace("extf", "etxf"), (), "f.mlir:4:8: unknown op 'arith.etxf'"),
        (SOURCE.replace("%x: bf16", "%x: bf61"), (), "f.mlir:3:18"),
        (SOURCE.replace("RUN", "RAN"), (), "no passes to check"),
        (SOURCE.replace("arith-expand", "arith-expnad"), (), "arith-expnad"),
        (SOURCE, ("--", "--arith-expand=include-bf61=true"), "include-bf61"),
        (SOURCE, ("--exhaustiv",), "--exhaustive"),
        (SOURCE, ("--pipeline", "expnad"), "'expand'"),
        (SOURCE, ("--reading", "scale=both"), "exponent"),
        (SOURCE, ("--target", "gfx9"), "gfx950"),
        (SOURCE, ("--function", "g"), "no function @g"),
        (SOURCE, ("--input", 1, "--input", 2), "takes 1 inputs (bf16), not 2"),
        (SOURCE, ("--input", "0x10000"), "argument 0 of @f: '0x10000' is not a value of bf16"),
        (SOURCE, ("--input", "1e40"), "not a value of bf16"),
        (SOURCE, ("--against", "missing.mlir"), "missing.mlir: No such file"),
        (" " * (LIMITS.file_bytes + 1), (), "larger than the limit"),
        ("module {" * 1000 + "}" * 1000, (), "nest"),
    ],
    ids=lambda value: str(value)[-24:].strip(),
)
def test_bad_input_is_refused_with_place_and_cause(mxfuzz, text, args, said):
    Path("f.mlir").write_text(text)
    assert said in mxfuzz.refusal("check", "f.mlir", *BUILTIN, *args)


def test_a_foreign_dialect_costs_only_its_part_of_the_file(mxfuzz):
    Path("f.mlir").write_text(SOURCE.replace("arith.extf", "hal.extf") + "// -----\n" + SOURCE)
    assert mxfuzz.verdicts("check", "f.mlir", *BUILTIN, code=3) == ["rejected", "proved"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('compilr = "x"', "'compilr' was unexpected"),
        ("jobs = 0", "jobs: 0"),
        ("time = ", "line 1"),
        ("format = 2", "newer"),
    ],
)
def test_a_bad_configuration_is_refused(mxfuzz, text, said):
    Path("mxfuzz.toml").write_text(text + "\n")
    assert said in (message := mxfuzz.refusal("list", "formats")) and "mxfuzz.toml" in message


def test_bytecode_is_read_through_the_compiler(mxfuzz, tool):
    subprocess.run([tool("mlir-opt-22"), "--emit-bytecode", "-o", "f.bc"], input=SOURCE.encode(), check=True)
    flags = ("--", "--arith-expand=include-bf16=true")
    assert mxfuzz.verdicts("check", "f.bc", "--compiler", "mlir-opt-22", *flags) == ["proved"]
    assert "bytecode" in mxfuzz.refusal("check", "f.bc", *BUILTIN, *flags)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"format": 2}, "newer than this mxfuzz"),
        ({"flags": ["--load-pass-plugin=./x.so"]}, "refusing"),
        ({"flags": ["--cse", "-o", "written"]}, "refusing"),
        ({"flags": ["@options"]}, "refusing"),
        ({"function": ["g"]}, "no function @g"),
        ({"target": "gfx1"}, "gfx1"),
        ({"counterexample": None}, "needs a counterexample"),
    ],
)
def test_a_strangers_case_is_vetted(mxfuzz, case, fields, said):
    edit(case / "case.json", **fields)
    assert said in mxfuzz.refusal("repro", case, *BUILTIN)


def test_a_case_cannot_link_to_our_files_or_choose_the_compiler(mxfuzz, case, monkeypatch):
    (case / "mxfuzz.toml").write_text('compiler = "./theirs"')
    with monkeypatch.context() as patch:
        patch.chdir(case)
        assert "theirs" not in mxfuzz.start("repro", ".").communicate()[1]
    (case / "repro.mlir").rename("ours.mlir")
    (case / "repro.mlir").symlink_to("../ours.mlir")
    assert "not a plain file" in mxfuzz.refusal("repro", case, *BUILTIN)


def test_names_in_a_case_stay_text(mxfuzz, case):
    signature = json.loads((case / "case.json").read_text())["signature"]
    edit(case / "case.json", id="../../out", signature=signature | {"ops": ["/../../out"], "pass": "\x1b[2J\ud800"})
    assert "\\x1b[2J" in mxfuzz("repro", case, *BUILTIN, code=1).stdout
    mxfuzz("accept", case, "--known", "known", "--reason", "so")
    assert sorted(path.name for path in Path().iterdir()) == ["a case", "known"]
    assert len(list(Path("known").glob("*/case.json"))) == 1


MISBEHAVIOUR = {
    "garbage": "echo '<html>'",
    "nothing": "exit 0",
    "endless": "yes",
    "renames": '$real "$@" | sed \'s/sym_name = "/&x/\'',
    "hangs": "sleep 600 & wait",
    "crashes": "(sleep 600 &); kill -SEGV $$",
}


@pytest.mark.parametrize("how", MISBEHAVIOUR)
def test_a_misbehaving_compiler_never_passes_and_leaves_no_process(mxfuzz, wrapper, how):
    Path("f.mlir").write_text(SOURCE)
    compiler = wrapper("opt", "--arith-expand", MISBEHAVIOUR[how])
    verdict = {"hangs": "timeout", "crashes": "crash"}.get(how, "invalid")
    assert mxfuzz.verdicts("check", "f.mlir", "--compiler", compiler, "--timeout", "1s", code=1) == [verdict]
    mxfuzz.wait_until(lambda: not mxfuzz.processes())


def test_a_campaign_on_a_compiler_that_prints_nothing_does_not_pass(mxfuzz, wrapper):
    args = ("--compiler", wrapper("opt", "--cse", "exit 0"), "--programs", 2, "--profile", "index", "--jobs", 1)
    assert mxfuzz.json("run", *args, "--seed", 1, "--no-corpus", "--", "--cse", code=1)["verdicts"] == {"invalid": 2}


def test_a_compiler_that_cannot_run_is_bad_input(mxfuzz):
    Path("plain").touch()
    for name, said in ("./none", "does not exist"), ("./plain", "not an executable"), ("true", "does not work like"):
        assert said in mxfuzz.refusal("run", "--compiler", name)


def test_a_declared_format_is_fuzzed_and_travels_with_its_case(mxfuzz, case):
    """In processes of their own, since a declaration lasts."""
    shutil.copy(FROZEN / "mxfuzz.toml", ".")
    mxfuzz.apart("run", "--pipeline", "casts", "--programs", 80, "--seed", 1, "--no-corpus")
    coverage = json.loads(Path("mxfuzz-out/summary.json").read_text())["coverage"]["casts"]
    assert any("agrees" in types.get("f6E4M1", ()) for types in coverage.values())
    # Reduction would move a fault to a stock format, so this case is edited.
    for path in case.iterdir():
        path.write_text(path.read_text().replace("f4E2M1FN", "f6E4M1"))
    edit(case / "case.json", flags=["--arith-expand"], readings=["scale=exponent"])
    mxfuzz.apart("accept", case, "--known", "known", "--reason", "so")
    Path("mxfuzz.toml").unlink()
    assert "argument 0  f6E4M1" in mxfuzz.apart("repro", "known", *BUILTIN, code=1)


def test_values_past_the_limits_stop_only_their_function(mxfuzz, tool):
    huge = (
        SOURCE.replace("@f", "@g")
        .replace(" bf16", " vector<99999x99999xbf16>")
        .replace(" f32", " vector<99999x99999xf32>")
    )
    Path("f.mlir").write_text(huge + SOURCE)
    large, usual = mxfuzz.json("check", "f.mlir", "--compiler", tool("mlir-opt-22"), code=3)["results"]
    assert "more than the limit" in large["message"] and usual["verdict"] == "proved"


def test_version_1_files_still_work(mxfuzz):
    shutil.copytree(FROZEN, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.toml"))
    assert mxfuzz.verdicts("repro", "case", *BUILTIN, code=1) == ["divergent"]
    before = mxfuzz.json("report", "campaign", code=1)
    assert before["programs"] == 8 and before["findings"] and Path("campaign/report.html").exists()


USERS_TESTS = """
import compiler, fuzz, oracles
from hypothesis import given, settings

import mxfuzz
from mxfuzz import InputError, Report, Result, check
from mxfuzz.strategies import codes, edges, programs, ties, values


def test_each_package_is_the_right_one():
    assert compiler.MINE and fuzz.MINE and oracles.MINE and "/site/mxfuzz/" in mxfuzz.__file__


@settings(deadline=None, max_examples=2, derandomize=True, database=None)
@given(programs("conversions", compiler="builtin"))
def test_the_api_checks_a_drawn_program(text):
    report = check(text, pipeline="expand", compiler="builtin")
    assert isinstance(report, Report) and isinstance(report.results[0], Result) and not report.findings
"""
PIP = [sys.executable, "-m", "pip", "-q"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    """What `pip install` takes for a wheel, an sdist and a git URL of this checkout."""
    pytest.importorskip("hatchling")
    checkout = tmp_path_factory.mktemp("checkout")
    for name in "fuzz", "oracles", "compiler", "corpus", "src":
        shutil.copytree(ROOT / name, checkout / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, checkout)
    for step in "init", "add .", "-c user.name=a -c user.email=a@example.org commit -m a":
        subprocess.run(["git", "-C", checkout, *step.split()], check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "hatchling", "build"], cwd=checkout, check=True, capture_output=True)
    wheel, sdist = (next(checkout.glob(f"dist/*.{suffix}")) for suffix in ("whl", "tar.gz"))
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{checkout.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_copy_works_in_a_project_with_folders_of_our_names(mxfuzz, distributions, kind):
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "--target", "site", distributions[kind]], check=True)
    assert {path.name for path in Path("site").iterdir() if path.suffix != ".dist-info"} == {"bin", "mxfuzz"}
    cases = [len(list(folder.rglob("case.json"))) for folder in (Path("site/mxfuzz/corpus"), ROOT / "corpus")]
    assert cases[0] == cases[1] > 0
    for name in "fuzz", "oracles", "compiler":
        Path(name).mkdir()
        Path(name, "__init__.py").write_text("MINE = True")
    Path("test_mine.py").write_text(USERS_TESTS)
    Path("lowering.mlir").write_text(SOURCE)

    def python(*args):
        # With -S, the editable install of this checkout is out of reach.
        path = os.pathsep.join([str(Path.cwd()), str(Path("site").absolute()), sysconfig.get_path("purelib")])
        return subprocess.run([sys.executable, "-S", *args], env={"PYTHONPATH": path}, capture_output=True, text=True)

    done = python("-m", "pytest", "-W", "error", "test_mine.py", "lowering.mlir", "--mxfuzz-compiler=builtin")
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout + done.stderr
    if kind == "wheel":
        job = "run --compiler builtin --pipeline gfx950-unguarded --profile scaling --programs 24 --seed 1 --json"
        done = python("site/bin/mxfuzz", *job.split(), "--jobs=1")
        assert done.returncode in (0, 1) and json.loads(done.stdout)["findings"], done.stderr
        assert python("site/bin/mxfuzz", "report", "mxfuzz-out").returncode < 2
        assert Path("mxfuzz-out/report.html").exists()
