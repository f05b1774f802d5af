"""Targets that take their values, and give their results, through buffers."""

import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.attributes import UNIT
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.kernels import THROUGH_BUFFERS
from mxfuzz.compiler.ir.ops import Form, Program
from mxfuzz.compiler.pipelines.prepare import as_kernel
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.native import run_native
from mxfuzz.oracles.native.lowering import TO_LLVM
from mxfuzz.oracles.readings import Semantics

SOURCE = Program(parse("func.func @f(%a: i4, %b: i4) -> i4 { %r = arith.subi %a, %b : i4\n return %r : i4 }"))
STORE = '"llvm.store"(%r, %out) : (i8, !llvm.ptr) -> ()'
KERNEL = f""""builtin.module"() ({{
  "llvm.func"() <{{function_type = !llvm.func<void (ptr, ptr, ptr)>, sym_name = "f"}}> ({{
  ^bb0(%a: !llvm.ptr, %b: !llvm.ptr, %out: !llvm.ptr):
    %x = "llvm.load"(%a) : (!llvm.ptr) -> i8
    %y = "llvm.load"(%b) : (!llvm.ptr) -> i8
    %r = "llvm.sub"(%x, %y) : (i8, i8) -> i8
    {STORE}
    "llvm.return"() : () -> ()
  }}) {{{THROUGH_BUFFERS}}} : () -> ()
}}) : () -> ()
"""


def judge(text):
    inputs = [np.array([3], np.uint8), np.array([5], np.uint8)]
    return Lowered(SOURCE, Program(read_generic(text)), Semantics()).judge(inputs)[0]


def test_a_kernel_is_held_to_the_values_of_its_source():
    assert judge(KERNEL).verdict == "agrees"
    example = judge(KERNEL.replace("(%x, %y)", "(%y, %x)")).counterexample
    assert (example.expected[0].lanes, example.actual[0].lanes) == ((14,), (2,))


def test_a_result_that_a_kernel_does_not_store_is_poison():
    assert judge(KERNEL.replace(f"    {STORE}\n", "")).counterexample.actual[0].lanes == ("poison",)


def test_a_kernel_that_uses_no_buffer_may_have_no_parameters():
    lines = KERNEL.replace("ptr, ptr, ptr", "").splitlines()
    assert judge("\n".join(line for line in lines if "%" not in line)).counterexample.actual[0].lanes == ("poison",)


def test_a_store_past_a_result_is_undefined():
    wide = '%w = "llvm.zext"(%r) : (i8) -> i16\n    "llvm.store"(%w, %out) : (i16, !llvm.ptr) -> ()'
    assert judge(KERNEL.replace(STORE, wide)).counterexample.undefined_behavior == "an access out of bounds"


def test_the_same_signature_without_the_attribute_is_not_a_kernel():
    result = judge(KERNEL.replace(f" {{{THROUGH_BUFFERS}}}", ""))
    assert (result.verdict, result.message) == ("unsupported", "a signature that turns 2 arguments into 3")


def test_a_kernel_that_lost_a_buffer_is_not_judged():
    text = KERNEL.replace(", %out: !llvm.ptr", "").replace("ptr, ptr, ptr", "ptr, ptr").replace("%out", "%b")
    assert judge(text).message == "a kernel without one buffer for each argument and result"


def through_stock_passes(compiler, text):
    source = Program(parse(text))
    kernel = as_kernel(source)
    attrs = {**kernel.function.attrs, THROUGH_BUFFERS: UNIT}
    kernel.function.form = Form.of("func.func", (), (), attrs, frozenset([THROUGH_BUFFERS]))
    flags = [flag + "=use-bare-ptr-memref-call-conv" * (flag == "--convert-func-to-llvm") for flag in TO_LLVM]
    return Lowered(source, compiler.compile([kernel], tuple(flags))[0], Semantics())


@pytest.mark.parametrize(
    "type_", ["i1", "index", "vector<i4>", "vector<2x3xi1>", "vector<3xi33>", "vector<2x2xindex>", "vector<3xf32>"]
)
def test_every_kind_of_value_passes_through_a_kernel_in_the_simulator_and_on_the_cpu(tool, type_):
    tool("llc-22")
    lowered = through_stock_passes(
        find_compiler(tool("mlir-opt-22")),
        f"""func.func @f(%a: {type_}, %m: memref<2xi16>, %b: {type_}, %c: i1) -> ({type_}, {type_}) {{
          cf.cond_br %c, ^swap, ^keep
        ^swap:
          return %b, %a : {type_}, {type_}
        ^keep:
          return %a, %b : {type_}, {type_}
        }}""",
    )
    a, memory, b, swap = inputs = lowered.sample(0, 32)
    expected = [np.where(swap, b, a), np.where(swap, a, b), memory]
    (native,) = run_native([lowered.target], [inputs], [lowered.source])
    simulated = [output.value.bits for output in lowered.compare(inputs).actual.outputs]
    for outputs in (simulated, native.results + native.memory):
        assert [bits.tolist() for bits in outputs] == [bits.tolist() for bits in expected]


def test_poison_stays_in_its_lane_through_a_kernel(tool):
    lowered = through_stock_passes(
        find_compiler(tool("mlir-opt-22")),
        """func.func @f(%a: vector<2xi4>) -> vector<2xi4> {
          %r = arith.addi %a, %a overflow<nuw> : vector<2xi4>
          return %r : vector<2xi4>
        }""",
    )
    (output,) = lowered.compare([np.array([[9], [3]], np.uint8)]).actual.outputs
    assert (output.value.marks.ravel().tolist(), output.value.bits[1, 0]) == ([1, 0], 6)
