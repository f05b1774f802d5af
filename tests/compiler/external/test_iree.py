from compiler.external.iree import adapt, native_binary
from compiler.ir.builder import Builder
from compiler.ir.types import I32, MemRefType
from compiler.prepare import as_kernel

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


def test_a_kernels_arguments_become_bindings_and_other_functions_are_declined():
    kernel = as_kernel(identity())
    bound, declined = adapt([kernel, identity()], ROCDL)
    assert [op.attrs["binding"].bits for op in bound.body.ops[:2]] == [0, 1]
    assert (len(bound.body.args), len(kernel.body.args), declined.kind) == (0, 2, "rejected")


def test_functions_for_the_cpu_are_private_and_do_not_call_the_runtime():
    hidden, declined = adapt([identity(), identity(allocate=True)], ("--iree-convert-to-llvm",))
    assert (hidden.function.attrs["sym_visibility"], declined.kind) == ("private", "rejected")
