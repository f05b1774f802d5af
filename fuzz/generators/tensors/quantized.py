"""Quantized kernels: dequantize, multiply, add a bias, activate and requantize, in fp4, fp8 and MX blocks."""

from __future__ import annotations

from collections.abc import Sequence

from mxfuzz.compiler.ir.attributes import AffineBinary, AffineExpr, integer
from mxfuzz.compiler.ir.formats import F8E8M0FNU, F32
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I8, I32, FloatType, Scalar, TensorType
from mxfuzz.fuzz.generators.draft import Draft, i64s, scalar_of
from mxfuzz.fuzz.generators.tensors import named
from mxfuzz.fuzz.generators.tensors import terms as t
from mxfuzz.fuzz.generators.tensors import values as v
from mxfuzz.fuzz.generators.tensors.structured import GENERIC, Operand, Structured, build, leaves, loop, loops_of, start

_TOWARD_ZERO = integer(3, I32)


def _has_mx(d: Draft) -> bool:
    return "arith.scaling_extf" in d.features and d.fixed("mx", (True, True, False))


def _scale_type(d: Draft) -> Scalar:
    return F8E8M0FNU if _has_mx(d) else F32


def _dequantized(d: Draft, value: t.Term, scale: t.Term) -> t.Term:
    if scale.type is F8E8M0FNU and d.fixed("scaling ops", (True, True, False)):
        return t.Term("arith.scaling_extf", F32, (value, scale))
    return t.multiply(t.cast(value, F32), t.cast(scale, F32))


def _generic(d: Draft, loops: Sequence[v.Size], ins: list[Operand], out: Operand, body: t.Term) -> Value:
    return build(d, Structured(GENERIC, list(loops), ins, [out], [body]))[0]


def _collapsed(d: Draft, tensor: Value, rows: int, columns: int) -> Value:
    type_ = TensorType((rows, columns), scalar_of(tensor.type))
    return d.value("tensor.collapse_shape", [tensor], type_, reassociation=(i64s([0]), i64s([1, 2])))


def _dequantize(d: Draft, rows: int, blocks: int, block: int) -> Value:
    """A matrix of f32. Its scales are one for all, for a row, or for a block, in a third dimension or by division."""
    kind = d.pick(("tensor", "row", "block", "block", "division"))
    loops = [rows, blocks, block] if kind == "block" else [rows, blocks * block]
    scales: dict[str, tuple[AffineExpr, ...]] = {"tensor": (), "row": loops_of([0]), "block": loops_of([0, 1])}
    every = loops_of(range(len(loops)))
    scale = Operand(scales.get(kind, (loop(0), AffineBinary("floordiv", loop(1), block))), _scale_type(d))
    ins = [Operand(every, d.types[0]), scale]
    wide = _generic(d, loops, ins, Operand(every, F32), _dequantized(d, *leaves(ins)))
    return _collapsed(d, wide, rows, blocks * block) if kind == "block" else wide


def _zeros(d: Draft, rows: int, columns: int) -> Operand:
    return Operand(loops_of([0, 1]), F32, v.fill(d, d.constant(0, F32), v.empty(d, [rows, columns], F32)))


def _product(d: Draft) -> Value:
    """`a * transpose(b)`: of dequantized matrices, or in one op that dequantizes each element."""
    rows, columns, blocks, block = d.between(1, 4), d.between(1, 3), d.between(1, 2), d.pick((2, 2, 4))
    if d.chance(0.4):
        narrow, scale = d.types[0], _scale_type(d)
        ins = [Operand(loops_of([side, 2, 3]), narrow) for side in (0, 1)]
        ins += [Operand(loops_of([side, 2]), scale) for side in (0, 1)]
        out = _zeros(d, rows, columns)
        a, b, a_scale, b_scale, total = leaves([*ins, out])
        body = t.add(total, t.multiply(_dequantized(d, a, a_scale), _dequantized(d, b, b_scale)))
        return _generic(d, [rows, columns, blocks, block], ins, out, body)
    left, right = _dequantize(d, rows, blocks, block), _dequantize(d, columns, blocks, block)
    ins = [Operand(loops_of([0, 2]), F32, left), Operand(loops_of([1, 2]), F32, right)]
    op = Structured(GENERIC, [rows, columns, blocks * block], ins, [_zeros(d, rows, columns)], [])
    if d.chance(0.6):
        ins[1] = Operand(loops_of([2, 1]), F32, build(d, named.transpose(d, right, [1, 0]))[0])
        op.name, op.maps_in = "linalg.matmul", named.maps_attribute(d, "matmul")
    return build(d, named.multiply_add(op))[0]


def _activate(d: Draft, tensor: Value) -> Value:
    loops, first = start(d, tensor)
    ins = [first, *([Operand(loops_of([len(loops) - 1]), F32)] if d.chance(0.5) else [])]
    value, *bias = leaves(ins)
    value = t.add(value, bias[0]) if bias else value
    zero = t.number(0, F32)
    relu = t.arith("maximumf", value, zero)
    leaky = t.choose_less(value, zero, t.multiply(value, t.number(0.125, F32)), value)
    body = d.pick((relu, relu, t.arith("minimumf", relu, t.number(6, F32)), leaky))
    return _generic(d, loops, ins, Operand(first.indexing, F32), body)


def _row_scales(d: Draft, tensor: Value) -> Value:
    """For each row, the power of two at or below its largest magnitude."""
    loops, first = start(d, tensor)
    out = Operand(loops_of([0]), F32, v.fill(d, d.constant(0, F32), v.empty(d, loops[:1], F32)))
    value, most = leaves([first, out])
    largest = _generic(d, loops, [first], out, t.arith("maximumf", most, t.Term("math.absf", F32, (value,))))
    exponent = t.Term("arith.truncf", F8E8M0FNU, (t.leaf(0, F32),), {"roundingmode": _TOWARD_ZERO})
    row = loops_of([0])
    return _generic(d, loops[:1], [Operand(row, F32, largest)], Operand(row, F8E8M0FNU), exponent)


def _requantize(d: Draft, tensor: Value) -> Value:
    loops, first = start(d, tensor)
    narrow = d.types[0]
    assert isinstance(narrow, FloatType)
    scales = _row_scales(d, tensor) if _has_mx(d) and d.chance(0.4) else None
    ins = [first, Operand(loops_of([0]), _scale_type(d), scales)]
    value, scale = leaves(ins)
    if scale.type is F8E8M0FNU:
        body = t.Term("arith.scaling_truncf", narrow, (value, scale))
    else:
        body = t.cast(t.multiply(value, scale), narrow)
    return _generic(d, loops, ins, Operand(first.indexing, narrow), body)


def kernel(d: Draft) -> None:
    """Some of the stages, in order."""
    d.once("dynamic sizes", lambda: False)
    d.once("built tensors", lambda: False)
    tensor = _product(d) if d.chance(0.7) else _dequantize(d, d.between(1, 4), d.between(1, 2), d.pick((2, 4)))
    for stage in _activate, _requantize:
        tensor = stage(d, tensor) if d.chance(0.6) else tensor


def integer_kernel(d: Draft) -> None:
    """i8 with zero points, to i32 and back through a shift and a clamp."""
    left = v.argument(d, [d.between(1, 4), d.between(1, 6)], I8)
    (sums,) = build(d, named.quantized_matmul(d, left))
    loops, first = start(d, sums)
    shifted = t.arith("shrsi", t.leaf(0, I32), t.number(d.between(1, 8), I32))
    clamped = t.arith("minsi", t.arith("maxsi", shifted, t.number(-128, I32)), t.number(127, I32))
    _generic(d, loops, [first], Operand(first.indexing, I8), t.cast(clamped, I8))
