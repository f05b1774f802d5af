"""What the public globals hold when a function returns. Other modules can read them, so they are outputs."""

from __future__ import annotations

from collections.abc import Iterator

from mxfuzz.compiler.ir.attributes import Symbol
from mxfuzz.compiler.ir.ops import MODULES, Op, Program
from mxfuzz.compiler.ir.types import MemRefType, Scalar, Type
from mxfuzz.oracles.abi.buffers import ArgumentBuffer, global_buffer
from mxfuzz.oracles.dialects.llvm_memory import global_address
from mxfuzz.oracles.dialects.memref import global_view
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import Lanes, Unsupported, of_kind

_GLOBALS = ("memref.global", "llvm.mlir.global")


def _definitions(module: Op, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Op]]:
    for op in module.children():
        inner = (*path, str(op.attrs["sym_name"])) if "sym_name" in op.attrs else path
        if op.name in _GLOBALS:
            yield inner, op
        elif op.name in MODULES:
            yield from _definitions(op, inner)


def _lowered(m: Machine, source: MemRefType, op: Op) -> ArgumentBuffer:
    type_ = op.attrs.get("type") or op.attrs.get("global_type")
    assert isinstance(type_, Type)
    pointer = global_view(m, op, type_).aligned if isinstance(type_, MemRefType) else global_address(m, op)
    return global_buffer(source, type_, of_kind(Lanes, pointer))


def public_globals(m: Machine, source: Program) -> Iterator[tuple[str, ArgumentBuffer]]:
    """By name, the running program's memory for each public variable that `source` uses."""
    if "memref.get_global" not in source.names:
        return
    names = (form.attrs.get("name") for form in source.forms if form.name == "memref.get_global")
    used = {name.path[-1] for name in names if isinstance(name, Symbol)}
    for path, op in _definitions(source.module):
        type_, name = op.attrs.get("type"), "@" + "::@".join(path)
        visible = op.attrs.get("sym_visibility", "public") == "public" and "constant" not in op.attrs
        if visible and path[-1] in used and isinstance(type_, MemRefType) and isinstance(type_.element, Scalar):
            lowered = dict(_definitions(m.program.module)).get(path)
            if lowered is None:
                raise Unsupported(f"the public global {name}, which the passes removed")
            yield f"global {name}", _lowered(m, type_, lowered)
