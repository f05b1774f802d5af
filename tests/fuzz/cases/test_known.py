"""A known fault is recognised, early and across an upgrade, and hides no other."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.campaign.causes import Budget, Search
from mxfuzz.fuzz.cases.identify import Identifier
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.store import case_folders, load_case
from mxfuzz.fuzz.judging.selection import pipeline_of, semantics_of
from mxfuzz.fuzz.judging.subject import Subject
from mxfuzz.fuzz.triage.triage import Triage

# Written by the first release, on MLIR 22.
STORED = Path(__file__).parents[1] / "frozen" / "mlir-22"
F4 = "--arith-expand=include-f4e2m1=true"
CONVERSIONS = ("--profile", "conversions", "--seed", 1, "--jobs", 1)


def search(compiler, program, flags, known):
    pipeline = pipeline_of(flags, compiler)
    subject = Subject(compiler, pipeline, semantics_of(pipeline, None, ()))
    program = Program(compiler.read(program.encode(), "f.mlir")) if isinstance(program, str) else program
    (lowered,) = subject.lower([program])
    return Search(Identifier(Triage(subject), known), Budget(), compiler).run([(lowered, lowered.judge(0)[1])]).cases


def replacing(op, type_, result, given, instead, element=None):
    """A script that hands the op `instead` for `given`, and then compiles."""
    value = "dense<{}>".format if element else str
    mask = type_.replace(element, "i1") + ", " if element else ""
    lines = [
        rf"%k\2 = arith.constant {value(given)} : {type_}",
        rf"%j\2 = arith.constant {value(instead)} : {type_}",
        rf"%c\2 = arith.cmpf oeq, \3, %k\2 : {type_}",
        rf"%m\2 = arith.select %c\2, %j\2, \3 : {mask}{type_}",
        rf'%\2 = "{op}"(%m\2)\4',
    ]
    pattern = rf'^( *)%(\w+) = "{op}"\((%\w+)\)(.*: \({type_}\) -> {result})$'
    return f"""sed -E 's/{pattern}/{" ".join(lines)}/' | $real "$@\""""


def cast(source, result):
    return (
        f"func.func @f(%x: {source}) -> {result} {{ %y = arith.truncf %x : {source} to {result} return %y : {result} }}"
    )


def test_a_second_fault_in_a_faulty_op_is_new_with_its_input_until_it_is_accepted(mxfuzz, wrapper):
    build = wrapper("second", "arith-expand", replacing("arith.truncf", "f16", "f4E2M1FN", 3.5, 3.0))
    campaign = ("run", "--compiler", build, *CONVERSIONS, "--programs", 400)
    findings = mxfuzz.json(*campaign, "--", F4, code=1)["findings"]
    # The build is changed only for scalars, so a vector may now also differ from them.
    [new] = (finding for finding in findings if not finding["known"] and "vector" not in finding["title"])
    example = json.loads(Path(new["path"], "case.json").read_text())["counterexample"]
    assert (example["input_types"], example["inputs"], example["actual"]) == (["f16"], ["0x4300"], ["0x5"])
    mxfuzz("accept", "mxfuzz-out", "--known", "known", "--reason", "ours")
    known = KnownCases((load_case(Path("known", new["id"])),), corpus=True)
    assert all(case.known for case in search(find_compiler(str(build)), cast("f16", "f4E2M1FN"), (F4,), known))


@pytest.mark.parametrize(
    ("source", "result", "given", "instead"),
    [
        # The known case's own types, and a tie that it gets right.
        ("f32", "f4E2M1FN", 3.5, 3.0),
        # Only on vectors, and only a tie that the known case gets wrong too, in other bits.
        ("vector<2xf32>", "vector<2xf4E2M1FN>", 2.5, 6.0),
    ],
)
def test_a_known_fault_excuses_only_the_bits_that_it_gives(wrapper, source, result, given, instead):
    script = replacing("arith.truncf", source, result, given, instead, "f32" if "vector" in source else None)
    build = find_compiler(str(wrapper("second", "arith-expand", script)))
    [new] = (case for case in search(build, cast(source, result), (F4,), KnownCases(corpus=True)) if not case.known)
    assert {3.5: 0x40600000, 2.5: 0x40200000}[given] in new.counterexample.inputs[0].lanes


def test_an_extension_before_a_known_truncation_is_no_new_finding(tool):
    text = """func.func @f(%x: bf16) -> f4E2M1FN {
      %wide = arith.extf %x : bf16 to f32
      %y = arith.truncf %wide : f32 to f4E2M1FN
      return %y : f4E2M1FN
    }"""
    found = search(find_compiler(tool("mlir-opt-22")), text, (F4,), KnownCases(corpus=True))
    assert found and all(case.known for case in found)


def test_a_known_fault_of_several_ops_is_recognised_without_reduction(tool, monkeypatch):
    text = """func.func @f(%a: index, %b: index) -> index {
      %sum = arith.muli %a, %b : index
      %narrow = arith.index_cast %sum : index to i32
      %wide = arith.index_cast %narrow : i32 to index
      %r = arith.xori %wide, %b : index
      return %r : index
    }"""
    monkeypatch.setattr(Triage, "reduce", None)
    [case] = search(find_compiler(tool("mlir-opt-22")), text, ("--canonicalize",), KnownCases(corpus=True))
    assert case.known and case.signature.site.name == "IndexCastOfIndexCast"


@pytest.mark.parametrize("folder", case_folders(STORED / "accepted"), ids=lambda folder: folder.name)
def test_a_case_accepted_with_the_first_release_stays_known_under_its_id(tool, folder):
    case, compiler = load_case(folder), find_compiler(tool("mlir-opt-22"))
    found = search(compiler, case.program, case.flags, KnownCases((case,)))
    assert folder.name in [other.signature.id for other in found if other.known]
    afresh = search(compiler, case.program, case.flags, KnownCases())
    assert case.signature in [other.signature for other in afresh]


def test_a_campaign_of_the_first_release_replays_and_resumes_with_its_ids(mxfuzz, tool):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    compiler = ("--compiler", tool("mlir-opt-22"))
    summary = json.loads(Path("night/summary.json").read_text())
    before = {finding["id"]: finding["hits"] for finding in summary["findings"]}
    # A number of programs in place of a time, so that the test does not depend on the machine's speed.
    summary["plan"] |= {"seconds": None, "programs": 120}
    Path("night/summary.json").write_text(json.dumps(summary | {"done": []}))
    assert set(mxfuzz.verdicts("repro", "night", *compiler, code=1)) == {"divergent"}
    resumed = mxfuzz.json("run", *compiler, "--resume", "--out", "night", "--jobs", 1, code=1)
    after = {finding["id"]: finding for finding in resumed["findings"]}
    assert sum(after[name]["hits"] for name in before) > sum(before.values())
    assert len({finding["title"] for finding in after.values()}) == len(after)
    mxfuzz("accept", "night", "--known", "accepted", "--reason", "after the upgrade")
    assert {load_case(Path("accepted", name)).known.reason for name in before} == {"Seen before the upgrade"}


def test_a_whole_site_covers_no_other_site():
    tie, sign, other = (
        load_case(STORED / "accepted" / name)
        for name in ("divergent-truncf-18887f65", "divergent-truncf-af5d991f", "divergent-extf-a24a9a4b")
    )
    whole = replace(tie, known=replace(tie.known, whole_site=True))
    assert not KnownCases((tie,)).recognise(sign)
    assert KnownCases((whole,)).recognise(sign) and not KnownCases((whole,)).recognise(other)


def nest(trips, load, store):
    return f"""func.func @f(%a: memref<8x8xi32>, %b: memref<8x8xi32>) {{
      affine.for %i = 1 to {trips} {{
        affine.for %j = 0 to 4 {{
          %x = affine.load {load} : memref<8x8xi32>
          affine.store %x, {store} : memref<8x8xi32>
        }}
      }}
      return
    }}"""


def test_a_known_fault_with_dependences_hides_no_wrong_bound_in_its_pass(wrapper):
    short_last_tile = r"""$real "$@" | sed -E 's/(upperBoundMap = affine_map<\(d0\) -> \(d0 \+ 2, [0-9]+)/\1 - 1/'"""
    compiler = find_compiler(str(wrapper("short-tile", "affine-loop-tile", short_last_tile)))
    flags, known = ("--affine-loop-tile=tile-size=2",), KnownCases(corpus=True)
    [dependent] = search(compiler, nest(5, "%a[%i - 1, %j + 1]", "%a[%i, %j]"), flags, known)
    [independent] = search(compiler, nest(6, "%a[%i, %j]", "%b[%i, %j]"), flags, known)
    assert dependent.known and not independent.known
    assert independent.signature.site == dependent.signature.site


def test_a_known_fault_of_a_reduction_hides_no_wrong_matmul_in_its_step(wrapper):
    text = """module attributes {transform.with_named_sequence} {
      func.func @f(%a: tensor<2x3xi32>, %b: tensor<3x2xi32>, %c: tensor<2x2xi32>) -> tensor<2x2xi32> {
        %r = linalg.matmul ins(%a, %b : tensor<2x3xi32>, tensor<3x2xi32>) outs(%c : tensor<2x2xi32>) -> tensor<2x2xi32>
        return %r : tensor<2x2xi32>
      }
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
        transform.structured.vectorize %op : !transform.any_op
        transform.yield
      }
    }"""
    wrong_kind = '$real "$@" | sed "s/vector.kind<add>/vector.kind<xor>/"'
    compiler = find_compiler(str(wrapper("xor", "transform-interpreter", wrong_kind)))
    [case] = search(compiler, text, ("--transform-interpreter",), KnownCases(corpus=True))
    assert not case.known and case.signature.site.name == "transform.structured.vectorize"
