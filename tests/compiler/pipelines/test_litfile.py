import sys
from pathlib import Path

import pytest

from mxfuzz.compiler.pipelines.litfile import RunLine, Unfollowed, run_lines, split_chunks
from mxfuzz.compiler.pipelines.litscript import commands, directives


def script(*lines):
    return "".join(f"// RUN: {line}\n" for line in lines)


def passes(text):
    return [" ".join(run.flags) for run in run_lines(text)]


def test_chunks_know_their_first_line():
    assert split_chunks(b"a\r\n// -----\r\nb\n// --------\n  // -----\nc // -----\nd") == [
        (1, b"a\r\n"),
        (3, b"b\n// --------\n"),
        (6, b"c "),
        (7, b"d"),
    ]


def test_the_passes_of_a_continued_pipe_are_joined():
    text = """// RUN: mlir-opt %s -split-input-file \\\r
// RUN:   --arith-expand="a=1 b=2" 2>&1 | iree-opt --cse \\
// RUN: | FileCheck %s --check-prefix=A
// RUN: mlir-opt-22 < %s --canonicalize > %t && FileCheck --input-file=%t %s
"""
    assert run_lines(text) == [RunLine(("--arith-expand=a=1 b=2", "--cse"), "// -----"), RunLine(("--canonicalize",))]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["mlir-opt %s --aa -o %t", "mlir-opt %t --bb | FileCheck %s"], ["--aa --bb"]),
        (["mlir-opt %s --aa >%t.1 2>/dev/null && mlir-opt --bb <%t.1 -o=%t.2; mlir-opt %t.2 --cc"], ["--aa --bb --cc"]),
        (["mlir-opt %s --aa -o %t", "FileCheck %s < %t", "cat %t | mlir-opt - --bb"], ["--aa", "--aa --bb"]),
        (["mlir-opt %s --aa -o %t", "mlir-opt %t --bb", "mlir-opt %t --cc"], ["--aa --bb", "--aa --cc"]),
        (["mlir-opt %s --aa -o %t", "mlir-opt %s --bb -o %t", "mlir-opt %t --cc"], ["--aa", "--bb --cc"]),
        (["cp %s %t", "mlir-opt %t --emit-bytecode | tee %t.bc | wc", "env A=1 %my_opt %t.bc --aa"], ["--aa"]),
        (["mlir-opt %s --aa | mlir-translate --mlir-to-llvmir | opt -O3 -S | FileCheck %s"], ["--aa"]),
        (["mlir-opt %s --aa | not mlir-opt --bb", "not --crash mlir-opt %s --cc"], ["--aa"]),
        (["%if asserts %{ mlir-opt %s --aa %} %else %{ mlir-opt %s --bb %}"], ["--aa", "--bb"]),
        (["mlir-opt %s --aa %if x %{ --bb %} | FileCheck %s"], ["--aa --bb", "--aa"]),
        (["%if x %{ mlir-opt %s --aa -o %t %}", "%if !x %{ cp %s %t %}", "mlir-opt %t --bb"], ["--aa --bb", "--bb"]),
        (["mlir-opt %s | mlir-opt", "rm --cse", "/usr/bin/opt-22 -passes=dce %s"], []),
    ],
)
def test_the_file_is_followed_through_pipes_files_and_branches(lines, expected):
    assert passes(script(*lines)) == expected


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('mlir-opt %s "--cse', "quote"),
        ("mlir-opt %s --cse \\", "backslash"),
        ("mlir-opt %s %{flags}", "%{flags} is neither"),
        ("mlir-opt %extra %s --cse", "%extra is neither"),
        ("%{compile} | FileCheck %s", "%{compile} is not defined"),
        ("mlir-opt %S/other.mlir --cse", "%S/other.mlir, not on this file"),
        ("sed s/T/f32/ %s | mlir-opt --cse", "sed reads the file"),
        ("mlir-translate %s | mlir-opt --cse", "another tool"),
        ("iree-compile %s", "iree-compile reads the file"),
        ("%if x %{ mlir-opt %s --cse", "%if lacks"),
        ("%if x && %{ mlir-opt %s --cse %}", "condition"),
        ("mlir-opt %s '--pass-pipeline=builtin.module(cse'", "brackets"),
        (f"%if {' || '.join('abcdefghi')} %{{ mlir-opt %s --cse %}}", "more than 8 features"),
    ],
)
def test_a_line_that_cannot_be_followed_is_named_and_the_others_stay(line, reason):
    good, bad = run_lines(script("mlir-opt %s --sccp", line))
    assert good == RunLine(("--sccp",))
    assert isinstance(bad, Unfollowed) and bad.line == 2 and reason in bad.reason


def test_a_line_may_name_the_compiler_under_test_unless_that_is_the_name_of_llvms_opt():
    assert run_lines(script("toyc %s --cse"), compiler="toyc") == [RunLine(("--cse",))]
    assert run_lines(script("mlir-opt %s --cse | mlir-translate | opt -O3"), compiler="opt") == [RunLine(("--cse",))]


def test_the_first_command_says_where_the_file_is_split():
    text = script("mlir-opt %s --aa | mlir-opt --split-input-file", "mlir-opt %s --split-input-file='// ==' --aa")
    assert [run.marker for run in run_lines(text)] == [None, "// =="]


SCRIPT = """// DEFINE: %{pass} = --cse
// DEFINE: %{compile} = mlir-opt %s \\
// DEFINE:   %{pass}
// RUN: %{compile}
// REDEFINE: %{pass} = --sccp
  # RUN: %{compile} 100%% %%{pass} --a\\
// RUN:b \\
// CHECK: between
// RUN:   --c
// RUN: x %if a && !(b || c) %{ 1 %if b %{ 2 %} %else %{ 3 %{pass} %} %} %else %{ 4 %} y %if true %{ 5 %}
// REQUIRES: a
// END. not yet
// RUN: last
// END.
// RUN: mlir-opt %s --canonicalize
"""


def test_definitions_are_substituted_as_they_stand_at_each_line_up_to_the_end_mark():
    assert [text.split() for _, text in commands(directives(SCRIPT), {"a"})] == [
        line.split()
        for line in ("mlir-opt %s --cse", "mlir-opt %s --sccp 100% %{pass} --ab --c", "x 1 3 --sccp y 5", "last")
    ]


@pytest.mark.parametrize("available", [set(), {"a"}, {"a", "b"}])
def test_lines_expand_as_in_lit_itself(tool, tmp_path, monkeypatch, available):
    monkeypatch.syspath_prepend(Path(tool("FileCheck-22")).resolve().parents[1] / "utils/lit")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    lit = pytest.importorskip("lit.TestRunner")
    (tmp_path / "f.mlir").write_text(SCRIPT)
    theirs = lit.applySubstitutions(lit._parseKeywords(str(tmp_path / "f.mlir"))["RUN:"], [], available)
    ours = [text for _, text in commands(directives(SCRIPT), available)]
    # lit puts a label such as `%dbg(RUN: at line 4)` before each command.
    assert ours == [line.partition(")")[2].strip() for line in theirs]
