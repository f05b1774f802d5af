"""MX scaling: `arith.scaling_extf` and `arith.scaling_truncf`, and the ways a scale reaches them."""

import math
from collections.abc import Iterator, Sequence

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I32, FloatType, Scalar, VectorType, element_of
from mxfuzz.fuzz.generators.constants import code_of, specials
from mxfuzz.fuzz.generators.draft import Draft, Shape, shaped
from mxfuzz.fuzz.generators.floats import BASIC, FASTMATH, MODES, MX_ELEMENTS, WORKING
from mxfuzz.fuzz.generators.profile import Profile, among
from mxfuzz.fuzz.generators.specs import Domain, OpRule, Option, OpTypes

_SHAPES: tuple[Shape | None, ...] = (
    *(None, None, None, (1,), (2,), (2,), (3,), (4,), (4,), (5,), (6,), (7,), (8,), (8,), (9,), (11,), (12,), (16,)),
    *((2, 2), (2, 3), (2, 4), (2, 5), (3, 2), (4, 1), (1, 4), (2, 8), (2, 2, 3), (32,), ()),
)
_SCALES = (f.F8E8M0FNU, f.F32, f.F16, f.BF16)
_TOWARD_ZERO = integer(3, I32)


def _extending(types: Sequence[Scalar]) -> Iterator[OpTypes]:
    for narrow in (t for t in types if t.width <= 8 and t is not f.F8E8M0FNU):
        for wide in (t for t in types if t.width > 8):
            yield from (OpTypes((narrow, scale), (wide,)) for scale in _SCALES if scale in types)


def _truncating(types: Sequence[Scalar]) -> Iterator[OpTypes]:
    return (OpTypes((wide, scale), (narrow,)) for (narrow, scale), (wide,) in _extending(types))


def _scale_constants(type_: Scalar) -> Sequence[int]:
    assert isinstance(type_, FloatType)
    return (*(code_of(scale, type_) for scale in (1, 2, 0.25, 2.0**16, 2.0**-20)), *specials(type_))


_SCALE = Domain(_scale_constants)
_FASTMATH = Option("fastmath", FASTMATH.values, 0.03)
_EXTF = OpRule("arith.scaling_extf", _extending, (_FASTMATH,), _SCALE)
_TRUNCF = OpRule("arith.scaling_truncf", _truncating, (Option("roundingmode", MODES, 0.1), _FASTMATH), _SCALE)


def _scales(d: Draft, shape: Shape | None) -> Value:
    """Scales before any broadcast: arguments, constants, or the exponents of wider floats."""
    wider = d.fixed("wider scale", (d.types[1], f.F32))
    kind = d.swarm("scale", ("e8m0", "e8m0", "e8m0", "wider", "exponent"))
    element = f.F8E8M0FNU if kind == "e8m0" else wider
    type_ = shaped(shape, element)
    scale = d.special(type_, _scale_constants(element)) if d.wants_constant() else d.variable(type_)
    if kind == "exponent":
        return d.value("arith.truncf", [scale], shaped(shape, f.F8E8M0FNU), roundingmode=_TOWARD_ZERO)
    return scale


def _spread(d: Draft, shape: Shape | None) -> Value:
    """One scale per element, for all, per row or column, or per block of a flat vector."""
    kind = d.swarm("spread", (*("element", "splat", "dims") * 2, "blocks"))
    if shape is None or kind == "element":
        return _scales(d, shape)
    size, spread = math.prod(shape), shape
    source: Shape | None = None
    if kind == "dims" and shape:
        source = tuple(d.pick((1, dim)) for dim in shape)[d.between(0, len(shape) - 1) :]
    elif kind == "blocks":
        block = d.pick([n for n in range(2, size) if size % n == 0] or [size])
        source, spread = (size // block, 1), (size // block, block)
    flat = kind == "blocks" and d.chance(0.5)
    scale = _scales(d, source[:1] if flat and source else source)
    element = element_of(scale.type)
    if flat:
        scale = d.value("vector.shape_cast", [scale], shaped(source, element))
    scale = d.value("vector.broadcast", [scale], VectorType(spread, element))
    return scale if spread == shape else d.value("vector.shape_cast", [scale], VectorType(shape, element))


def _scaled(d: Draft, specs: Sequence[OpRule]) -> None:
    """Each op in turn, on the last one's result and mostly with the same scales."""
    shape = d.fixed("shape", _SHAPES)
    narrow, wide = (shaped(shape, t) for t in d.types[:2])
    value, scale = d.latest(narrow if specs[0] is _EXTF else wide), None
    for spec in specs:
        scale = scale if scale and d.chance(0.7) else _spread(d, shape)
        value = spec.build(d, [value, scale], [wide if spec is _EXTF else narrow], spec.attributes(d)).results[0]


def _arithmetic(d: Draft) -> None:
    """Dequantize, and compute in the wide type."""
    _scaled(d, [_EXTF])
    d.pick(BASIC).on(d, d.pool[-1])


PROFILES = (
    Profile(
        "scaling",
        "MX scaling with E8M0 and wider scales: splat, per block and per element",
        ("arith.scaling_extf", "arith.scaling_truncf"),
        (
            among(*MX_ELEMENTS * 14, others=lambda fmt: fmt.width <= 8 and fmt.signed),
            among(*WORKING * 8, f.F64),
            among(*[f.F8E8M0FNU] * 40),
        ),
        (
            *(lambda d: _scaled(d, [_EXTF]), lambda d: _scaled(d, [_TRUNCF])) * 3,
            lambda d: _scaled(d, d.shuffled([_EXTF, _TRUNCF])),
            _arithmetic,
        ),
        singles=(_EXTF, _TRUNCF),
        longest=14,
        priority=3,
    ),
)
