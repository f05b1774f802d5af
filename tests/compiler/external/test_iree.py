from mxfuzz.compiler.external.iree import adapt, as_given, native_binary
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.kernels import is_kernel_of
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I32, MemRefType
from mxfuzz.compiler.pipelines.prepare import as_kernel

ROCDL = ("--iree-gpu-test-target=gfx950", "--iree-convert-to-rocdl")


def identity(allocate=False):
    builder = Builder()
    if allocate:
        builder.value("memref.alloc", [], MemRefType((4,), I32))
    return builder.finish([builder.argument(I32)])


def test_the_launcher_of_a_wheel_gives_way_to_its_binary(tmp_path):
    launcher, binary = (
        tmp_path / "bin/iree-opt",
        tmp_path / "lib/python3.11/site-packages/iree/compiler/_mlir_libs/iree-opt",
    )
    for path in (launcher, binary):
        path.parent.mkdir(parents=True)
        path.write_text("#!/bin/sh\n")
    assert native_binary(launcher) == launcher
    launcher.write_text("from iree.compiler.tools.scripts.iree_opt.__main__ import main\n")
    assert native_binary(launcher) == binary


def test_a_function_becomes_a_kernel_with_a_binding_for_each_argument_and_result():
    for source in (identity(), as_kernel(identity())):
        before = source.function.form
        (bound,) = adapt([source], ROCDL)
        assert [op.attrs["binding"].bits for op in bound.body.ops if "binding" in op.attrs] == [0, 1]
        assert not bound.body.args and is_kernel_of(bound, source) and source.function.form is before


def test_a_returned_memref_and_a_dynamic_one_are_declined():
    returned, dynamic = Builder(), Builder()
    dynamic.argument(MemRefType((None,), I32))
    programs = [returned.finish([returned.argument(MemRefType((4,), I32))]), dynamic.finish([])]
    assert [result.kind for result in adapt(programs, ROCDL)] == ["rejected"] * 2


def test_a_program_is_given_as_it_is_unless_a_pass_needs_it_adapted():
    source = identity()
    assert as_given(source, ("--canonicalize",)) is source
    assert as_given(source, ROCDL).body.ops[0].name == "hal.interface.binding.subspan"


def test_functions_for_the_cpu_are_private_and_do_not_call_the_runtime():
    hidden, declined = adapt([identity(), identity(allocate=True)], ("--iree-convert-to-llvm",))
    assert (hidden.function.attrs["sym_visibility"], declined.kind) == ("private", "rejected")


def test_a_function_that_reads_dispatch_state_is_rejected_since_iree_crashes_on_a_private_one():
    source = Program(parse('func.func @f() {\n%0 = "hal.interface.workgroup.id"() : () -> index\nreturn\n}'))
    (adapted,) = adapt([source], ("--iree-convert-to-llvm",))
    assert adapted.kind == "rejected" and "hal.interface.workgroup.id" in adapted.message
