"""A graph of primitives on bit vectors. A float is its bit pattern, of 32 or 64 bits, and a condition is one bit.

Equal nodes are one object, so what a source and its target compute alike is built once. Every primitive is total:

| Primitives | Meaning |
|---|---|
| `input`, `constant` | `value` is the input's number, or the bits |
| `add`, `sub`, `mul`, `and`, `or`, `xor`, `popcount` | Wrapping |
| `udiv`, `urem`, `floordiv`, `floormod` | Unsigned, and signed as in Python. By zero they give 0 and the dividend |
| `shl`, `lshr`, `ashr` | A shift by the width or more shifts every bit out |
| `eq`, `ult`, `slt`, `select`, `zext`, `sext`, `trunc` | As in LLVM |
| `fadd`, `fsub`, `fmul`, `fdiv`, `sqrt`, `fconvert`, `sitofp`, `uitofp` | To nearest even. A NaN has any bits |
| `floor`, `ceil`, `ftrunc`, `rint`, `feq`, `flt`, `fle` | The comparisons are false for NaN |
| `fptosi`, `fptoui` | Out of range, they give any bits |
| `call` | The numpy function on floats that `value` names. All that is known of it is that it is a function |
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable

from mxfuzz.compiler.ir.attributes import to_signed
from mxfuzz.oracles.machine.values import TraceTooLarge

# Of one trace, in operations on one lane. It takes some seconds.
MOST_WORK = 2_000_000


class Node:
    """One value. `possible` has a 1 for each bit that may be set, and `number` is above that of each operand."""

    __slots__ = ("number", "op", "operands", "possible", "value", "width")

    def __init__(self, number: int, op: str, width: int, operands: tuple[Node, ...], value: int | str) -> None:
        self.number, self.op, self.width, self.operands, self.value = number, op, width, operands, value
        self.possible: int = _possible_bits(self) & self.ones

    @property
    def ones(self) -> int:
        return (1 << self.width) - 1

    @property
    def constant(self) -> int | None:
        return self.possible if self.op == "constant" else None

    @property
    def may_be_negative(self) -> bool:
        return bool(self.possible >> (self.width - 1))


def _up_to(largest: int) -> int:
    return (1 << largest.bit_length()) - 1


def _possible_bits(node: Node) -> int:
    bits = [operand.possible for operand in node.operands]
    amount = node.operands[1].constant if node.op in ("shl", "lshr") else None
    match node.op:
        case "constant":
            return int(node.value)
        case "and":
            return bits[0] & bits[1]
        case "or" | "xor" | "select":
            return bits[-2] | bits[-1]
        case "zext" | "trunc":
            return bits[0]
        case "add":
            return _up_to(bits[0] + bits[1])
        case "mul":
            return _up_to(bits[0] * bits[1])
        case "shl" if amount is not None:
            return bits[0] << min(amount, node.width)
        case "lshr" if amount is not None:
            return bits[0] >> amount
        case "lshr" | "udiv" | "urem":
            return _up_to(bits[0])
    return -1


_ON_UNSIGNED: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor", "eq")},
    "and": operator.and_,
    "or": operator.or_,
    "ult": operator.lt,
    "udiv": lambda a, b: b and a // b,
    "urem": lambda a, b: a % b if b else a,
    "lshr": operator.rshift,
    "popcount": int.bit_count,
    "zext": int,
    "trunc": int,
}
_ON_SIGNED: dict[str, Callable[..., int]] = {
    "slt": operator.lt,
    "floordiv": _ON_UNSIGNED["udiv"],
    "floormod": _ON_UNSIGNED["urem"],
    "sext": int,
}
_COMMUTATIVE = ("add", "mul", "and", "or", "xor", "eq")
_REMAINDER_OF = {"udiv": "urem", "floordiv": "floormod"}
COMPARISONS = ("eq", "ult", "slt", "feq", "flt", "fle")


def _folded(op: str, operands: tuple[Node, ...]) -> int | None:
    """The value of an integer primitive whose operands are constants."""
    values, width = [operand.possible for operand in operands], operands[0].width
    if op in _ON_UNSIGNED:
        return int(_ON_UNSIGNED[op](*values))
    if op in _ON_SIGNED:
        return int(_ON_SIGNED[op](*(to_signed(value, width) for value in values)))
    if op == "shl":
        return values[0] << min(values[1], width)
    return to_signed(values[0], width) >> values[1] if op == "ashr" else None


class Graph:
    """Makes nodes. A trace may do only so much `work`."""

    def __init__(self, work: int = MOST_WORK) -> None:
        self._nodes: dict[tuple[object, ...], Node] = {}
        self._inputs = 0
        self._work_left = work

    def spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise TraceTooLarge("the function is too large, or has a loop whose trips depend on its arguments")

    def _node(self, op: str, width: int, operands: tuple[Node, ...], value: int | str = 0) -> Node:
        if (node := self._nodes.get(key := (op, width, value, *operands))) is None:
            node = self._nodes[key] = Node(len(self._nodes), op, width, operands, value)
        return node if node.possible or op == "constant" else self.constant(0, width)

    def input(self, width: int) -> Node:
        self._inputs += 1
        return self._node("input", width, (), self._inputs - 1)

    def constant(self, bits: int, width: int) -> Node:
        return self._node("constant", width, (), bits & ((1 << width) - 1))

    def call(self, name: str, *operands: Node) -> Node:
        return self._node("call", operands[0].width, operands, name)

    def apply(self, op: str, *operands: Node, width: int = 0) -> Node:
        """Make the node of a primitive, or find an equal one. Only a conversion needs the `width` of its result."""
        width = width or (1 if op in COMPARISONS else operands[-1].width)
        if all(operand.op == "constant" for operand in operands) and (bits := _folded(op, operands)) is not None:
            return self.constant(bits, width)
        if op in _COMMUTATIVE:
            operands = tuple(sorted(operands, key=lambda node: (node.op == "constant", node.number)))
        simpler = self._simpler(op, *operands) if len(operands) == 2 else None
        return simpler or self._node(op, width, operands)

    def negated(self, a: Node) -> Node:
        return self.apply("xor", a, self.constant(-1, a.width))

    def select(self, condition: Node, a: Node, b: Node) -> Node:
        if condition.constant is not None or a is b:
            return b if condition.constant == 0 else a
        if a.width == 1 and b.constant == 0:
            return self.apply("and", condition, a)
        return self._node("select", a.width, (condition, a, b))

    def resized(self, a: Node, width: int, is_signed: bool = False) -> Node:
        if width == a.width:
            return a
        if a.op == "zext" or (a.op == "sext" and (is_signed or width < a.width)):
            return self.resized(a.operands[0], width, a.op == "sext")
        if a.op == "trunc" and (width < a.width or (not is_signed and a.operands[0].possible <= a.ones)):
            return self.resized(a.operands[0], width)
        op = "trunc" if width < a.width else "sext" if is_signed and a.may_be_negative else "zext"
        return self.apply(op, a, width=width)

    def _simpler(self, op: str, a: Node, b: Node) -> Node | None:
        """An equal node that is smaller. Marks that cannot be set must fold away, or every rare path is traced."""
        right = b.constant
        match op:
            case "add" | "sub" | "or" | "xor" | "shl" | "lshr" | "ashr" if right == 0:
                return a
            case "and" if a is b or (right is not None and not a.possible & ~right):
                return a
            case "or" if a is b or (right is not None and not a.possible & ~right):
                return b
            case "xor" | "sub" if a is b:
                return self.constant(0, a.width)
            case "mul" | "udiv" | "floordiv" if right == 1 and a.width > 1:
                return a
            case "eq" | "ult" | "slt" if a is b:
                return self.constant(op == "eq", 1)
            case "eq" if right is not None:
                return self._equal_to(a, right)
            case "ult" if right is not None and (a.possible < right or right == 0):
                return self.constant(right != 0, 1)
            case "ult" if a.constant is not None and b.possible <= a.constant:
                return self.constant(0, 1)
            case "slt" if not a.may_be_negative and not b.may_be_negative:
                return self.apply("ult", a, b)
            case "sub" if b.op == "mul":
                return self._remainder(a, *b.operands) or self._remainder(a, *reversed(b.operands))
            case "mul" | "xor":
                return self._as_choice(op, a, b) or self._as_choice(op, b, a)
        return None

    def _equal_to(self, a: Node, bits: int) -> Node | None:
        if bits & ~a.possible:
            return self.constant(0, 1)
        if a.op == "zext":
            return self.apply("eq", a.operands[0], self.constant(bits, a.operands[0].width))
        return None if a.width > 1 else a if bits else self.negated(a)

    def _remainder(self, dividend: Node, quotient: Node, divisor: Node) -> Node | None:
        """`a - a / b * b`, without the multiplication, which solvers find hard."""
        if quotient.op in _REMAINDER_OF and quotient.operands == (dividend, divisor):
            return self.apply(_REMAINDER_OF[quotient.op], dividend, divisor)
        return None

    def _as_choice(self, op: str, a: Node, b: Node) -> Node | None:
        """Turn a choice that a kernel made by arithmetic, as in `b ^ (a ^ b) * condition`, back into `select`."""
        if op == "mul":
            is_condition = a.op == "zext" and a.operands[0].width == 1
            return self.select(a.operands[0], b, self.constant(0, b.width)) if is_condition else None
        if a.op == "xor" and b in a.operands:
            return a.operands[a.operands[0] is b]
        if a.op == "select" and a.operands[2].constant == 0:
            return self.select(a.operands[0], self.apply("xor", a.operands[1], b), b)
        return None


def needed(roots: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """`roots` and the nodes that they are computed from, each after its operands. The search stops at `known` ones."""
    found: set[Node] = set()
    stack = list(roots)
    while stack:
        if (node := stack.pop()) not in found and node not in known:
            found.add(node)
            stack += node.operands
    return sorted(found, key=operator.attrgetter("number"))
