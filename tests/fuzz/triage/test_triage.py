"""Triage on compilers with planted faults, and on the real one."""

import re

import numpy as np
import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.builder import clone
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.formats import F4E2M1FN, F32
from mxfuzz.compiler.ir.ops import Form, Program
from mxfuzz.compiler.ir.types import VectorType
from mxfuzz.fuzz.judging.selection import pipeline_of, semantics_of
from mxfuzz.fuzz.judging.subject import Subject
from mxfuzz.fuzz.triage.single_ops import SingleOpTests
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.fuzz.triage.triage import Triage

EXPAND = "--arith-expand=include-f4e2m1=true include-f8e8m0=true"


class Planted(BuiltinCompiler):
    """Its `--cse` renames each op for which `fault` gives a name, or crashes where that is a `Failure`."""

    def __init__(self, fault):
        self.fault = fault

    def compile(self, programs, flags):
        outcomes = super().compile(programs, flags)
        return [self.spoil(outcome) if "--cse" in flags else outcome for outcome in outcomes]

    def spoil(self, program):
        module = clone(program.module)
        makers = {value: op.name for op in module.walk() for value in op.results}
        for op in module.walk():
            if isinstance(name := self.fault(op, makers), Failure):
                return name
            op.form = Form.of(name or op.name, op.form.operands, op.form.results, op.attrs)
        return Program(module, program.entry)


def one_op(op, *types):
    *operands, result = types
    names = ", ".join(f"%{i}" for i in range(len(operands)))
    parameters = ", ".join(f"%{i}: {type_}" for i, type_ in enumerate(operands))
    name, _, mode = op.partition(" ")
    body = f"%r = arith.{name} {names} {mode} : {', '.join(operands)} to {result}"
    return f"func.func @f({parameters}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


CHAIN = """func.func @f(%a: vector<4xi16>, %b: vector<4xi16>, %c: vector<4xi16>) -> vector<4xi16> {
  %0 = arith.maxsi %a, %b : vector<4xi16>
  %1 = arith.addi %0, %c : vector<4xi16>
  %2 = arith.shli %a, %b : vector<4xi16>
  %3 = arith.muli %1, %c : vector<4xi16>
  %4 = arith.subi %3, %b : vector<4xi16>
  %5 = arith.andi %4, %a : vector<4xi16>
  return %5 : vector<4xi16>
}"""


def unsigned_max(op, makers):
    return op.name == "arith.maxsi" and "arith.maxui"


def sub_after_mul(op, makers):
    return op.name == "arith.subi" and makers.get(op.operands[0]) == "arith.muli" and "arith.addi"


def test_a_fault_of_one_op_is_reported_alone_on_the_usual_type(cases):
    [case] = cases(Planted(unsigned_max), CHAIN, "--canonicalize", "--cse").values()
    assert (case.ops, case.flags) == (["arith.maxsi"], ("--cse",))
    assert [str(item.type) for item in case.counterexample.inputs] == ["i32", "i32"]


def test_a_fault_of_two_ops_keeps_both_and_loses_its_vectors(cases):
    [case] = cases(Planted(sub_after_mul), CHAIN, "--cse").values()
    assert case.ops == ["arith.muli", "arith.subi"]
    assert all(len(item.lanes) == 1 and item.lanes[0] <= 1 for item in case.counterexample.inputs)


def test_a_fault_upstream_does_not_hide_another_in_the_same_result(cases):
    found = cases(Planted(lambda *given: unsigned_max(*given) or sub_after_mul(*given)), CHAIN, "--cse")
    assert [case.ops for case in found.values()] == [["arith.maxsi"], ["arith.muli", "arith.subi"]]


def test_a_fault_only_on_vectors_keeps_one_lane(cases):
    def fault(op, makers):
        return op.name == "arith.andi" and isinstance(op.results[0].type, VectorType) and "arith.ori"

    [case] = cases(Planted(fault), CHAIN, "--cse").values()
    assert (case.ops, str(case.counterexample.expected[0].type)) == (["arith.andi"], "vector<1xi32>")


def test_a_crash_is_reduced_to_the_ops_that_it_needs(cases):
    crash = Planted(lambda *given: sub_after_mul(*given) and Failure("crash", "SIGSEGV"))
    assert list(cases(crash, CHAIN, "--cse")) == ["cse: arith.muli, arith.subi: crash"]


def test_against_a_base_only_the_new_fault_counts(cases):
    head = Planted(lambda *given: unsigned_max(*given) or sub_after_mul(*given))
    [case] = cases(head, CHAIN, "--cse", base=Planted(unsigned_max)).values()
    assert case.ops == ["arith.muli", "arith.subi"]


@pytest.mark.parametrize(
    "message",
    [
        "error: 'a.b' op operand #0 must be vector of f32, but got 'vector<1xf64>'",
        "error: 'a.b' op result #1 must be i8, but got 'i4'\nnote: see current operation",
    ],
)
def test_invalid_ir_is_one_cause_whatever_the_types(message):
    assert Symptom.of_failure(Failure("invalid", message)).error == "'a.b' op has a wrong type"


def test_two_faults_of_one_op_are_two_findings_on_any_source_type(cases, mlir):
    found = cases(mlir, one_op("truncf", "vector<3xf16>", "vector<3xf4E2M1FN>"), EXPAND)
    tie, sign = (
        found.pop(f"arith-expand: arith.truncf f32 to f4E2M1FN: wrong {how}")
        for how in ("rounding on a tie", "sign on a subnormal")
    )
    assert not found
    assert [tie.counterexample.to_json()[key] for key in ("inputs", "expected", "actual")] == [
        ["0x40200000"],
        ["0x4"],
        ["0x5"],
    ]
    assert (sign.counterexample.expected[0].lanes, sign.counterexample.actual[0].lanes) == ((0x9,), (0x1,))


def test_a_scaling_op_inherits_the_faults_of_its_steps(cases, mlir):
    found = cases(mlir, one_op("scaling_extf", "f4E2M1FN", "f32", "f32"), EXPAND)
    assert {(*case.ops, *case.signature.readings) for case in found.values()} == {
        ("arith.extf",),
        ("arith.scaling_extf", "scale=exponent"),
    }


def test_a_scaling_op_whose_scale_casts_fold_away_inherits_them_too(cases, mlir):
    text = one_op("scaling_truncf", "f32", "f32", "f4E2M1FN").replace(" : f32, f32", " fastmath<contract> : f32, f32")
    assert "contract" in text
    assert {case.ops[0] for case in cases(mlir, text, EXPAND).values() if not case.signature.readings} == {
        "arith.truncf"
    }


def test_so_does_a_scaling_op_that_only_compiles_with_a_constant_operand(cases, mlir):
    text = """func.func @f(%scale: f64) -> f64 {
      %one = arith.constant 1.0 : f4E2M1FN
      %r = arith.scaling_extf %one, %scale : f4E2M1FN, f64 to f64
      return %r : f64
    }"""
    smallest_scale = np.array([2.0**-127]).view(np.uint64)
    assert [case.ops for case in cases(mlir, text, EXPAND, inputs=[smallest_scale]).values()] == [["arith.extf"]]


def test_a_dropped_attribute_is_one_finding_for_every_mode(cases, mlir):
    flags = "--convert-arith-to-amdgpu=chipset=gfx950"
    texts = (one_op(f"scaling_truncf {mode}", "f32", "f8E8M0FNU", "f8E4M3FN") for mode in ("upward", "to_nearest_away"))
    [signature] = {case.signature for text in texts for case in cases(mlir, text, flags).values()}
    assert signature.symptom.error == "'roundingmode' is ignored"


def test_a_cause_is_the_same_behind_an_earlier_pass(cases, mlir):
    text = """func.func @f(%a: f4E2M1FN, %b: f4E2M1FN) -> f4E2M1FN {
      %r = arith.addf %a, %b : f4E2M1FN
      return %r : f4E2M1FN
    }"""
    found = cases(mlir, text, "--arith-emulate-unsupported-floats=source-types=f4E2M1FN target-type=f32", EXPAND)
    assert found.keys() == cases(mlir, one_op("truncf", "f32", "f4E2M1FN"), EXPAND).keys()


def test_a_fault_of_a_folder_has_one_id_under_every_pass(cases, mlir):
    text = """func.func @f() -> f32 {
      %c = arith.constant 0xFF : f8E8M0FNU
      %r = arith.extf %c : f8E8M0FNU to f32
      return %r : f32
    }"""
    [first], [second] = (cases(mlir, text, flag).values() for flag in ("--canonicalize", "--sccp"))
    assert (first.signature.id, second.signature.pass_name) == (second.signature.id, "sccp")


def test_a_dispute_that_needs_vectors_is_still_contested(cases):
    class OnlyVectors(BuiltinCompiler):
        def compile(self, programs, flags):
            lowered = super().compile(programs, flags)
            return [
                b if any(isinstance(v.type, VectorType) for v in a.body.args) else a
                for a, b in zip(programs, lowered, strict=True)
            ]

    text = one_op("scaling_extf", "vector<2xf4E2M1FN>", "vector<2xf32>", "vector<2xf32>")
    [case] = cases(OnlyVectors(), text, "--convert-arith-to-amdgpu=chipset=gfx950 scale-policy=unguarded").values()
    assert case.signature.readings == ("scale=exponent",)


def test_a_base_that_is_right_only_by_two_faults_makes_no_regression(mlir):
    class Doubling:
        """MLIR 22, but that it widens f4 to twice the value. An overflow then hides a scale that was cut."""

        features, version = mlir.features, mlir.version

        def compile(self, programs, flags):
            def doubled(program):
                text = re.sub(
                    r"(%\w+) = (arith.extf \S+ : f4E2M1FN to f32)",
                    r"%wide = \2\n\1 = arith.addf %wide, %wide : f32",
                    print_custom(program.module),
                )
                return Program(parse(text))

            return [doubled(p) if isinstance(p, Program) else p for p in mlir.compile(programs, flags)]

    pipeline = pipeline_of(("--arith-expand=include-f8e8m0=true",), mlir)
    tests = SingleOpTests(Subject(mlir, pipeline, semantics_of(pipeline, None, ()), Doubling()))
    alone = tests[Form.of("arith.scaling_extf", [F4E2M1FN, F32], [F32])]
    comparison = alone.compare([np.array([0x3], np.uint8), np.array([1.5 * 2.0**127], np.float32).view(np.uint32)])
    assert comparison.judgement.wrong.all() and alone.diagnose(comparison) == []


def test_an_attribute_is_not_called_ignored_where_a_reading_explains_the_result(cases, mlir):
    text = one_op("scaling_truncf toward_zero", "f32", "f8E8M0FNU", "f8E5M2")
    found = cases(mlir, text, "--arith-expand", "--convert-arith-to-apfloat")
    assert any("apfloat: arith.truncf" in title and "'roundingmode' is ignored" in title for title in found)
    assert not any("scaling_truncf" in title for title in found)


def test_a_dispute_on_a_constant_belongs_to_the_pass_that_lowers_the_op(cases, mlir):
    text = """func.func @f(%a: f32) -> f4E2M1FN {
      %scale = arith.constant -1.0 : f32
      %r = arith.scaling_truncf %a, %scale : f32, f32 to f4E2M1FN
      return %r : f4E2M1FN
    }"""
    found = cases(mlir, text, EXPAND, "--lower-vector-mask")
    assert {case.signature.pass_name for case in found.values()} == {"arith-expand"}


def test_a_fault_that_shows_on_i1_has_the_id_that_it_has_on_i32(cases, mlir):
    text = """func.func @f(%a: index) -> index {
      %0 = arith.index_castui %a : index to TYPE
      %1 = arith.index_castui %0 : TYPE to index
      return %1 : index
    }"""
    narrow, usual = (cases(mlir, text.replace("TYPE", type_), "--canonicalize") for type_ in ("i1", "i32"))
    assert usual and narrow.keys() == usual.keys()


def test_a_view_that_only_gives_another_name_to_an_address_is_reduced_away(cases, mlir):
    text = """func.func @f(%m: memref<2x4xi32>, %a: vector<1xi32>, %b: vector<1xi32>) -> vector<1xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %flat = memref.collapse_shape %m [[0, 1]] : memref<2x4xi32> into memref<8xi32>
      %t = memref.transpose %m (i, j) -> (j, i) : memref<2x4xi32> to TURNED
      vector.transfer_write %a, %t[%c0, %c1] {in_bounds = [true]} : vector<1xi32>, TURNED
      %r = vector.load %flat[%c4] : memref<8xi32>, vector<1xi32>
      vector.transfer_write %b, %t[%c0, %c1] {in_bounds = [true]} : vector<1xi32>, TURNED
      return %r : vector<1xi32>
    }""".replace("TURNED", "memref<4x2xi32, strided<[1, 4]>>")
    [case] = cases(mlir, text, "--test-vector-transferop-opt").values()
    assert "vector.transfer_write" in case.ops and "memref.collapse_shape" not in case.ops


def test_a_target_that_keeps_a_subnormal_is_not_said_to_flush_it(cases, mlir):
    text = "func.func @f(%a: f16) -> i1 {\n%r = math.isnormal %a : f16\nreturn %r : i1\n}"
    [case] = cases(mlir, text, "--math-extend-to-supported-types=target-type=f32").values()
    assert (case.signature.readings, case.signature.symptom.input_class) == ((), "a subnormal")


def test_a_dispute_of_an_op_with_flags_is_that_of_the_plain_op(cases, mlir):
    flagged, plain = (
        cases(mlir, one_op(op, "f32", "f32", "f4E2M1FN"), EXPAND)
        for op in ("scaling_truncf fastmath<nnan,ninf,nsz>", "scaling_truncf")
    )
    assert not any("scale=nearest" in title for title in flagged) and flagged.keys() & plain.keys()


def test_a_flush_that_would_not_change_the_source_explains_nothing(mlir):
    text = """func.func @f(%a: f32) -> f4E2M1FN {
      %scale = arith.constant 0x00 : f8E8M0FNU
      %r = arith.scaling_truncf %a, %scale downward : f32, f8E8M0FNU to f4E2M1FN
      return %r : f4E2M1FN
    }"""
    pipeline = pipeline_of((EXPAND,), mlir)
    (lowered,) = Subject(mlir, pipeline, semantics_of(pipeline, None, ())).lower([Program(parse(text))])
    result, _ = lowered.judge([np.float32([-2.3509954e-38]).view(np.uint32)])
    assert (result.verdict, result.readings) == ("divergent", ())


def test_an_op_that_misreads_one_nan_is_the_cause_wherever_that_nan_is_computed(cases):
    class NegativeNans(BuiltinCompiler):
        """Its additions give the negative NaN, which its extensions read as a number."""

        def compile(self, programs, flags):
            return [Program(parse(self.spoil(print_custom(program.module)))) for program in programs]

        def spoil(self, text):
            add = r"""%s = \2
                %n = arith.negf %s : F8
                %u = arith.cmpf uno, %s, %s : F8
                \1 = arith.select %u, %n, %s : F8"""
            widen = r"""%w = arith.extf \2 : F8 to f32
                %b = arith.bitcast \2 : F8 to i8
                %m = arith.constant -1 : i8
                %is = arith.cmpi eq, %b, %m : i8
                %k = arith.constant -480.0 : f32
                \1 = arith.select %is, %k, %w : f32"""
            text = re.sub(r"(%\w+) = arith.extf (%\w+) : f8E4M3FN to f32", widen, text)
            return re.sub(r"(%\w+) = (arith.addf .* : f8E4M3FN)", add, text).replace("F8", "f8E4M3FN")

    text = """func.func @f(%a: f8E4M3FN) -> f32 {
      %nan = arith.constant 0x7F : f8E4M3FN
      %sum = arith.addf %a, %nan : f8E4M3FN
      %r = arith.extf %sum : f8E4M3FN to f32
      return %r : f32
    }"""
    assert [case.ops for case in cases(NegativeNans(), text, "--cse").values()] == [["arith.extf"]]


def test_a_crash_is_not_reduced_to_a_program_with_undefined_behaviour(cases):
    text = """func.func @f(%n: index, %x: i32) -> i32 {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %r = scf.for %i = %c0 to %c2 step %c2 iter_args(%a = %x) -> (i32) {
        scf.yield %a : i32
      }
      return %r : i32
    }"""
    [case] = cases(Planted(lambda op, _: op.name == "scf.for" and Failure("crash", "")), text, "--cse").values()
    constants = {op.results[0]: op.attrs["value"].bits for op in case.program.body.ops if "value" in op.attrs}
    step = case.program.body.ops[-2].operands[2]
    assert step in case.program.body.args or constants[step] == 1


def test_a_plain_fault_that_one_input_makes_look_like_a_flush_is_plain(mlir):
    text = """func.func @f(%x: vector<2x2xf8E5M2>, %s: vector<2xf16>) -> vector<2x2xf16> {
      %0 = arith.truncf %s : vector<2xf16> to vector<2xf8E5M2>
      %1 = vector.broadcast %0 : vector<2xf8E5M2> to vector<2x2xf8E5M2>
      %2 = arith.scaling_extf %x, %1 : vector<2x2xf8E5M2>, vector<2x2xf8E5M2> to vector<2x2xf16>
      return %2 : vector<2x2xf16>
    }"""
    pipeline = pipeline_of(("--convert-arith-to-amdgpu=chipset=gfx950",), mlir)
    triage = Triage(Subject(mlir, pipeline, semantics_of(pipeline, None, ())))
    (lowered,) = triage.subject.lower([Program(parse(text))])
    result, comparison = lowered.judge([np.uint8([[0, 0x40], [0, 0]])[..., None], np.uint16([0, 0x100])[..., None]])
    [case] = triage.cases(triage.diagnose(lowered, comparison))
    assert (result.readings, case.signature.readings) == (("subnormals=flush",), ())
