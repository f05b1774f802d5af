"""Shorthand for the ops that patterns emit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mxfuzz.compiler.builtin.passes.rewrite import Rewriter, terminate
from mxfuzz.compiler.ir.attributes import Attribute, IntArray, Number, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import (
    I1,
    INDEX,
    FloatType,
    IntType,
    Scalar,
    Type,
    VectorType,
    element_of,
    shape_of,
    with_element,
)

# In the order of MLIR's enums.
INT_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


def _operator(name: str, identity: int | None = None) -> Callable[[Int, Int | int], Int]:
    def apply(self: Int, other: Int | int) -> Int:
        return self if other == identity else self.apply(name, other)

    return apply


@dataclass(frozen=True, eq=False)
class Int:
    """An integer value of any shape, whose operators emit `arith` ops. `>>`, `//` and `%` are unsigned."""

    b: Rewriter
    value: Value

    __add__ = __radd__ = _operator("addi", 0)
    __sub__ = _operator("subi", 0)
    __mul__ = _operator("muli", 1)
    __floordiv__ = _operator("divui", 1)
    __mod__ = _operator("remui")
    __and__ = _operator("andi")
    __or__ = _operator("ori", 0)
    __xor__ = _operator("xori", 0)
    __lshift__ = _operator("shli", 0)
    __rshift__ = _operator("shrui", 0)

    def __invert__(self) -> Int:
        return self ^ -1

    def like(self, other: Int | int) -> Int:
        """Turn a Python integer into a constant of this value's type. Any other operand is used as it is."""
        return other if isinstance(other, Int) else Int(self.b, self.b.constant(other, self.value.type))

    def apply(self, name: str, other: Int | int) -> Int:
        return Int(self.b, self.b.value(f"arith.{name}", [self.value, self.like(other).value]))

    def compare(self, predicate: str, other: Int | int) -> Int:
        operands, result = [self.value, self.like(other).value], with_element(self.value.type, I1)
        code = integer(INT_PREDICATES.index(predicate))
        return Int(self.b, self.b.value("arith.cmpi", operands, result, predicate=code))

    def where(self, condition: Int, other: Int | int) -> Int:
        """`other` where the condition holds, and this value elsewhere."""
        return Int(self.b, select(condition, self.like(other).value, self.value))

    def leading_zeros(self) -> Int:
        return Int(self.b, self.b.value("math.ctlz", [self.value]))

    def to(self, element: Scalar, extension: str = "extui") -> Int:
        """Truncated or extended to another integer type."""
        old = scalar_of(self.value.type)
        if old is element:
            return self
        if INDEX in (old, element):
            name = "index_castui" if extension == "extui" else "index_cast"
        else:
            name = extension if element.width > old.width else "trunci"
        return Int(self.b, self.b.value(f"arith.{name}", [self.value], with_element(self.value.type, element)))

    def as_type(self, element: Scalar) -> Value:
        """The low bits as any scalar type: the inverse of `bits_of`."""
        if not isinstance(element, FloatType):
            return self.to(element).value
        return bitcast(self.b, self.to(IntType(element.width)).value, element)


def scalar_of(type_: Type) -> Scalar:
    element = element_of(type_)
    assert isinstance(element, Scalar), type_
    return element


def format_of(value: Value) -> FloatType:
    element = element_of(value.type)
    assert isinstance(element, FloatType), value.type
    return element


def int_attr(op: Op, name: str, default: int = 0) -> int:
    value = op.attrs.get(name)
    return value.bits if isinstance(value, Number) else default


def ints_attr(op: Op, name: str) -> tuple[int, ...]:
    """The integers of an op's attribute, or none if it is absent."""
    return ints_of(op.attrs.get(name, ()))


def ints_of(value: Attribute) -> tuple[int, ...]:
    """The integers in an `array<i64>`, or in an array of integer attributes."""
    if isinstance(value, IntArray):
        return value.values
    assert isinstance(value, tuple), value
    return tuple(item.signed for item in value if isinstance(item, Number))


def segments(*sizes: int) -> IntArray:
    return IntArray(sizes, 32)


def index(b: Rewriter, value: int) -> Int:
    return Int(b, b.constant(value, INDEX))


def bitcast(b: Rewriter, value: Value, element: Type) -> Value:
    return b.cast(value, with_element(value.type, element), "arith.bitcast")


def bits_of(b: Rewriter, value: Value) -> Int:
    element = element_of(value.type)
    return Int(b, bitcast(b, value, IntType(element.width)) if isinstance(element, FloatType) else value)


def freeze(b: Rewriter, value: Value) -> Int:
    """The bits of a scalar or 1-D vector with poison frozen, since packing would spread it to neighbouring lanes."""
    return Int(b, b.value("llvm.freeze", [bits_of(b, value).value]))


def select(condition: Int, chosen: Value, other: Value) -> Value:
    return condition.b.value("arith.select", [condition.value, chosen, other])


def compare_floats(b: Rewriter, predicate: str, left: Value, right: Value) -> Int:
    code = integer(FLOAT_PREDICATES.index(predicate))
    return Int(b, b.value("arith.cmpf", [left, right], with_element(left.type, I1), predicate=code))


def positions(shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Every position in a shape, in row-major order."""
    return itertools.product(*map(range, shape))


def extract(b: Rewriter, vector: Value, position: tuple[int, ...]) -> Value:
    """Extract an element or a sub-vector. A scalar is returned as it is."""
    if not isinstance(vector.type, VectorType):
        return vector
    rest = vector.type.shape[len(position) :]
    result = VectorType(rest, vector.type.element) if rest else vector.type.element
    return b.value("vector.extract", [vector], result, static_position=IntArray(position))


def lanes_of(b: Rewriter, value: Value) -> list[Value]:
    return [extract(b, value, position) for position in positions(shape_of(value.type))]


def from_lanes(b: Rewriter, lanes: Sequence[Value], type_: Type | None = None) -> Value:
    """The inverse of `lanes_of`; by default a 1-D vector."""
    type_ = type_ or VectorType((len(lanes),), lanes[0].type)
    return b.value("vector.from_elements", lanes, type_) if isinstance(type_, VectorType) else lanes[0]


def guarded(
    b: Rewriter, condition: Int | None, body: Callable[[Rewriter], Sequence[Value]], otherwise: Sequence[Value] = ()
) -> Sequence[Value]:
    """Run `body` only if the condition holds."""
    if condition is None:
        return body(b)
    then = b.nested()
    regions = [terminate(then, "scf.yield", body(then)), terminate(b.nested(), "scf.yield", otherwise)]
    return b.add(make_op("scf.if", [condition.value], [value.type for value in otherwise], regions=regions)).results


def loops(b: Rewriter, sizes: Sequence[Value], body: Callable[[Rewriter, list[Value]], object]) -> None:
    """Run `body` at every index below `sizes`."""

    def nest(b: Rewriter, indices: list[Value]) -> None:
        if len(indices) == len(sizes):
            body(b, indices)
            return
        inner = b.nested()
        nest(inner, [*indices, inner.argument(INDEX)])
        bounds = [b.constant(0, INDEX), sizes[len(indices)], b.constant(1, INDEX)]
        b.add(make_op("scf.for", bounds, regions=[terminate(inner, "scf.yield")]))

    nest(b, [])
