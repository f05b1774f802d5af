"""Families of values for one type, as bit patterns."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from mxfuzz.compiler.ir.attributes import to_signed
from mxfuzz.compiler.ir.types import FloatType, IntType, Scalar
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine.values import Array, dtype, wrap

# How many values stand for a family that is too large to list.
_SAMPLE = 4096
_PAIRED_CONSTANTS = 5
# How many families `dyadic` and `activations` have.
DYADIC_FAMILIES, ACTIVATION_FAMILIES = 8, 3
# Where an index stops fitting 32 bits, signed or unsigned.
FAR = (1 << 31, 1 << 32, -1 << 31, -1 << 32, 3 << 32)


def random_bits(rng: np.random.Generator, width: int, count: int) -> Array:
    if width > 64:
        return wrap(np.array([int.from_bytes(rng.bytes(width // 8 + 1)) for _ in range(count)], object), width)
    word = dtype(width)
    return wrap(rng.bit_generator.random_raw(count * word.itemsize // 8 + 1).view(word)[:count], width)


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def _patterns(numbers: Iterable[int], type_: Scalar) -> Array:
    mask = (1 << type_.width) - 1
    return np.array([number & mask for number in numbers], dtype(type_.width))


def _nearest(values: Array | list[float], fmt: FloatType) -> Array:
    return encode(np.asarray(values, np.float64), fmt, saturate=True).bits


def _around(bits: Array, type_: Scalar) -> Array:
    return wrap(np.concatenate([bits, bits + 1, bits - 1]), type_.width)


def _either_sign(bits: Array, fmt: FloatType) -> Array:
    return np.concatenate([bits, bits ^ fmt.sign_mask])


def tiny(type_: Scalar) -> Array:
    """Values so small that even a long product of them is exact."""
    return _nearest([1, 1, 1, -1, 2, -2, 0.5], type_) if isinstance(type_, FloatType) else _patterns([1, 2, 3], type_)


def small(type_: Scalar) -> Array:
    """Small whole numbers, whose sums are exact in any order."""
    if not isinstance(type_, FloatType):
        return _patterns(range(1, min(1 << type_.width, 12) + 1), type_)
    limit = 1 << min(max(type_.mantissa_bits - 4, 1), 5)
    return _nearest(np.arange(-limit, limit + 1), type_)


def dyadic(type_: Scalar, precision: int, family: int) -> Array:
    """Values on which short computations do not round in a format of `precision` bits. Few are zero."""
    if not isinstance(type_, FloatType):
        return tiny(type_)
    # A product of two of the first leaves four bits for a sum. A product of four of the second leaves as many.
    wide, narrow = (np.arange(1, 1 + (1 << min(max((precision - 4) // n, 1), 6))) for n in (2, 4))
    signed = ([1], [1, 2], [0.5, 1, 2], narrow, narrow / 2, [0, *wide, *wide], wide / 4 if precision > 4 else wide)
    values = [*(np.concatenate([part, np.negative(part)]) + 0.0 for part in signed), np.array([1, 1, 4, 0.25])]
    return _nearest(values[family], type_)


def activations(type_: Scalar, family: int) -> Array:
    """Magnitudes from 0.01 to 10: spread over that range, the same without negatives, or normal."""
    if not isinstance(type_, FloatType):
        return small(type_) if family else moderate(type_)
    rng = _rng()
    spread, normal = 10 ** rng.uniform(-2, 1, _SAMPLE), np.abs(rng.standard_normal(_SAMPLE)).clip(0.01)
    signs = rng.choice([1, -1], _SAMPLE)
    return _nearest([spread * signs, spread, normal * signs][family], type_)


def past_32_bits(type_: Scalar) -> Array:
    """Values that a truncation to 32 bits turns into small ones, or into ones of the other sign."""
    return _patterns([base + offset for base in FAR for offset in (-2, -1, 0, 1, 2, 3, 5, 8, 17, 100)], type_)


@lru_cache(maxsize=256)
def distinct(type_: Scalar, count: int) -> Array:
    """`count` different ordinary values, or as many as the type has."""
    if not isinstance(type_, FloatType):
        return _patterns(range(1, min(count, 1 << type_.width) + 1), type_)
    if count <= 1 << type_.mantissa_bits and decode(_patterns([type_.max_code], type_), type_)[0] >= count:
        return _nearest(np.arange(1, count + 1), type_)
    codes = min(count, type_.max_code)
    first = min(type_.bias << type_.mantissa_bits, type_.max_code + 1 - codes)
    return _either_sign(_patterns(range(first, first + codes), type_), type_)[:count]


def moderate(type_: Scalar) -> Array:
    """Values far from overflow, with every low bit in use."""
    rng = _rng()
    if isinstance(type_, FloatType):
        return _nearest(rng.standard_normal(_SAMPLE) * 2.0 ** rng.integers(-3, 5, _SAMPLE), type_)
    limit = 1 << min(max(type_.width // 2 - 1, 1), 31)
    return wrap(
        rng.integers(-limit, limit + 1, _SAMPLE) >> rng.integers(0, limit.bit_length(), _SAMPLE) // 2, type_.width
    )


def corners(type_: Scalar) -> Array:
    """Eleven special values, such as zeros and limits. Every pair of them gets an input."""
    if not isinstance(type_, FloatType):
        top = 1 << (type_.width - 1)
        return _patterns([0, 1, -1, 2, -2, top, top - 1, top + 1, top >> 1, type_.width - 1, type_.width], type_)
    one, past = int(_nearest([1], type_)[0]), type_.inf_code or type_.max_code - 1
    signed = [code | sign for code in (0, one, type_.max_code, past) for sign in (0, type_.sign_mask)]
    return _patterns([*signed, 1, type_.nan_code or 2, past + 1 | type_.sign_mask], type_)


def _runs(rng: np.random.Generator, width: int) -> Array:
    """Bit patterns made of up to three runs, which set off long carries."""
    ones = _patterns([(1 << length) - 1 for length in range(width + 1)], IntType(width))
    first, second, third = (ones[rng.integers(0, width + 1, _SAMPLE)] for _ in range(3))
    mixed = [first, first ^ second, first ^ second ^ third, (first ^ first >> 1) | (second ^ second >> 1)]
    return np.stack(mixed)[rng.integers(0, len(mixed), _SAMPLE), np.arange(_SAMPLE)]


def edges(type_: Scalar) -> Array:
    """Sparse and dense bit patterns. For a float: in every binade, and most often at the ends and near 1."""
    rng = _rng()
    if not isinstance(type_, FloatType):
        runs = _runs(rng, type_.width)
        return np.concatenate([runs, wrap(~runs, type_.width)])
    top, precision = (1 << type_.exponent_bits) - 1, type_.mantissa_bits + 1
    near = type_.bias + rng.integers(-precision - 2, precision + 3, _SAMPLE)
    choices = [rng.integers(0, top + 1, _SAMPLE), near, near, rng.choice([0, 0, 0, 1, 2, top - 1, top], _SAMPLE)]
    exponents = wrap(np.choose(np.arange(_SAMPLE) % len(choices), choices).clip(0, top), type_.width)
    mantissas = wrap(_runs(rng, precision), type_.width) & ((1 << type_.mantissa_bits) - 1)
    return _either_sign(exponents << type_.mantissa_bits | mantissas, type_)


def _boundaries(fmt: FloatType) -> Array:
    """Ties of `fmt`, and a third as many of its values. The ends of its ranges come often."""
    ends = [0, 1, (1 << fmt.mantissa_bits) - 1, 1 << fmt.mantissa_bits, fmt.max_code - 1, fmt.max_code, fmt.max_code]
    if fmt.width <= 10:
        codes = np.arange(fmt.max_code + 1)
    else:
        codes = np.concatenate([edges(fmt)[: _SAMPLE // 4], random_bits(_rng(), fmt.width, _SAMPLE // 4)])
        codes = np.minimum(codes & fmt.magnitude_mask, fmt.max_code)
    bits = np.concatenate([wrap(codes, fmt.width), np.tile(_patterns(ends, fmt), len(codes) // 40 + 1)])
    values = decode(np.minimum(bits, fmt.max_code), fmt)
    exponents = np.where(values == 0, fmt.min_exponent, np.maximum(np.frexp(values)[1] - 1, fmt.min_exponent))
    halves = np.ldexp(0.5, exponents - fmt.mantissa_bits)
    with np.errstate(over="ignore"):
        return np.concatenate([values + halves, values[::3], values[-3:] + 2 * halves[-3:]])


def _nudged(bits: Array, type_: Scalar, reach: int) -> Array:
    """Each value twice, its neighbours, and one with a single low bit changed, which only a sticky bit sees."""
    bits = np.tile(bits, _SAMPLE // 8 // len(bits) + 1)
    steps = _patterns([sign << shift for shift in range(max(reach, 1)) for sign in (1, -1)], type_)
    return np.concatenate([bits, _around(bits, type_), wrap(bits + _rng().choice(steps, len(bits)), type_.width)])


def rounding(type_: Scalar, fmt: FloatType) -> Array:
    """Values at and around the points where rounding into `fmt` changes."""
    if isinstance(type_, FloatType):
        points = _boundaries(fmt)
        bits = _nearest(points, type_)
        reachable = bits[decode(bits, type_) == points]
        return _either_sign(_nudged(reachable if len(reachable) else bits, type_, type_.mantissa_bits), type_)
    rng, precision = _rng(), fmt.mantissa_bits + 1
    room = max(min(type_.width, (fmt.max_code >> fmt.mantissa_bits) - fmt.bias + 1) - precision, 1)
    significands = _runs(rng, precision)[: _SAMPLE // 4].tolist()
    shifts = rng.integers(0, room, len(significands)).tolist()
    ties = [(2 * (s | 1 << fmt.mantissa_bits) + 1) << shift for s, shift in zip(significands, shifts, strict=True)]
    bits = _nudged(_patterns(ties, type_), type_, room)
    return np.concatenate([bits, wrap(-bits, type_.width)])


def limits(type_: Scalar, width: int) -> Array:
    """Around the limits of `width`-bit integers, signed and unsigned."""
    points = [sign << shift for shift in (width - 1, width) for sign in (1, -1)]
    if isinstance(type_, FloatType):
        values = [float(max(min(p, 1 << 128), -1 << 128)) + d for p in (0, *points) for d in (-1, -0.5, 0, 0.5, 1)]
        return _around(_nearest(values, type_), type_)
    return _around(_patterns([0, width, *points], type_), type_)


def halves(fmt: FloatType) -> Array:
    """Around whole numbers and halves, up to where every value is whole."""
    powers = 2.0 ** np.arange(fmt.mantissa_bits + 3)
    values = np.concatenate([np.tile(np.arange(10) / 2, 3), *(powers + step for step in (-0.5, 0, 0.5, 1, 1.5))])
    return _either_sign(_nudged(_nearest(values, fmt), fmt, fmt.mantissa_bits), fmt)


def scales(fmt: FloatType) -> Array:
    """Mostly powers of two, and mostly near 1."""
    rng = _rng()
    exponents = rng.integers(-fmt.bias - 2, fmt.bias + 2, _SAMPLE).clip(-140, 140) >> rng.choice([0, 3, 5], _SAMPLE)
    factors = rng.choice([1.0] * 12 + [1.5, 1.25, 1.75, -1.0], _SAMPLE)
    return _nearest(np.ldexp(factors, exponents + rng.integers(-3, 4, _SAMPLE)), fmt)


def near_constants(type_: Scalar, constants: dict[Scalar, list[int]]) -> Array:
    """The constants and their neighbours. An integer may be a threshold on a float's bits, or on its exponent."""
    found = [_patterns([0], type_)]
    for kind, numbers in constants.items():
        if isinstance(kind, FloatType) and isinstance(type_, FloatType):
            bits = _patterns(numbers, kind)
            found.append(bits if kind is type_ else encode(decode(bits, kind), type_).bits)
        elif not isinstance(type_, FloatType):
            values = [to_signed(number, kind.width) for number in numbers]
            # `x + a < b` turns at `b - a`, and `x * a < b` at `b / a`.
            pairs = itertools.permutations(values[:_PAIRED_CONSTANTS], 2)
            values += [turn for a, b in pairs for turn in (b - a, b + a, b // (a or 1))]
            found.append(_patterns(values, type_))
        else:
            exponents = [number << type_.mantissa_bits for number in numbers if not number >> type_.exponent_bits]
            shift = max(type_.width - kind.width, 0), max(kind.width - type_.width, 0)
            found.append(_patterns([*exponents, *(number << shift[0] >> shift[1] for number in numbers)], type_))
    bits = np.array(list(dict.fromkeys(np.concatenate(found).tolist())), dtype(type_.width))
    negated = bits ^ type_.sign_mask if isinstance(type_, FloatType) else wrap(-bits, type_.width)
    return np.concatenate([_around(bits, type_), negated])
