"""Sites as the guilty rewrite pattern defines them, on real faults of MLIR."""

from dataclasses import replace

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.fuzz.cases.store import load_case, save_case
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Known, Site
from mxfuzz.fuzz.triage.symptoms import Symptom

WARP = "--test-vector-warp-distribute=distribute-transfer-write=true propagate-distribution=true"
INSERT = """func.func @f(%lane: index, %x: i32, %v: vector<12xi32>, %m: memref<12xi32>) -> TYPE {
  %c0 = arith.constant 0 : index
  %r = gpu.warp_execute_on_lane_0(%lane)[4] -> (TYPE) {
    %w = vector.insert %x, %v [4] : i32 into vector<12xi32>
    USE
  }
  return %r : TYPE
}"""
USES = [
    ("vector<3xi32>", "gpu.yield %w : vector<12xi32>"),
    (
        "i32",
        "vector.transfer_write %w, %m[%c0] {in_bounds = [true]} : vector<12xi32>, memref<12xi32>\ngpu.yield %x : i32",
    ),
]
FAT = "#amdgpu.address_space<fat_raw_buffer>"
MASKED_LOAD = f"""func.func @f(%m: memref<6xi8>, %mask: vector<2xi1>, %rest: vector<2xi8>) -> vector<2xi8> {{
  %i = arith.constant INDEX : index
  %view = memref.subview %m[START] [SIZE] [1] : memref<6xi8> to memref<VIEW>
  %fat = amdgpu.fat_raw_buffer_cast %view : memref<VIEW> to memref<VIEW, {FAT}>
  %r = vector.maskedload %fat[%i], %mask, %rest : memref<VIEW, {FAT}>, vector<2xi1>, vector<2xi8> into vector<2xi8>
  return %r : vector<2xi8>
}}"""


def filled(text, **words):
    for name, word in words.items():
        text = text.replace(name, word)
    return text


def math(op, *types):
    parameters, names = (", ".join(f"%{i}{tail}".format(t) for i, t in enumerate(types)) for tail in (": {}", ""))
    spelled = ", ".join(types) if op == "fpowi" else types[0]
    return (
        f"func.func @f({parameters}) -> {types[0]} {{\n%r = math.{op} {names} : {spelled}\nreturn %r : {types[0]}\n}}"
    )


def ids(found):
    return {case.signature.id for case in found.values()}


def test_a_pattern_is_one_cause_whatever_makes_its_fault_visible(cases, mlir):
    found = [cases(mlir, filled(INSERT, TYPE=type_, USE=use), WARP) for type_, use in USES]
    [first], [second] = (part.values() for part in found)
    assert first.ops != second.ops and first.signature.id == second.signature.id
    assert first.pattern == second.pattern == "WarpOpInsertScalar"


def test_two_faults_of_one_pattern_stay_apart(cases, mlir):
    before_the_start = filled(MASKED_LOAD, INDEX="-1", START="0", SIZE="6", VIEW="6xi8")
    past_a_view = filled(MASKED_LOAD, INDEX="0", START="2", SIZE="3", VIEW="3xi8, strided<[1], offset: 2>")
    [first], [second] = (
        cases(mlir, t, "--amdgpu-maskedload-to-load").values() for t in (before_the_start, past_a_view)
    )
    assert first.pattern == second.pattern == "MaskedLoadLowering" and first.signature.id != second.signature.id


def test_an_op_that_is_rewritten_to_a_faulty_one_has_that_cause(cases, mlir):
    direct, indirect = (cases(mlir, math(op, "f32"), "--math-expand-ops") for op in ("round", "roundeven"))
    assert "math-expand-ops: math.round f32: wrong value on a subnormal" in direct
    assert indirect and ids(indirect) <= ids(direct)


def test_a_pattern_has_the_same_ids_under_another_pass_and_on_other_types(cases, mlir, tool):
    old = cases(find_compiler(tool("mlir-opt-19")), math("fma", "f32", "f32", "f32"), "--test-expand-math")
    new = cases(mlir, math("fma", *["f8E4M3FN"] * 3), "--math-expand-ops")
    assert new and ids(new) <= ids(old) and len(old) <= 3


def test_a_crash_of_several_ops_is_known_by_the_pattern_that_died(cases, mlir):
    text = """func.func @f(%lane: index, %n: index, %a: vector<2x4xi32>, %b: vector<2x4xi32>) -> i32 {
      %r = gpu.warp_execute_on_lane_0(%lane)[4] -> (i32) {
        %mask = vector.create_mask %n, %n : vector<2x4xi1>
        %v = arith.select %mask, %a, %b : vector<2x4xi1>, vector<2x4xi32>
        %x = vector.extract %v[1, 3] : i32 from vector<2x4xi32>
        gpu.yield %x : i32
      }
      return %r : i32
    }"""
    [case] = cases(mlir, text, WARP).values()
    assert case.signature.id.startswith("crash-WarpOpCreateMask-")


@pytest.fixture
def inserted(cases, mlir):
    [case] = cases(mlir, filled(INSERT, TYPE=USES[0][0], USE=USES[0][1]), WARP).values()
    return replace(case, known=Known("seen"))


def test_a_saved_case_keeps_its_id_and_names_its_pattern(inserted, tmp_path):
    save_case(inserted, tmp_path / "case")
    loaded = load_case(tmp_path / "case")
    assert (loaded.signature.id, loaded.pattern) == (inserted.signature.id, inserted.pattern)
    assert "Rewrite pattern: `WarpOpInsertScalar`" in (tmp_path / "case" / "report.md").read_text()


@pytest.mark.parametrize(("version", "known"), [("LLVM 21.1.0", True), ("LLVM 22.1.0", False)])
def test_a_pattern_may_have_another_name_only_in_another_version(inserted, recognise, version, known):
    signature = replace(inserted.signature, site=Site("Renamed"))
    accepted = replace(inserted, signature=signature, compiler_version=version, pattern="Renamed")
    assert bool(recognise(inserted, [accepted])) == known


def test_a_pattern_that_only_retypes_ops_is_one_cause_for_all_signed_ones(cases, mlir):
    text = """func.func @f(%a: i32) -> i32 {
      %small = arith.constant 10 : i32
      %large = arith.constant 255 : i32
      %x = arith.minui %a, %small : i32
      %r = arith.OP %x, %large : i32
      return %r : i32
    }"""
    flag = "--arith-int-range-narrowing=int-bitwidths-supported=8,16,32"
    first, second = (cases(mlir, filled(text, OP=op, i32=t), flag) for op, t in (("minsi", "index"), ("maxsi", "i32")))
    assert first.keys() != second.keys() and len(ids(first)) == 1 and ids(first) == ids(second)


def test_invalid_ir_from_a_known_pattern_is_known_whatever_the_verifier_says(cases, mlir, recognise):
    text = """func.func @f(%m: memref<3x4xi32>) -> RESULT {
      %c0 = arith.constant 0 : index
      %view = memref.subview %m[%c0, %c0] [1, 1] [2, 2] : memref<3x4xi32> to VIEW
      USE
    }"""
    uses = [("VIEW", "return %view : VIEW"), ("i32", "%x = memref.load %view[%c0] : VIEW\nreturn %x : i32")]
    texts = (filled(text, RESULT=t, USE=use, VIEW="memref<1xi32, strided<[8], offset: ?>>") for t, use in uses)
    [first], [second] = (cases(mlir, text, "--canonicalize").values() for text in texts)
    assert first.message != second.message and recognise(first, [second])


@pytest.mark.parametrize(
    ("type_", "edit"),
    [
        ("f64", "/f64/s/llvm.intr.exp/llvm.intr.sqrt/"),
        ("f32 fastmath<nnan>", "/llvm.fsub/s/<nnan>/<nnan, ninf>/"),
    ],
)
def test_a_known_fault_on_f32_does_not_cover_another_on_a_relative(cases, mlir, recognise, wrapper, type_, edit):
    type_, _, flags = type_.partition(" ")
    text = math("expm1", type_).replace("%0 :", f"%0 {flags} :")
    mutant = find_compiler(str(wrapper("mutant", "math-to-llvm", f"$real \"$@\" | sed '{edit}'")))
    stock, changed = (cases(c, text, "--convert-math-to-llvm") for c in (mlir, mutant))
    assert not all(recognise(case, stock.values()) for case in changed.values())


TWO_TYPES = """func.func @f(%lane: index, %m: memref<1x65xi32>, %a: vector<1x64xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0> : vector<1x64xi32>
  %r = gpu.warp_execute_on_lane_0(%lane)[32] -> (i32) {
    %v = arith.maxui %a, %zero : vector<1x64xi32>
    vector.transfer_write %v, %m[%c0, %c0] {in_bounds = [true, true]} : vector<1x64xi32>, memref<1x65xi32>
    %x = vector.extract %v[0, 23] : i32 from vector<1x64xi32>
    gpu.yield %x : i32
  }
  return %r : i32
}"""


def test_a_wrong_program_made_of_invalid_ir_is_not_covered_by_invalid_ir_at_its_site(cases, mlir, recognise):
    [wrong] = cases(mlir, TWO_TYPES, f"{WARP} hoist-uniform=true").values()
    invalid = replace(wrong, signature=replace(wrong.signature, symptom=Symptom(Verdict.INVALID)))
    assert (wrong.signature.verdict, wrong.signature.site) == ("divergent", Site("WarpOpElementwise"))
    assert "requires the same type" in wrong.message and not recognise(wrong, [invalid])


def test_a_fault_that_needs_a_constant_does_not_cover_the_op_on_any_operands(cases, mlir, recognise):
    text = """func.func @f(%a: f32) -> f32 {
      %power = arith.constant -1 : i32
      %r = math.fpowi %a, %power : f32, i32
      return %r : f32
    }"""
    found = cases(mlir, text, "--math-expand-ops").values()
    on_constants = [case for case in found if "arith.constant" in case.ops]
    general = [case for case in found if case not in on_constants]
    assert on_constants and general and not any(recognise(case, on_constants) for case in general)


def test_a_buffer_that_is_too_small_is_one_cause_whatever_reaches_past_it(cases, mlir):
    text = """func.func @f(%x: i4) -> i4 {
      %last = arith.constant 8 : index
      %size = arith.constant 9 : index
      %m = memref.alloc(%size) : memref<?xi4>
      ACCESS
    }"""
    flag = "--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8"
    store = "memref.store %x, %m[%last] : memref<?xi4>\nreturn %x : i4"
    load = "%y = memref.load %m[%last] : memref<?xi4>\nreturn %y : i4"
    [first], [second] = (cases(mlir, filled(text, ACCESS=access), flag).values() for access in (store, load))
    assert first.signature.id == second.signature.id and first.signature.ops == ("memref.alloc",)


def test_a_fault_of_the_op_that_a_conversion_folds_two_into_is_that_ops(mlir, cases):
    text = """func.func @f(%x: f32) -> f4E2M1FN {
      %wide = arith.extf %x : f32 to f64
      %r = arith.truncf %wide : f64 to f4E2M1FN
      return %r : f4E2M1FN
    }"""
    found = cases(mlir, text, "--arith-expand=include-f4e2m1=true").values()
    assert {case.signature.operation for case in found} == {"arith.truncf f32 to f4E2M1FN"}
