"""Lowers `arith` casts to `amdgpu` ops, and those to `rocdl` instructions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby, repeat
from operator import itemgetter
from typing import Literal

from mxfuzz.compiler.builtin.passes.emit import (
    Int,
    bitcast,
    bits_of,
    compare_floats,
    extract,
    format_of,
    freeze,
    from_lanes,
    int_attr,
    ints_attr,
    lanes_of,
    segments,
    select,
)
from mxfuzz.compiler.builtin.passes.rewrite import Declined, Replacement, Rewriter, remove_unused, rewrite
from mxfuzz.compiler.builtin.passes.scaling import SCALING_OPS, expand_scaling, scale_origin, scale_per_lane
from mxfuzz.compiler.builtin.passes.simplify import is_pure
from mxfuzz.compiler.builtin.passes.softfloat import Mode, convert, fits, mode_of
from mxfuzz.compiler.builtin.passes.targets import TARGETS, Target
from mxfuzz.compiler.ir.attributes import Attribute, Number, integer
from mxfuzz.compiler.ir.formats import F8E8M0FNU, F32
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, I16, I32, FloatType, IntType, TileType, Type, VectorType, shape_of

ScalePolicy = Literal["guarded", "approximate", "unguarded"]
_FIRST = integer(0, I32)


def _register(fmt: FloatType) -> VectorType:
    return VectorType((32 // fmt.width,), fmt)


def _in_pairs(b: Rewriter, op: Op, keys: Iterable[int], instruction: Callable[[int, list[Value]], Value]) -> Value:
    """Convert neighbouring lanes with equal keys two at a time. The instruction fills its lowest lanes."""
    results: list[Value] = []
    for key, run in groupby(zip(keys, lanes_of(b, op.operands[0]), strict=False), itemgetter(0)):
        lanes = [lane for _, lane in run]
        for start in range(0, len(lanes), 2):
            group = lanes[start : start + 2]
            packed = instruction(key, [group[0], group[-1]])
            results += [extract(b, packed, (lane,)) for lane in range(len(group))]
    return from_lanes(b, results, op.form.results[0])


def _exponent_carrier(b: Rewriter, scale: Value) -> Value:
    """An f32 whose exponent field is the scale's exponent, which is all that the instruction reads."""
    if format_of(scale) is not F8E8M0FNU:
        return convert(b, scale, F32, Mode.NEAREST_EVEN if fits(format_of(scale), F32) else Mode.TOWARD_ZERO)
    cut = b.source(scale, "arith.truncf")
    if cut and mode_of(cut) is Mode.TOWARD_ZERO and format_of(cut.operands[0]) is F32:
        return cut.operands[0]
    return (bits_of(b, scale).to(I32) << F32.mantissa_bits).as_type(F32)


def _scaled_instructions(b: Rewriter, op: Op) -> Value:
    # One instruction converts two lanes, which must share a scale.
    (origin, sharing), result = scale_origin(b, scale_per_lane(b, op)), format_of(op.results[0])
    scales = lanes_of(b, _exponent_carrier(b, origin))
    if op.name == "arith.scaling_extf":
        name, packed = "amdgpu.scaled_ext_packed", VectorType((2,), result)
    else:
        name, packed = "amdgpu.packed_scaled_trunc", _register(result)

    def instruction(scale: int, pair: list[Value]) -> Value:
        return b.value(name, [from_lanes(b, pair), scales[scale]], packed, index=_FIRST)

    return _in_pairs(b, op, sharing, instruction)


def _saturate(b: Rewriter, value: Value, fmt: FloatType) -> Value:
    """Clamp a finite f32 to the range of `fmt`."""
    largest = convert(b, b.constant(fmt.max_code, fmt), F32)
    magnitude = b.value("math.absf", [value])
    finite = compare_floats(b, "ole", magnitude, b.constant(F32.max_code, F32))
    too_large = compare_floats(b, "ogt", magnitude, largest)
    return select(finite & too_large, b.value("math.copysign", [largest, value]), value)


def convert_arith_to_amdgpu(
    module: Op,
    *,
    chipset: Target = TARGETS["gfx950"],
    scale_policy: ScalePolicy = "guarded",
    saturate_fp8_truncf: bool = False,
) -> None:
    """Use the chip's conversion instructions. A scaling op that may not use one becomes a multiply or a divide."""

    def scaling(b: Rewriter, op: Op) -> Replacement:
        value, scale = op.operands
        narrow, wide = sorted(map(format_of, (value, *op.results)), key=lambda fmt: fmt.width)
        exact = format_of(scale) is F8E8M0FNU
        available = narrow.name in chipset.scaled and wide.name in chipset.scaled_to
        usable = available and mode_of(op) is Mode.NEAREST_EVEN and not isinstance(value.type, TileType)
        if usable and (exact or scale_policy != "guarded"):
            return _scaled_instructions(b, op)
        if scale_policy != "guarded" and not exact:
            # Cut the scale to its exponent here too, so that ops agree whether or not they use an instruction.
            field = bits_of(b, _exponent_carrier(b, scale)) >> F32.mantissa_bits
            return b.like(op, [value, field.as_type(F8E8M0FNU)], op.form.results).results
        return expand_scaling(b, op)

    def cast(b: Rewriter, op: Op) -> Replacement:
        source, result = map(format_of, (*op.operands, *op.results))
        if not chipset.packs(source, result, mode_of(op)) or isinstance(op.form.results[0], TileType):
            return None

        def widen(_: int, group: list[Value]) -> Value:
            pair = b.value("amdgpu.ext_packed_fp8", [from_lanes(b, group)], _PAIR, index=_FIRST)
            return convert(b, pair, result)

        def narrow(_: int, group: list[Value]) -> Value:
            pair = [convert(b, lane, F32) for lane in group]
            pair = [_saturate(b, lane, result) for lane in pair] if saturate_fp8_truncf else pair
            attrs: dict[str, Attribute] = {"wordIndex": _FIRST, "operandSegmentSizes": segments(1, 1, 0)}
            return b.value("amdgpu.packed_trunc_2xfp8", pair, _register(result), **attrs)

        return _in_pairs(b, op, repeat(0), widen if op.name == "arith.extf" else narrow)

    rewrite(module, {**dict.fromkeys(SCALING_OPS, scaling), "arith.extf": cast, "arith.truncf": cast})
    remove_unused(module, is_pure)


_PAIR = VectorType((2,), F32)
_HALVES = VectorType((2,), I16)


def _word(b: Rewriter, values: Sequence[Value], type_: Type = I32) -> Value:
    """A 32-bit register that holds the one value given, if any, in its lowest bits."""
    word = Int(b, b.constant(0, I32))
    for value in values:
        width = format_of(value).width * (shape_of(value.type) or (1,))[0]
        word = Int(b, b.cast(freeze(b, value).value, IntType(width), "llvm.bitcast")).to(I32)
    return b.cast(word.value, type_, "llvm.bitcast")


def _from_word(b: Rewriter, word: Value, op: Op) -> Value:
    fmt = format_of(op.results[0])
    return bitcast(b, b.cast(word, VectorType((32 // fmt.width,), IntType(fmt.width)), "llvm.bitcast"), fmt)


def _pair(b: Rewriter, lanes: Sequence[Value]) -> list[Value]:
    frozen = [b.value("llvm.freeze", [lane]) for lane in lanes]
    return frozen if len(frozen) == 2 else [*frozen, b.constant(0, frozen[0].type)]


def convert_amdgpu_to_rocdl(module: Op, *, chipset: Target = TARGETS["gfx950"]) -> None:
    """Lower the packed and scaled conversions to the chip's instructions."""

    def spelling(names: Mapping[str, str], op: Op, value: Value) -> str:
        if format_of(value).name not in names:
            raise Declined(f"{chipset.name} has no instruction for {op.name} of {format_of(value)}")
        return names[format_of(value).name]

    def selector(op: Op, side: str, name: str) -> dict[str, Attribute]:
        pair = int_attr(op, "index")
        return {f"{side}SelIndex": integer(pair, I32)} if name == "fp4" else {f"{side}LoHiSel": Number(pair, I1)}

    def extend(b: Rewriter, op: Op) -> Value:
        name, word, at = spelling(chipset.packed, op, op.operands[0]), _word(b, op.operands), int_attr(op, "index")
        if op.form.results[0] is F32:
            return b.value(f"rocdl.cvt.f32.{name}", [word], F32, byteSel=integer(at, I32))
        return b.value(f"rocdl.cvt.pk.f32.{name}", [word], _PAIR, wordSel=Number(at, I1))

    def truncate(b: Rewriter, op: Op) -> Value:
        name, count = spelling(chipset.packed, op, op.results[0]), sum(ints_attr(op, "operandSegmentSizes")[:2])
        operands = [*_pair(b, op.operands[:count]), _word(b, op.operands[count:])]
        word = b.value(f"rocdl.cvt.pk.{name}.f32", operands, I32, wordSel=Number(int_attr(op, "wordIndex"), I1))
        return _from_word(b, word, op)

    def scaled_extend(b: Rewriter, op: Op) -> Value:
        (source, scale), (result,) = op.operands, op.results
        name = spelling(chipset.scaled, op, source)
        instruction = f"rocdl.cvt.scalef32.pk.{format_of(result)}.{name}"
        return b.value(instruction, [_word(b, [source]), scale], result.type, **selector(op, "src", name))

    def scaled_truncate(b: Rewriter, op: Op) -> Value:
        source, scale, *existing = op.operands
        name, pair = spelling(chipset.scaled, op, op.results[0]), _pair(b, lanes_of(b, source))
        old = _word(b, existing, I32 if name == "fp4" else _HALVES)
        operands = [old, *(pair if format_of(source) is F32 else [from_lanes(b, pair)]), scale]
        instruction = f"rocdl.cvt.scalef32.pk.{name}.{format_of(source)}"
        return _from_word(b, b.value(instruction, operands, old.type, **selector(op, "dst", name)), op)

    patterns = {
        "amdgpu.ext_packed_fp8": extend,
        "amdgpu.packed_trunc_2xfp8": truncate,
        "amdgpu.scaled_ext_packed": scaled_extend,
        "amdgpu.packed_scaled_trunc": scaled_truncate,
    }
    rewrite(module, patterns)
