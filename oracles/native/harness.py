"""LLVM IR that calls one lowered function on one row of memory, and the layout of that row.

A lane of a value takes a 64-bit slot, so that no narrow type crosses a C calling convention. A memref argument lies in
the row as the function addresses it. This is a second opinion on `oracles.abi`, from which it takes only the way by
which each result comes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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
    Strided,
    StructType,
    TensorType,
    Type,
    VectorType,
    element_of,
    shape_of,
)
from mxfuzz.oracles.abi.buffers import layout_for, places_of
from mxfuzz.oracles.abi.signatures import Bufferable, Dropped, OutParameter, Route
from mxfuzz.oracles.machine.values import Unsupported

Bits = NDArray[np.unsignedinteger]
_FLOATS: dict[Type, str] = {BF16: "bfloat", F16: "half", F32: "float", F64: "double"}
# What every harness may call in the runner.
DECLARATIONS = "declare void @mxfuzz_copy_out(ptr, ptr, ptr, i64, i64)\n"
_ALIGNMENT = 64


class SignatureError(Exception):
    """The lowered signature is not one that the harness can call."""


def width(type_: Type) -> int:
    element = element_of(type_)
    if not isinstance(element, Scalar) or element.width > 64:
        raise SignatureError(f"cannot pass {type_}")
    return element.width


def _unsigned(type_: Type) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type((1 << width(type_)) - 1)


def placement(type_: MemRefType, shape: Sequence[int], argument: int) -> tuple[int, list[int], NDArray[np.int64]]:
    """The offset and strides that the simulated call has too, and the position of each element."""
    try:
        offset, strides = layout_for(type_, shape, argument)
    except Unsupported:
        raise SignatureError(f"cannot lay out {type_}") from None
    return offset, strides, places_of(shape, offset, strides)


def _spell(type_: Type) -> str:
    match type_:
        case VectorType():
            return f"<{type_.size} x {_spell(type_.element)}>"
        case ArrayType():
            return f"[{type_.length} x {_spell(type_.element)}]"
        case StructType():
            return f"{{{', '.join(map(_spell, type_.members))}}}"
        case PointerType(0):
            return "ptr"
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


@dataclass(frozen=True)
class BufferPlan:
    """How a function takes and gives tensors and memrefs."""

    # By the position of a tensor argument, the layout that its buffer must have. The default is row-major.
    layouts: Mapping[int, Strided | None] = field(default_factory=dict)
    # For each result: how it comes, and room for its elements. Empty if all are plain values that are returned.
    routes: Sequence[Route] = ()
    rooms: Sequence[tuple[int, ...]] = ()


class Harness:
    """Raises `SignatureError`. `inputs` give dynamic sizes. A kernel has no `plan`, and takes bare pointers."""

    def __init__(
        self, source: FunctionType, lowered: LlvmFunctionType, inputs: Sequence[Bits], plan: BufferPlan | None
    ) -> None:
        self.row_bytes = 0
        self.arguments: list[_Field] = []
        self.results: list[_Field] = []
        # For each result of dynamic shape, its sizes.
        self.sizes: list[_Field] = []
        self._lines: list[str] = []
        if plan:
            self._call(source, lowered, inputs, plan)
        else:
            self._call_kernel(source, lowered, inputs)
        self._reserve(0)

    def _call_kernel(self, source: FunctionType, lowered: LlvmFunctionType, inputs: Sequence[Bits]) -> None:
        if lowered.results or lowered.inputs != (PointerType(),) * (len(source.inputs) + len(source.results)):
            raise SignatureError(f"{lowered} is not a kernel for {source}")
        shapes = (bits.shape[:-1] for bits in inputs)
        pointers = [self._lay_out(*pair, self.arguments)[0] for pair in zip(source.inputs, shapes, strict=True)]
        pointers += [self._lay_out(type_, shape_of(type_), self.results)[0] for type_ in source.results]
        self._lines.append(f"call void @CALLEE({', '.join(pointers)})")

    def _call(self, source: FunctionType, lowered: LlvmFunctionType, inputs: Sequence[Bits], plan: BufferPlan) -> None:
        parameters = list(lowered.inputs)
        operands: list[str] = []

        def pass_descriptor(type_: Type, fields: list[str]) -> None:
            if parameters[: len(fields)] != [PointerType()] * 2 + [IntType(64)] * (len(fields) - 2):
                raise SignatureError(f"{type_} is not passed as a descriptor")
            operands.extend(fields)
            del parameters[: len(fields)]

        for position, (type_, bits) in enumerate(zip(source.inputs, inputs, strict=True)):
            if isinstance(type_, Bufferable):
                pass_descriptor(
                    type_, self._lay_out(type_, bits.shape[:-1], self.arguments, plan.layouts.get(position))
                )
            elif parameters:
                operands.append(self._pass_value(type_, parameters.pop(0)))
            else:
                raise SignatureError("the lowered function has too few arguments")
        # The results that are in buffers which the caller gives.
        placed = {at: self.arguments[r.argument] for at, r in enumerate(plan.routes) if isinstance(r, Dropped)}
        if any(place.positions.shape[:-1] != plan.rooms[at] for at, place in placed.items()):
            raise SignatureError("a dropped result does not have the sizes of its argument")
        for position in (at for at, route in enumerate(plan.routes) if isinstance(route, OutParameter)):
            type_, own = source.results[position], list[_Field]()
            pass_descriptor(type_, self._lay_out(TensorType((), element_of(type_)), plan.rooms[position], own))
            placed[position] = own[0]
        count, returned = len(source.results) - len(placed), lowered.results
        if count > 1 and returned and isinstance(returned[0], StructType):
            returned = returned[0].members
        if parameters or len(returned) != count:
            raise SignatureError(f"{lowered} does not match {source}")
        whole = _spell(lowered.results[0]) if returned else "void"
        self._lines.append(f"{'%result = ' if returned else ''}call {whole} @CALLEE({', '.join(operands)})")
        members = ((member, f", {index}" if count > 1 else "") for index, member in enumerate(returned))
        for position, type_ in enumerate(source.results):
            if position in placed:
                self._take_placed(type_, placed[position])
            elif isinstance(type_, Bufferable):
                self._take_buffer(type_, plan.rooms[position], whole, *next(members))
            else:
                member, path = next(members)
                self._take_result(type_, member, whole, path)

    def _words(self, numbers: Sequence[int]) -> tuple[str, _Field]:
        """The address and the field of some 64-bit numbers in the row."""
        start = self._reserve(8 * len(numbers))
        for index, number in enumerate(numbers):
            self._lines.append(f"store i64 {number}, ptr {self._address(start + 8 * index)}, align 8")
        positions = np.arange(len(numbers), dtype=np.int64)[:, None] + start // 8
        return self._address(start), _Field(IntType(64), np.dtype(np.uint64), positions)

    def _take_placed(self, type_: Type, place: _Field) -> None:
        self.results.append(place)
        if None in getattr(type_, "shape", ()):
            self.sizes.append(self._words(place.positions.shape[:-1])[1])

    def _take_buffer(self, type_: Bufferable, room: Sequence[int], whole: str, lowered: Type, member: str) -> None:
        """The runner copies the elements behind a returned descriptor into the row, and its sizes over `room`."""
        if not isinstance(lowered, StructType) or len(lowered.members) != (5 if room else 3):
            raise SignatureError(f"{type_} is not returned as a descriptor")
        spelled, (sizes, sizes_field) = _spell(lowered), self._words(room)
        value = self._emit(f"extractvalue {whole} %result{member}") if member else "%result"
        descriptor = self._emit(f"alloca {spelled}")
        self._lines.append(f"store {spelled} {value}, ptr {descriptor}")
        out = self._lay_out(TensorType((), type_.element), room, self.results)[0]
        numbers = f"i64 {len(room)}, i64 {_unsigned(type_).itemsize}"
        self._lines.append(f"call void @mxfuzz_copy_out({out}, ptr {sizes}, ptr {descriptor}, {numbers})")
        if None in type_.shape:
            self.sizes.append(sizes_field)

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

    def _lay_out(
        self, type_: Type, shape: Sequence[int], fields: list[_Field], layout: Strided | None = None
    ) -> list[str]:
        """Reserve memory for a memref, or for a value in this `layout`. Gives the fields of its descriptor."""
        unit = _unsigned(type_)
        memref = type_ if isinstance(type_, MemRefType) else MemRefType(tuple(shape), element_of(type_), layout)
        offset, strides, positions = placement(memref, shape, len(fields))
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
