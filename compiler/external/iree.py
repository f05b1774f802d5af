"""What `iree-opt` needs that `mlir-opt` does not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.attributes import UNIT, Attribute, DialectAttr, IntArray, integer
from mxfuzz.compiler.ir.builder import clone, make_op
from mxfuzz.compiler.ir.kernels import THROUGH_BUFFERS
from mxfuzz.compiler.ir.ops import Form, Op, Program, functions
from mxfuzz.compiler.ir.types import INDEX, FunctionType, MemRefType
from mxfuzz.compiler.pipelines.flags import parse_passes
from mxfuzz.compiler.pipelines.prepare import as_kernel

_CALLS_RUNTIME = ("memref.alloc", "memref.dealloc", "memref.copy")


def native_binary(path: Path) -> Path:
    """The executable behind the launcher that IREE's wheel installs, which takes 20 times as long to start."""
    with path.open("rb") as file:
        if b"from iree.compiler.tools.scripts.iree_opt" not in file.read(1024):
            return path
    return next(path.resolve().parent.parent.glob("lib*/python*/*-packages/iree/compiler/_mlir_libs/iree-opt"), path)


def _make_private(program: Program) -> Program | Failure:
    """A public function would be taken for a dispatch, and given the signature of IREE's runtime."""
    hidden = Program(clone(program.module), program.entry)
    for op in hidden.module.walk():
        if op.name in _CALLS_RUNTIME or (op.name == "func.func" and not any(op.regions)):
            return Failure("rejected", f"iree-convert-to-llvm lowers this {op.name} only inside a dispatch")
        if op.name == "func.func":
            _set_attrs(op, {**op.attrs, "sym_visibility": "private"})
    return hidden


def _set_attrs(function: Op, attrs: Mapping[str, Attribute]) -> None:
    function.form = Form.of(function.name, (), (), attrs, function.form.discardable | {THROUGH_BUFFERS})


def _bind_arguments(program: Program) -> Program | Failure:
    """A kernel with its buffers as HAL bindings. The pass makes arguments of them: one bare pointer each, in order."""
    bound = Program(clone(as_kernel(program).module), program.entry)
    function, body = bound.function, bound.body
    type_ = function.attrs["function_type"]
    plain = all(isinstance(arg.type, MemRefType) and None not in arg.type.shape for arg in body.args)
    alone = len(list(functions(bound.module))) == 1
    if not (plain and alone and isinstance(type_, FunctionType) and not type_.results):
        return Failure(
            "rejected", "iree-convert-to-rocdl takes one function of scalars, vectors and static memref arguments"
        )
    bindings = ", ".join(["#hal.pipeline.binding<storage_buffer>"] * len(body.args))
    layout = DialectAttr("hal.pipeline.layout", f"bindings = [{bindings}]")
    for index, arg in enumerate(body.args):
        subspan = make_op(
            "hal.interface.binding.subspan",
            results=[arg.type],
            attrs={"binding": integer(index, INDEX), "layout": layout, "operandSegmentSizes": IntArray((0, 0), 32)},
        )
        body.ops.insert(index, replace(subspan, results=[arg]))
    body.args = []
    attrs = {key: value for key, value in function.attrs.items() if key != "arg_attrs"}
    _set_attrs(function, attrs | {"function_type": FunctionType((), ()), THROUGH_BUFFERS: UNIT})
    return bound


def adapt(programs: Sequence[Program], flags: Flags) -> list[Program | Failure]:
    """The programs in the form that IREE's final conversions require. They crash on any other, or make invalid IR."""
    names = {step.name for step in parse_passes(flags)}
    if "iree-convert-to-rocdl" in names:
        return list(map(_bind_arguments, programs))
    return list(map(_make_private, programs) if "iree-convert-to-llvm" in names else programs)


def as_given(program: Program, flags: Flags) -> Program:
    """What the tool reads when mxfuzz compiles `program`. It is `program` itself where nothing is adapted."""
    (adapted,) = adapt([program], flags)
    return adapted if isinstance(adapted, Program) else program
