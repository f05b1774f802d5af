"""`check` on a folder of lit tests."""

from pathlib import Path

import pytest

BUILTIN = ("--compiler", "builtin", "--jobs", 1)
RUN = "// RUN: mlir-opt %s --arith-expand=include-bf16=true --split-input-file\n"
WIDEN = "func.func @f(%x: bf16) -> f32 {\n  %y = arith.extf %x : bf16 to f32\n  return %y : f32\n}\n"
SAME = "func.func @g(%x: i8) -> i8 {\n  return %x : i8\n}\n"


def write(**files):
    for name, text in files.items():
        Path("t/sub").mkdir(parents=True, exist_ok=True)
        Path(f"t/{name.replace('_', '/')}.mlir").write_text(text)


def test_a_tree_ends_with_what_was_compared_and_what_blocked_the_rest(mxfuzz):
    write(
        good=f"{RUN}{WIDEN}// -----\n{SAME}",
        sub_typo=RUN + WIDEN.replace("extf", "etxf"),
        sub_flag=f"// RUN: mlir-opt %s --no-such-pass\n{WIDEN}{SAME}",
        library=WIDEN,
    )
    document = mxfuzz.json("check", "t", *BUILTIN, code=3)
    blockers = document["summary"].pop("blockers")
    counts = {"files": 4, "files_skipped": 1, "changed": 4, "unchanged": 1, "compared": 1, "findings": 0}
    assert document["summary"] == counts
    assert [(blocker["functions"], blocker["example"]) for blocker in blockers] == [
        (2, "t/sub/flag.mlir the file"),
        (1, "t/sub/typo.mlir the file"),
    ]
    assert blockers[1]["cause"].startswith("rejected: unknown op 'arith.etxf'")
    assert (document["results"][0]["file"], document["results"][0]["verdict"]) == ("t/good.mlir", "proved")


def test_a_finding_in_a_tree_is_shown_with_its_file_and_saved(mxfuzz, wrapper):
    compiler = wrapper("opt", "arith-expand", '$real "$@" | sed s/arith.divui/arith.remui/')
    write(a=RUN + "func.func @f(%a: i4, %b: i4) -> i4 {\n  %r = arith.ceildivui %a, %b : i4\n  return %r : i4\n}\n")
    result = mxfuzz("check", "t", "--compiler", compiler, "--jobs", 1, "--out", "found", code=1)
    assert "t/a.mlir @f: divergent" in result.stdout
    assert result.stdout.endswith("Compared 1 of 1 changed function (100%), with 1 finding. 0 more are unchanged.\n")
    assert "[1/1] t/a.mlir" in result.stderr
    assert len(list(Path("found/findings").iterdir())) == 1


@pytest.mark.parametrize(
    ("files", "args", "said"),
    [({}, (), "no .mlir file"), ({"a": WIDEN}, (), "no file has both"), ({"a": WIDEN}, ("--input", 1), "one file")],
)
def test_a_tree_with_nothing_to_check_is_refused(mxfuzz, files, args, said):
    Path("t").mkdir()
    write(**files)
    assert said in mxfuzz.refusal("check", "t", *BUILTIN, *args)


def test_several_paths_are_checked_as_a_tree_and_each_file_once(mxfuzz):
    write(a=WIDEN, b=WIDEN, sub_c=WIDEN)
    paths, flag = ("t/a.mlir", "t/sub", "t/sub/c.mlir"), "--arith-expand=include-bf16=true"
    results = mxfuzz.json("check", *paths, *BUILTIN, "--", flag)["results"]
    assert [result["file"] for result in results] == ["t/a.mlir", "t/sub/c.mlir"]
    assert "t/typo.mlir: No such file" in mxfuzz.refusal("check", *paths, "t/typo.mlir", *BUILTIN, "--", flag)
