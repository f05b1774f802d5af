"""Ordinary functions whose right verdict is known, checked as `mxfuzz check` does on MLIR 22."""

import json
from pathlib import Path

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.judging.selection import pipeline_of

FOLDER = Path(__file__).parent / "verdicts"
ROWS = [json.loads(line) for line in (FOLDER / "index.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_the_verdict_is_right(tool, row):
    compiler, source = find_compiler(tool("mlir-opt-22")), FOLDER / f"{row['name']}.mlir"
    if "passes" in row:
        results = Checker(compiler).check_file(source, [pipeline_of(tuple(row["passes"]), compiler)])
    else:
        results = Checker(compiler).check_against(source, source.with_suffix(".out.mlir"))
    assert results
    for result in results:
        assert result.verdict == "divergent" if row["expect"] == "finding" else result.verdict.passes, row["why"]
