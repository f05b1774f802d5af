"""What fast-math flags allow a source, and how a target that has them may use them.

Every elementwise float op goes through `with_fast_math`, which also carries the ranges of its operands on.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from mxfuzz.compiler.ir.types import FloatType, Type, element_of
from mxfuzz.oracles.floats import exact
from mxfuzz.oracles.floats.codec import decode, encode, is_nan
from mxfuzz.oracles.floats.ranges import NEVER, Monotone, around, over_ranges, seen_by_op, stepped, widened
from mxfuzz.oracles.floats.reordering import SUMMED, Expression, is_open, reciprocal, reordered
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import FAST_MATH, LaneKernel, Spec
from mxfuzz.oracles.machine.values import (
    EITHER_SIGN,
    OR_NAN,
    POISON,
    SEVERAL_VALUES,
    UNBOUNDED,
    UNSPECIFIED,
    Array,
    Lanes,
)


class Algebra(Enum):
    """What an op is to the rewrites that fast-math flags allow."""

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    MULTIPLY_ADD = auto()
    NEGATE = auto()
    CAST = auto()
    # A division and then a narrowing cast, as in `arith.scaling_truncf`.
    SCALED_CAST = auto()
    SQUARE_ROOT = auto()
    # A remainder, which may be computed from a quotient.
    REMAINDER = auto()
    OTHER = auto()


# In a source this plane is 1 where a later op with `contract` or `reassoc` may see the value before it was rounded.
_UNROUNDED = "unrounded"
# In a target these planes hold the error of a rounding that a later op may undo, by the rewrite that would undo it.
_REASSOCIATED, _FUSED, _RECAST = "reassociated", "fused", "recast"
_SUMS = (Algebra.ADD, Algebra.SUBTRACT)
_FUSING = frozenset({"contract", "reassoc"})
_APPROXIMATING = frozenset({"arcp", "afn"})
# GPUs have reciprocals and square roots that are this many steps off.
_APPROXIMATE_STEPS = 4


def _with_poison(m: Machine, flags: frozenset[str], values: Sequence[Lanes], types: Sequence[Type]) -> Lanes:
    """`nnan` and `ninf`, for the operands and then the result."""
    result = values[-1]
    for value, fmt in zip(values, types, strict=True):
        if isinstance(fmt, FloatType) and "nnan" in flags:
            result = result.mark(is_nan(value.bits, fmt) | value.marked(OR_NAN), POISON)
        if isinstance(fmt, FloatType) and "ninf" in flags and fmt.inf_code:
            result = result.mark(value.bits & fmt.magnitude_mask == fmt.inf_code, POISON)
    if "ninf" in flags and isinstance(fmt := types[-1], FloatType) and not fmt.inf_code:
        # The largest value may stand for an infinity, which the flag rules out.
        result = m.allow(result, result.bits & fmt.magnitude_mask == fmt.max_code)
    return result


def with_other_zero(value: Lanes, fmt: FloatType) -> Lanes:
    flipped = value.bits ^ (value.bits & fmt.magnitude_mask == 0) * np.array(fmt.sign_mask, value.bits.dtype)
    return Lanes(flipped, value.marks, value.planes)


def _without_signed_zeros(
    m: Machine, kernel: LaneKernel, operands: Sequence[Lanes], types: Sequence[Type], result: Lanes
) -> Lanes:
    """`nsz`: a zero result may have either sign, and a zero operand may be taken for the other zero."""
    if not isinstance(fmt := types[-1], FloatType):
        return result
    result = result.mark(decode(result.bits, fmt) == 0, EITHER_SIGN)
    for position, (value, given) in enumerate(zip(operands, types, strict=False)):
        if isinstance(given, FloatType) and given.has_negative_zero:
            flipped = with_other_zero(Lanes(value.bits), given)
            change = kernel(m, *operands[:position], flipped, *operands[position + 1 :]).bits ^ result.bits
            result = result.mark(change != 0, EITHER_SIGN).mark(change & fmt.magnitude_mask != 0, UNSPECIFIED)
    return result


def _rounding_error(algebra: Algebra, values: Sequence[Array], result: Array) -> Array:
    """The true result minus the rounded one, nearly. It is NaN where that is unknown or infinite."""
    a, *rest = values
    if algebra in _SUMS:
        b = rest[0] if algebra is Algebra.ADD else -rest[0]
        return as_array((a + b - result) + exact.sum_error(a, b, a + b))
    if algebra is Algebra.MULTIPLY:
        return as_array((a * rest[0] - result) + exact.product_error(a, rest[0], a * rest[0]))
    if algebra in (Algebra.DIVIDE, Algebra.SCALED_CAST):
        return as_array(-_rounding_error(Algebra.MULTIPLY, [result, rest[0]], a) / rest[0])
    if algebra is Algebra.SQUARE_ROOT:
        return as_array(-_rounding_error(Algebra.MULTIPLY, [result, result], a) / (2 * result))
    return as_array(a - result) if algebra is Algebra.CAST else np.full(1, np.nan)


def _decoded(values: Sequence[Lanes], types: Sequence[Type]) -> list[Array]:
    return [decode(v.bits, fmt) for v, fmt in zip(values, types, strict=False) if isinstance(fmt, FloatType)]


def _expression(
    algebra: Algebra, flags: frozenset[str], operands: Sequence[Lanes], types: Sequence[Type]
) -> Expression | None:
    """What the op makes of its operands, if its flags let it be rearranged with the ops around it."""
    by_reciprocal = bool(flags & _APPROXIMATING)
    scales = algebra in (Algebra.MULTIPLY, Algebra.DIVIDE)
    if not ("reassoc" in flags or (scales and "arcp" in flags) or (algebra is Algebra.DIVIDE and by_reciprocal)):
        return None
    if not scales and algebra not in (*_SUMS, Algebra.MULTIPLY_ADD):
        return None
    formats = [fmt for fmt in types if isinstance(fmt, FloatType)]
    first = Expression.of(operands[0], formats[0])
    if algebra is Algebra.DIVIDE:
        return first.times(reciprocal(operands[1], formats[1], by_reciprocal))
    second = Expression.of(operands[1], formats[1])
    if algebra is Algebra.MULTIPLY_ADD:
        return first.times(second).plus(Expression.of(operands[2], formats[2]))
    return first.times(second) if scales else first.plus(second)


def _added_to_a_sum(operands: Sequence[Lanes], types: Sequence[Type]) -> Expression | None:
    """An addition to the result of a reduction counts as one more of its terms, with or without flags."""
    if not (operands[0].planes or operands[1].planes):
        return None
    joins = operands[0].plane(SUMMED) + operands[1].plane(SUMMED) > 0
    made = _expression(Algebra.ADD, frozenset({"reassoc"}), operands, types) if joins.any() else None
    return made and made._replace(roundings=made.roundings * joins)


def _allowed_results(
    m: Machine,
    kernel: LaneKernel,
    algebra: Algebra,
    flags: frozenset[str],
    operands: Sequence[Lanes],
    types: Sequence[Type],
    monotone: Monotone | None,
) -> Lanes:
    """Run an op of a source, whose result stands for all that its flags and its operands' ranges allow."""
    fuses = bool(flags & _FUSING) and algebra is not Algebra.NEGATE
    seen = [
        seen_by_op(m, value, fmt, (value.plane(_UNROUNDED) > 0) if fuses else NEVER)
        if isinstance(fmt, FloatType) and (value.marks is not None or value.planes)
        else value
        for value, fmt in zip(operands, types, strict=False)
    ]
    made = _expression(algebra, flags, seen, types) if flags else None
    if not made and algebra is Algebra.ADD:
        made = _added_to_a_sum(seen, types)
    fmt, loose = types[-1], flags or m.setup.semantics.loosens_floats
    keeps_nan = algebra is not Algebra.OTHER and isinstance(fmt, FloatType) and fmt.nan_code is not None and not loose
    result = over_ranges(m, kernel, seen, types, monotone, is_open(made) if made else NEVER, keeps_nan)
    if not isinstance(fmt, FloatType):
        return result
    if algebra is Algebra.NEGATE and (planes := operands[0].planes):
        return result.with_planes({name: planes[name] for name in (_UNROUNDED, *Expression._fields) if name in planes})
    if not flags and not made:
        return result
    usual = decode(result.bits, fmt)
    if made:
        result = reordered(result, made, fmt, is_open(made)).mark(is_open(made) & (usual == 0), EITHER_SIGN)
    if "afn" in flags and algebra in (Algebra.SQUARE_ROOT, Algebra.DIVIDE):
        result = widened(result, fmt, around(usual, _APPROXIMATE_STEPS, fmt), np.isfinite(usual) & (usual != 0))
    if algebra is Algebra.REMAINDER and flags & {"reassoc", *_APPROXIMATING}:
        result = result.mark(np.ones(1, bool), UNBOUNDED)
    if "reassoc" in flags or ("contract" in flags and algebra not in (*_SUMS, Algebra.MULTIPLY_ADD)):
        inexact = _rounding_error(algebra, _decoded(operands, types), usual) != 0
        inexact = inexact | np.stack(np.broadcast_arrays(*(value.marked(0xFF) for value in seen))).any(0)
        if algebra is not Algebra.OTHER or result.planes:
            result = result.with_planes({_UNROUNDED: inexact.astype(np.float64)})
    return result


def _as_unrounded_as_its_operand(result: Lanes, operands: Sequence[Lanes], types: Sequence[Type]) -> Lanes:
    """An op that gives back its operand, such as `max(x, x)` or `x * 1`, may be folded away before others fuse."""
    for value, fmt in zip(operands, types, strict=False):
        if isinstance(fmt, FloatType) and fmt is types[-1] and value.planes and _UNROUNDED in value.planes:
            kept = value.plane(_UNROUNDED) * ((value.bits ^ result.bits) & fmt.magnitude_mask == 0)
            result = result.with_planes({_UNROUNDED: np.maximum(result.plane(_UNROUNDED), kept)})
    return result


def _undone_error(
    m: Machine, algebra: Algebra, flags: frozenset[str], operands: Sequence[Lanes], types: Sequence[Type]
) -> Array:
    """How much the result moves if the earlier roundings that the op's flags may undo are undone."""
    moved = np.zeros(1)
    if (
        algebra is Algebra.CAST
        and "contract" in flags
        and types[0].text not in m.setup.semantics.permitted["contract-casts"]
    ):
        return operands[0].plane(_RECAST)
    if algebra in _SUMS:
        sign = 1 if algebra is Algebra.ADD else -1
        a, b = operands
        if "contract" in flags:
            # Only one of two products can be fused.
            moved = np.where(a.plane(_FUSED) != 0, a.plane(_FUSED), sign * b.plane(_FUSED))
        if "reassoc" in flags:
            reassociated = a.plane(_REASSOCIATED) + sign * b.plane(_REASSOCIATED)
            moved = np.where(reassociated != 0, reassociated, moved)
    if algebra is Algebra.MULTIPLY and "reassoc" in flags:
        x, y = _decoded(operands, types)
        moved = operands[0].plane(_REASSOCIATED) * y + operands[1].plane(_REASSOCIATED) * x
    if algebra is Algebra.DIVIDE and "reassoc" in flags:
        x, y = _decoded(operands, types)
        moved = (operands[0].plane(_REASSOCIATED) - operands[1].plane(_REASSOCIATED) * x / y) / y
    return moved


def _second_choice(
    m: Machine,
    kernel: LaneKernel,
    algebra: Algebra,
    flags: frozenset[str],
    operands: Sequence[Lanes],
    types: Sequence[Type],
) -> Lanes:
    """Run an op of a target as an optimizer that uses its flags might: fused, reordered, or through a reciprocal."""
    result: Lanes = kernel(m, *operands)
    if not isinstance(fmt := types[-1], FloatType):
        return result
    if algebra is Algebra.NEGATE and (planes := operands[0].planes):
        result = result.with_planes({name: -planes[name] for name in (_REASSOCIATED, _FUSED) if name in planes})
    if not flags:
        return result
    values, usual = _decoded(operands, types), decode(result.bits, fmt)
    error = np.nan_to_num(_rounding_error(algebra, values, usual), posinf=0, neginf=0)
    moved = np.nan_to_num(_undone_error(m, algebra, flags, operands, types), posinf=0, neginf=0)
    other = np.where(moved != 0, usual + (error + moved), usual)
    if algebra is Algebra.DIVIDE and flags & _APPROXIMATING and fmt.inf_code:
        other = values[0] * decode(encode(1 / values[1], fmt).bits, fmt)
    elif algebra is Algebra.MULTIPLY_ADD and "reassoc" in flags and fmt.inf_code:
        other = decode(encode(values[0] * values[1], fmt).bits, fmt) + values[2]
    elif algebra is Algebra.SQUARE_ROOT and "afn" in flags:
        other = np.where(error != 0, stepped(usual, np.sign(error).astype(np.int64), fmt), usual)
    changed = np.isfinite(usual) & (other != usual)
    result = Lanes(np.where(changed, encode(other, fmt).bits, result.bits), result.marks, result.planes)
    left = np.nan_to_num((usual - decode(result.bits, fmt)) + (error + moved), posinf=0, neginf=0)
    if "reassoc" in flags and algebra in (*_SUMS, Algebra.MULTIPLY, Algebra.DIVIDE):
        result = result.with_planes({_REASSOCIATED: left})
    if "contract" in flags and algebra in (Algebra.MULTIPLY, Algebra.CAST):
        result = result.with_planes({_FUSED if algebra is Algebra.MULTIPLY else _RECAST: left})
    return with_other_zero(result, fmt) if "nsz" in flags and fmt.has_negative_zero else result


def flags_in_force(m: Machine, flags: frozenset[str]) -> frozenset[str]:
    """A source counts as having the flags that a pass is permitted to add."""
    permitted = m.setup.semantics.permitted["fast-math"]
    return flags.union(permitted) if permitted and m.latitude else flags


def with_fast_math(
    spec: Spec,
    kernel: LaneKernel,
    algebra: Algebra = Algebra.OTHER,
    monotone: Monotone | None = None,
    extra: Sequence[Type] = (),
) -> LaneKernel:
    """Extend an elementwise kernel with one result to the op's fast-math flags and to operands with ranges.

    `monotone` is needed where the op has an extreme value anywhere but at zero. `extra` has the types of operands
    that the kernel takes after the op's own.
    """
    own = spec.flags(*FAST_MATH)
    types = [element_of(type_) for type_ in (*spec.operands, *extra, spec.result)]

    def flagged(m: Machine, *operands: Lanes) -> Lanes:
        flags = flags_in_force(m, own)
        result = _with_poison(m, flags, (*operands, kernel(m, *operands)), types)
        return _without_signed_zeros(m, kernel, operands, types, result) if m.latitude and "nsz" in flags else result

    def run(m: Machine, *operands: Lanes) -> Lanes:
        flags = flags_in_force(m, own)
        plain = flagged if flags else kernel
        if m.latitude:
            if flags or any(value.has(SEVERAL_VALUES) or value.planes for value in operands):
                result = _allowed_results(m, plain, algebra, flags, operands, types, monotone)
                return _as_unrounded_as_its_operand(result, operands, types)
        elif (flags - {"nnan", "ninf"} or operands[0].planes) and m.takes_second_choice():
            return _second_choice(m, plain, algebra, flags, operands, types)
        return plain(m, *operands)

    return run
