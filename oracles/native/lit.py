"""Writes a lit test that runs a case on one input with stock LLVM tools."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.generic.printer import identifier
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import (
    INDEX,
    FloatType,
    FunctionType,
    IntType,
    MemRefType,
    TensorType,
    Type,
    VectorType,
    element_of,
    shape_of,
    with_element,
)
from mxfuzz.oracles.native.harness import Bits, SignatureError, placement, width
from mxfuzz.oracles.native.lowering import needs_script, obstacle, passes_to_llvm


class _Main:
    """The body of `@main`, which counts the lanes that differ from what is expected."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.indices: dict[int, str] = {}
        self.wrong = self.emit("arith.constant 0 : i32")

    def emit(self, op: str) -> str:
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name

    def cast(self, value: str, old: Type, new: Type) -> str:
        op = "index_cast" if INDEX in (element_of(old), element_of(new)) else "bitcast"
        return value if old is new else self.emit(f"arith.{op} {value} : {old} to {new}")

    def constant(self, bits: Bits, type_: Type) -> str:
        integers = with_element(type_, IntType(width(type_)))
        literal = re.sub(r"\d+", lambda number: hex(int(number[0])), str(bits.tolist()))
        literal = f"dense<{literal}>" if isinstance(type_, VectorType) else literal
        return self.cast(self.emit(f"arith.constant {literal} : {integers}"), integers, type_)

    def tensor(self, bits: Bits, type_: TensorType) -> str:
        """Written as one literal, so that `@main` has no op that a pass on `linalg` would change."""
        static = TensorType(bits.shape, type_.element)
        literal = re.sub(r"\d+", lambda number: hex(int(number[0])), str(bits.tolist()))
        value = self.emit(f"arith.constant dense<{literal if bits.size else ''}> : {static}")
        return value if static is type_ else self.emit(f"tensor.cast {value} : {static} to {type_}")

    def argument(self, bits: Bits, type_: Type, position: int) -> str:
        if isinstance(type_, MemRefType):
            return self.buffer(bits, type_, position)
        return self.tensor(bits, type_) if isinstance(type_, TensorType) else self.constant(bits, type_)

    def index(self, number: int) -> str:
        if number not in self.indices:
            self.indices[number] = self.emit(f"arith.constant {number} : index")
        return self.indices[number]

    def place(self, memory: str, position: Sequence[int]) -> str:
        return f"{memory}[{', '.join(map(self.index, position))}]"

    def buffer(self, bits: Bits, type_: MemRefType, argument: int) -> str:
        offset, strides, positions = placement(type_, bits.shape, argument)
        plain = type_.layout is None
        allocated = MemRefType(bits.shape if plain else (int(positions.max(initial=0)) + 1,), type_.element)
        memory = self.emit(f"memref.alloc() : {allocated}")
        if not plain:
            sizes, steps = (
                ", ".join(self.index(n) if fixed is None else str(n) for fixed, n in pairs)
                for pairs in (
                    zip(type_.shape, bits.shape, strict=True),
                    zip(type_.strided.strides, strides, strict=True),
                )
            )
            start = self.index(offset) if type_.strided.offset is None else offset
            view = f"offset: [{start}], sizes: [{sizes}], strides: [{steps}]"
            memory = self.emit(f"memref.reinterpret_cast {memory} to {view} : {allocated} to {type_}")
        elif allocated is not type_:
            memory = self.emit(f"memref.cast {memory} : {allocated} to {type_}")
        for position, lane in np.ndenumerate(bits):
            value = self.constant(np.asarray(lane), type_.element)
            self.lines.append(f"memref.store {value}, {self.place(memory, position)} : {type_}")
        return memory

    def expect_lane(self, value: str, element: Type, expected: int) -> None:
        integer = IntType(width(element))
        predicate = "ne"
        # Any NaN matches any NaN: those are the magnitudes above the largest number.
        if isinstance(element, FloatType):
            largest = element.inf_code or element.max_code
            if expected & element.magnitude_mask > largest:
                mask = self.emit(f"arith.constant {element.magnitude_mask:#x} : {integer}")
                value, predicate, expected = self.emit(f"arith.andi {value}, {mask} : {integer}"), "ule", largest
        wanted = self.emit(f"arith.constant {expected:#x} : {integer}")
        differs = self.emit(f"arith.cmpi {predicate}, {value}, {wanted} : {integer}")
        count = self.emit(f"arith.extui {differs} : i1 to i32")
        self.wrong = self.emit(f"arith.addi {self.wrong}, {count} : i32")

    def expect(self, value: str, type_: Type, shape: Sequence[int], lanes: Sequence[int | None]) -> None:
        element = element_of(type_)
        if isinstance(type_, VectorType):
            integer = element if element is INDEX else IntType(width(type_))
            value, type_ = self.cast(value, type_, with_element(type_, integer)), with_element(type_, integer)
        for position, expected in zip(np.ndindex(*shape), lanes, strict=True):
            if expected is None:
                continue
            lane = value
            if isinstance(type_, MemRefType):
                lane = self.emit(f"memref.load {self.place(value, position)} : {type_}")
            elif isinstance(type_, TensorType):
                lane = self.emit(f"tensor.extract {self.place(value, position)} : {type_}")
            elif isinstance(type_, VectorType):
                lane = self.emit(f"vector.extract {value}{list(position)} : {type_.element} from {type_}")
            self.expect_lane(self.cast(lane, element_of(type_), IntType(width(type_))), element, int(expected))


def _main(
    name: str, type_: FunctionType, inputs: Sequence[Bits], expected: Sequence[Sequence[int | None]]
) -> list[str]:
    main = _Main()
    arguments = [main.argument(inputs[position], argument, position) for position, argument in enumerate(type_.inputs)]
    outputs = [(f"%result{index}", result, shape_of(result)) for index, result in enumerate(type_.results)]
    names = ", ".join(value for value, _, _ in outputs)
    main.lines.append(f"{names}{' = ' if names else ''}func.call @{identifier(name)}({', '.join(arguments)}) : {type_}")
    for value, argument, bits in zip(arguments, type_.inputs, inputs, strict=True):
        if isinstance(argument, MemRefType):
            outputs.append((value, argument, bits.shape))
    for output, lanes in zip(outputs, expected, strict=True):
        main.expect(*output, lanes)
    return [*main.lines, f"return {main.wrong} : i32"]


def lit_test(
    source: Program, flags: Sequence[str], inputs: Sequence[Bits], expected: Sequence[Sequence[int | None]]
) -> str | None:
    """Write a test that passes only if the flags compile `source` correctly for one input.

    Return `None` if stock tools cannot run it. Each input has the shape of its value, with no batch axis. `expected`
    has the lanes, row-major, of each result and then of each memref argument. A lane that is `None` is not checked.
    """
    type_ = source.function.attrs["function_type"]
    passes = shlex.join(flags)
    foreign = any(word in passes for word in ("amdgpu", "rocdl", "iree", "\n", "\r", "%"))
    if foreign or obstacle(source.module) or len(source.entry) > 1 or source.entry == ("main",):
        return None
    assert isinstance(type_, FunctionType)
    if any(isinstance(value, MemRefType) and value.space for value in type_.inputs) or any(
        isinstance(value, MemRefType) or None in getattr(value, "shape", ()) for value in type_.results
    ):
        return None
    if needs_script(source) or all(lane is None for lanes in expected for lane in lanes):
        return None
    try:
        lines = _main(source.entry[0], type_, inputs, expected)
    except SignatureError:
        return None
    body = "".join(map(print_custom, source.module.children()))
    body += "\nfunc.func @main() -> i32 {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
    if "transform.with_named_sequence" in source.module.attrs:
        body = f"module attributes {{transform.with_named_sequence}} {{\n{body}}}\n"
    # These are substitutions of MLIR's own test suite.
    libraries = []
    if "bf16" in body or "memref.copy" in body or "tensor<" in body:
        libraries.append("%mlir_c_runner_utils")
    if "apfloat" in passes:
        libraries.append("%mlir_apfloat_wrappers")
    rest = passes_to_llvm(source)
    # glibc then fills new buffers with junk. Zeros could pass for the elements that a bufferization lost.
    runner = "env MALLOC_PERTURB_=90 mlir-runner" if "tensor<" in body else "mlir-runner"
    commands = [
        f"mlir-opt %s {passes}",
        "mlir-opt " + " \\\n// RUN:     ".join(shlex.join(rest[at : at + 3]) for at in range(0, len(rest), 3)),
        " ".join([f"{runner} -e main --entry-point-result=i32", *(f"--shared-libs={name}" for name in libraries)]),
        "FileCheck %s",
    ]
    run = " \\\n// RUN: | ".join(commands)
    return f"// RUN: {run}\n\n// @main returns the number of wrong lanes.\n// CHECK: {{{{^0$}}}}\n\n{body}"
