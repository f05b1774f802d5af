"""Attributes: immutable, and equal by value.

A string attribute is a `str`, an array attribute a `tuple`, and a type attribute the `Type`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from mxfuzz.compiler.ir.types import I64, Elementwise, FloatType, IndexType, IntType, TensorType, Type


@dataclass(frozen=True, slots=True)
class Number:
    """An integer or a float, as its bit pattern. `true` is `Number(1, I1)`."""

    bits: int
    type: IntType | IndexType | FloatType

    @property
    def signed(self) -> int:
        return to_signed(self.bits, self.type.width)


@dataclass(frozen=True, slots=True)
class Dense:
    """Bit patterns, row-major. A splat holds one, and only a splat does: build it with `dense`.

    A tensor's shape is static. `resource` is set for a `dense_resource`, which passes may treat differently
    from `dense`.
    """

    bits: tuple[int, ...]
    type: Elementwise | TensorType
    resource: bool = False


@dataclass(frozen=True, slots=True)
class IntArray:
    """`array<i64: 1, -2>`. The values are signed."""

    values: tuple[int, ...]
    width: int = 64


@dataclass(frozen=True, slots=True)
class Symbol:
    """`@a::@b`."""

    path: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Unit:
    """An attribute that is present and has no value."""


@dataclass(frozen=True, slots=True)
class Dictionary:
    entries: tuple[tuple[str, Attribute], ...]


@dataclass(frozen=True, slots=True)
class DialectAttr:
    """`#name<body>`, such as `#arith.fastmath<nnan,ninf>` or `#gpu<shuffle_mode xor>`."""

    name: str
    body: str | None = None


@dataclass(frozen=True, slots=True)
class OpaqueAttr:
    """Any other attribute, kept as written. `blob` is the data of a `dense_resource` that we cannot decode."""

    spelling: str
    blob: bytes = b""


@dataclass(frozen=True, slots=True)
class AffineVar:
    """A dimension `d0` or a symbol `s0`."""

    kind: Literal["d", "s"]
    position: int


@dataclass(frozen=True, slots=True)
class AffineBinary:
    """An affine expression of two operands. `a - b` is `a + b * -1`, as in MLIR."""

    operator: Literal["+", "*", "floordiv", "ceildiv", "mod"]
    left: AffineExpr
    right: AffineExpr


AffineExpr: TypeAlias = int | AffineVar | AffineBinary


@dataclass(frozen=True, slots=True)
class AffineMap:
    dims: int
    symbols: int
    results: tuple[AffineExpr, ...]

    @staticmethod
    def minor_identity(dims: int, rank: int) -> AffineMap:
        return AffineMap(dims, 0, tuple(AffineVar("d", dim) for dim in range(dims - rank, dims)))


Attribute: TypeAlias = (
    "str | tuple[Attribute, ...] | Type | Number | Dense | IntArray | Symbol | Unit | Dictionary"
    " | DialectAttr | OpaqueAttr | AffineMap"
)

UNIT = Unit()
ELIDED = "dense_resource<__elided__>"
TRUE, FALSE = Number(1, IntType(1)), Number(0, IntType(1))
# How `static_offsets` and similar attributes mark an entry that an operand gives.
DYNAMIC = -(1 << 63)


def is_unread_resource(value: Attribute | None) -> bool:
    return isinstance(value, OpaqueAttr) and value.spelling.startswith("dense_resource<")


def elided_note(value: Attribute | None) -> str:
    """The end of a message about a constant that cannot be evaluated, if the cause is that its data is missing."""
    elided = isinstance(value, OpaqueAttr) and value.spelling.startswith(ELIDED)
    return ", a dense_resource whose data is elided or not in the file" if elided else ""


def to_signed(bits: int, width: int) -> int:
    return bits - ((bits >> (width - 1) & 1) << width)


def integer(value: int, type_: IntType | IndexType = I64) -> Number:
    """Make an integer attribute. The value wraps to the type's width."""
    return Number(value & ((1 << type_.width) - 1), type_)


def dense(bits: tuple[int, ...], type_: Elementwise | TensorType) -> Dense:
    return Dense(bits[:1] if len(set(bits)) == 1 else bits, type_)
