"""Writes the question "can this condition hold?" in SMT-LIB.

SMT-LIB's floats have one NaN, so a computed NaN gets bits that the solver chooses. A `call` is an uninterpreted
function. Both allow more than numpy does: "no" is final, and a "yes" must be replayed.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

from mxfuzz.oracles.compiled.graph import COMPARISONS, Node, needed

_FIELDS = {32: "8 24", 64: "11 53"}
_ON_BITS = {
    **{name: f"(bv{name} {{0}} {{1}})" for name in ("add", "sub", "mul", "and", "or", "xor", "urem")},
    **{name: f"(bv{name} {{0}} {{1}})" for name in ("shl", "lshr", "ashr", "ult", "slt")},
    "eq": "(= {0} {1})",
    "udiv": "(ite (= {1} {zero}) {zero} (bvudiv {0} {1}))",
    "floormod": "(bvsmod {0} {1})",
    "floordiv": "(ite (= {1} {zero}) {zero}"
    " (ite (and (distinct (bvsrem {0} {1}) {zero}) (bvslt (bvxor {0} {1}) {zero}))"
    " (bvadd (bvsdiv {0} {1}) (bvnot {zero})) (bvsdiv {0} {1})))",
    "zext": "((_ zero_extend {added}) {0})",
    "sext": "((_ sign_extend {added}) {0})",
    "trunc": "((_ extract {top} 0) {0})",
}
_ROUNDINGS = {"floor": "RTN", "ceil": "RTP", "ftrunc": "RTZ", "rint": "RNE"}
_FLOAT_TO_FLOAT = {
    **{f"f{name}": f"(fp.{name} RNE {{0}} {{1}})" for name in ("add", "sub", "mul", "div")},
    **{name: f"(fp.roundToIntegral {mode} {{0}})" for name, mode in _ROUNDINGS.items()},
    "sqrt": "(fp.sqrt RNE {0})",
    "fconvert": "((_ to_fp {fields}) RNE {0})",
}
_TO_FLOAT = {"sitofp": "((_ to_fp {fields}) RNE {0})", "uitofp": "((_ to_fp_unsigned {fields}) RNE {0})"}
_FROM_FLOAT = {
    "feq": "(fp.eq {0} {1})",
    "flt": "(fp.lt {0} {1})",
    "fle": "(fp.leq {0} {1})",
    "fptosi": "((_ fp.to_sbv {width}) RTZ {0})",
    "fptoui": "((_ fp.to_ubv {width}) RTZ {0})",
}
_MAKE_FLOATS = {*_FLOAT_TO_FLOAT, *_TO_FLOAT, "call"}
FLOAT_PRIMITIVES = frozenset({*_MAKE_FLOATS, *_FROM_FLOAT})


def input_name(node: Node) -> str:
    return f"b{node.number}"


def _bit_vector(width: int) -> str:
    return f"(_ BitVec {width})"


def _float(width: int) -> str:
    return f"(_ FloatingPoint {_FIELDS[width]})"


class _Script:
    """Writes each node as bits, as a float or as both, whichever its users need."""

    def __init__(self, nodes: list[Node], abstracted: Container[Node]) -> None:
        self._abstracted = abstracted
        self.lines: list[str] = []
        self._as_bits, self._as_float = {nodes[-1]}, set[Node]()
        self._functions: set[str] = set()
        for node in reversed(nodes):
            self._request_operands(node)
        for node in nodes:
            self._write(node)

    def _request_operands(self, node: Node) -> None:
        if node.op == "select":
            self._as_bits.add(node.operands[0])
            for wanted in (self._as_bits, self._as_float):
                wanted.update(node.operands[1:] if node in wanted else ())
        elif node.op in FLOAT_PRIMITIVES and node.op not in _TO_FLOAT:
            self._as_float.update(node.operands)
        else:
            self._as_bits.update(node.operands)

    def _define(self, name: str, sort: str, term: str) -> None:
        self.lines.append(f"(define-fun {name} () {sort} {term})")

    def _write(self, node: Node) -> None:
        bits, number = f"b{node.number}", f"f{node.number}"
        if node.op == "select":
            condition, a, b = (operand.number for operand in node.operands)
            if node in self._as_bits:
                self._define(bits, _bit_vector(node.width), f"(ite (= b{condition} #b1) b{a} b{b})")
            if node in self._as_float:
                self._define(number, _float(node.width), f"(ite (= b{condition} #b1) f{a} f{b})")
        elif node.op in _MAKE_FLOATS:
            self._define(number, _float(node.width), self._term(node))
            if node in self._as_bits:
                self.lines.append(f"(declare-const {bits} {_bit_vector(node.width)})")
                self.lines.append(f"(assert (= ((_ to_fp {_FIELDS[node.width]}) {bits}) {number}))")
        else:
            if node.op == "input":
                self.lines.append(f"(declare-const {bits} {_bit_vector(node.width)})")
            else:
                term = self._term(node)
                self._define(bits, _bit_vector(node.width), f"(ite {term} #b1 #b0)" if node.op in COMPARISONS else term)
            if node in self._as_float:
                self._define(number, _float(node.width), f"((_ to_fp {_FIELDS[node.width]}) {bits})")

    def _term(self, node: Node) -> str:
        op, width = node.op, node.width
        if node.constant is not None:
            return f"(_ bv{node.constant} {width})"
        prefix = "f" if op in FLOAT_PRIMITIVES and op not in _TO_FLOAT else "b"
        operands = [f"{prefix}{operand.number}" for operand in node.operands]
        if op == "popcount":
            ones = (f"((_ zero_extend {width - 1}) ((_ extract {bit} {bit}) {operands[0]}))" for bit in range(width))
            return f"(bvadd (_ bv0 {width}) {' '.join(ones)})"
        if op == "call" or node in self._abstracted:
            if (name := f"{node.value or op}_{width}") not in self._functions:
                sort = _float(width) if op in FLOAT_PRIMITIVES else _bit_vector(width)
                self._functions.add(name)
                self.lines.append(f"(declare-fun {name} ({' '.join([sort] * len(operands))}) {sort})")
            return f"({name} {' '.join(operands)})"
        template = _ON_BITS.get(op) or _FLOAT_TO_FLOAT.get(op) or _TO_FLOAT.get(op) or _FROM_FLOAT[op]
        sizes = {"width": width, "top": width - 1, "added": width - node.operands[0].width}
        return template.format(*operands, zero=f"(_ bv0 {width})", fields=_FIELDS.get(width), **sizes)


def script(condition: Node, abstracted: Container[Node] = ()) -> tuple[str, Iterable[Node]]:
    """The assertions, with no `check-sat`, and the inputs that they declare.

    The arithmetic nodes `abstracted` become uninterpreted functions too.
    """
    nodes = needed([condition])
    lines = ["(set-logic ALL)", *_Script(nodes, abstracted).lines, f"(assert (= b{condition.number} #b1))"]
    return "\n".join(lines), [node for node in nodes if node.op == "input"]
