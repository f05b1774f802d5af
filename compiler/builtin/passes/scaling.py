"""Expands `arith.scaling_extf` and `arith.scaling_truncf`, using the scale's whole value and rounding once."""

import math

from mxfuzz.compiler.builtin.passes import softfloat
from mxfuzz.compiler.builtin.passes.emit import format_of, positions
from mxfuzz.compiler.builtin.passes.rewrite import Rewriter
from mxfuzz.compiler.builtin.passes.softfloat import (
    Mode,
    convert,
    fits,
    least_exponent,
    max_exponent,
    mode_of,
    precision,
)
from mxfuzz.compiler.builtin.passes.vectors import broadcast_origin
from mxfuzz.compiler.ir.formats import F32, F64
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I64, FloatType, TileType, shape_of, with_element

SCALING_OPS = ("arith.scaling_extf", "arith.scaling_truncf")


def _product_is_exact(x: FloatType, scale: FloatType, work: FloatType) -> bool:
    return (
        precision(x) + precision(scale) <= precision(work)
        and max_exponent(x) + max_exponent(scale) < max_exponent(work)
        and least_exponent(x) + least_exponent(scale) >= least_exponent(work)
    )


def _quotient_rounds_alike(x: FloatType, scale: FloatType, result: FloatType, work: FloatType) -> bool:
    # An inexact quotient differs from every value and tie of `result` within this many bits.
    bits = max(precision(x), precision(scale) + precision(result) + 1)
    return (
        bits + 2 <= precision(work)
        and max_exponent(x) - least_exponent(scale) < max_exponent(work)
        and least_exponent(x) - max_exponent(scale) > work.min_exponent
    )


def scale_per_lane(b: Rewriter, op: Op) -> Value:
    value, scale = op.operands
    wanted = with_element(value.type, format_of(scale))
    if scale.type is wanted:
        return scale
    return b.value("wave.splat" if isinstance(wanted, TileType) else "vector.broadcast", [scale], wanted)


def scale_origin(b: Rewriter, scale: Value) -> tuple[Value, list[int]]:
    """Trace `scale` back through broadcasts and reshapes, to their input and the lane that each lane copies."""
    shape, op = shape_of(scale.type), b.source(scale, "vector.broadcast", "vector.shape_cast")
    if op is None:
        return scale, list(range(math.prod(shape)))
    origin, lanes = scale_origin(b, op.operands[0])
    if op.name == "vector.shape_cast":
        return origin, lanes
    copied = dict(zip(positions(shape_of(op.form.operands[0])), lanes, strict=True))
    return origin, [copied[broadcast_origin(op, position)[1]] for position in positions(shape)]


def expand_scaling(b: Rewriter, op: Op) -> Value:
    """Multiply or divide in f32 or f64 where that cannot change the rounding, and in integers elsewhere."""
    x, scale, result = map(format_of, (*op.operands, *op.results))
    widens, mode = op.name == "arith.scaling_extf", mode_of(op)
    inputs = (op.operands[0], scale_per_lane(b, op))
    for work in (F32, F64):
        harmless = _product_is_exact(x, scale, work) if widens else _quotient_rounds_alike(x, scale, result, work)
        rounds_once = work is result and mode is Mode.NEAREST_EVEN
        if fits(x, work) and fits(scale, work) and (rounds_once or (harmless and result.width < work.width)):
            operands = [convert(b, value, work) for value in inputs]
            return convert(b, b.value("arith.mulf" if widens else "arith.divf", operands), result, mode)
    softfloat.word_for(x, scale, result)
    left, right = (softfloat.unpack(b, value, I64) for value in inputs)
    exact = softfloat.multiply(left, right) if widens else softfloat.divide(left, right, precision(result))
    return softfloat.pack(exact, result, mode)
