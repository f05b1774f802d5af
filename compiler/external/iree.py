"""Adapts programs to the passes of `iree-opt`, and finds its executable."""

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
    """Make the functions private. IREE would take a public one for a dispatch, and change its signature."""
    hidden = Program(clone(program.module), program.entry)
    for op in hidden.module.walk():
        needs_dispatch = op.name in _CALLS_RUNTIME or op.name.startswith("hal.")
        if needs_dispatch or (op.name == "func.func" and not any(op.regions)):
            return Failure("rejected", f"iree-convert-to-llvm lowers this {op.name} only inside a dispatch")
        if op.name == "func.func":
            _set_attrs(op, {**op.attrs, "sym_visibility": "private"})
    return hidden


def _set_attrs(function: Op, attrs: Mapping[str, Attribute]) -> None:
    function.form = Form.of(function.name, (), (), attrs, function.form.discardable | {THROUGH_BUFFERS})


def _bind_arguments(program: Program) -> Program | Failure:
    """Make a kernel whose buffers are HAL bindings. The pass turns each into a pointer argument, in order."""
    bound = Program(clone(as_kernel(program).module), program.entry)
    function, body = bound.function, bound.body
    type_ = function.attrs["function_type"]
    # A dynamic size or offset would need an operand of the binding.
    types = (arg.type for arg in body.args)
    plain = all(isinstance(t, MemRefType) and None not in (*t.shape, t.strided.offset) for t in types)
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
    """Put programs in the form that IREE's final conversions require. On others they crash or make invalid IR."""
    names = {step.name for step in parse_passes(flags)}
    if "iree-convert-to-rocdl" in names:
        return list(map(_bind_arguments, programs))
    return list(map(_make_private, programs) if "iree-convert-to-llvm" in names else programs)


def as_given(program: Program, flags: Flags) -> Program:
    """The program as the tool receives it. That is `program` itself if nothing needs adapting."""
    (adapted,) = adapt([program], flags)
    return adapted if isinstance(adapted, Program) else program
