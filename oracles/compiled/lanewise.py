"""What numpy's casts and basic ufuncs do to one lane, as primitives.

A lane of dtype `object` is a Python integer. Its node is signed, and as wide as its value can need.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mxfuzz.oracles.compiled.graph import Graph, Node
from mxfuzz.oracles.machine.values import Untraceable

DType: TypeAlias = np.dtype[Any]
OnNodes: TypeAlias = Callable[..., Node]

# Of a left shift of a Python integer, whose result must have a width.
_LONGEST_SHIFT = 1024
_ON_FLOATS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "sqrt": "sqrt",
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "ftrunc",
    "rint": "rint",
    "equal": "feq",
    "less": "flt",
    "less_equal": "fle",
}
_ON_BOOLEANS = {"add": "bitwise_or", "multiply": "bitwise_and"}
# By a ufunc's name, the primitives for unsigned and for signed operands.
_ON_INTEGERS = {
    "add": ("add", "add"),
    "subtract": ("sub", "sub"),
    "multiply": ("mul", "mul"),
    **{f"bitwise_{name}": (name, name) for name in ("and", "or", "xor")},
    "left_shift": ("shl", "shl"),
    "right_shift": ("lshr", "ashr"),
    "floor_divide": ("udiv", "floordiv"),
    "equal": ("eq", "eq"),
    "less": ("ult", "slt"),
}


def width_of(dtype: DType) -> int:
    if dtype.kind not in "biuf" or dtype.itemsize > 8 or dtype == np.float16:
        raise Untraceable(f"it computes in numpy's {dtype}")
    return 1 if dtype.kind == "b" else 8 * dtype.itemsize


def python_integer(g: Graph, value: int) -> Node:
    return g.constant(value, value.bit_length() + 1)


def _narrowed(g: Graph, a: Node) -> Node:
    return a if a.may_be_negative else g.resized(a, a.possible.bit_length() + 1)


def cast(g: Graph, a: Node, old: DType, new: DType) -> Node:
    if new.kind == "b":
        return g.negated(g.apply("feq" if old.kind == "f" else "eq", a, g.constant(0, a.width)))
    if old.kind == "f":
        if new.kind == "O":
            raise Untraceable("floats as Python objects")
        if new.kind == "f":
            return g.apply("fconvert", a, width=width_of(new))
        return g.resized(g.apply("fptoui" if new == np.uint64 else "fptosi", a, width=64), width_of(new))
    is_signed = old.kind in "iO"
    if new.kind == "f":
        if a.width == 1 and not is_signed:
            one = int(np.ones(1, new).view(f"u{new.itemsize}")[0])
            return g.select(a, g.constant(one, width_of(new)), g.constant(0, width_of(new)))
        return g.apply("sitofp" if is_signed else "uitofp", a, width=width_of(new))
    if new.kind == "O":
        return _narrowed(g, g.resized(a, a.width + (not is_signed), is_signed))
    return g.resized(a, width_of(new), is_signed)


def select(g: Graph, condition: Node, a: Node, b: Node) -> Node:
    """Choose between two lanes, which differ in width if they are Python integers."""
    width = max(a.width, b.width)
    return g.select(condition, g.resized(a, width, True), g.resized(b, width, True))


def _minimum(g: Graph, a: Node, b: Node, less: str) -> Node:
    smaller = g.select(g.apply(less, a, b), a, b)
    if less == "slt" and (a.may_be_negative or b.may_be_negative):
        return smaller
    # The mask changes nothing, but shows how few bits the result has.
    return g.apply("and", smaller, g.constant((1 << min(a.possible, b.possible).bit_length()) - 1, a.width))


def _on_integers(g: Graph, name: str, is_signed: bool) -> OnNodes | None:
    less = "slt" if is_signed else "ult"
    if name in _ON_INTEGERS:
        return lambda a, b: g.apply(_ON_INTEGERS[name][is_signed], a, b)
    others: dict[str, OnNodes] = {
        "invert": g.negated,
        "less_equal": lambda a, b: g.negated(g.apply(less, b, a)),
        "minimum": lambda a, b: _minimum(g, a, b, less),
        "maximum": lambda a, b: g.select(g.apply(less, a, b), b, a),
        "remainder": lambda a, b: g.select(
            g.apply("eq", b, g.constant(0, b.width)), b, g.apply("floormod" if is_signed else "urem", a, b)
        ),
    }
    if name == "bitwise_count" and not is_signed:
        return lambda a: g.resized(g.apply("popcount", a), 8)
    return others.get(name)


def _without_overflow(g: Graph, name: str, compute: OnNodes) -> OnNodes:
    def run(*operands: Node) -> Node:
        width = max(operand.width for operand in operands) + (name in ("add", "subtract", "floor_divide"))
        if name == "multiply":
            width = sum(operand.width for operand in operands)
        elif name == "left_shift":
            if operands[1].possible > _LONGEST_SHIFT:
                raise Untraceable("a shift of a Python integer by any amount")
            width += operands[1].possible
        result = compute(*(g.resized(operand, width, True) for operand in operands))
        return result if name in ("equal", "less", "less_equal") else _narrowed(g, result)

    return run


def basic_ufunc(g: Graph, name: str, dtype: DType) -> OnNodes | None:
    """The ufunc of this name on operands of `dtype`. `None` if it is not a basic one."""
    if dtype.kind == "f":
        return (lambda *operands: g.apply(_ON_FLOATS[name], *operands)) if name in _ON_FLOATS else None
    name = _ON_BOOLEANS.get(name, name) if dtype.kind == "b" else name
    compute = _on_integers(g, name, dtype.kind in "iO")
    return _without_overflow(g, name, compute) if compute and dtype.kind == "O" else compute
