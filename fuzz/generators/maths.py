"""The `math` dialect."""

from collections.abc import Sequence

from mxfuzz.compiler.ir.formats import BF16, F16, F32, F64
from mxfuzz.compiler.ir.types import I8, I16, I32, I64, FloatType, IntType, Scalar
from mxfuzz.fuzz.generators.constants import code_of, specials
from mxfuzz.fuzz.generators.draft import int_types
from mxfuzz.fuzz.generators.floats import BASIC, FASTMATH, NEGF
from mxfuzz.fuzz.generators.profile import Profile, among
from mxfuzz.fuzz.generators.specs import Domain, OpRule, OpTypes, comparing, rows, uniform

# The exponents for which a power has a shortcut.
_WHOLE = (2, 0, 1, -1, 3, -2, 4, 5, 8, -3)


def _exponents(type_: Scalar) -> Sequence[int]:
    if isinstance(type_, FloatType):
        return (*(code_of(value, type_) for value in (*_WHOLE[:6], 0.5, -0.5, 0.75, 0.25)), *specials(type_)[2:6])
    return [value % (1 << type_.width) for value in _WHOLE]


def _float_and_int(types: Sequence[Scalar]) -> list[OpTypes]:
    return [OpTypes((x, n), (x,)) for x in types if isinstance(x, FloatType) for n in types if isinstance(n, IntType)]


_EXPONENT = Domain(_exponents)
_UNARY = uniform(FloatType, 1)
_ROUNDING = rows("math: ceil floor round roundeven trunc", _UNARY, FASTMATH)
ABSF, ABSI = OpRule("math.absf", _UNARY, (FASTMATH,)), OpRule("math.absi", uniform(IntType, 1))
_EXACT = (
    *(ABSF, ABSI, OpRule("math.sqrt", _UNARY, (FASTMATH,))),
    OpRule("math.clampf", uniform(FloatType, 3), (FASTMATH,)),
    OpRule("math.copysign", uniform(FloatType, 2), (FASTMATH,)),
    OpRule("math.fma", uniform(FloatType, 3), (FASTMATH,)),
    *rows("math: isnan isinf isfinite isnormal", comparing(FloatType, 1)),
    *rows("math: ctlz cttz ctpop", uniform(IntType, 1)),
    OpRule("math.ipowi", uniform(IntType, 2), domain=_EXPONENT),
)
_POWERS = (
    OpRule("math.powf", uniform(FloatType, 2), domain=_EXPONENT, exact=False),
    OpRule("math.fpowi", _float_and_int, domain=_EXPONENT, exact=False),
)
_TRANSCENDENTAL = (
    *rows("math: exp exp2 expm1 log log2 log10 log1p rsqrt cbrt erf erfc", _UNARY, exact=False),
    *rows("math: sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", _UNARY, exact=False),
    OpRule("math.atan2", uniform(FloatType, 2), exact=False),
)

PROFILES = (
    Profile(
        "math",
        "The math ops that have one right answer: rounding, fma, sqrt, signs, classes and bit counts",
        ("math.floor",),
        (
            among(*(F32, F32, F32, F16, BF16, F64) * 6, others=lambda fmt: fmt.signed),
            among(*(I8, I16, I32, I32, I64) * 2, *int_types(1, 4, 7)),
        ),
        (*_ROUNDING * 3, *_EXACT, *BASIC[:3], NEGF),
        longest=12,
    ),
    Profile(
        "transcendental",
        "The math ops that are approximated, and powers with special exponents",
        ("math.exp",),
        (among(F32, F32, F32, F16, BF16, F64), among(I32, I32, I64, I8)),
        (*_TRANSCENDENTAL, *_POWERS * 5),
        longest=6,
    ),
)
