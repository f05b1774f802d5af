"""LLVM IR that calls one lowered function on one row of memory, and the layout of that row.

A lane of a value takes a 64-bit slot, so that no narrow type crosses a C calling convention. A memref argument lies in
the row as the function addresses it. Nothing is shared with `oracles.abi`, on which this is a second opinion.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mxfuzz.compiler.ir.formats import BF16, F16, F32, F64
from mxfuzz.compiler.ir.types import (
    ArrayType,
    FunctionType,
    IntType,
    LlvmFunctionType,
    MemRefType,
    PointerType,
    Scalar,
    StructType,
    Type,
    VectorType,
    element_of,
    shape_of,
)

Bits = NDArray[np.unsignedinteger]
_FLOATS: dict[Type, str] = {BF16: "bfloat", F16: "half", F32: "float", F64: "double"}
_ALIGNMENT = 64
# Stands for a dynamic offset. Zero would hide a lowering that ignores it.
_SOME_OFFSET = 8


class SignatureError(Exception):
    """The lowered signature is not one that the harness can call."""


def width(type_: Type) -> int:
    element = element_of(type_)
    if not isinstance(element, Scalar) or element.width > 64:
        raise SignatureError(f"cannot pass {type_}")
    return element.width


def _unsigned(type_: Type) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type((1 << width(type_)) - 1)


def placement(type_: MemRefType, shape: Sequence[int]) -> tuple[int, list[int], NDArray[np.int64]]:
    """An offset and strides that fit the type, and the position of each element. An open stride leaves a gap."""
    offset = _SOME_OFFSET if type_.strided.offset is None else type_.strided.offset
    strides: list[int] = []
    span = 1
    for size, stride in zip(reversed(shape), reversed(type_.strided.strides), strict=True):
        strides.insert(0, span + 2 * bool(type_.layout) if stride is None else stride)
        span = max(span, strides[0] * size)
    if min([offset, *strides]) < 0:
        raise SignatureError(f"cannot lay out {type_}")
    positions = np.tensordot(np.array(strides, np.int64), np.indices(shape, np.int64), 1) + offset
    return offset, strides, positions


def _spell(type_: Type) -> str:
    match type_:
        case VectorType():
            return f"<{type_.size} x {_spell(type_.element)}>"
        case ArrayType():
            return f"[{type_.length} x {_spell(type_.element)}]"
        case StructType():
            return f"{{{', '.join(map(_spell, type_.members))}}}"
    return _FLOATS.get(type_) or f"i{width(type_)}"


def _leaves(type_: Type, path: str = "") -> Iterator[tuple[str, Type]]:
    """The scalars and 1-D vectors of a lowered value, each with its indices for `extractvalue`."""
    if isinstance(type_, ArrayType):
        for index in range(type_.length):
            yield from _leaves(type_.element, f"{path}, {index}")
    else:
        yield path, type_


@dataclass(frozen=True)
class _Field:
    """Where a source value lies in a row. Each of its lanes is cut into `positions.shape[-1]` parts, low first."""

    type: Type
    unit: np.dtype[np.unsignedinteger]
    # In units from the start of the row, with the value's shape and then one axis for the parts.
    positions: NDArray[np.int64]

    def _shifts(self) -> NDArray[np.uint64]:
        return np.arange(0, width(self.type), width(self.type) // self.positions.shape[-1], dtype=np.uint64)

    def write(self, rows: NDArray[np.uint8], bits: Bits) -> None:
        rows.view(self.unit)[:, self.positions] = (
            np.moveaxis(bits, -1, 0)[..., None].astype(np.uint64) >> self._shifts()
        )

    def read(self, rows: NDArray[np.uint8]) -> Bits:
        parts = rows.view(self.unit)[:, self.positions].astype(np.uint64) << self._shifts()
        lanes = np.bitwise_or.reduce(parts, axis=-1) & np.uint64((1 << width(self.type)) - 1)
        return np.asarray(np.moveaxis(lanes, 0, -1), _unsigned(self.type))


class Harness:
    """Raises `SignatureError`. `inputs` give the sizes of dynamic memrefs. A `kernel` takes only bare pointers."""

    def __init__(self, source: FunctionType, lowered: LlvmFunctionType, inputs: Sequence[Bits], kernel: bool) -> None:
        self.row_bytes = 0
        self.arguments: list[_Field] = []
        self.results: list[_Field] = []
        self._lines: list[str] = []
        (self._call_kernel if kernel else self._call)(source, lowered, inputs)
        self._reserve(0)

    def _call_kernel(self, source: FunctionType, lowered: LlvmFunctionType, inputs: Sequence[Bits]) -> None:
        if lowered.results or lowered.inputs != (PointerType(),) * (len(source.inputs) + len(source.results)):
            raise SignatureError(f"{lowered} is not a kernel for {source}")
        shapes = (bits.shape[:-1] for bits in inputs)
        pointers = [self._lay_out(*pair, self.arguments)[0] for pair in zip(source.inputs, shapes, strict=True)]
        pointers += [self._lay_out(type_, shape_of(type_), self.results)[0] for type_ in source.results]
        self._lines.append(f"call void @CALLEE({', '.join(pointers)})")

    def _call(self, source: FunctionType, lowered: LlvmFunctionType, inputs: Sequence[Bits]) -> None:
        parameters = list(lowered.inputs)
        operands: list[str] = []
        for type_, bits in zip(source.inputs, inputs, strict=True):
            if isinstance(type_, MemRefType):
                passed = self._lay_out(type_, bits.shape[:-1], self.arguments)
                expected = [PointerType()] * 2 + [IntType(64)] * (len(passed) - 2)
                if parameters[: len(passed)] != expected:
                    raise SignatureError(f"{type_} is not passed as a descriptor")
            elif parameters:
                passed = [self._pass_value(type_, parameters[0])]
            else:
                raise SignatureError("the lowered function has too few arguments")
            operands += passed
            del parameters[: len(passed)]
        returned = lowered.results
        if len(source.results) > 1 and returned and isinstance(returned[0], StructType):
            returned = returned[0].members
        if parameters or len(returned) != len(source.results):
            raise SignatureError(f"{lowered} does not match {source}")
        whole = _spell(lowered.results[0]) if returned else "void"
        self._lines.append(f"{'%result = ' if returned else ''}call {whole} @CALLEE({', '.join(operands)})")
        for index, (type_, member) in enumerate(zip(source.results, returned, strict=True)):
            self._take_result(type_, member, whole, f", {index}" if len(returned) > 1 else "")

    def text(self, name: str, callee: str) -> str:
        body = "\n".join(self._lines).replace("CALLEE", callee)
        return f"define void @{name}(ptr %row) {{\n{body}\nret void\n}}\n"

    def _emit(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def _reserve(self, size: int) -> int:
        start = self.row_bytes
        self.row_bytes += (size // _ALIGNMENT + 1) * _ALIGNMENT
        return start

    def _address(self, start: int) -> str:
        return self._emit(f"getelementptr i8, ptr %row, i64 {start}")

    def _lay_out(self, type_: Type, shape: Sequence[int], fields: list[_Field]) -> list[str]:
        """Reserve the memory of a memref, or of a value in a buffer. Gives the fields of its descriptor."""
        unit = _unsigned(type_)
        memref = type_ if isinstance(type_, MemRefType) else MemRefType(tuple(shape), element_of(type_))
        offset, strides, positions = placement(memref, shape)
        start = self._reserve((int(positions.max(initial=0)) + 1) * unit.itemsize)
        fields.append(_Field(type_, unit, positions[..., None] + start // unit.itemsize))
        return [f"ptr {self._address(start)}"] * 2 + [f"i64 {number}" for number in (offset, *shape, *strides)]

    def _slots(self, type_: Type, lowered: Type, fields: list[_Field]) -> Iterator[tuple[str, str, str, str, str]]:
        """Reserve a value's slots. For each leaf: path, address, and its type as slots, as integers and as it is."""
        leaves = list(_leaves(lowered))
        counts = [leaf.size if isinstance(leaf, VectorType) else 1 for _, leaf in leaves]
        lanes, bits = int(np.prod(shape_of(type_))), width(leaves[0][1])
        if isinstance(type_, MemRefType) or sum(counts) * bits != lanes * width(type_) or sum(counts) % lanes:
            raise SignatureError(f"cannot pass {type_} as {lowered}")
        start = self._reserve(8 * sum(counts))
        positions = np.arange(sum(counts), dtype=np.int64).reshape(*shape_of(type_), -1) + start // 8
        fields.append(_Field(type_, np.dtype(np.uint64), positions))
        for index, (path, leaf) in enumerate(leaves):
            shaped = f"<{counts[0]} x i{{}}>" if isinstance(leaf, VectorType) else "i{}"
            yield (
                path,
                self._address(start + 8 * index * counts[0]),
                shaped.format(64),
                shaped.format(bits),
                _spell(leaf),
            )

    def _pass_value(self, type_: Type, lowered: Type) -> str:
        whole, value = _spell(lowered), "poison"
        for path, address, slots, integers, leaf in self._slots(type_, lowered, self.arguments):
            part = self._emit(f"load {slots}, ptr {address}, align 8")
            part = part if slots == integers else self._emit(f"trunc {slots} {part} to {integers}")
            part = self._emit(f"bitcast {integers} {part} to {leaf}")
            value = self._emit(f"insertvalue {whole} {value}, {leaf} {part}{path}") if path else part
        return f"{whole} {value}"

    def _take_result(self, type_: Type, lowered: Type, whole: str, member: str) -> None:
        for path, address, slots, integers, leaf in self._slots(type_, lowered, self.results):
            part = self._emit(f"extractvalue {whole} %result{member}{path}") if member or path else "%result"
            part = self._emit(f"bitcast {leaf} {part} to {integers}")
            part = part if slots == integers else self._emit(f"zext {integers} {part} to {slots}")
            self._lines.append(f"store {slots} {part}, ptr {address}, align 8")
