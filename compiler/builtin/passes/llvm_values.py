"""Patterns from `arith`, `math` and register-only `vector` ops to `llvm`."""

from mxfuzz.compiler.builtin.passes.descriptors import (
    LLVM_FLOATS,
    TO_LLVM,
    aggregate,
    get_member,
    llvm_type,
    set_member,
)
from mxfuzz.compiler.builtin.passes.emit import Int, format_of, ints_attr, positions, scalar_of
from mxfuzz.compiler.builtin.passes.expand import DIVISIONS
from mxfuzz.compiler.builtin.passes.rewrite import Pattern, Replacement, Rewriter
from mxfuzz.compiler.builtin.passes.softfloat import CLASS_TESTS, Mode, cast_in_integers, classify, mode_of
from mxfuzz.compiler.builtin.passes.vectors import LANE_PATTERNS, unroll_rows
from mxfuzz.compiler.ir.attributes import DYNAMIC, FALSE, Attribute, Dense, Number, dense
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I64, FloatType, Type, VectorType, element_of, shape_of

# Flags such as `nsw` and `nnan` only add poison, so dropping them is a refinement.
_INSTRUCTIONS = {
    **{f"arith.{name}i": name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    **{f"arith.{name}f": f"f{name}" for name in ("add", "sub", "mul", "div", "rem", "neg")},
    **{f"arith.{name}{sign}i": sign + name for name in ("div", "rem") for sign in "su"},
    **{f"arith.{name}{sign}i": f"intr.{sign}{name}" for name in ("min", "max") for sign in "su"},
    **{f"arith.{name}f": f"intr.{name}" for name in ("minimum", "maximum", "minnum", "maxnum")},
    **{f"arith.{name}": name for name in ("sitofp", "uitofp", "fptosi", "fptoui")},
    **{f"math.{name}": f"intr.{name}" for name in ("ceil", "floor", "trunc", "round", "roundeven", "sqrt", "fma")},
    **{f"math.{name}": f"intr.{name}" for name in ("exp", "exp2", "log", "log2", "log10", "sin", "cos")},
    **{f"math.{name}": f"intr.{name}" for name in ("copysign", "ctpop", "ctlz", "cttz")},
    "arith.shrsi": "ashr",
    "arith.shrui": "lshr",
    "arith.extsi": "sext",
    "arith.extui": "zext",
    "arith.trunci": "trunc",
    "arith.extf": "fpext",
    "arith.truncf": "fptrunc",
    "arith.cmpi": "icmp",
    "arith.cmpf": "fcmp",
    "math.absf": "intr.fabs",
    "math.absi": "intr.abs",
    "math.powf": "intr.pow",
    "vector.fma": "intr.fma",
}
_NEVER_POISON = {"math.ctlz": "is_zero_poison", "math.cttz": "is_zero_poison", "math.absi": "is_int_min_poison"}


def _on_llvm_floats(op: Op) -> bool:
    elements = map(element_of, (*op.form.operands, *op.form.results))
    return all(element in LLVM_FLOATS for element in elements if isinstance(element, FloatType))


def _instruction(b: Rewriter, op: Op) -> Replacement:
    if not _on_llvm_floats(op) or mode_of(op) is not Mode.NEAREST_EVEN:
        return None
    attrs: dict[str, Attribute] = {key: value for key, value in op.attrs.items() if key == "predicate"}
    if op.name in _NEVER_POISON:
        attrs[_NEVER_POISON[op.name]] = FALSE
    return b.value(f"llvm.{_INSTRUCTIONS[op.name]}", op.operands, TO_LLVM.results(op)[0], **attrs)


def _index_cast(b: Rewriter, op: Op) -> Value:
    extension = "extsi" if op.name == "arith.index_cast" else "extui"
    return Int(b, op.operands[0]).to(scalar_of(llvm_type(op.form.results[0])), extension).value


def _by_rows(pattern: Pattern) -> Pattern:
    adapted = TO_LLVM.adapt(pattern)

    return lambda b, op: unroll_rows(b, op) or adapted(b, op)


def _float_cast(b: Rewriter, op: Op) -> Replacement:
    # LLVM's constrained `fptrunc` only describes the ambient rounding mode; it does not set it.
    if _on_llvm_floats(op) and mode_of(op) is Mode.NEAREST_EVEN:
        return _by_rows(_instruction)(b, op)
    return cast_in_integers(b, op.operands[0], format_of(op.results[0]), mode_of(op))


def _add_extended(b: Rewriter, op: Op) -> list[Value]:
    x, y = (Int(b, value) for value in op.operands)
    total = x + y
    return [total.value, total.compare("ult", x).value]


def _multiply_extended(b: Rewriter, op: Op) -> Replacement:
    element, signed = scalar_of(op.form.results[0]), op.name == "arith.mulsi_extended"
    x, y = (Int(b, value).to(I64, "extsi" if signed else "extui") for value in op.operands)
    if element.width <= 32:
        return [(x * y).to(element).value, (x * y >> element.width).to(element).value]
    (x1, x0), (y1, y0) = ((value >> 32, value & 0xFFFFFFFF) for value in (x, y))
    middle = x1 * y0 + (x0 * y0 >> 32)
    low, high = x * y, x1 * y1 + (middle >> 32) + (x0 * y1 + (middle & 0xFFFFFFFF) >> 32)
    if signed:
        high = high - (x.apply("shrsi", 63) & y) - (y.apply("shrsi", 63) & x)
    if element.width < 64:
        high = high << (64 - element.width) | low >> element.width
    return [low.to(element).value, high.to(element).value] if element.width <= 64 else None


def _constant(b: Rewriter, op: Op) -> Replacement:
    value, (type_,) = op.attrs["value"], TO_LLVM.results(op)
    if isinstance(value, Number):
        return b.value("llvm.mlir.constant", [], type_, value=Number(value.bits, scalar_of(type_)))
    if not isinstance(value, Dense) or not isinstance(value.type, VectorType):
        return None
    *outer, length = value.type.shape or (1,)
    row, bits = VectorType((length,), llvm_type(value.type.element)), value.bits
    parts = [bits[start : start + length] if len(bits) > 1 else bits for start in range(0, value.type.size, length)]
    rows = [b.value("llvm.mlir.constant", [], row, value=dense(part, row)) for part in parts]
    return aggregate(b, type_, list(zip(positions(outer), rows, strict=True))) if outer else rows[0]


def _place(b: Rewriter, op: Op, part: Type, whole: Type) -> tuple[tuple[int, ...], Value | None] | None:
    """Split a vector position into the row and, if it names one, the lane. None if LLVM has no such access."""
    position = ints_attr(op, "static_position")
    if not isinstance(whole, VectorType) or (isinstance(part, VectorType) and not part.shape):
        return None
    rows, lane = (position, None) if isinstance(part, VectorType) else (position[:-1], (0, *position)[-1])
    if min(rows, default=0) < 0:
        return None
    return rows, None if lane is None else op.operands[-1] if lane == DYNAMIC else b.constant(lane, I64)


def _extract(b: Rewriter, op: Op) -> Replacement:
    if not (place := _place(b, op, op.form.results[0], op.form.operands[0])):
        return None
    row, lane = get_member(b, op.operands[0], place[0]), place[1]
    return b.value("llvm.extractelement", [row, lane], element_of(row.type)) if lane else row


def _insert(b: Rewriter, op: Op) -> Replacement:
    if not (place := _place(b, op, *op.form.operands[:2])):
        return None
    (part, whole), (rows, lane) = op.operands[:2], place
    if lane:
        row = get_member(b, whole, rows)
        part = b.value("llvm.insertelement", [row, part, lane], row.type)
    return set_member(b, whole, rows, part)


def _from_elements(b: Rewriter, op: Op) -> Value:
    *outer, length = shape_of(op.form.results[0]) or (1,)
    row_type, lanes, rows = VectorType((length,), op.operands[0].type), iter(op.operands), []
    for position in positions(outer):
        row = b.value("llvm.mlir.poison", [], row_type)
        for lane in range(length):
            row = b.value("llvm.insertelement", [row, next(lanes), b.constant(lane, I64)], row_type)
        rows.append((position, row))
    return aggregate(b, llvm_type(op.form.results[0]), rows) if outer else row


def _bitcast(b: Rewriter, op: Op) -> Value:
    return b.cast(op.operands[0], llvm_type(op.form.results[0]), "llvm.bitcast")


VALUE_PATTERNS: dict[str, Pattern] = {
    **dict.fromkeys(_INSTRUCTIONS, _by_rows(_instruction)),
    **dict.fromkeys(("arith.extf", "arith.truncf"), _float_cast),
    **dict.fromkeys(("arith.bitcast", "vector.bitcast"), _by_rows(_bitcast)),
    **dict.fromkeys(("arith.index_cast", "arith.index_castui"), _by_rows(_index_cast)),
    **dict.fromkeys(("arith.mulsi_extended", "arith.mului_extended"), _multiply_extended),
    **dict.fromkeys(CLASS_TESTS, classify),
    **DIVISIONS,
    **LANE_PATTERNS,
    "arith.addui_extended": _add_extended,
    "arith.select": _by_rows(lambda b, op: b.value("llvm.select", op.operands)),
    "arith.constant": TO_LLVM.adapt(_constant),
    "ub.poison": TO_LLVM.adapt(lambda b, op: b.value("llvm.mlir.poison", [], *TO_LLVM.results(op))),
    "vector.extract": TO_LLVM.adapt(_extract),
    "vector.insert": TO_LLVM.adapt(_insert),
    "vector.from_elements": TO_LLVM.adapt(_from_elements),
}
