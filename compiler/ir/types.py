"""Types. Equal types are one object, so `is`, `==` and hashing cost nothing."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, Self
from weakref import WeakValueDictionary

# Nearly every function has a type of its own, so a type is kept only while it is in use.
_INSTANCES: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


class _Interning(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if not kwargs and (found := _INSTANCES.get((cls, *args))):
            return found
        made = super().__call__(*args, **kwargs)
        made = _INSTANCES.setdefault((cls, *made.__reduce__()[1]), made)
        if not kwargs:
            _INSTANCES[cls, *args] = made
        return made


@dataclass(frozen=True, eq=False, repr=False)
class Type(metaclass=_Interning):
    """An MLIR type. `str` gives MLIR's spelling."""

    def spell(self) -> str:
        raise NotImplementedError

    @cached_property
    def text(self) -> str:
        return self.spell()

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


@dataclass(frozen=True, eq=False, repr=False)
class IntType(Type):
    """A signless integer."""

    width: int

    def spell(self) -> str:
        return f"i{self.width}"


@dataclass(frozen=True, eq=False, repr=False)
class IndexType(Type):
    """The type `index`, which is 64 bits wide on every simulated target."""

    @property
    def width(self) -> int:
        return 64

    def spell(self) -> str:
        return "index"


# Which codes are NaN:
#   ieee           the top exponent with a mantissa; without one it is Inf. Only these formats have Inf
#   all-ones       every exponent and mantissa bit set
#   negative-zero  the code that would be -0
#   none           no code
NanEncoding = Literal["ieee", "all-ones", "negative-zero", "none"]


@dataclass(frozen=True, eq=False, repr=False)
class FloatType(Type):
    """Any binary float format. Without `has_zero`, exponent 0 is an ordinary binade (E8M0)."""

    name: str
    exponent_bits: int
    mantissa_bits: int
    bias: int
    nan: NanEncoding = "ieee"
    signed: bool = True
    has_zero: bool = True

    def spell(self) -> str:
        return self.name

    @cached_property
    def width(self) -> int:
        return self.signed + self.exponent_bits + self.mantissa_bits

    @cached_property
    def sign_mask(self) -> int:
        """The sign bit, or 0 in an unsigned format."""
        return self.signed << (self.exponent_bits + self.mantissa_bits)

    @cached_property
    def magnitude_mask(self) -> int:
        return (1 << (self.exponent_bits + self.mantissa_bits)) - 1

    @cached_property
    def max_code(self) -> int:
        """The bits of the largest finite value."""
        if self.nan == "ieee":
            return self.magnitude_mask - (1 << self.mantissa_bits)
        return self.magnitude_mask - (self.nan == "all-ones")

    @cached_property
    def inf_code(self) -> int | None:
        return self.max_code + 1 if self.nan == "ieee" else None

    @cached_property
    def nan_code(self) -> int | None:
        """The bits of the preferred quiet NaN."""
        if self.nan == "ieee":
            return self.max_code + 1 + (1 << (self.mantissa_bits - 1))
        return {"all-ones": self.magnitude_mask, "negative-zero": self.sign_mask, "none": None}[self.nan]

    @cached_property
    def has_negative_zero(self) -> bool:
        return self.signed and self.has_zero and self.nan != "negative-zero"

    @cached_property
    def min_exponent(self) -> int:
        """The exponent of the smallest normal value."""
        return self.has_zero - self.bias


Scalar = IntType | IndexType | FloatType


def _dims(shape: tuple[int | None, ...]) -> str:
    return "".join(f"{_size(size)}x" for size in shape)


def _size(size: int | None) -> str:
    return "?" if size is None else str(size)


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Type):
    """The interface of value types that elementwise `arith` and `math` ops map over."""

    shape: tuple[int, ...]
    element: Type

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, eq=False, repr=False)
class VectorType(Elementwise):
    """A vector of fixed size. A scalable vector is an `OpaqueType`."""

    def spell(self) -> str:
        return f"vector<{_dims(self.shape)}{self.element}>"


@dataclass(frozen=True, eq=False, repr=False)
class TensorType(Type):
    """A ranked tensor. `None` in the shape is dynamic. An unranked tensor, or one with an encoding, is opaque."""

    shape: tuple[int | None, ...]
    element: Type

    def spell(self) -> str:
        return f"tensor<{_dims(self.shape)}{self.element}>"

    @cached_property
    def is_static(self) -> bool:
        return None not in self.shape

    @cached_property
    def size(self) -> int:
        """The number of elements, with each dynamic size counted as 1."""
        return math.prod(shape_of(self))


@dataclass(frozen=True)
class BlockedLayout:
    """A lane holds a block of `per_lane` elements; `lanes` such blocks tile the value, and repeat."""

    per_lane: tuple[int, ...]
    lanes: tuple[int, ...]

    def __str__(self) -> str:
        return f"blocked<{list(self.per_lane)}, {list(self.lanes)}>"


@dataclass(frozen=True)
class MfmaLayout:
    """The accumulator of a `size` x `size` MFMA instruction."""

    size: int

    def __str__(self) -> str:
        return f"mfma<{self.size}>"


@dataclass(frozen=True, eq=False, repr=False)
class TileType(Elementwise):
    """A value spread over the registers of a 64-lane wave."""

    layout: BlockedLayout | MfmaLayout

    def spell(self) -> str:
        return f"!wave.tile<{_dims(self.shape)}{self.element}, {self.layout}>"


@dataclass(frozen=True)
class Strided:
    """A memref layout, in elements. `None` is dynamic."""

    strides: tuple[int | None, ...]
    offset: int | None = 0

    def __str__(self) -> str:
        offset = "" if self.offset == 0 else f", offset: {_size(self.offset)}"
        return f"strided<[{', '.join(map(_size, self.strides))}]{offset}>"


@dataclass(frozen=True, eq=False, repr=False)
class MemRefType(Type):
    """A ranked memref. `None` in the shape is dynamic, and `space` is the memory space as MLIR spells it."""

    shape: tuple[int | None, ...]
    element: Type
    layout: Strided | None = None
    space: str | None = None

    def spell(self) -> str:
        rest = "".join(f", {part}" for part in (self.layout, self.space) if part is not None)
        return f"memref<{_dims(self.shape)}{self.element}{rest}>"

    @cached_property
    def strided(self) -> Strided:
        """The layout, with the row-major default written out."""
        if self.layout:
            return self.layout
        strides: list[int | None] = []
        stride: int | None = 1
        for size in reversed(self.shape):
            strides.insert(0, stride)
            stride = None if stride is None or size is None else stride * size
        return Strided(tuple(strides))


@dataclass(frozen=True, eq=False, repr=False)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def spell(self) -> str:
        results = ", ".join(map(str, self.results))
        bare = len(self.results) == 1 and not isinstance(self.results[0], FunctionType)
        return f"({', '.join(map(str, self.inputs))}) -> {results if bare else f'({results})'}"


@dataclass(frozen=True, eq=False, repr=False)
class PointerType(Type):
    space: int = 0

    def spell(self) -> str:
        return f"!llvm.ptr<{self.space}>" if self.space else "!llvm.ptr"


@dataclass(frozen=True, eq=False, repr=False)
class StructType(Type):
    members: tuple[Type, ...]

    def spell(self) -> str:
        return f"!llvm.struct<({', '.join(map(str, self.members))})>"


@dataclass(frozen=True, eq=False, repr=False)
class ArrayType(Type):
    length: int
    element: Type

    def spell(self) -> str:
        return f"!llvm.array<{self.length} x {self.element}>"


@dataclass(frozen=True, eq=False, repr=False)
class LlvmFunctionType(Type):
    """The type of an `llvm.func`. `results` is empty for `void`."""

    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def spell(self) -> str:
        return f"!llvm.func<{self.results[0] if self.results else 'void'} ({', '.join(map(str, self.inputs))})>"


@dataclass(frozen=True, eq=False, repr=False)
class OpaqueType(Type):
    """Any other type, kept as written."""

    spelling: str

    def spell(self) -> str:
        return self.spelling


def is_unranked(type_: Type, element: Type | None = None) -> bool:
    """Whether a type is a memref or tensor of no stated rank, and has that element if one is given."""
    found = (
        re.fullmatch(r"(?:memref|tensor)<\s*\*\s*x\s*(\w+)\s*>", type_.spelling)
        if isinstance(type_, OpaqueType)
        else None
    )
    return found is not None and (element is None or found[1] == str(element))


I1, I8, I16, I32, I64 = map(IntType, (1, 8, 16, 32, 64))
INDEX = IndexType()
# Every type that has a shape and an element.
Shaped = Elementwise | TensorType | MemRefType


def element_of(type_: Type) -> Type:
    """The element of a container, or the type itself."""
    return type_.element if isinstance(type_, Shaped) else type_


def shape_of(type_: Type) -> tuple[int, ...]:
    """The shape that elementwise ops map over; empty for a scalar. A tensor's dynamic sizes count as 1."""
    if isinstance(type_, TensorType):
        return tuple(1 if size is None else size for size in type_.shape)
    return type_.shape if isinstance(type_, Elementwise) else ()


def with_element(type_: Type, element: Type) -> Type:
    """The same container around another element; `element` itself for a scalar."""
    return replace(type_, element=element) if isinstance(type_, Shaped) else element
