"""The matrix ops of `amdgpu`, on operands and scales that ordinary vector code builds."""

from functools import partial
from typing import NamedTuple

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import UNIT, Attribute, DialectAttr, IntArray, integer
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I8, I32, FloatType, IntType, Scalar, Type, VectorType, with_element
from mxfuzz.fuzz.generators.draft import Draft, Skip, int_list, scalar_of
from mxfuzz.fuzz.generators.profile import Profile, among
from mxfuzz.oracles.amd.layouts import B_PERMUTATIONS


class _Shapes(NamedTuple):
    """A and B may each have any of `inputs`. A shape is M, K and the number of blocks."""

    inputs: tuple[Scalar, ...]
    result: Scalar
    shapes: tuple[tuple[int, int, int], ...]


_FOUR_A_LANE = (32, 4, 2), (16, 4, 4), (4, 4, 16), (32, 8, 1), (16, 16, 1)
_EIGHT_A_LANE = (16, 32, 1), (32, 16, 1)
_OCP = f.F8E4M3FN, f.F8E5M2
_F8F6F4 = _Shapes((*_OCP, f.F6E2M3FN, f.F6E3M2FN, f.F4E2M1FN), f.F32, ((16, 128, 1), (32, 64, 1)))
_BOTH = (
    _Shapes((f.F16,), f.F32, _FOUR_A_LANE),
    _Shapes((f.BF16,), f.F32, _FOUR_A_LANE),
    _Shapes((f.F32,), f.F32, ((32, 1, 2), (16, 1, 4), (4, 1, 16), (32, 2, 1), (16, 4, 1))),
    _Shapes((f.F64,), f.F64, ((16, 4, 1), (4, 4, 4))),
    _Shapes((I8,), I32, (*_FOUR_A_LANE[:3], *_EIGHT_A_LANE)),
)
_GFX942 = (
    *_BOTH,
    _Shapes((f.F8E4M3FNUZ, f.F8E5M2FNUZ), f.F32, _EIGHT_A_LANE),
    _Shapes((f.F32,), f.F32, ((16, 8, 1), (32, 4, 1))),
)
_GFX950 = (
    *_BOTH,
    *(_Shapes(inputs, f.F32, _EIGHT_A_LANE) for inputs in ((f.F16,), (f.BF16,), _OCP)),
    _Shapes((I8,), I32, ((16, 64, 1), (32, 32, 1))),
    _F8F6F4,
)
_GFX1201 = (
    *(_Shapes((half,), result, ((16, 16, 1),)) for half in (f.F16, f.BF16) for result in (half, f.F32)),
    _Shapes(_OCP, f.F32, ((16, 16, 1),)),
    _Shapes((I8,), I32, ((16, 16, 1),)),
    _Shapes((IntType(4),), I32, ((16, 16, 1), (16, 32, 1))),
)


def _register(length: int, element: Scalar) -> Type:
    return element if length == 1 else VectorType((length,), element)


def _near_one(d: Draft, type_: Type) -> Value:
    """Floats that differ from 1 only in their sign and two more bits, so that sums of their products are exact."""
    fmt = scalar_of(type_)
    if not isinstance(fmt, FloatType):
        return d.variable(type_)
    if fmt.name not in d.features:
        raise Skip
    bits = with_element(type_, IntType(fmt.width))
    free = fmt.sign_mask | 3 << max(fmt.mantissa_bits - 1, 0)
    kept = d.value("arith.andi", [d.argument(bits), d.constant(free, bits)])
    near = d.value("arith.xori", [kept, d.constant(fmt.bias << fmt.mantissa_bits, bits)])
    return d.value("arith.bitcast", [near], type_)


def _operand(d: Draft, type_: Type) -> Value:
    if not isinstance(type_, VectorType) or d.chance(0.6):
        return _near_one(d, type_)
    if d.chance(0.5):
        rows = _near_one(d, VectorType((2, type_.size), type_.element))
        return d.value("vector.extract", [rows], type_, static_position=IntArray((d.between(0, 1),)))
    value = _near_one(d, type_)
    return d.value("vector.shuffle", [value, value], type_, mask=int_list(d, d.shuffled(range(type_.size))))


def _scale(d: Draft) -> tuple[Value, int]:
    """A scale operand and its index: a scalar, four scales, or one scale of a tile put into a vector."""
    four, kind = VectorType((4,), f.F8E8M0FNU), d.between(0, 3)
    if kind < 2:
        return (_near_one(d, four), d.between(0, 3)) if kind else (_near_one(d, f.F8E8M0FNU), 0)
    shape = d.swarm("scale tile", ((2,), (4,), (6,), (8,), (2, 2), (2, 4), (3, 3), (4, 1, 4)))
    tile = d.once(shape, lambda: _near_one(d, VectorType(shape, f.F8E8M0FNU)))
    position = IntArray(tuple(d.between(0, size - 1) for size in shape))
    scale, index = d.value("vector.extract", [tile], f.F8E8M0FNU, static_position=position), d.between(0, 3)
    others = d.constant(127, four) if kind == 2 else _near_one(d, four)
    inserted = d.value("vector.insert", [scale, others], four, static_position=IntArray((index,)))
    return inserted, index if d.chance(0.8) else d.between(0, 3)


def _operands(d: Draft, family: _Shapes, lanes: int) -> tuple[list[Value], dict[str, Attribute], int]:
    """A, B and C, the attributes of the shape, and the number of blocks."""
    size, k, blocks = d.pick(family.shapes)
    a, b = (_operand(d, _register(size * k * blocks // lanes, d.pick(family.inputs))) for _ in range(2))
    result = _register(size * size * blocks // lanes, family.result)
    c = d.recent(lambda type_: type_ is result) or (d.constant(0, result) if d.chance(0.3) else _near_one(d, result))
    return [a, b, c], {"m": integer(size, I32), "n": integer(size, I32), "k": integer(k, I32)}, blocks


def _mfma(families: tuple[_Shapes, ...], d: Draft) -> None:
    family = d.swarm("family", families)
    operands, attrs, blocks = _operands(d, family, 64)
    # The compiler prints the defaults. Without them, its output would count as changed under any pass.
    attrs |= {"blocks": integer(blocks, I32), "cbsz": integer(0, I32), "abid": integer(0, I32)}
    attrs["blgp"] = DialectAttr("amdgpu", "mfma_perm_b none")
    if family.result is f.F64:
        attrs |= {f"negate{name}": UNIT for name in "ABC" if d.chance(0.3)}
    elif blocks > 1:
        cbsz = d.between(0, blocks.bit_length() - 1)
        attrs |= {"cbsz": integer(cbsz, I32), "abid": integer(d.between(0, (1 << cbsz) - 1), I32)}
        attrs["blgp"] = DialectAttr("amdgpu", f"mfma_perm_b {d.pick(list(B_PERMUTATIONS))}")
    if operands[0].type is VectorType((2,), f.F32):
        attrs["reducePrecision"] = UNIT
    d.emit("amdgpu.mfma", operands, operands[2].type, **attrs)


def _scaled_mfma(d: Draft) -> None:
    operands, attrs, _ = _operands(d, _F8F6F4, 64)
    for name in "AB":
        scale, index = _scale(d)
        operands.append(scale)
        attrs[f"scalesIdx{name}"] = integer(index, I32)
    d.emit("amdgpu.scaled_mfma", operands, operands[2].type, **attrs)


def _wmma(d: Draft) -> None:
    family = d.swarm("family", _GFX1201)
    operands, attrs, _ = _operands(d, family, 32)
    attrs["subwordOffset"] = integer(0, I32)
    if family.result is I32:
        attrs |= {name: UNIT for name in ("unsignedA", "unsignedB", "clamp") if d.chance(0.4)}
    d.emit("amdgpu.wmma", operands, operands[2].type, **attrs)


# Builds without `scaled_mfma` lack some WMMA types of gfx12.
PROFILES = tuple(
    Profile(
        f"matrix-{chip}",
        f"The matrix ops of {chip}, with every modifier",
        (needed,),
        (among(f.F32),),
        rules,
        longest=14,
    )
    for chip, needed, rules in (
        ("gfx942", "amdgpu.mfma", (partial(_mfma, _GFX942),)),
        ("gfx950", "amdgpu.scaled_mfma", (partial(_mfma, _GFX950), _scaled_mfma, _scaled_mfma)),
        ("gfx1201", "amdgpu.scaled_mfma", (_wmma,)),
    )
)
