import pickle

import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program, same_ir

COMPILER = BuiltinCompiler()
TEXT = b"""func.func @f(%x: f4E2M1FN, %s: f32) -> f32 {
  %y = arith.scaling_extf %x, %s : f4E2M1FN, f32 to f32
  return %y : f32
}"""


def names(module):
    return [op.name for op in module.walk()]


def test_compiling_leaves_the_input_as_it_was():
    module = COMPILER.read(TEXT, "a.mlir")
    before = print_generic(module)
    (result,) = pickle.loads(pickle.dumps(COMPILER)).compile([Program(module)], ("--arith-expand", "--convert-to-llvm"))
    assert print_generic(module) == before and "llvm.fmul" in names(result.module)


def test_a_pass_that_declines_rejects_only_its_program():
    programs = [Program(COMPILER.read(text, "a.mlir")) for text in (TEXT, b"func.func @f() {\nreturn\n}")]
    rejected, compiled = COMPILER.compile(programs, ("--verify-mx",))
    assert isinstance(rejected, Failure) and rejected.kind == "rejected" and "scale type is f32" in rejected.message
    assert isinstance(compiled, Program)


def test_ops_on_tensors_stay_and_have_no_llvm_type():
    module = COMPILER.read(TEXT.replace(b"f4E2M1FN", b"tensor<2xf4E2M1FN>").replace(b"f32", b"tensor<2xf32>"), "a.mlir")
    assert same_ir(module, COMPILER.run(module, ("--convert-arith-to-amdgpu", "--arith-expand")))
    with pytest.raises(InputError, match="has no LLVM type"):
        COMPILER.run(module, ("--convert-to-llvm",))


def test_a_pass_pipeline_equals_single_flags():
    module = COMPILER.read(TEXT, "a.mlir")
    textual = COMPILER.run(
        module, ("--pass-pipeline=builtin.module(func.func(arith-expand{include-f4e2m1=true}),cse)",)
    )
    assert same_ir(textual, COMPILER.run(module, ("--arith-expand=include-f4e2m1=true", "--cse")))


def test_lowering_one_dialect_at_a_time_leaves_only_llvm():
    flags = ("--arith-expand", "--convert-math-to-llvm", "--convert-arith-to-llvm", "--convert-func-to-llvm")
    assert all(name.startswith("llvm.") for name in names(COMPILER.run(COMPILER.read(TEXT, "a.mlir"), flags)))


def test_canonicalize_and_cse_fold_merge_and_remove():
    text = b"""func.func @f(%x: i8) -> i8 {
      %a = arith.constant 255 : i8
      %b = arith.constant 1 : i8
      %zero = arith.addi %a, %b : i8
      %same = arith.xori %zero, %x : i8
      %p = arith.muli %same, %x : i8
      %q = arith.muli %x, %x : i8
      %r = arith.addi %p, %q : i8
      return %r : i8
    }"""
    module = COMPILER.run(COMPILER.read(text, "a.mlir"), ("--canonicalize", "--cse"))
    assert names(module) == ["func.func", "arith.muli", "arith.addi", "func.return"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--arith-expnd", "did you mean 'arith-expand'"),
        ("--arith-expand=include-bf17=true", "did you mean 'include-bf16'"),
        ("--arith-expand=include-bf16=maybe", "unknown value 'maybe'"),
        ("--cse=deep=true", "unknown option 'deep'"),
        ("--convert-arith-to-amdgpu=chipset=gfx951", "did you mean 'gfx950'"),
        ("--convert-arith-to-amdgpu=scale-policy=guard", "did you mean 'guarded'"),
        ("--arith-emulate-unsupported-floats=source-types=i8", "unknown float type 'i8'"),
        ("--imitate-unsupported-types=source-types=bf16 target-types=i8", "16 bits"),
        ("--verify-mx=block-size=-1", "not a count"),
        ("--cse=1", "--cse=1"),
    ],
)
def test_a_bad_flag_names_its_cause(flag, message):
    with pytest.raises(InputError, match=message):
        COMPILER.check_flags((flag,))


def test_a_byte_order_mark_is_skipped():
    assert same_ir(COMPILER.read(b"\xef\xbb\xbf" + TEXT, "a.mlir"), COMPILER.read(TEXT, "a.mlir"))


@pytest.mark.parametrize(
    ("data", "message"), [(b"ML\xefR\x0d", "bytecode"), (b"\xff\xfe", "not UTF-8"), (b"\nnonsense", "a.mlir:11:1")]
)
def test_unreadable_input_names_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        COMPILER.read(data, "a.mlir", 10)
