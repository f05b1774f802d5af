"""The `llvm.intr` ops that do not touch memory."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import I32, FloatType, element_of, shape_of
from mxfuzz.oracles.dialects.control import truth
from mxfuzz.oracles.dialects.llvm import borrowed, same_as, unread
from mxfuzz.oracles.floats.codec import Mode, decode, is_subnormal
from mxfuzz.oracles.floats.ranges import either
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import in_one_buffer, require_alignment
from mxfuzz.oracles.machine.registry import (
    Kernel,
    Spec,
    as_list,
    format_of,
    kernel_of,
    meaning,
    width_of,
)
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Unsupported,
    inherit,
    merge,
    signed,
    spread,
    wrap,
)

# By the name that both LLVM and the C library give a function.
FLOAT_FUNCTIONS = {
    **{
        name: f"math.{name}"
        for name in (
            *("ceil", "floor", "round", "roundeven", "trunc", "sqrt", "fma", "copysign"),
            *("exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
            *("sinh", "cosh", "tanh"),
        )
    },
    "fabs": "math.absf",
    "pow": "math.powf",
    "rint": "math.roundeven",
    "nearbyint": "math.roundeven",
}
_SAME = {
    **FLOAT_FUNCTIONS,
    **{name: f"arith.{name}f" for name in ("maximum", "minimum", "maxnum", "minnum")},
    **{sign + name: f"arith.{name}{sign}i" for sign in "su" for name in ("max", "min")},
    "ctpop": "math.ctpop",
    "vector.interleave2": "vector.interleave",
}
for _name, _other in _SAME.items():
    meaning(f"llvm.intr.{_name}")(partial(same_as, name=_other))


@meaning("llvm.intr.powi")
def power(spec: Spec) -> Kernel:
    """Raise to an integer power. The exponent is a scalar even where the base is a vector."""
    kernel, shape = borrowed("math.fpowi", spec.operands, spec.result, **unread(spec)), shape_of(spec.result)
    return lambda m, x, n: kernel(m, x, n.move(lambda a: np.broadcast_to(a, (*shape, a.shape[-1]))))


@meaning("llvm.intr.sincos", "llvm.intr.vector.deinterleave2")
def pair_of_results(spec: Spec) -> Kernel:
    other = "math.sincos" if spec.name.endswith("sincos") else "vector.deinterleave"
    kernel = kernel_of(Form.of(other, spec.operands, getattr(spec.result, "members", ()), unread(spec)))
    return lambda m, x: tuple(as_list(kernel(m, x)))


@meaning("llvm.intr.fmuladd")
def multiply_add(spec: Spec) -> Kernel:
    """It may round once or twice. A target usually rounds once, as AMD chips do."""
    flags, fmt = unread(spec), format_of(spec.result)
    fused = borrowed("math.fma", spec.operands, spec.result, **flags)
    multiply, add = (borrowed(name, spec.operands[:2], spec.result) for name in ("arith.mulf", "arith.addf"))

    def run(m: Machine, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
        once: Lanes = fused(m, a, b, c)
        if not m.latitude and not m.takes_second_choice():
            return once
        twice: Lanes = add(m, multiply(m, a, b), c)
        return either(once, twice, fmt) if m.latitude else inherit(twice, spread(once))

    return run


# By LLVM's numbers. 7 is the mode of the running program, which starts as nearest.
_MODES = {
    0: Mode.toward_zero,
    1: Mode.to_nearest_even,
    2: Mode.upward,
    3: Mode.downward,
    4: Mode.to_nearest_away,
    7: Mode.to_nearest_even,
}


def constrained(spec: Spec, name: str) -> Kernel:
    spec.ignore("fpExceptionBehavior")
    if not all(isinstance(element_of(type_), FloatType) for type_ in (*spec.operands, spec.result)):
        raise Unsupported(f"{spec.name} on integers, which MLIR verifies but LLVM refuses")
    if (number := spec.integer("roundingmode", 1)) not in _MODES:
        raise Unsupported(f"rounding mode {number} on {spec.name}")
    return borrowed(name, spec.operands, spec.result, roundingmode=integer(_MODES[number], I32), **unread(spec))


for _name in ("fptrunc", "fpext", "fadd", "fsub", "fmul", "fdiv"):
    _other = f"arith.{_name.removeprefix('fp').removeprefix('f')}f"
    meaning(f"llvm.intr.experimental.constrained.{_name}")(partial(constrained, name=_other))


def poison_on(spec: Spec, name: str, flag: str, negative: bool) -> Kernel:
    """With `flag`, the op is poison for zero, or for the smallest integer."""
    kernel, bits = borrowed(name, spec.operands, spec.result), negative << (width_of(spec.result) - 1)
    return (lambda m, x: kernel(m, x).mark(x.bits == bits, POISON)) if spec.has(flag) else kernel


meaning("llvm.intr.abs")(partial(poison_on, name="math.absi", flag="is_int_min_poison", negative=True))
for _name in ("ctlz", "cttz"):
    meaning(f"llvm.intr.{_name}")(partial(poison_on, name=f"math.{_name}", flag="is_zero_poison", negative=False))


def beyond_range(spec: Spec, compute: Callable[[Array, Array], Array], is_signed: bool) -> Kernel:
    """The `with.overflow` and `sat` families, on Python integers."""
    width = width_of(spec.operands[0])
    low = -(1 << (width - 1)) * is_signed

    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes | tuple[Lanes, Lanes]:
        exact = compute(*((signed(v.bits, width) if is_signed else v.bits).astype(object) for v in (a, b)))
        clamped, marks = np.clip(exact, low, low + (1 << width) - 1), spread(a, b)
        if spec.name.endswith("sat"):
            return Lanes(wrap(clamped, width), marks)
        return Lanes(wrap(exact, width), marks), Lanes((clamped != exact).view(np.uint8), marks)

    return run


for _sign in "su":
    for _name in ("add.with.overflow", "sub.with.overflow", "mul.with.overflow", "add.sat", "sub.sat"):
        _meaning = partial(beyond_range, compute=getattr(operator, _name[:3]), is_signed=_sign == "s")
        meaning(f"llvm.intr.{_sign}{_name}")(_meaning)


@meaning("llvm.intr.is.fpclass")
def is_class(spec: Spec) -> Kernel:
    """Test a float's class.

    The bits of the mask are signalling NaN, quiet NaN, and the eight classes from -Inf up to +Inf.
    """
    fmt, mask = format_of(spec.operands[0]), spec.integer("bit")

    def run(m: Machine, x: Lanes) -> Lanes:
        value = decode(x.bits, fmt)
        size = np.where(is_subnormal(x.bits, fmt), 1, 2 * (value != 0) + np.isinf(value))
        quiet = (x.bits >> (fmt.mantissa_bits - 1) & 1).astype(np.int64)
        number = np.where(np.isnan(value), quiet, np.where(np.signbit(value), 5 - size, 6 + size))
        return Lanes((mask >> number & 1).astype(np.uint8), spread(x, by_bits=mask & 3 in (1, 2)))

    return run


def reduction(spec: Spec, name: str) -> Kernel:
    """Reduce a vector in lane order.

    The operands are a start value where the op has one, the vector, and for `vp` a mask and a length.
    """
    scalar, position = element_of(spec.result), int(len(spec.operands) > 1)
    step, (length,) = borrowed(name, [scalar] * 2, scalar, **unread(spec)), shape_of(spec.operands[position])

    def run(m: Machine, *operands: Lanes) -> Lanes:
        lanes = [operands[position].move(operator.itemgetter(index)) for index in range(length)]
        total = operands[0] if position else lanes.pop(0)
        for index, lane in enumerate(lanes):
            after = step(m, total, lane)
            if operands[2:]:
                enabled = operands[2].move(operator.itemgetter(index))
                after = merge(enabled.bits.view(bool) & (operands[3].bits > index), after, total)
                after = inherit(after, spread(enabled, operands[3]))
            total = after
        return total

    return run


_REDUCTIONS = {
    **{name: f"arith.{name}i" for name in ("add", "mul", "and", "or", "xor")},
    **{sign + name: f"arith.{name}{sign}i" for sign in "su" for name in ("max", "min")},
    **{f"f{name}": f"arith.{name}f" for name in ("add", "mul", "maximum", "minimum")},
    **{f"f{name}": f"arith.{name}numf" for name in ("max", "min")},
}
for _name, _other in _REDUCTIONS.items():
    meaning(f"llvm.intr.vector.reduce.{_name}", f"llvm.intr.vp.reduce.{_name}")(partial(reduction, name=_other))


@meaning("llvm.intr.stepvector", "llvm.intr.experimental.stepvector")
def stepvector(spec: Spec) -> Kernel:
    value = Lanes(wrap(np.arange(*shape_of(spec.result))[:, None], width_of(spec.result)))
    return lambda m: value


@meaning("llvm.intr.trap")
def trap(spec: Spec) -> Kernel:
    return lambda m: m.abort_if(np.ones(1, bool), "a trap")


@meaning("llvm.intr.assume")
def assume(spec: Spec) -> Kernel:
    """Of the operand bundles, those on alignment and on overlapping arguments are checked."""
    spec.ignore("op_bundle_sizes")
    tags = spec.get("op_bundle_tags")

    def run(m: Machine, condition: Lanes, *bundle: Lanes) -> None:
        m.undefined_if(~truth(m, condition), "a false assumption")
        if len(bundle) == 2 and all(isinstance(value, Lanes) for value in bundle):
            if tags == ("align",) and bundle[1].bits.size == 1:
                require_alignment(m, signed(bundle[0].bits, 64), max(1, int(bundle[1].bits[0])))
            elif tags == ("separate_storage",) and m.setup.scenario.overlap:
                m.undefined_if(in_one_buffer(*bundle), "pointers that overlap though they are declared separate")

    return run
