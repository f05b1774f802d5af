"""A case keeps the generic form, and the form that its compiler prints."""

import json
from pathlib import Path

import pytest

from mxfuzz.compiler.ir.custom import parser
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.cases import store
from mxfuzz.fuzz.cases.store import load_case

SOURCE = """func.func @f(%a: index, %b: index) -> index {
  %r = index.ceildivs %a, %b
  return %r : index
}
"""


@pytest.fixture
def folder(mxfuzz, tool):
    Path("f.mlir").write_text(SOURCE)
    arguments = ("f.mlir", "--compiler", tool("mlir-opt-22"), "--out", "out", "--", "--convert-index-to-llvm")
    return Path(mxfuzz.json("check", *arguments, code=1)["findings"][0]["path"])


@pytest.fixture
def no_custom_syntax(monkeypatch):
    def refuse(*arguments):
        raise InputError("no such syntax")

    assert store.parse is parser.parse
    monkeypatch.setattr(store, "parse", refuse)


def test_a_case_loads_without_our_custom_syntax(folder, no_custom_syntax):
    assert (folder / "repro.mlir").read_text().startswith("// RUN: mlir-opt %s --convert-index-to-llvm\n\nfunc.func")
    assert load_case(folder).ops == ["index.ceildivs"]


def test_an_edited_reproducer_is_replayed_even_in_syntax_that_only_the_compiler_reads(
    mxfuzz, tool, folder, no_custom_syntax
):
    source = folder / "repro.mlir"
    source.write_text(source.read_text().replace("ceildivs", "add"))
    assert mxfuzz.verdicts("repro", folder, "--compiler", tool("mlir-opt-22")) == ["agrees"]


def test_the_printed_form_is_replayed_where_the_generic_one_is_of_another_release(mxfuzz, tool, folder):
    generic = folder / "generic.mlir"
    generic.write_text(generic.read_text().replace('sym_name = "f"', 'sym_name = "f", sym_visibility = "old"'))
    assert mxfuzz.verdicts("repro", folder, "--compiler", tool("mlir-opt-22"), code=1) == ["divergent"]


def test_an_id_from_a_file_cannot_name_another_folder(mxfuzz, folder):
    document = json.loads((folder / "case.json").read_text())
    (folder / "case.json").write_text(json.dumps(document | {"id": "../outside"}))
    [entry] = mxfuzz.json("accept", folder, "--known", "known", "--reason", "so")["accepted"]
    assert entry["path"] == f"known/{document['id']}"
