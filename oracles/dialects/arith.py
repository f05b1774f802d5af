"""The integer ops of `arith`, with constants, `select` and `bitcast`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from mxfuzz.compiler.ir.attributes import Attribute, Dense, Number, elided_note
from mxfuzz.compiler.ir.types import MemRefType, Type, shape_of
from mxfuzz.oracles.machine.arrays import as_array, is_traced
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    choose,
    dtype,
    full,
    inherit,
    merge,
    rebuild,
    signed,
    spread,
    wrap,
)

Binary = Callable[[Array, Array], Array]


def constant_lanes(value: Attribute | None, type_: Type) -> Lanes:
    width, shape = width_of(type_), shape_of(type_)
    if not isinstance(value, Number | Dense):
        raise Unsupported(f"this constant of type {type_}{elided_note(value)}")
    if isinstance(value, Number) or len(value.bits) == 1:
        return full(value.bits if isinstance(value, Number) else value.bits[0], width, shape)
    return Lanes(np.array(value.bits, dtype(width)).reshape(*shape, 1))


@meaning("arith.constant")
def constant(spec: Spec) -> Kernel:
    value = constant_lanes(spec.get("value"), spec.result)
    return lambda m: value


@meaning("arith.bitcast")
def bitcast(spec: Spec) -> Kernel:
    # MLIR 19 casts tf32 to i32.
    if isinstance(spec.result, MemRefType) or width_of(spec.operands[0]) != width_of(spec.result):
        raise Unsupported(f"a bitcast of {spec.operands[0]} to {spec.result}")
    # The planes stay, because a cast back to the first type can be folded away.
    return lambda m, x: x if x.marks is None else Lanes(x.bits, spread(x, by_bits=True), x.planes)


@meaning("arith.select")
def select(spec: Spec) -> Kernel:
    def run(m: Machine, condition: Lanes, a: Runtime, b: Runtime) -> Runtime:
        chosen: Runtime = merge(condition.bits.view(bool), a, b)
        return chosen if condition.marks is None else taint(chosen, spread(condition))

    return run


def taint(value: Runtime, marks: Array | None) -> Runtime:
    """Add the marks to every member of a value."""
    if isinstance(value, Lanes):
        return inherit(value, marks)
    return rebuild(value, [taint(member, marks) for member in value])


def _widened(bits: Array, width: int, is_signed: bool) -> Array:
    """Convert to a dtype that holds the sum or product of two such values."""
    values = signed(bits, width) if is_signed else bits
    return values.astype(np.int64 if width < 32 else object)


def _overflows(compute: Binary, a: Array, b: Array, result: Array, width: int, is_signed: bool) -> Array:
    if compute is operator.mul:
        if width < 32 or width > 64:
            exact = _widened(a, width, is_signed) * _widened(b, width, is_signed)
            return as_array(exact != _widened(result, width, is_signed))
        # A wrapped product is at least 2^width from the true one, far more than f64's error.
        x, y, z = ((signed(v, width) if is_signed else v).astype(np.float64) for v in (a, b, result))
        return np.greater(np.abs(x * y - z), 2.0 ** (width - 1))
    if not is_signed:
        return np.less(result if compute is operator.add else a, b)
    return as_array((a ^ result) & (b ^ (result if compute is operator.add else a)) & (1 << (width - 1)) != 0)


def wrapping(spec: Spec, compute: Binary) -> Kernel:
    width, flags = width_of(spec.result), sorted(spec.flags("nsw", "nuw"))

    def cannot_overflow(a: Array, b: Array) -> bool:
        """A quick test for the addresses in a loop, which are small and the same on all inputs."""
        if a.size != 1 or b.size != 1 or is_traced(a) or is_traced(b):
            return False
        x, y = a.item(), b.item()
        return not (x | y | compute(x, y)) >> (width - 1)

    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes:
        result = Lanes(wrap(compute(a.bits, b.bits), width), spread(a, b))
        for flag in flags if flags and not cannot_overflow(a.bits, b.bits) else ():
            result = result.mark(_overflows(compute, a.bits, b.bits, result.bits, width, flag == "nsw"), POISON)
        return result

    return run


def bitwise(spec: Spec, compute: Binary) -> Kernel:
    if spec.flags("disjoint"):
        return lambda m, a, b: Lanes(a.bits | b.bits, spread(a, b)).mark(a.bits & b.bits != 0, POISON)
    return lambda m, a, b: Lanes(compute(a.bits, b.bits), spread(a, b))


def extremum(spec: Spec, compute: Binary, is_signed: bool) -> Kernel:
    if not is_signed:
        return bitwise(spec, compute)
    width = width_of(spec.result)
    return lambda m, a, b: Lanes(wrap(compute(signed(a.bits, width), signed(b.bits, width)), width), spread(a, b))


def _shift_left(bits: Array, amount: Array, width: int) -> Array:
    if amount.size == 1 and width <= 8:
        # numpy shifts bytes several times slower than it multiplies them.
        return wrap(bits * (1 << amount), width)
    return wrap(bits << amount, width)


def _shift_right(bits: Array, amount: Array, width: int) -> Array:
    shifted: Array = bits >> amount
    return shifted


def _shift_right_signed(bits: Array, amount: Array, width: int) -> Array:
    values = signed(bits, width)
    return wrap(values >> amount.astype(values.dtype), width)


# A flag promises that this shift undoes the op.
_UNDONE_BY = {"nuw": _shift_right, "nsw": _shift_right_signed, "exact": _shift_left}


def shift(spec: Spec, compute: Callable[[Array, Array, int], Array]) -> Kernel:
    width, flags = width_of(spec.result), sorted(spec.flags(*_UNDONE_BY))

    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes:
        too_far = b.bits >= width
        amount = b.bits if width <= 64 else np.minimum(b.bits, width)
        result = Lanes(compute(a.bits, amount, width), spread(a, b)).mark(too_far, POISON)
        for flag in flags:
            result = result.mark(_UNDONE_BY[flag](result.bits, amount, width) != a.bits, POISON)
        return result

    return run


# From the floored quotient, the floored remainder, and whether the exact quotient is negative and inexact.
_DIVISIONS: dict[str, Callable[[Array, Array, Array, Array], Array]] = {
    "div": lambda quotient, remainder, below, divisor: quotient + below,
    "rem": lambda quotient, remainder, below, divisor: remainder - divisor * below,
    "floordiv": lambda quotient, remainder, below, divisor: quotient,
    "ceildiv": lambda quotient, remainder, below, divisor: quotient + (remainder != 0),
}


def _has_remainder_on_overflow(m: Machine, spec: Spec) -> bool:
    """Whether MIN % -1 is 0. MLIR's documentation does not rule it out, but it is lowered to LLVM's `srem`, which does.

    So by default a source may not rely on it, and a target may.
    """
    in_mlir = spec.name in ("arith.remsi", "index.rems") and not m.op.name.startswith("llvm.")
    return in_mlir and (not m.latitude or m.permits("remsi-overflow", "zero"))


def division(spec: Spec, kind: str, is_signed: bool) -> Kernel:
    width, exact = width_of(spec.result), spec.flags("exact")

    def run(m: Machine, a: Lanes, b: Lanes) -> Lanes:
        zero = m.known(b, "a divisor") == 0
        m.undefined_if(zero, "division by zero")
        x, y = a.bits, choose(zero, np.ones(1, b.bits.dtype), b.bits)
        if is_signed:
            x, y = signed(x, width), signed(y, width)
            # A poison dividend could be the smallest integer.
            smallest = (a.bits == 1 << (width - 1)) | Lanes(x, spread(a)).marked(0xFF)
            if not _has_remainder_on_overflow(m, spec):
                m.undefined_if(smallest & (y == -1), "signed division overflow")
        quotient = x // y
        remainder = x - quotient * y
        bits = _DIVISIONS[kind](quotient, remainder, (remainder != 0) & (quotient < 0), y)
        result = Lanes(wrap(bits, width), spread(a, b))
        return result.mark(remainder != 0, POISON) if exact else result

    return run


for _name, _compute in {"addi": operator.add, "subi": operator.sub, "muli": operator.mul}.items():
    meaning(f"arith.{_name}")(partial(wrapping, compute=_compute))
for _name, _compute in {"andi": operator.and_, "ori": operator.or_, "xori": operator.xor}.items():
    meaning(f"arith.{_name}")(partial(bitwise, compute=_compute))
for _name, _shift in {"shli": _shift_left, "shrui": _shift_right, "shrsi": _shift_right_signed}.items():
    meaning(f"arith.{_name}")(partial(shift, compute=_shift))
for _sign in "su":
    meaning(f"arith.max{_sign}i")(partial(extremum, compute=np.maximum, is_signed=_sign == "s"))
    meaning(f"arith.min{_sign}i")(partial(extremum, compute=np.minimum, is_signed=_sign == "s"))
    for _name in ("div", "rem", "ceildiv"):
        meaning(f"arith.{_name}{_sign}i")(partial(division, kind=_name, is_signed=_sign == "s"))
meaning("arith.floordivsi")(partial(division, kind="floordiv", is_signed=True))

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def comparison(spec: Spec, predicate: str) -> Kernel:
    width, compare = width_of(spec.operands[0]), getattr(operator, predicate[-2:])
    if predicate[0] == "s":
        return lambda m, a, b: Lanes(compare(signed(a.bits, width), signed(b.bits, width)).view(np.uint8), spread(a, b))
    return lambda m, a, b: Lanes(compare(a.bits, b.bits).view(np.uint8), spread(a, b))


@meaning("arith.cmpi")
def cmpi(spec: Spec) -> Kernel:
    return comparison(spec, PREDICATES[spec.integer("predicate")])


def _needs_more(bits: Array, width: int, available: int, is_signed: bool) -> Array:
    values = signed(bits, width) if is_signed else bits
    kept = wrap(values, available)
    return as_array(values != (signed(kept, available) if is_signed else kept))


def resize(spec: Spec, is_signed: bool) -> Kernel:
    """Extend or truncate."""
    if isinstance(spec.result, MemRefType):
        raise Unsupported(f"{spec.name} of a memref")
    old, new, flags = width_of(spec.operands[0]), width_of(spec.result), spec.flags("nsw", "nuw", "nneg")

    def run(m: Machine, x: Lanes) -> Lanes:
        result = Lanes(wrap(signed(x.bits, old) if is_signed else x.bits, new), spread(x))
        for bits in m.setup.semantics.permitted["index-bits"] if spec.name.startswith("arith.index_cast") else ():
            result = m.allow(result, _needs_more(x.bits, old, int(bits), is_signed))
        if "nuw" in flags:
            result = result.mark(result.bits != x.bits, POISON)
        if "nsw" in flags:
            result = result.mark(signed(result.bits, new) != signed(x.bits, old), POISON)
        return result.mark(signed(x.bits, old) < 0, POISON) if "nneg" in flags else result

    return run


meaning("arith.extsi", "arith.index_cast")(partial(resize, is_signed=True))
meaning("arith.extui", "arith.index_castui", "arith.trunci")(partial(resize, is_signed=False))


@meaning("arith.addui_extended", "arith.subui_extended")
def with_carry(spec: Spec) -> Kernel:
    width, compute = width_of(spec.result), operator.add if "add" in spec.name else operator.sub

    def run(m: Machine, a: Lanes, b: Lanes) -> list[Lanes]:
        bits = wrap(compute(a.bits, b.bits), width)
        carry = _overflows(compute, a.bits, b.bits, bits, width, is_signed=False)
        return [Lanes(part, spread(a, b)) for part in (bits, carry.view(np.uint8))]

    return run


@meaning("arith.mulsi_extended", "arith.mului_extended")
def multiply_extended(spec: Spec) -> Kernel:
    width, is_signed = width_of(spec.result), "mulsi" in spec.name

    def run(m: Machine, a: Lanes, b: Lanes) -> list[Lanes]:
        x, y = (wrap(signed(v.bits, width) if is_signed else v.bits, 2 * width) for v in (a, b))
        product = wrap(x * y, 2 * width)
        return [Lanes(wrap(part, width), spread(a, b)) for part in (product, product >> width)]

    return run
