"""A sample of inputs aimed at one program.

Inputs come in blocks. In the first blocks every argument draws from the same family of values, so that one wild lane
does not make every input undefined. The later blocks recombine those. Arrays are (input, lane) until the end.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from mxfuzz.compiler.ir.ops import Op, Program, Value
from mxfuzz.compiler.ir.types import INDEX, FloatType, MemRefType, Scalar, element_of, shape_of
from mxfuzz.fuzz.inputs import pools
from mxfuzz.fuzz.inputs.enumeration import enumerate_inputs, input_bits, parameter
from mxfuzz.fuzz.inputs.hints import Hints, read_hints
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine.control import Machine, Setup
from mxfuzz.oracles.machine.registry import kernel_of
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, choose, wrap

# Each block's share of 1,024 inputs.
_SHARES = {
    "small": 48,
    "tiny": 16,
    "moderate": 56,
    "corners": 121,
    "aimed": 183,
    "constants": 72,
    "codes": 256,
    # Every lane, or every argument, from a block of its own.
    "mixed lanes": 64,
    "mixed arguments": 112,
    # One odd lane among tame ones.
    "outlier": 32,
    # Equal, nearly equal and opposite lanes and arguments.
    "related": 64,
}
_DYNAMIC_SIZES = range(4, 13)
_LARGE_POOL = 256


@lru_cache(maxsize=64)
def _blocks(count: int) -> dict[str, slice]:
    total = sum(_SHARES.values())
    stops = [-(-share * count // total) for share in itertools.accumulate(_SHARES.values())]
    return dict(zip(_SHARES, map(slice, [0, *stops], stops), strict=True))


def _shuffles(rng: np.random.Generator, values: Array, count: int) -> Array:
    return rng.permuted(np.tile(values, (count, 1)), axis=1)


@lru_cache(maxsize=1024)
def _deck(pool: Callable[..., Array], *arguments: Any) -> Array:
    """The pool in a random order. A small one is there many times over, lest its order repeat."""
    values = pool(*arguments)
    copies = 1 if len(values) >= _LARGE_POOL else _LARGE_POOL * 16 // len(values)
    return _shuffles(np.random.default_rng(0), values, copies).ravel()


@lru_cache(maxsize=256)
def _corner_pairs(element: Scalar, position: int, lanes: int, count: int) -> Array:
    """An orthogonal array: any two arguments, and any two neighbouring lanes, meet in every pair of corners."""
    values = pools.corners(element)
    numbers: Array = np.arange(count)[:, None] * 37
    high, low = numbers // len(values), numbers % len(values)
    lane = np.arange(lanes)
    pairs: Array = values[(low + (position + lane) * (high + lane // len(values))) % len(values)]
    return pairs


class _Sampler:
    def __init__(self, hints: Hints, seed: int, count: int) -> None:
        self.hints, self.count, self.blocks = hints, count, _blocks(count)
        self.random = random.Random(seed)
        self.rng = np.random.Generator(np.random.SFC64(self.random.getrandbits(64)))
        # By dimension, from the last. Arguments share them, as a copy between two of them needs.
        self.dynamic = self.random.sample(_DYNAMIC_SIZES, len(_DYNAMIC_SIZES))
        self.constants: dict[Scalar, Array] = {}
        # For the argument in hand, where each deck was left, by the deck's `id`.
        self.dealt: dict[int, int] = {}
        self.earlier: dict[Scalar, list[Array]] = {}

    def shape(self, shape: tuple[int | None, ...]) -> tuple[int, ...]:
        sizes = zip(reversed(shape), itertools.cycle(self.dynamic))
        return tuple(dynamic if size is None else size for size, dynamic in sizes)[::-1]

    def size(self, block: str) -> int:
        return int(self.blocks[block].stop - self.blocks[block].start)

    def below(self, limit: int, *shape: int) -> Array:
        return (self.rng.random(shape) * limit).astype(np.intp)

    def pick(self, values: Array, *shape: int) -> Array:
        return values.take(self.below(values.size, *shape))

    def deal(self, deck: Array, count: int, lanes: int) -> Array:
        """The next cards, so that an argument gets each once before it gets any again."""
        start = self.dealt[id(deck)] if id(deck) in self.dealt else int(self.random.random() * len(deck))
        stop = start + count * lanes
        self.dealt[id(deck)] = stop % len(deck)
        cards = deck if stop <= len(deck) else np.concatenate([deck] * (stop // len(deck) + 1))
        return cards[start:stop].reshape(count, lanes)

    def aimed(self, element: Scalar, role: str | None) -> list[Array]:
        """Decks for the conversions that a value of this type may meet."""
        if role == "scale" and isinstance(element, FloatType):
            return [_deck(pools.scales, element)]
        decks = []
        is_float, whole = isinstance(element, FloatType), self.hints.rounds_to_whole
        for other in self.hints.elements:
            if isinstance(other, FloatType):
                if other is not element and (other.width <= element.width or not is_float):
                    decks += [_deck(pools.rounding, element, other)] * 2
            elif other.width > 1 and (whole if is_float else other.width < element.width):
                decks.append(_deck(pools.limits, element, other.width))
        if is_float and whole:
            decks += [_deck(pools.halves, element)] * 2
        return decks if is_float and decks else [*decks, _deck(pools.edges, element)]

    def several(self, decks: list[Array], count: int, lanes: int) -> Array:
        stops = [count * i // len(decks) for i in range(len(decks) + 1)]
        parts = zip(decks, stops, stops[1:], strict=False)
        return np.concatenate([self.deal(deck, stop - start, lanes) for deck, start, stop in parts])

    def codes(self, element: Scalar, aimed: list[Array], lanes: int) -> Array:
        """Every code of a narrow type in every lane. For a wide one: random bits, edges and more aimed values."""
        count, width = self.size("codes"), element.width
        if width <= 8:
            order = self.rng.permutation(max(count, 1 << width))[:count, None].astype(np.uint8)
            odd, offset = pools.random_bits(self.rng, 8, 2 * lanes).reshape(2, lanes)
            return wrap(order * (odd | 1) + offset, width)
        uniform = pools.random_bits(self.rng, width, count // 4 * lanes).reshape(count // 4, lanes)
        edges = self.deal(_deck(pools.edges, element), count // 3, lanes)
        return np.concatenate([uniform, edges, self.several(aimed, count - len(uniform) - len(edges), lanes)])

    def numbers(self, argument: Value, position: int, element: Scalar, lanes: int) -> Array:
        if element not in self.constants:
            self.constants[element] = pools.near_constants(element, self.hints.constants)
        aimed = self.aimed(element, self.hints.roles.get(argument))
        copies = self.size("constants") * lanes // len(self.constants[element])
        constants = _shuffles(self.rng, self.constants[element], copies + 1).ravel()
        self.dealt = {id(constants): 0}
        if not copies:
            aimed.append(constants)
        small = self.deal(_deck(pools.small, element), self.size("small") + self.size("outlier"), lanes).copy()
        if isinstance(argument.type, MemRefType):
            small[::2] = _shuffles(self.rng, np.resize(pools.distinct(element, lanes), lanes), len(small[::2]))
        plain = np.concatenate(
            [
                small[: self.size("small")],
                self.deal(_deck(pools.tiny, element), self.size("tiny"), lanes),
                self.deal(_deck(pools.moderate, element), self.size("moderate"), lanes),
                _corner_pairs(element, position, lanes, self.size("corners")),
                self.several(aimed, self.size("aimed"), lanes),
                self.deal(constants, self.size("constants"), lanes),
                self.codes(element, aimed, lanes),
            ]
        )
        outliers = small[self.size("small") :]
        odd = self.pick(plain[self.blocks["corners"].start - 1 : self.blocks["aimed"].start + 32], len(outliers))
        outliers[np.arange(len(outliers)), self.below(lanes, len(outliers))] = odd
        return np.concatenate(
            [
                plain,
                self.pick(plain, self.size("mixed lanes"), lanes),
                plain[self.below(len(plain), self.size("mixed arguments"))],
                outliers,
                self.related(plain, element),
            ]
        )

    def related(self, plain: Array, element: Scalar) -> Array:
        count, lanes = self.size("related"), plain.shape[1]
        earlier = self.earlier.setdefault(element, [])
        if earlier:
            other = self.random.choice(earlier)
            rows = other[:, np.arange(lanes) % other.shape[1]]
        else:
            rows = plain[self.below(len(plain), count)]
            rows[::4] = rows[::4, :1]
        earlier.append(rows)
        if len(earlier) == 1:
            return rows
        # As they are, negated, a step away, or with one bit flipped.
        changed = rows.copy()
        changed[1::4] = rows[1::4] ^ element.sign_mask if isinstance(element, FloatType) else -rows[1::4]
        changed[2::4] += self.pick(wrap(np.array([1, -1]), element.width), *rows[2::4].shape)
        changed[3::4] ^= 1 << self.below(element.width, *rows[3::4].shape).astype(rows.dtype)
        return wrap(changed, element.width)

    def masks(self, shape: tuple[int, ...]) -> Array:
        """Random, all true, all false, prefixes, and one lane apart."""
        lanes = math.prod(shape)
        bits = pools.random_bits(self.rng, 1, self.count * lanes).reshape(self.count, lanes)
        if lanes > 1:
            rows = self.rng.permutation(self.count)[: self.count // 2]
            lane, cut = np.arange(lanes), self.below(lanes + 1, len(rows), 1)
            patterns = np.array(lane < cut)
            patterns[0::6], patterns[1::6] = True, False
            patterns[2::12], patterns[8::12] = lane == cut[2::12], lane != cut[8::12]
            bits[rows] = patterns
        return bits

    def indices(self, argument: Value, lanes: int, width: int) -> Array:
        """Mostly in bounds, and often low enough to leave room for a vector."""
        given = self.hints.bounds[argument] or [max(self.hints.sizes, default=8)]
        bounds = [size for bound in given for size in (self.dynamic[:2] if bound is None else [bound])]
        least = max(min(bounds), 1)
        numbers = self.below(least, self.count, lanes)
        if lanes > 1:
            # A scatter needs them to differ.
            places = np.arange(max(min(least, 4 * lanes), lanes))
            numbers[1::2] = _shuffles(self.rng, places, self.count // 2)[:, :lanes]
        else:
            numbers[::2] = np.minimum(numbers[::2], self.below(least, *numbers[::2].shape))
            numbers[1::8] &= -self.random.choice([2, 4, 8])
            for block, limit in (("small", 2), ("tiny", 1), ("outlier", 3)):
                numbers[self.blocks[block]] %= limit
        steps = [0, *self.hints.sizes]
        near = [max(bound - step + off, 0) for bound in bounds for step in steps for off in (-1, 0, 1)]
        edges = np.array([*near, *steps, -1, 2 * max(bounds)])
        # Arguments stray on the same inputs, and then one at a time.
        for rows in (slice(self.blocks["small"].stop, None, 11), self.below(self.count, self.count // 8)):
            strays = numbers[rows]
            strays[:, self.random.randrange(lanes)] = self.pick(edges, len(strays))
            numbers[rows] = strays
        return wrap(numbers, width)

    def argument(self, argument: Value, position: int) -> Array:
        declared, element = parameter(argument.type)
        shape, role, width = self.shape(declared), self.hints.roles.get(argument), element.width
        lanes = math.prod(shape)
        if width == 1 or not lanes:
            bits = wrap(self.masks(shape), width)
        elif argument in self.hints.bounds and not isinstance(element, FloatType):
            bits = self.indices(argument, lanes, width)
            # Only a plain integer, or one that is clamped before it is used, may be any number.
            if step := {"clamped": 2, "index": 0 if element is INDEX else 5}.get(role or ""):
                bits[1::step] = self.numbers(argument, position, element, lanes)[1::step]
        else:
            bits = self.numbers(argument, position, element, lanes)
            if role == "shift":
                bits[np.arange(self.count) % 4 != 3] %= width
            elif role == "divisor" and lanes > 1 and not isinstance(element, FloatType):
                # One zero among the lanes would make the whole input undefined.
                bits[(bits == 0) & (np.arange(self.count)[:, None] % 16 != 15)] = 1
        return np.ascontiguousarray(bits.T).reshape(*shape, self.count)


def _value_of(value: Value, hints: Hints, m: Machine, known: dict[Value, Lanes], depth: int = 8) -> Lanes:
    """Evaluate a short chain of pure ops. Raises `Unsupported`."""
    if value not in known:
        op = hints.definitions.get(value)
        if op is None or op.regions or len(op.results) > 1 or not depth or not op.name.startswith(("arith", "vector")):
            raise Unsupported("a scale that is hard to predict")
        operands = [_value_of(operand, hints, m, known, depth - 1) for operand in op.operands]
        m.op = op
        known[value] = kernel_of(op.form)(m, *operands)
    return known[value]


def _apply_scale(
    program: Program, hints: Hints, op: Op, argument: Value, inputs: dict[Value, Array], rows: slice
) -> None:
    """Multiply the aimed values by the scale that they will be divided by."""
    fmt, scale_format = element_of(argument.type), element_of(op.operands[1].type)
    known = {v: Lanes(bits[..., rows]) for v, bits in inputs.items() if not isinstance(v.type, MemRefType)}
    if argument not in known or not isinstance(fmt, FloatType) or not isinstance(scale_format, FloatType):
        return
    bits = known[argument].bits
    try:
        scale = _value_of(op.operands[1], hints, Machine(program, Setup(latitude=False), bits.shape[-1]), known).bits
    except Unsupported:
        return
    if math.prod(shape_of(op.operands[1].type)) != math.prod(bits.shape[:-1]):
        scale = scale[(0,) * (scale.ndim - 1)]
    else:
        scale = scale.reshape(*bits.shape[:-1], -1)
    product = decode(bits, fmt) * decode(scale, scale_format)
    scaled, overflow = encode(product, fmt)
    bits[...] = choose(overflow | (product != product), bits, scaled)


def make_inputs(program: Program, seed: int, count: int = 1024, target: Program | None = None) -> list[Array]:
    """`count` inputs, the tamest first. The constants of `target`, the compiled program, are hints too.

    Where the arguments have at most `count` combinations, each is there. Raises `Unsupported`.
    """
    bits = input_bits(program)
    if bits is not None and bits < count.bit_length():
        return [array.take(np.arange(count) % (1 << bits), -1) for array in enumerate_inputs(program, 0, 1 << bits)]
    hints = read_hints(program, target)
    sampler = _Sampler(hints, seed, count)
    with np.errstate(all="ignore"):
        inputs = {argument: sampler.argument(argument, i) for i, argument in enumerate(program.body.args)}
        aimed = sampler.blocks["aimed"]
        for turn, (op, argument) in enumerate(hints.scaled):
            _apply_scale(program, hints, op, argument, inputs, slice(aimed.start + turn, aimed.stop, len(hints.scaled)))
    return list(inputs.values())
