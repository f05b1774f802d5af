"""Converts MLIR types to LLVM types, and memrefs to descriptors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mxfuzz.compiler.builtin.passes.emit import Int
from mxfuzz.compiler.builtin.passes.rewrite import Conversion, Declined, Rewriter
from mxfuzz.compiler.ir.attributes import IntArray
from mxfuzz.compiler.ir.formats import BF16, F16, F32, F64
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import (
    I64,
    INDEX,
    ArrayType,
    FloatType,
    IntType,
    MemRefType,
    OpaqueType,
    PointerType,
    StructType,
    TensorType,
    TileType,
    Type,
    VectorType,
)

LLVM_FLOATS = (BF16, F16, F32, F64)
_GPU_SPACES = {"#gpu.address_space<global>": 1, "#gpu.address_space<workgroup>": 3, "#gpu.address_space<private>": 5}
# In `rawConstantIndices`, marks an index that an operand gives.
_DYNAMIC_INDEX = IntArray((-(1 << 31),), 32)


def address_space(type_: MemRefType) -> int | None:
    """The LLVM address space of a memory space, or None if it has no number."""
    number = (type_.space or "0").partition(" ")[0]
    return int(number) if number.isdecimal() else _GPU_SPACES.get(number)


@lru_cache(maxsize=1024)
def llvm_type(type_: Type) -> Type:
    match type_:
        case FloatType() if type_ not in LLVM_FLOATS:
            return IntType(type_.width)
        case VectorType(shape, element) if len(shape) > 1:
            return ArrayType(shape[0], llvm_type(VectorType(shape[1:], element)))
        case VectorType(shape, element):
            return VectorType(shape or (1,), llvm_type(element))
        case MemRefType(shape):
            if (space := address_space(type_)) is None:
                raise Declined(f"the memory space of {type_} has no LLVM address space")
            arrays = (ArrayType(len(shape), I64),) * 2 if shape else ()
            return StructType((PointerType(space), PointerType(space), I64, *arrays))
        case TileType() | TensorType() | OpaqueType() if not type_.text.startswith("!llvm."):
            raise Declined(f"{type_} has no LLVM type")
    return I64 if type_ is INDEX else type_


TO_LLVM = Conversion(llvm_type)


def member_type(type_: Type, position: Sequence[int]) -> Type:
    for at in position:
        assert isinstance(type_, StructType | ArrayType)
        type_ = type_.members[at] if isinstance(type_, StructType) else type_.element
    return type_


def get_member(b: Rewriter, whole: Value, position: tuple[int, ...]) -> Value:
    if not position:
        return whole
    return b.value("llvm.extractvalue", [whole], member_type(whole.type, position), position=IntArray(position))


def set_member(b: Rewriter, whole: Value, position: tuple[int, ...], member: Value) -> Value:
    return b.value("llvm.insertvalue", [whole, member], whole.type, position=IntArray(position)) if position else member


def aggregate(b: Rewriter, type_: Type, members: Sequence[tuple[tuple[int, ...], Value]]) -> Value:
    whole = b.value("llvm.mlir.poison", [], type_)
    for position, member in members:
        whole = set_member(b, whole, position, member)
    return whole


def fields_of(type_: MemRefType) -> list[tuple[int, ...]]:
    """The positions of a descriptor's scalars, in the order in which a call passes them."""
    return [(0,), (1,), (2,), *((array, dim) for array in (3, 4) for dim in range(len(type_.shape)))]


def advance(pointer: Value, count: Int, element: Type) -> Value:
    operands = [pointer, count.value]
    return count.b.value(
        "llvm.getelementptr", operands, pointer.type, elem_type=llvm_type(element), rawConstantIndices=_DYNAMIC_INDEX
    )


@dataclass(frozen=True)
class Descriptor:
    """A memref as an LLVM struct. Its offset, sizes and strides are i64 values that count elements."""

    allocated: Value
    aligned: Value
    offset: Int
    sizes: Sequence[Int]
    strides: Sequence[Int]

    @staticmethod
    def of(b: Rewriter, memref: Value) -> Descriptor:
        type_ = memref.type
        assert isinstance(type_, MemRefType)
        whole, layout, rank = b.cast(memref, llvm_type(type_)), type_.strided, len(type_.shape)
        known = (layout.offset, *type_.shape, *layout.strides)
        offset, *rest = (
            Int(b, get_member(b, whole, position) if static is None else b.constant(static, I64))
            for static, position in zip(known, fields_of(type_)[2:], strict=True)
        )
        return Descriptor(get_member(b, whole, (0,)), get_member(b, whole, (1,)), offset, rest[:rank], rest[rank:])

    def linear(self, indices: Sequence[Int]) -> Int:
        return sum((at * stride for at, stride in zip(indices, self.strides, strict=True)), self.offset)

    def as_memref(self, type_: Type) -> Value:
        assert isinstance(type_, MemRefType)
        b, numbers = self.offset.b, (self.offset, *self.sizes, *self.strides)
        members = zip(fields_of(type_), (self.allocated, self.aligned, *(n.value for n in numbers)), strict=True)
        return b.cast(aggregate(b, llvm_type(type_), list(members)), type_)


def address(b: Rewriter, memref: Value, indices: Sequence[Value]) -> Value:
    """A pointer to an element."""
    assert isinstance(memref.type, MemRefType)
    descriptor = Descriptor.of(b, memref)
    return advance(descriptor.aligned, descriptor.linear([Int(b, at).to(I64) for at in indices]), memref.type.element)
