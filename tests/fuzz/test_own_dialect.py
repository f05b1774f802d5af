"""A pass over an op that mxfuzz does not know is checked, through a trusted lowering or through a plugin."""

import json
import re
import shutil
from pathlib import Path

import pytest
from tests.test_docs import FILE, PAGES

MANUAL = {name: text for text, name in FILE.findall(PAGES["docs/dialects.md"])}
VIA = "--via=--pass-pipeline=builtin.module(func.func(tosa-to-linalg))"
RELU = """func.func @f(%x: f32) -> f32 {
  %r = "mine.relu"(%x) <{cap = 6.0 : f32}> : (f32) -> f32
  return %r : f32
}
"""
# What a pass would make of `mine.relu` with a cap, as a sed script on generic form.
LOWER = r"""s/^ *%(\w+) = "mine.relu"\((%[a-z0-9_#]+)\) <\{cap = ([^ ]+) : f32\}> : \(f32\) -> f32$/\
%z\1 = arith.constant 0.0 : f32\n%k\1 = arith.constant \3 : f32\n%m\1 = arith.minimumf \2, %k\1 : f32\n\
%c\1 = arith.cmpf PREDICATE, \2, %z\1 : f32\n%\1 = arith.select %c\1, %m\1, %z\1 : f32/"""


@pytest.fixture
def tosa(mxfuzz, tool):
    Path("twice.mlir").write_text(MANUAL["twice.mlir"])
    return "check", "twice.mlir", "--compiler", tool("mlir-opt-22")


def test_via_gives_unknown_ops_a_meaning_and_the_result_says_so(mxfuzz, tosa):
    assert mxfuzz.verdicts(*tosa, "--", "--canonicalize", code=3) == ["unsupported"]
    (result,) = mxfuzz.json(*tosa, VIA, "--", "--canonicalize")["results"]
    assert result["verdict"] in ("agrees", "proved") and "tosa-to-linalg" in result["via"][0]
    assert "rests on the lowering" in mxfuzz(*tosa, VIA, "--", "--canonicalize").stdout


def test_via_catches_a_planted_fault(mxfuzz, tosa, wrapper):
    faulty = wrapper("faulty", "canonicalize", '$real "$@" | sed "s/max_val = 7 :/max_val = 8 :/"')
    assert mxfuzz.verdicts(*tosa[:3], faulty, VIA, "--", "--canonicalize", code=1) == ["divergent"]


def test_a_trusted_lowering_that_crashes_is_no_finding(mxfuzz, tosa, wrapper):
    crashing = wrapper(
        "crashing", "tosa-to-linalg", 'input=$(cat); [[ $input == *tosa.* ]] && kill -SEGV $$; $real "$@" <<< "$input"'
    )
    assert mxfuzz.verdicts(*tosa[:3], crashing, VIA, "--", "--canonicalize", code=3) == ["unsupported"]
    assert "--via" in mxfuzz.refusal(*tosa, "--via=--no-such-pass", "--", "--canonicalize")


@pytest.fixture
def project(mxfuzz, tool):
    """Each command is a process of its own, because a plugin stays loaded."""
    for name in "ops.py", "mxfuzz.toml":
        Path(name).write_text(MANUAL[name])
    Path("relu.mlir").write_text(RELU)

    def compiler(predicate):
        Path(f"{predicate}.sed").write_text(LOWER.replace("\\\n", "").replace("PREDICATE", predicate))
        path, real = Path(predicate).absolute(), f"{tool('mlir-opt-22')} --allow-unregistered-dialect"
        lowering = f'[[ "$*" == *--cse* ]] && {{ sed -E -f {path}.sed | {real} "$@"; exit; }}'
        path.write_text(f'#!/bin/bash\n{lowering}\nexec {real} "$@"\n')
        path.chmod(0o755)
        return path

    return compiler


def test_a_plugin_catches_a_planted_fault(mxfuzz, project):
    assert "@f: agrees" in mxfuzz.apart("check", "relu.mlir", "--compiler", project("ogt"), "--", "--cse")
    text = mxfuzz.apart("check", "relu.mlir", "--compiler", project("oge"), "--", "--cse", code=1)
    assert re.search(r"argument 0 +f32 +-0.0", text)


def test_a_campaign_generates_and_reduces_a_plugins_op_and_its_case_names_no_plugin(mxfuzz, project):
    faulty = project("oge")
    campaign = (
        "run",
        "--compiler",
        faulty,
        "--profile",
        "mine",
        "--programs",
        60,
        "--seed",
        1,
        "--jobs",
        1,
        "--no-corpus",
    )
    assert "mine.relu" in mxfuzz.apart(*campaign, "--", "--cse", code=1)
    case = next(Path("mxfuzz-out").rglob("case.json"))
    assert "ops.py" not in case.read_text() and json.loads(case.read_text())["counterexample"]["inputs"] == [
        "0x80000000"
    ]
    mxfuzz.apart("repro", case.parent, "--compiler", faulty, code=1)
    for name in "ops.py", "mxfuzz.toml":
        shutil.move(name, case.parent)
    assert "mine.relu" in mxfuzz.apart("repro", ".", "--compiler", faulty, cwd=case.parent, code=3)


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("def f(x): return x", 3, "the attribute 'cap'"),
        (
            "def f(x, *, cap): return x.sum()",
            3,
            "a bug in the plugin's mine.relu: ValueError: it returned an array of shape ()",
        ),
        ("def f(x, *, cap): raise NotImplementedError('no caps')", 3, "unsupported (mine.relu: no caps)"),
        ("def f(x, *, cap): return np.ma.masked_where(x <= 0, np.minimum(x, cap))", 1, "nan"),
        ("def f(x): pass\nop('arith.addf')", 2, "ops.py:5: mxfuzz has its own meaning for arith.addf"),
        ("def f(x): pass\nop('a.b', generate=['f32'])", 2, "ops.py:5: 'f32' is not like"),
        ("def f(x) return", 2, "SyntaxError"),
    ],
)
def test_a_mistake_in_a_plugin_is_named(mxfuzz, project, body, code, message):
    Path("ops.py").write_text(f"import numpy as np\nfrom mxfuzz.plugin import op\n@op('mine.relu')\n{body}\n")
    assert message in mxfuzz.apart("check", "relu.mlir", "--compiler", project("ogt"), "--", "--cse", code=code)
