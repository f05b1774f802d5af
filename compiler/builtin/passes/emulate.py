"""Arithmetic on software float types, done in a wider type without changing any result."""

from collections.abc import Sequence

from mxfuzz.compiler.builtin.passes.emit import bits_of, compare_floats, format_of, scalar_of
from mxfuzz.compiler.builtin.passes.rewrite import Replacement, Rewriter, keep, rewrite
from mxfuzz.compiler.builtin.passes.scaling import SCALING_OPS
from mxfuzz.compiler.builtin.passes.softfloat import (
    CASTS,
    CLASS_TESTS,
    Mode,
    classify,
    convert,
    fits,
    least_exponent,
    max_exponent,
    mode_of,
    pack,
    precision,
    unpack_integer,
)
from mxfuzz.compiler.builtin.passes.targets import Target
from mxfuzz.compiler.builtin.passes.vectors import REDUCTIONS
from mxfuzz.compiler.ir.formats import F32, F64
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import FloatType, Type, element_of, with_element

_LEFT_ALONE = ("arith.constant", "arith.bitcast", "arith.select", "arith.flush_denormals", *CASTS, *SCALING_OPS)
_SIGN_OPS = ("arith.negf", "math.absf", "math.copysign")


def _rounds_alike(fmt: FloatType, work: FloatType) -> bool:
    """Whether rounding a sum, product, quotient or root to `work` first changes nothing (Figueroa, 1995)."""
    return (
        work.nan == "ieee"
        and work.signed
        and fits(fmt, work)
        and precision(work) >= 2 * precision(fmt) + 2
        and least_exponent(work) <= least_exponent(fmt) - 2 * precision(fmt)
    )


def _sign_op(b: Rewriter, op: Op, fmt: FloatType) -> Value:
    """Emulate an op on the sign with integer ops, since it must keep the payload of a NaN."""
    bits = bits_of(b, op.operands[0])
    if op.name == "arith.negf":
        result = bits ^ fmt.sign_mask
    else:
        result = bits & fmt.magnitude_mask
        if op.name == "math.copysign":
            result |= bits_of(b, op.operands[1]) & fmt.sign_mask
    if fmt.nan == "negative-zero":
        result = result.where((bits & fmt.magnitude_mask).compare("eq", 0), bits)
    return result.as_type(fmt)


def _fma(b: Rewriter, op: Op, fmt: FloatType) -> Replacement:
    """Multiply exactly in f64, then round the sum to odd, so that the final rounding is correct."""
    if 2 * max(max_exponent(fmt), -least_exponent(fmt)) > 1000 or not _rounds_alike(fmt, F64):
        return None

    def minus(left: Value, right: Value) -> Value:
        return b.value("arith.subf", [left, right])

    x, y, addend = (convert(b, value, F64) for value in op.operands)
    product = b.value("arith.mulf", [x, y])
    total = b.value("arith.addf", [product, addend])
    # Knuth's two-sum.
    added = minus(total, product)
    error = b.value("arith.addf", [minus(product, minus(total, added)), minus(addend, added)])
    bits = bits_of(b, total)
    truncated = bits - ((bits ^ bits_of(b, error)) >> 63)
    inexact = compare_floats(b, "one", error, b.constant(0, error.type))
    return convert(b, bits.where(inexact, truncated | 1).as_type(F64), fmt)


def _widened(b: Rewriter, op: Op, fmt: FloatType, work: FloatType) -> Sequence[Value]:
    operands = [convert(b, value, work) if element_of(value.type) is fmt else value for value in op.operands]
    types = [with_element(type_, work) if element_of(type_) is fmt else type_ for type_ in op.form.results]
    results = zip(b.like(op, operands, types).results, op.form.results, strict=True)
    return [value if value.type is old else convert(b, value, fmt) for value, old in results]


def arith_emulate_unsupported_floats(
    module: Op,
    *,
    source_types: tuple[FloatType, ...] = (),
    target_type: FloatType = F32,
    target: Target | None = None,
) -> None:
    """Compute ops on the source types and the target's software types in `target-type`.

    Use f64 where `target-type` would change the result.
    """

    def software(op: Op) -> FloatType | None:
        def emulated(fmt: Type) -> bool:
            return fmt in source_types or bool(target and isinstance(fmt, FloatType) and not target.computes(fmt))

        values = (*op.operands, *op.results)
        return next((format_of(value) for value in values if emulated(element_of(value.type))), None)

    def emulate(b: Rewriter, op: Op) -> Replacement:
        if not (fmt := software(op)) or mode_of(op) is not Mode.NEAREST_EVEN:
            return None
        if op.name in REDUCTIONS:
            return REDUCTIONS[op.name](b, op)
        if op.name in CLASS_TESTS:
            return classify(b, op)
        if op.name in _SIGN_OPS and fmt.signed:
            return _sign_op(b, op, fmt)
        if op.name in ("math.fma", "vector.fma"):
            return _fma(b, op, fmt)
        if op.name in ("arith.sitofp", "arith.uitofp"):
            if scalar_of(op.form.operands[0]).width > 64:
                return None
            return pack(unpack_integer(b, op.operands[0], op.name == "arith.sitofp"), fmt, Mode.NEAREST_EVEN)
        work = next((work for work in (target_type, F32, F64) if _rounds_alike(fmt, work)), None)
        return _widened(b, op, fmt, work) if work else None

    arithmetic = dict.fromkeys(("arith", "math", "vector.fma", *REDUCTIONS), emulate)
    rewrite(module, {**arithmetic, **dict.fromkeys(_LEFT_ALONE, keep)})
