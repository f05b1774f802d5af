"""Clean-up: folding, common subexpressions and dead code."""

import operator
from collections import ChainMap
from collections.abc import Callable

from mxfuzz.compiler.builtin.passes.emit import INT_PREDICATES, int_attr, ints_attr, positions, scalar_of
from mxfuzz.compiler.builtin.passes.rewrite import UNREALIZED, Replacement, Rewriter, dialect, remove_unused, rewrite
from mxfuzz.compiler.ir.attributes import to_signed
from mxfuzz.compiler.ir.ops import Block, Op, Value
from mxfuzz.compiler.ir.types import MemRefType, Scalar, VectorType, element_of, shape_of

VIEWS = tuple(
    f"memref.{name}" for name in ("subview", "cast", "collapse_shape", "expand_shape", "reinterpret_cast", "transpose")
)
_PURE_VECTOR_EXCEPTIONS = ("vector.print", "vector.yield")
_PURE_OTHERS = (
    *(UNREALIZED, "gpu.lane_id", "wave.splat", "wave.convert_layout"),
    *("memref.dim", *VIEWS),
    *("llvm.mlir.constant", "llvm.mlir.poison", "llvm.extractvalue", "llvm.insertvalue"),
)


def is_pure(op: Op) -> bool:
    """Whether the op neither reads nor writes memory, and equal operands give equal results."""
    if dialect(op) == "vector":
        touches_memory = any(isinstance(type_, MemRefType) for type_ in op.form.operands)
        return not (touches_memory or op.regions or op.name in _PURE_VECTOR_EXCEPTIONS)
    return dialect(op) in ("arith", "math", "ub") or op.name in _PURE_OTHERS


def cse(module: Op) -> None:
    """Reuse the results of an equal pure op that comes earlier in the same or an enclosing block."""
    twins: dict[Value, Value] = {}
    repeats: dict[Op, Op] = {}

    def scan(block: Block, seen: ChainMap[object, Op]) -> None:
        for op in block.ops:
            if is_pure(op):
                first = seen.setdefault((op.form, *(twins.get(value, value) for value in op.operands)), op)
                if first is not op:
                    repeats[op] = first
                    twins.update(zip(op.results, first.results, strict=True))
            for inner in (inner for region in op.regions for inner in region):
                # Other regions may be isolated from above.
                scan(inner, seen.new_child() if dialect(op) == "scf" else ChainMap())

    scan(Block([], [module]), ChainMap())
    rewrite(module, {"*": lambda _, op: repeats[op].results if op in repeats else None})
    remove_unused(module, is_pure)


# Each op's meaning on unsigned bits, and the right operand that changes nothing.
_BINARY: dict[str, tuple[Callable[[int, int], int], int]] = {
    "arith.addi": (operator.add, 0),
    "arith.subi": (operator.sub, 0),
    "arith.muli": (operator.mul, 1),
    "arith.andi": (operator.and_, -1),
    "arith.ori": (operator.or_, 0),
    "arith.xori": (operator.xor, 0),
    "arith.shli": (operator.lshift, 0),
    "arith.shrui": (operator.rshift, 0),
}
_COMMUTATIVE = ("arith.addi", "arith.muli", "arith.andi", "arith.ori", "arith.xori")


def _binary(b: Rewriter, op: Op) -> Replacement:
    (compute, identity), (x, y) = _BINARY[op.name], op.operands
    if op.name in _COMMUTATIVE and b.splat(y) is None:
        x, y = y, x
    left, right, width = b.splat(x), b.splat(y), scalar_of(x.type).width
    if right is None or (op.name.startswith("arith.sh") and right >= width):
        return None
    if left is not None:
        return b.constant(compute(left, right), x.type)
    if right == 0 and op.name in ("arith.muli", "arith.andi"):
        return y
    return x if right == identity % (1 << width) else None


def _compare(b: Rewriter, op: Op) -> Replacement:
    left, right = map(b.splat, op.operands)
    if left is None or right is None:
        return None
    predicate, width = INT_PREDICATES[int_attr(op, "predicate")], scalar_of(op.form.operands[0]).width
    if predicate.startswith("s"):
        left, right = to_signed(left, width), to_signed(right, width)
    return b.constant(int(getattr(operator, predicate[-2:])(left, right)), op.form.results[0])


def _select(b: Rewriter, op: Op) -> Replacement:
    condition, chosen, other = op.operands
    return chosen if chosen is other else {1: chosen, 0: other, None: None}[b.splat(condition)]


def _cast(b: Rewriter, op: Op) -> Replacement:
    (value,), (result,) = op.operands, op.form.results
    if (bits := b.splat(value)) is not None:
        signed = op.name == "arith.extsi"
        return b.constant(to_signed(bits, scalar_of(value.type).width) if signed else bits, result)
    undoes = {"arith.bitcast": ("arith.bitcast",), "arith.trunci": ("arith.extui", "arith.extsi")}.get(op.name, ())
    inner = b.source(value, *undoes)
    return inner.operands[0] if inner and inner.operands[0].type is result else None


def _extract(b: Rewriter, op: Op) -> Replacement:
    vector, position = op.operands[0], ints_attr(op, "static_position")
    if not isinstance(op.form.results[0], Scalar) or min(position, default=0) < 0:
        return None
    if built := b.source(vector, "vector.from_elements"):
        return dict(zip(positions(shape_of(vector.type)), built.operands, strict=True)).get(position)
    if (built := b.source(vector, "vector.broadcast")) and not isinstance(built.operands[0].type, VectorType):
        return built.operands[0]
    bits = b.splat(vector)
    return None if bits is None else b.constant(bits, element_of(vector.type))


def canonicalize(module: Op) -> None:
    """Fold integer constants, identities, selects, cast pairs and extracts, and remove dead code."""
    patterns = {
        **dict.fromkeys(_BINARY, _binary),
        **dict.fromkeys(("arith.bitcast", "arith.trunci", "arith.extui", "arith.extsi"), _cast),
        "arith.cmpi": _compare,
        "arith.select": _select,
        "vector.extract": _extract,
    }
    rewrite(module, patterns)
    remove_unused(module, is_pure)
