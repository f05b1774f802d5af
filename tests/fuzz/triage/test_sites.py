"""One site and symptom for a cause, and a new one for another. The known faults are real ones of MLIR 22."""

from dataclasses import replace

import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I32, VectorType
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.reduce.retyping import with_carried_input
from mxfuzz.fuzz.triage.case import Known
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

EXPAND = "--arith-expand=include-f4e2m1=true include-f8e8m0=true"
UNROLL = "--convert-vector-to-scf=full-unroll=true"


class Broken:
    """A compiler that fails on one op with one result type."""

    def __init__(self, real, op, failure, needs=I32):
        self.real, self.op, self.failure, self.needs = real, op, failure, needs

    def __getattr__(self, name):
        return getattr(self.real, name)

    def compile(self, programs, flags):
        pairs = zip(programs, self.real.compile(programs, flags), strict=True)
        return [self.failure if any(map(self.breaks, source.forms)) else target for source, target in pairs]

    def breaks(self, form):
        return (form.name, form.results) == (self.op, (self.needs,))


def function(parameters, result, *lines):
    ending = f"return %r : {result}" if result else "return"
    return "\n".join([f"func.func @f({parameters}) -> ({result}) {{", *lines, ending, "}"])


def constant(name, value, type_):
    return f"%{name} = arith.constant {value} : {type_}"


def buffer_load(layout):
    memref = f"memref<1x1xi32, {layout}>"
    load = f"%r = amdgpu.raw_buffer_load %m[%z, %z] : {memref}, i32, i32 -> i32"
    return function(f"%m: {memref}", "i32", constant("z", 0, "i32"), load)


def truncations(wide, middle, narrow):
    first, second = (
        f"%t = arith.trunci %a : {wide} to {middle}",
        f"%r = arith.trunci %t overflow<nsw> : {middle} to {narrow}",
    )
    return function(f"%a: {wide}", narrow, first, second)


def folded(op, value, type_):
    operands = "%c, %c" if op == "atan2" else "%c"
    return function("", type_, constant("c", value, type_), f"%r = math.{op} {operands} : {type_}")


NAN_SCALE = constant("s", "0xFF", "f8E8M0FNU")
READ_AND_INSERT = (
    "%v = vector.transfer_read %m[%z, %z], %x {in_bounds = [true, true]} : memref<2x4xi32>, vector<2x4xi32>",
    "%w = vector.insert %x, %v [0, 1] : i32 into vector<2x4xi32>",
)
STEPPED = "memref<1xi32, strided<[4], offset: 1>>"
SUBVIEW = f"%r = memref.subview %m[0, 1] [1, 1] [2, 2] : memref<2x2xi32> to {STEPPED}"
NARROW = "--arith-int-range-narrowing=int-bitwidths-supported=8,16,32"


def on_small_numbers(op, limit, flags=""):
    lines = constant("k", limit, "i32"), "%x = arith.minui %a, %k : i32", constant("zero", 0, "i32")
    return function("%a: i32", "i32", *lines, f"%r = arith.{op} {'%x' if flags else '%zero'}, %x {flags} : i32"), NARROW


def store_between(view, rank):
    """A store through `%v`, which has this rank, between a write and a read through a transposed view."""
    vector, plain, turned = f"vector<{'1x' * rank}i32>", "memref<1x4xi32>", "memref<1x4xi32, strided<[4, 1]>>"
    how = "{in_bounds = [true, true]}"
    lines = [
        constant("z", 0, "index"),
        f"%v = {view}",
        f"%t = memref.transpose %m (i, j) -> (i, j) : {plain} to {turned}",
        f"vector.transfer_write %a, %t[%z, %z] {how} : vector<1x1xi32>, {turned}",
        f"vector.store %b, %v[{', '.join(['%z'] * rank)}] : memref<{'1x' * (rank - 1)}4xi32>, {vector}",
        f"%r = vector.transfer_read %t[%z, %z], %p {how} : {turned}, vector<1x1xi32>",
    ]
    parameters = f"%m: {plain}, %a: vector<1x1xi32>, %b: {vector}, %p: i32"
    return function(parameters, "vector<1x1xi32>", *lines), "--test-vector-transferop-opt"


EXPANDED = "memref.expand_shape %m [[0, 1], [2]] output_shape [1, 1, 4] : memref<1x4xi32> into memref<1x1x4xi32>"


def casts(*names):
    """From index to i32 and back, as often as there are names."""
    types, values = ("index to i32", "i32 to index"), ["%a", *(f"%{i}" for i in range(1, len(names))), "%r"]
    lines = [f"{values[i + 1]} = arith.{name} {values[i]} : {types[i % 2]}" for i, name in enumerate(names)]
    return function("%a: index", "index", *lines), "--canonicalize"


PAIRS = {
    "a round trip inside a chain": [
        casts("index_cast", "index_cast"),
        casts("index_cast", *["index_castui"] * 4, "index_cast"),
    ],
    "the shift that is narrowed": [on_small_numbers(op, 11) for op in ("shli", "shrui")],
    "which operand delays a fold": [
        (function(parameter, "i64", constant("k", 1 << 31, "i64"), constant("one", 1, "i64"), *lines), NARROW)
        for parameter, *lines in (
            ("%a: i64", "%x = arith.minui %a, %k : i64", "%r = arith.shrsi %x, %one : i64"),
            ("", "%x = arith.ori %k, %one : i64", "%r = arith.floordivsi %k, %x : i64"),
        )
    ],
    "the op whose flags are kept": [
        on_small_numbers(*given, "overflow<nsw>") for given in (("addi", 127), ("muli", 15))
    ],
    "the rank of a transfer": [
        store_between("memref.cast %m : memref<1x4xi32> to memref<1x4xi32>", 2),
        store_between(EXPANDED, 3),
    ],
    "a dynamic stride": [(buffer_load(f"strided<[{stride}, 2], offset: 3>"), "--canonicalize") for stride in "2?"],
    "the widths of a chain": [(truncations(*t), "--canonicalize") for t in (("i64", "i32", "i8"), ("i32", "i8", "i4"))],
    "a rare format": [(folded("ceil", "-2.5", fmt), "--canonicalize") for fmt in ("f6E2M3FN", "f8E3M4")],
    "a pass that folds only some types": [
        (folded("atan2", "0.0", "f32"), "--canonicalize"),
        (folded("atan2", "0.0", "f16"), "--math-extend-to-supported-types=target-type=f32"),
    ],
    "an op around the faulty step": [
        (function("", "f32", NAN_SCALE, "%r = arith.extf %s : f8E8M0FNU to f32"), EXPAND),
        (function("%a: f16", "f32", NAN_SCALE, "%r = arith.scaling_extf %a, %s : f16, f8E8M0FNU to f32"), EXPAND),
    ],
    "a flag that makes poison of the faulty step": [
        (function("", "f32", NAN_SCALE, "%r = arith.extf %s : f8E8M0FNU to f32"), EXPAND),
        (
            function(
                "%a: f16", "f32", NAN_SCALE, "%r = arith.scaling_extf %a, %s fastmath<ninf> : f16, f8E8M0FNU to f32"
            ),
            EXPAND,
        ),
    ],
    "the caller of a method that crashes": [
        (function("%m: memref<2x2xi32>", STEPPED, SUBVIEW), "--expand-strided-metadata"),
        (
            function(
                "%m: memref<2x2xi32>",
                "i32",
                constant("z", 0, "index"),
                SUBVIEW.replace("%r", "%v"),
                f"%r = memref.load %v[%z] : {STEPPED}",
            ),
            "--fold-memref-alias-ops",
        ),
    ],
}


@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
def test_a_known_case_covers_its_cause_whatever(cases, mlir, recognise, pair):
    [first], [second] = (cases(mlir, *given).values() for given in pair)
    assert first.signature.site == second.signature.site and recognise(second, [first])


def test_a_region_that_changes_types_is_reduced_away(cases, mlir):
    warp = "%r = gpu.warp_execute_on_lane_0(%z)[4] -> (vector<2x1xi32>) {"
    lines = [constant("z", 0, "index"), warp, *READ_AND_INSERT, "gpu.yield %w : vector<2x4xi32>", "}"]
    [case] = cases(mlir, function("%m: memref<2x4xi32>, %x: i32", "vector<2x1xi32>", *lines), UNROLL).values()
    assert case.signature.ops == ("vector.insert", "vector.transfer_read")
    assert "under mlir::vector::InsertOp::fold" in case.message


def test_a_known_step_does_not_cover_an_op_that_is_wrong_in_another_way(cases, mlir, recognise, wrapper):
    text, flag = PAIRS["an op around the faulty step"][1]
    mutant = find_compiler(str(wrapper("mutant", "arith-expand", '$real "$@" | sed s/arith.mulf/arith.divf/')))
    stock, changed = cases(mlir, text, flag), cases(mutant, text.replace("0xFF", "4.0"), flag)
    assert stock and changed and not any(recognise(case, stock.values()) for case in changed.values())


POWER = function("%a: f32", "f32", constant("p", "POWER", "f32"), "%r = math.powf %a, %p : f32")
INTEGER_OP = function("%a: i32, %b: i32", "i32", "%r = arith.xori %a, %b : i32")
FLOAT_OP = function("%a: i1", "f4E2M1FN", "%r = arith.sitofp %a : i1 to f4E2M1FN")


@pytest.mark.parametrize(
    "script",
    [
        """$real "$@" | sed s/arith.mulf/arith.addf/""",
        # Before any pattern runs, so that none is to blame.
        """sed '/math.powf/s/"math.powf"(\\(%[a-z0-9]*\\), [^)]*)/"arith.addf"(\\1, \\1)/' | $real "$@" """,
    ],
)
def test_a_fault_of_an_unnamed_pattern_does_not_cover_other_code_for_that_op(cases, mlir, recognise, wrapper, script):
    mutant = find_compiler(str(wrapper("mutant", "math-expand-ops", script)))
    root, square = (
        cases(c, POWER.replace("POWER", p), "--math-expand-ops") for c, p in ((mlir, "0.5"), (mutant, "2.0"))
    )
    assert not recognise(square["math-expand-ops: math.powf f32: wrong value"], root.values())


def test_invalid_ir_on_a_rare_type_does_not_cover_a_usual_one(cases, mlir, recognise):
    [known] = cases(mlir, FLOAT_OP, "--convert-arith-to-llvm").values()
    broken = Broken(mlir, "arith.xori", Failure("invalid", known.message))
    [found] = cases(broken, INTEGER_OP, "--convert-arith-to-llvm").values()
    assert found.signature.site == known.signature.site and not recognise(found, [known])


def test_a_crash_in_a_verifier_does_not_cover_one_at_another_place_in_it(cases, mlir, recognise):
    flag, frames = "--arith-emulate-wide-int", ("Type::getContext", "arith::SelectOp::verifyInvariantsImpl")
    text = function("%a: vector<f32>", "vector<i64>", "%r = arith.fptosi %a : vector<f32> to vector<i64>")
    [known] = cases(mlir, text, flag).values()
    [found] = cases(Broken(mlir, "arith.xori", Failure("crash", "SIGSEGV", frames)), INTEGER_OP, flag).values()
    assert not recognise(found, [known])


@pytest.mark.parametrize(
    ("frames", "count"), [(("LLVM::isCompatibleType", "verify"), 1), (("verify", "PassManager::run"), 2)]
)
def test_ops_share_a_crash_in_the_verifier_only_if_the_dump_names_the_place(cases, mlir, frames, count):
    broken = {op: Broken(mlir, f"arith.{op}", Failure("crash", "SIGSEGV", frames)) for op in ("xori", "andi")}
    found = (cases(compiler, INTEGER_OP.replace("xori", op), "--cse").values() for op, compiler in broken.items())
    assert len({case.signature.id for [case] in found}) == count


def test_a_new_symptom_names_the_known_case_at_its_site_and_stays_new(cases, mlir, recognise):
    text = function("%a: f32", "f4E2M1FN", "%r = arith.truncf %a : f32 to f4E2M1FN")
    sign, tie = cases(mlir, text, EXPAND).values()
    [unrelated] = cases(mlir, *PAIRS["a rare format"][0]).values()
    known = [unrelated, replace(sign, known=Known("seen"))]
    assert not recognise(tie, known) and str(KnownCases(tuple(known)).resemblance(tie)) == f"{sign.signature.id}: seen"
    assert KnownCases((unrelated,)).resemblance(tie) is None


def test_invalid_ir_of_a_folder_is_reduced_without_any_input(cases, mlir, monkeypatch):
    def no_sample(*arguments):
        raise Unsupported("such inputs")

    monkeypatch.setattr(Lowered, "sample", no_sample)
    text = function(
        "%a: vector<2xi32>",
        "vector<2xi32>",
        "%x = arith.muli %a, %a : vector<2xi32>",
        "%r = arith.xori %x, %a : vector<2xi32>",
    )
    broken = Broken(mlir, "arith.xori", Failure("invalid", "error: a complaint"), needs=VectorType((2,), I32))
    [case] = cases(broken, text, "--cse").values()
    assert (case.signature.site.name, case.ops) == ("fold", ["arith.xori"])


def test_a_rare_input_follows_a_program_into_other_types():
    old, new = (
        Program(parse(function(f"%a: {t}", t, f"%r = arith.negf %a : {t}"))) for t in ("vector<3xf16>", "vector<1xf32>")
    )
    failing = FailingProgram(old, [np.array([[0], [0x7C00], [0]], np.uint16)], Semantics(), lane=1)
    [bits] = with_carried_input(failing, new, [np.array([[5, 6]], np.uint32)])
    assert bits.tolist() == [[0x7F800000, 5, 6]]


def test_a_pass_is_not_excused_by_a_canonicalization_that_is_wrong_on_the_same_program(cases, mlir, recognise):
    reduction = "vector.reduction <add>, %v : vector<1xi32> into i32"
    masked = f"%y = vector.mask %m {{ {reduction} }} : vector<1xi1> -> i32"
    text = function(
        "%v: vector<1xi32>, %m: vector<1xi1>", "i32", f"%x = {reduction}", masked, "%r = arith.subi %x, %y : i32"
    )
    [shared], [folded] = (cases(mlir, text, flag).values() for flag in ("--cse", "--canonicalize"))
    assert (shared.signature.site.name, folded.pattern) == ("cse", "ElideSingleElementReduction")
    assert not recognise(shared, [folded])


def test_the_length_of_a_shape_in_a_complaint_makes_no_other_symptom():
    complaints = (f"error: 'linalg.reduce' op init dimensions {shape} differ" for shape in ("[1, -8]", "[3]"))
    assert len({Symptom.of_failure(Failure("invalid", text)) for text in complaints}) == 1


def test_a_fault_in_the_combiner_of_a_reduction_is_that_of_the_op_alone(cases, mlir):
    pooling = """func.func @f(%x: tensor<1x2x1xf32>, %w: tensor<2xf32>, %o: tensor<1x1x1xf32>) -> tensor<1x1x1xf32> {
      %r = linalg.pooling_nwc_max ins(%x, %w : tensor<1x2x1xf32>, tensor<2xf32>) outs(%o : tensor<1x1x1xf32>)
        -> tensor<1x1x1xf32>
      return %r : tensor<1x1x1xf32>
    }"""
    generic = print_generic(mlir.read(pooling.encode(), "pooling.mlir"))
    assert list(cases(mlir, generic, "--arith-expand")) == ["arith-expand: arith.maximumf f32: wrong sign on zero"]


def test_a_fault_in_the_combiner_of_a_parallel_loop_is_that_of_the_op_alone(cases, mlir):
    loop = """func.func @f(%x: memref<3xf32>, %first: f32) -> f32 {
      %start = arith.constant 0 : index
      %end = arith.constant 3 : index
      %step = arith.constant 1 : index
      %r:2 = scf.parallel (%i) = (%start) to (%end) step (%step) init (%first, %first) -> (f32, f32) {
        %term = memref.load %x[%i] : memref<3xf32>
        scf.reduce(%term, %term : f32, f32) {
        ^bb0(%a: f32, %b: f32):
          %sum = arith.addf %a, %b : f32
          scf.reduce.return %sum : f32
        }, {
        ^bb0(%a: f32, %b: f32):
          %least = arith.minimumf %a, %b : f32
          scf.reduce.return %least : f32
        }
      }
      return %r#1 : f32
    }"""
    generic = print_generic(mlir.read(loop.encode(), "loop.mlir"))
    assert list(cases(mlir, generic, "--arith-expand")) == ["arith-expand: arith.minimumf f32: wrong sign on zero"]
