"""Float conversions and arithmetic."""

from collections.abc import Callable, Iterator, Sequence

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import DialectAttr, integer
from mxfuzz.compiler.ir.types import I1, I8, I16, I32, I64, FloatType, IntType, Scalar
from mxfuzz.fuzz.generators.profile import Profile, Rule, among
from mxfuzz.fuzz.generators.specs import (
    SELECT,
    OpRule,
    Option,
    OpTypes,
    casting,
    compared,
    comparing,
    round_trip,
    rows,
    twice,
    undone,
    uniform,
)

MX_ELEMENTS = (f.F4E2M1FN, f.F8E4M3FN, f.F8E5M2)
WORKING = (f.F32, f.F32, f.F16, f.BF16)

_FLAGS = (
    *("nnan", "ninf", "nsz", "nnan,ninf", "nnan,ninf,nsz") * 2,
    *("contract", "contract", "reassoc", "arcp", "afn", "reassoc,nsz,contract", "fast", "fast"),
)
FASTMATH = Option("fastmath", tuple(DialectAttr("arith.fastmath", flags) for flags in _FLAGS), 0.15)
MODES = tuple(integer(mode, I32) for mode in (3, 0, 1, 2, 4))
_ARITH_MODE = Option("roundingmode", MODES, 0.1, "arith.addf:roundingmode")


def _resizing(name: str, fits: Callable[[int, int], bool], *options: Option) -> OpRule:
    typing = casting(lambda a, b: isinstance(a, FloatType) and isinstance(b, FloatType) and fits(a.width, b.width))
    return OpRule(name, typing, (*options, Option("fastmath", FASTMATH.values, 0.05, f"{name}:fastmath")))


def _bitcasts(types: Sequence[Scalar]) -> Iterator[OpTypes]:
    # MLIR versions disagree on the width of tf32.
    floats = [t for t in types if isinstance(t, FloatType) and t is not f.TF32]
    for fmt in floats:
        bits = IntType(fmt.width)
        yield from (OpTypes((fmt,), (bits,)), OpTypes((bits,), (fmt,)))
        yield from (OpTypes((fmt,), (other,)) for other in floats if other is not fmt and other.width == fmt.width)


EXTF = _resizing("arith.extf", lambda a, b: a < b)
TRUNCF = _resizing("arith.truncf", lambda a, b: a > b, Option("roundingmode", MODES, 0.2, "arith.truncf:roundingmode"))
_CONVERTF = OpRule(
    "arith.convertf",
    casting(lambda a, b: isinstance(a, FloatType) and isinstance(b, FloatType) and a is not b and a.width == b.width),
)
BITCAST = OpRule("arith.bitcast", _bitcasts)
INT_CASTS = (
    *rows("arith: sitofp uitofp", casting(lambda a, b: isinstance(a, IntType) and isinstance(b, FloatType))),
    *rows("arith: fptosi fptoui", casting(lambda a, b: isinstance(a, FloatType) and isinstance(b, IntType))),
)
BASIC = rows("arith: addf subf mulf divf", uniform(FloatType, 2), FASTMATH, _ARITH_MODE)
BINARY = (*BASIC, *rows("arith: maximumf minimumf maxnumf minnumf remf", uniform(FloatType, 2), FASTMATH))
NEGF = OpRule("arith.negf", uniform(FloatType, 1), (FASTMATH,))
CMPF = OpRule("arith.cmpf", comparing(FloatType), (Option("predicate", tuple(map(integer, range(16)))), FASTMATH))

_ARITHMETIC: tuple[Rule, ...] = (
    *(*BASIC, *BINARY, NEGF, NEGF, CMPF, SELECT, EXTF, TRUNCF),
    *(twice(BINARY), undone(BINARY), compared(BINARY, CMPF)),
)
_NARROW = among(*MX_ELEMENTS * 3, f.BF16, f.BF16, f.F8E4M3FNUZ, f.F8E5M2FNUZ, others=lambda fmt: fmt.width <= 16)
_WIDE = among(*WORKING * 3, f.F32, f.F32, others=lambda fmt: fmt.width >= 16)
_TRIP = round_trip((EXTF, TRUNCF))

PROFILES = (
    Profile(
        "conversions",
        "Casts between float formats, in every rounding mode, and round trips",
        ("arith.extf", "arith.truncf"),
        (among(*MX_ELEMENTS * 2, *[f.F8E8M0FNU] * 2, others=lambda fmt: True), _NARROW, _WIDE),
        (*(EXTF, TRUNCF) * 4, _TRIP, _TRIP, _CONVERTF, BITCAST),
        longest=12,
        priority=3,
    ),
    Profile(
        "int-conversions",
        "Casts between floats and integers",
        ("arith.sitofp",),
        (among(*WORKING * 4, f.F64, f.F64, others=lambda fmt: True), among(I8, I16, I32, I32, I64, I64, I1)),
        (*INT_CASTS, round_trip(INT_CASTS), BITCAST),
        longest=8,
    ),
    Profile(
        "narrow-arith",
        "Arithmetic and comparisons on floats of 16 bits or fewer",
        ("arith.addf",),
        (_NARROW, among(f.F32)),
        _ARITHMETIC,
    ),
    Profile(
        "float-arith",
        "Arithmetic and comparisons on f16, bf16, f32 and f64",
        ("arith.addf",),
        (among(*WORKING, f.F64),) * 2,
        _ARITHMETIC,
    ),
)
