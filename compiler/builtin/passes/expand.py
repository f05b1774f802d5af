"""Passes that replace `arith` ops by simpler ones."""

from collections.abc import Callable

from mxfuzz.compiler.builtin.passes.emit import Int, format_of, select
from mxfuzz.compiler.builtin.passes.rewrite import Patterns, Replacement, Rewriter, rewrite
from mxfuzz.compiler.builtin.passes.scaling import SCALING_OPS, expand_scaling
from mxfuzz.compiler.builtin.passes.softfloat import CASTS, Mode, cast_in_integers, mode_of
from mxfuzz.compiler.builtin.passes.targets import TARGETS, Target
from mxfuzz.compiler.ir.formats import BF16, F4E2M1FN, F8E8M0FNU
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import FloatType


def _rounded_division(b: Rewriter, op: Op) -> Value:
    x, y = (Int(b, value) for value in op.operands)
    signed, up = op.name.endswith("si"), "ceil" in op.name
    quotient = x.apply("divsi" if signed else "divui", y)
    adjust = (quotient * y).compare("ne", x)
    if signed:
        adjust &= (x ^ y).compare("sge" if up else "slt", 0)
    return quotient.where(adjust, quotient + (1 if up else -1)).value


_EXTREMA = {"arith.maxsi": "sgt", "arith.minsi": "slt", "arith.maxui": "ugt", "arith.minui": "ult"}


def _extremum(b: Rewriter, op: Op) -> Value:
    x, y = op.operands
    return select(Int(b, x).compare(_EXTREMA[op.name], Int(b, y)), x, y)


DIVISIONS: Patterns = dict.fromkeys(("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"), _rounded_division)


def _casts(wanted: Callable[[FloatType, FloatType, Mode], bool]) -> Patterns:
    def expand(b: Rewriter, op: Op) -> Replacement:
        (value,), result, mode = op.operands, format_of(op.results[0]), mode_of(op)
        return cast_in_integers(b, value, result, mode) if wanted(format_of(value), result, mode) else None

    return dict.fromkeys(CASTS, expand)


def arith_expand(
    module: Op, *, include_bf16: bool = False, include_f4e2m1: bool = False, include_f8e8m0: bool = False
) -> None:
    """Expand scaling ops, rounding divisions, integer minima and maxima, and casts of the included formats."""
    included = {BF16: include_bf16, F4E2M1FN: include_f4e2m1, F8E8M0FNU: include_f8e8m0}
    patterns = {
        **DIVISIONS,
        **dict.fromkeys(_EXTREMA, _extremum),
        **dict.fromkeys(SCALING_OPS, expand_scaling),
        **_casts(lambda source, result, _: included.get(source, False) or included.get(result, False)),
    }
    rewrite(module, patterns)


def expand_float_casts(module: Op, *, target: Target = TARGETS["cpu"], all_formats: bool = False) -> None:
    """Expand into integer ops each `extf` and `truncf` for which the target has no instruction."""
    rewrite(module, _casts(lambda *cast: all_formats or not target.converts(*cast)))
