"""Affine maps and sets: reading and writing them, with the commonest simplifications that MLIR makes as it reads."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar, cast

from mxfuzz.compiler.ir.attributes import AffineBinary, AffineExpr, AffineMap, AffineVar, Attribute, OpaqueAttr
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.scanner import WORD, Scanner
from mxfuzz.compiler.ir.types import Strided

Operator = Literal["+", "*", "floordiv", "ceildiv", "mod"]
FOLDS: dict[Operator, Callable[[int, int], int]] = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}
_PRODUCTS: tuple[Operator, ...] = ("*", "floordiv", "ceildiv", "mod")
_COMPARISON = re.compile(r"[<>=]=")
_DIGIT = re.compile(r"-?[0-9]")


_N = TypeVar("_N")


def evaluate(expr: AffineExpr, dims: Sequence[_N], symbols: Sequence[_N] = ()) -> _N | int:
    """The value of an expression, on numbers or on arrays of them."""
    if isinstance(expr, AffineBinary):
        fold = cast(Callable[[_N | int, _N | int], _N | int], FOLDS[expr.operator])
        return fold(evaluate(expr.left, dims, symbols), evaluate(expr.right, dims, symbols))
    return (dims if expr.kind == "d" else symbols)[expr.position] if isinstance(expr, AffineVar) else expr


def _has_dims(expr: AffineExpr) -> bool:
    if isinstance(expr, AffineBinary):
        return _has_dims(expr.left) or _has_dims(expr.right)
    return isinstance(expr, AffineVar) and expr.kind == "d"


def _split(expr: AffineExpr, how: Operator) -> tuple[AffineExpr, int | None]:
    """Split `x how c` into `x` and the constant `c`. Any other expression comes back whole, with `None`."""
    if isinstance(expr, AffineBinary) and expr.operator == how and isinstance(expr.right, int):
        return expr.left, expr.right
    return expr, None


def _divisor(expr: AffineExpr) -> int:
    """A number that every value of the expression is a multiple of."""
    match expr:
        case int():
            return abs(expr)
        case AffineBinary("*", left, right):
            return _divisor(left) * _divisor(right)
        case AffineBinary("+" | "mod", left, right):
            return math.gcd(_divisor(left), _divisor(right))
    return 1


def _divide(how: Operator, left: AffineExpr, by: int) -> AffineExpr:
    if how == "mod" and _divisor(left) % by == 0:
        return 0
    match left:
        case _ if by == 1:
            return left
        case AffineBinary("*", inner, int(factor)) if factor % by == 0:
            return combine("*", inner, factor // by)
        case AffineBinary("mod", inner, int(modulus)) if how == "mod" and modulus > 0 and modulus % by == 0:
            return combine(how, inner, by)
        case AffineBinary("+", x, y) if how != "ceildiv" and 0 in (_divisor(x) % by, _divisor(y) % by):
            return combine("+", combine(how, x, by), combine(how, y, by))
    return AffineBinary(how, left, by)


def _out_of_order(left: AffineExpr, right: AffineExpr) -> bool:
    """Whether two terms should be swapped. Dimensions come before symbols, each by position, and constants last."""
    if isinstance(left, AffineVar) and isinstance(right, AffineVar):
        return (left.kind, left.position) > (right.kind, right.position)
    return isinstance(left, int) or (not _has_dims(left) and _has_dims(right))


def combine(how: Operator, left: AffineExpr, right: AffineExpr) -> AffineExpr:
    """`left how right`, with constants folded and moved to the right."""
    commutes = how in ("+", "*")
    if isinstance(left, int) and isinstance(right, int):
        folds = (commutes or right > 0) and abs(FOLDS[how](left, right)) < 1 << 63
        return FOLDS[how](left, right) if folds else AffineBinary(how, left, right)
    if not commutes:
        return _divide(how, left, right) if isinstance(right, int) and right > 0 else AffineBinary(how, left, right)
    if _out_of_order(left, right):
        left, right = right, left
    if right == (0 if how == "+" else 1):
        return left
    if right == 0:
        return 0
    inner, constant = _split(left, how)
    if constant is not None and not isinstance(right, int):
        return combine(how, combine(how, inner, right), constant)
    if constant is not None and isinstance(folded := combine(how, constant, right), int):
        return combine(how, inner, folded)
    if how == "+":
        if isinstance(right, AffineBinary) and right.operator == "+":
            return combine("+", combine("+", left, right.left), right.right)
        (x, a), (y, b) = _split(left, "*"), _split(right, "*")
        if x == y:
            return combine("*", x, combine("+", a or 1, b or 1))
    return AffineBinary(how, left, right)


def variables(expr: AffineExpr) -> Iterator[AffineVar]:
    if isinstance(expr, AffineBinary):
        yield from variables(expr.left)
        yield from variables(expr.right)
    elif isinstance(expr, AffineVar):
        yield expr


def substitute(expr: AffineExpr, values: Mapping[AffineVar, AffineExpr]) -> AffineExpr:
    if isinstance(expr, AffineBinary):
        return combine(expr.operator, substitute(expr.left, values), substitute(expr.right, values))
    return values.get(expr, expr) if isinstance(expr, AffineVar) else expr


def spell(expr: AffineExpr, least: int = 0) -> str:
    """Print an expression, in brackets if its precedence is below `least`: `+` has 0 and the others 1."""
    if isinstance(expr, AffineBinary):
        level = int(expr.operator != "+")
        text = f"{spell(expr.left, level)} {expr.operator} {spell(expr.right, level + 1)}"
        return f"({text})" if level < least else text
    return str(expr) if isinstance(expr, int) else f"{expr.kind}{expr.position}"


def spell_inputs(map_: AffineMap) -> str:
    """`(d0, d1)[s0]`."""
    dims = f"({', '.join(f'd{i}' for i in range(map_.dims))})"
    return f"{dims}[{', '.join(f's{i}' for i in range(map_.symbols))}]" if map_.symbols else dims


class _MapReader:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.names: dict[str, AffineVar] = {}
        self.operators = 0

    def declare(self, kind: Literal["d", "s"], opener: str) -> int:
        names = self.scanner.enclosed(opener, lambda: self.scanner.token(WORD, "a name"))
        for position, name in enumerate(names):
            if name in self.names:
                raise self.scanner.error(f"the map declares '{name}' twice")
            self.names[name] = AffineVar(kind, position)
        return len(names)

    def result(self) -> AffineExpr:
        self.operators = 0
        return self.sum()

    def apply(self, how: Operator, left: AffineExpr, right: AffineExpr) -> AffineExpr:
        # A long flat sum is a deep tree.
        self.operators += 1
        if self.operators > 2 * LIMITS.nesting:
            raise self.scanner.too_deep()
        if how != "+" and _has_dims(right) and (how != "*" or _has_dims(left)):
            raise self.scanner.error(f"not affine: '{how}' by an expression of dimensions")
        return combine(how, left, right)

    def sum(self) -> AffineExpr:
        total = self.product()
        while (minus := self.scanner.accept("-")) or self.scanner.accept("+"):
            total = self.apply("+", total, combine("*", self.product(), -1 if minus else 1))
        return total

    def product(self) -> AffineExpr:
        total = self.atom()
        while how := next(filter(self.scanner.accept, _PRODUCTS), None):
            total = self.apply(how, total, self.atom())
        return total

    def atom(self) -> AffineExpr:
        scanner = self.scanner
        if _DIGIT.match(scanner.text, scanner.pos):
            return scanner.integer()
        if scanner.accept("-"):
            return self.apply("*", scanner.nested(self.atom), -1)
        if scanner.accept("("):
            inner = scanner.nested(self.sum)
            scanner.expect(")")
            return inner
        return self.names[scanner.choice(self.names)]


def read_map(scanner: Scanner) -> AffineMap:
    """Read an affine map such as `(d0)[s0] -> (d0 + s0)`."""
    reader = _MapReader(scanner)
    dims = reader.declare("d", "(")
    symbols = reader.declare("s", "[") if scanner.peek("[") else 0
    scanner.expect("->")
    results = scanner.enclosed("(", reader.result)
    return AffineMap(dims, symbols, tuple(results))


class IntegerSet(NamedTuple):
    """An `affine_set`. Each result of `map` is 0 where `equalities` says so, and otherwise at least 0."""

    map: AffineMap
    equalities: tuple[bool, ...]

    @staticmethod
    def of(attribute: Attribute | None) -> IntegerSet | None:
        """The set that an attribute spells, if it is one."""
        if not isinstance(attribute, OpaqueAttr):
            return None
        scanner = Scanner(attribute.spelling)
        reader = _MapReader(scanner)

        def constraint() -> tuple[AffineExpr, bool]:
            left = reader.result()
            sign = scanner.token(_COMPARISON, "a comparison")
            greater, less = (reader.result(), left) if sign == "<=" else (left, reader.result())
            return combine("+", greater, combine("*", less, -1)), sign == "=="

        try:
            scanner.expect("affine_set", "<")
            dims, symbols = reader.declare("d", "("), reader.declare("s", "[") if scanner.peek("[") else 0
            scanner.expect(":")
            constraints = scanner.enclosed("(", constraint)
        except InputError:
            return None
        exprs = tuple(expr for expr, _ in constraints)
        return IntegerSet(AffineMap(dims, symbols, exprs), tuple(is_equality for _, is_equality in constraints))

    def attribute(self) -> OpaqueAttr:
        pairs = zip(self.map.results, self.equalities, strict=True)
        constraints = ", ".join(f"{spell(expr)} {'==' if is_equality else '>='} 0" for expr, is_equality in pairs)
        return OpaqueAttr(f"affine_set<{spell_inputs(self.map)} : ({constraints})>")


def as_strided(layout: AffineMap) -> Strided | None:
    """The strides and offset of a layout map, if it is one linear expression."""
    # The last entry is the offset.
    terms: list[AffineExpr] = [0] * (layout.dims + 1)

    def collect(expr: AffineExpr, factor: AffineExpr) -> bool:
        match expr:
            case AffineVar("d", position):
                terms[position] = combine("+", terms[position], factor)
            case _ if not _has_dims(expr):
                terms[-1] = combine("+", terms[-1], combine("*", expr, factor))
            case AffineBinary("+", left, right):
                return collect(left, factor) and collect(right, factor)
            case AffineBinary("*", left, right):
                return collect(left, combine("*", factor, right))
            case _:
                return False
        return True

    if len(layout.results) != 1 or not collect(layout.results[0], 1):
        return None
    *strides, offset = (term if isinstance(term, int) else None for term in terms)
    return Strided(tuple(strides), offset)
