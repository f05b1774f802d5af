"""Wraps a function in what some pipelines need: a transform script, a `gpu.module` or a kernel signature."""

from __future__ import annotations

from collections.abc import Callable

from mxfuzz.compiler.ir.builder import Builder, clone, make_function, make_module, make_op
from mxfuzz.compiler.ir.ops import Block, Program, Value
from mxfuzz.compiler.ir.types import (
    INDEX,
    FloatType,
    FunctionType,
    IntType,
    MemRefType,
    Scalar,
    Type,
    VectorType,
    element_of,
    with_element,
)
from mxfuzz.compiler.pipelines.scripts import ANY_OP, MATCH, make_sequence, with_script

_OF_SIGNATURE = ("sym_name", "function_type", "arg_attrs", "res_attrs")


def with_patterns(program: Program, *patterns: str) -> Program:
    """Add a script for `--transform-interpreter` that applies these pattern sets to every function."""
    script = Builder()
    functions = script.value(MATCH, [script.argument(ANY_OP)], ops=("func.func",))
    sets = Block([], [make_op(f"transform.apply_patterns.{name}") for name in patterns])
    script.add(make_op("transform.apply_patterns", [functions], regions=[[sets]]))
    return with_script(program, [make_sequence(script.block)])


def in_gpu_module(program: Program) -> Program:
    body = Block([], list(program.module.children()))
    inner = make_op("gpu.module", attrs={"sym_name": "kernels"}, regions=[[body]])
    return Program(make_module([inner], program.module.attrs), ("kernels", *program.entry))


def _stored(type_: Type) -> Type:
    """The type of a value in a buffer: flat, with elements of a power of two of bytes, since lowerings pack others."""
    element = element_of(type_)
    if isinstance(element, IntType | FloatType):
        width = max(8, 1 << (element.width - 1).bit_length())
        element = element if width == element.width else IntType(width)
    return VectorType((type_.size,), element) if isinstance(type_, VectorType) else element


def _convert(builder: Builder, value: Value, type_: Type) -> Value:
    """Convert a value to its stored type, or back."""
    if isinstance(value.type, VectorType) and isinstance(type_, VectorType) and value.type.shape != type_.shape:
        value = builder.value("vector.shape_cast", [value], VectorType(type_.shape, value.type.element))
    old, new = element_of(value.type), element_of(type_)
    if old is not new:
        assert isinstance(old, IntType | FloatType) and isinstance(new, IntType | FloatType)
        resize = "arith.extui" if new.width > old.width else "arith.trunci"
        for name, element in (
            ("arith.bitcast", IntType(old.width)),
            (resize, IntType(new.width)),
            ("arith.bitcast", new),
        ):
            if element_of(value.type) is not element:
                value = builder.value(name, [value], with_element(type_, element))
    return value


def as_kernel(program: Program) -> Program:
    """Pass arguments and results through buffers, as `compiler.ir.kernels` describes.

    The program is returned unchanged if one of them cannot be stored in a buffer.
    """
    function = clone(program.function)
    type_, blocks = function.attrs["function_type"], function.regions[0]
    if function.name != "func.func" or len(program.entry) > 1 or not isinstance(type_, FunctionType):
        return program
    passed = [*(t for t in type_.inputs if not isinstance(t, MemRefType)), *type_.results]
    if not all(isinstance(t.element if isinstance(t, VectorType) else t, Scalar) for t in passed):
        return program
    entry = Builder()
    zero = entry.constant(0, INDEX)

    def buffer(type_: Type) -> tuple[str, Value]:
        dialect, size = ("vector", type_.size) if isinstance(type_, VectorType) else ("memref", 1)
        return dialect, entry.argument(MemRefType((size,), element_of(_stored(type_))))

    values: dict[Value, Value] = {}
    for arg in blocks[0].args:
        if isinstance(arg.type, MemRefType):
            values[arg] = entry.argument(arg.type)
        else:
            dialect, memory = buffer(arg.type)
            values[arg] = _convert(entry, entry.value(f"{dialect}.load", [memory, zero], _stored(arg.type)), arg.type)
    for op in function.walk():
        op.operands = [values.get(value, value) for value in op.operands]
    outputs = list(map(buffer, type_.results))
    entry.block.ops += blocks[0].ops
    blocks[0] = entry.block
    for block in blocks:
        if block.ops[-1].name == "func.return":
            end = Builder(block)
            for result, (dialect, memory) in zip(block.ops.pop().operands, outputs, strict=True):
                end.op(f"{dialect}.store", [_convert(end, result, _stored(result.type)), memory, zero])
            end.op("func.return")
    others = [op for op in program.module.children() if op is not program.function]
    kept = {key: value for key, value in function.attrs.items() if key not in _OF_SIGNATURE}
    kernel = make_function(program.entry[0], blocks, (), **kept)
    return Program(make_module([*others, kernel], program.module.attrs), program.entry)


PREPARERS: dict[str, Callable[..., Program]] = {
    "patterns": with_patterns,
    "gpu-module": in_gpu_module,
    "kernel": as_kernel,
}
