from pathlib import Path

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign.batch import Batch, BatchResult, Job, worker_state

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


# How base fails on a program that holds `arith.ceildivui`.
BASE_FAILURES = {
    "crash": 'in=$(cat); grep -q ceildivui <<<"$in" && kill -ABRT $$; $real "$@" <<<"$in"',
    "rejected": "sed 's/arith.ceildivui/arith.gone/' | $real \"$@\"",
    "invalid": "sed 's/arith.ceildivui/arith.remui/' | $real \"$@\" | sed 's/^\\(.*\"arith.remui\"\\)(/\\1(%gone, /'",
}
INTEGERS = (*SMALL, "--profile", "integers", "--", "--arith-expand")


@pytest.mark.parametrize("failure", BASE_FAILURES)
def test_to_miscompile_what_base_could_not_compile_is_a_regression(mxfuzz, wrapper, failure):
    base = wrapper("base", "arith-expand", BASE_FAILURES[failure])
    head = wrapper("head", "arith-expand", "sed 's/arith.ceildivui/arith.remui/' | $real \"$@\"")
    document = mxfuzz.json("gate", "--base", base, "--head", head, "--programs", 120, *INTEGERS, code=1)
    assert {tuple(finding["ops"]) for finding in document["findings"]} == {("arith.ceildivui",)}
    assert ["arith.ceildivui"] not in [finding["ops"] for finding in document["fixed"]]


def test_a_fault_of_both_builds_is_no_regression_in_a_program_that_crashed_base(mxfuzz, wrapper):
    shared = "sed 's/arith.addi/arith.subi/' | { %s; }"
    base = wrapper("base", "arith-expand", shared % BASE_FAILURES["crash"])
    head = wrapper("head", "arith-expand", shared % '$real "$@"')
    job = Job("shared", find_compiler(str(head)), find_compiler(str(base)), 0, None, (), None, None, remote=False)
    worker, batch = worker_state(job), Batch(job, 0, Pipeline("flags", ("--arith-expand",)), ())
    text = "%0 = arith.addi %a, %b : i8\n%1 = arith.ceildivui %0, %b : i8\nreturn %1 : i8"
    program = Program(parse(f"func.func @f(%a: i8, %b: i8) -> i8 {{\n{text}\n}}"))
    worker.examine(
        batch, worker.identifier(batch.pipeline).triage.subject.lower([program]), [0], outcome := BatchResult()
    )
    assert outcome.findings.cases
    worker.review(outcome, batch.budget)
    assert not outcome.findings.cases and [case.ops for case in outcome.fixed.cases] == [["arith.ceildivui"]]


def test_a_base_that_is_right_by_luck_makes_no_regression(mxfuzz, wrapper):
    # The pass divides by 2^32, which f4 cannot hold. MLIR 22 prints 0 for it, and MLIR 21 prints 0.5.
    flag = "--arith-emulate-wide-int=widest-int-supported=32"
    base = altered(wrapper, flag, "s/value = 0x0 : f4E2M1FN/value = 0x1 : f4E2M1FN/")
    Path("f.mlir").write_text(
        "func.func @f(%x: f4E2M1FN) -> i64 {\n%0 = arith.fptoui %x : f4E2M1FN to i64\nreturn %0 : i64\n}"
    )
    mxfuzz("check", "f.mlir", "--compiler", "mlir-opt-22", "--out", "found", "--", flag, code=1)
    mxfuzz("accept", "found", "--known", "known", "--reason", "reported")
    zero = ("check", "f.mlir", "--input", "0.0", "--compiler")
    mxfuzz(*zero, base, "--", flag)
    mxfuzz(*zero, "mlir-opt-22", "--", flag, code=1)
    sides = ("--base", base, "--head", "mlir-opt-22", "--known", "known")
    mxfuzz("gate", *sides, *SMALL, "--profile", "wide-integers", "--programs", 8, "--", flag)


def test_a_second_fault_in_an_op_that_base_gets_wrong_on_half_its_inputs_is_a_regression(mxfuzz, wrapper):
    worse = altered(wrapper, F4, "s/value = 2097152 : i32/value = 1048576 : i32/")
    _, *options = accept_the_faults(mxfuzz, "mlir-opt-22", "f4E2M1FN", F4)
    findings = mxfuzz.json("gate", "--base", "mlir-opt-22", "--head", worse, *options, "--", F4, code=1)["findings"]
    assert ["arith.truncf"] in [finding["ops"] for finding in findings]


def test_a_fault_that_needs_a_fast_math_flag_is_a_regression(mxfuzz, wrapper):
    flag = "--convert-arith-to-llvm"
    head = altered(wrapper, flag, r'/fastmath<[^>]*\(contract\|fast\|reassoc\)/s/"llvm.f\(add\|mul\)"/"llvm.fsub"/')
    sides = ("--base", "mlir-opt-22", "--head", head, "--profile", "float-arith")
    summary = mxfuzz.json(
        "gate", *sides, "--programs", 160, "--seed", 1, "--jobs", 1, "--no-corpus", "--", flag, code=1
    )
    assert {op for finding in summary["findings"] for op in finding["ops"]} - {"arith.constant"} <= {
        "arith.addf",
        "arith.mulf",
    }
