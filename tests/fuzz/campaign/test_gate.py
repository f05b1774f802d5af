from pathlib import Path

import pytest

F4 = "--arith-expand=include-f4e2m1=true"
SMALL = ("--seed", 1, "--jobs", 1, "--no-corpus")
# The flag, the profile, the change to the pass's output, and an op of the reduced regression.
FAULTS = {
    "selector": (
        "--convert-arith-to-amdgpu=chipset=gfx942",
        "conversions",
        "/amdgpu.ext_packed_fp8/s/index = 0/index = 1/",
        "arith.extf",
    ),
    "rounding constant": ("--arith-expand=include-bf16=true", "conversions", "s/32767/32766/", "arith.truncf"),
    "predicate": ("--arith-expand", "integers", "/arith.cmpi/s/predicate = 4 /predicate = 8 /", "arith.maxsi"),
}


def altered(wrapper, flag, change):
    return wrapper("altered", flag.partition("=")[0], f"$real \"$@\" | sed '{change}'")


def test_the_same_compiler_on_both_sides_passes(mxfuzz, tool):
    sides = ("--base", tool("mlir-opt-22"), "--head", "mlir-opt-22")
    files = ("--junit", "out/junit.xml", "--markdown", "out/comment.md")
    document = mxfuzz.json("gate", *sides, *SMALL, *files, "--programs", 24, "--profile", "conversions", "--", F4)
    assert document["counts"]["identical"] and not document["inputs"] and not document["findings"]
    assert "<testsuite" in Path("out/junit.xml").read_text() and Path("out/comment.md").read_text()


@pytest.mark.parametrize("fault", FAULTS)
def test_one_small_change_is_a_reduced_regression(mxfuzz, wrapper, fault):
    flag, profile, change, op = FAULTS[fault]
    sides = ("--base", "mlir-opt-22", "--head", altered(wrapper, flag, change))
    document = mxfuzz.json("gate", *sides, *SMALL, "--programs", 120, "--profile", profile, "--", flag, code=1)
    assert [op] in [finding["ops"] for finding in document["findings"]]


def test_the_other_way_round_it_is_fixed(mxfuzz, wrapper):
    flag, profile, change, op = FAULTS["rounding constant"]
    sides = ("--base", altered(wrapper, flag, change), "--head", "mlir-opt-22")
    document = mxfuzz.json("gate", *sides, *SMALL, "--programs", 120, "--profile", profile, "--", flag)
    assert [op] in [finding["ops"] for finding in document["fixed"]]


def test_a_head_that_rejects_much_cannot_tell(mxfuzz, wrapper):
    head = wrapper("picky", "--arith-expand", "sed 's/arith.truncf/arith.gone/' | $real \"$@\"")
    args = ("--base", "mlir-opt-22", "--head", head, *SMALL, "--programs", 24, "--profile", "conversions", "--", F4)
    assert "head rejects" in mxfuzz.json("gate", *args, code=3)["doubt"]


def test_a_head_that_lacks_many_pipelines_cannot_tell(mxfuzz, tool):
    sides = ("--base", tool("mlir-opt-22"), "--head", tool("mlir-opt-19"), "--profile", "index")
    assert "head lacks the passes" in mxfuzz.json("gate", *sides, *SMALL, "--programs", 1, code=3)["doubt"]


def test_a_gate_that_checks_nothing_cannot_tell(mxfuzz):
    sides = ("--base", "builtin", "--head", "builtin", "--pipeline", "tiles", "--profile", "integers")
    assert "next to nothing" in mxfuzz.json("gate", *sides, *SMALL, "--programs", 8, code=3)["doubt"]


def accept_the_faults(mxfuzz, compiler, type_, flag):
    Path("f.mlir").write_text(
        f"func.func @f(%x: f32) -> {type_} {{\n%0 = arith.truncf %x : f32 to {type_}\nreturn %0 : {type_}\n}}"
    )
    mxfuzz("check", "f.mlir", "--compiler", compiler, "--out", "found", "--", flag, code=1)
    mxfuzz("accept", "found", "--known", "known", "--reason", "reported")
    return ("run", *SMALL, "--known", "known", "--profile", "conversions", "--programs", 16)


def test_a_known_case_that_no_longer_reproduces_is_flagged(mxfuzz, wrapper):
    flag, _, change, op = FAULTS["rounding constant"]
    run = accept_the_faults(mxfuzz, altered(wrapper, flag, change), "bf16", flag)
    assert [finding["ops"] for finding in mxfuzz.json(*run, "--compiler", "mlir-opt-22", "--", flag)["fixed"]] == [[op]]


def test_a_known_case_does_not_hide_a_new_fault_in_its_op(mxfuzz, wrapper):
    # Rounds up from below the tie too.
    worse = altered(wrapper, F4, "s/value = 2097152 : i32/value = 1048576 : i32/")
    run = accept_the_faults(mxfuzz, "mlir-opt-22", "f4E2M1FN", F4)
    findings = mxfuzz.json(*run, "--compiler", worse, "--", F4, code=1)["findings"]
    assert any(not finding["known"] and finding["ops"] == ["arith.truncf"] for finding in findings)


def test_a_gate_whose_time_is_up_still_looks_at_each_pipeline(mxfuzz, wrapper):
    flag, _, change, _ = FAULTS["predicate"]
    sides = ("--base", "mlir-opt-22", "--head", altered(wrapper, flag, change), "--profile", "integers")
    pipelines = ("--pipeline", "cse", "--pipeline", "sccp", "--pipeline", "canonicalize", "--pipeline", "expand")
    document = mxfuzz.json("gate", *sides, *SMALL, *pipelines, "--time", "0.01s", code=1)
    assert {pipeline for finding in document["findings"] for pipeline in finding["pipelines"]} == {"expand"}
