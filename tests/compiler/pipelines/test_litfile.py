import pytest

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.litfile import run_lines, split_chunks


def test_chunks_know_their_first_line():
    assert split_chunks(b"a\r\n// -----\r\nb\n// --------\n  // -----\nc") == [
        (1, b"a\r\n"),
        (3, b"b\n// --------\n"),
        (6, b"c"),
    ]


def test_the_passes_of_a_continued_pipe_are_joined():
    text = """// RUN: mlir-opt %s -split-input-file \\\r
// RUN:   --arith-expand="a=1 b=2" 2>&1 | iree-opt --cse -o %t \\
// RUN: | FileCheck %s --check-prefix=A
// RUN: mlir-opt-22 < %s --canonicalize > %t && FileCheck --input-file=%t %s
"""
    assert run_lines(text) == [("--arith-expand=a=1 b=2", "--cse"), ("--canonicalize",)]


def test_lines_that_run_no_pass_or_expect_failure_give_nothing():
    assert run_lines("// RUN: mlir-opt %s | mlir-opt\n// RUN: not mlir-opt --cse %s\n// RUN: rm --cse") == []


def test_definitions_are_substituted_as_they_stand_at_each_line():
    text = """// DEFINE: %{pass} = --cse
// DEFINE: %{compile} = mlir-opt %s \\
// DEFINE:   %{pass}
// RUN: %{compile}
// REDEFINE: %{pass} = --sccp
// RUN: %{compile}
"""
    assert run_lines(text) == [("--cse",), ("--sccp",)]


@pytest.mark.parametrize("text", ['// RUN: mlir-opt "--cse', "// RUN: mlir-opt --cse \\"])
def test_a_broken_line_is_a_usage_error(text):
    with pytest.raises(InputError, match="RUN line"):
        run_lines(text)
