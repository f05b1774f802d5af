"""A sample of inputs aimed at one program.

Inputs come in blocks. In the first blocks every argument draws from the same family of values, so that one extreme
lane does not make every input undefined. The later blocks recombine those. Arrays are (input, lane) until the end.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from mxfuzz.compiler.ir.facts import UNKNOWN, Role, operands_with, record_of
from mxfuzz.compiler.ir.ops import Op, Program, Value
from mxfuzz.compiler.ir.types import INDEX, FloatType, MemRefType, Scalar, TensorType, Type, element_of, shape_of
from mxfuzz.fuzz.inputs import pools
from mxfuzz.fuzz.inputs.enumeration import enumerate_inputs, input_bits, parameter
from mxfuzz.fuzz.inputs.hints import Axis, Hints, IntegerUse, read_hints
from mxfuzz.fuzz.inputs.sizes import Dimensions, Sizes
from mxfuzz.oracles.floats.codec import decode, encode
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import lane_kernel_of
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, choose, wrap

# Each block's share of 1,024 inputs: by default, with float arithmetic, and with that on arguments of up to 8 bits.
_SHARES = {
    "small": (48, 48, 48),
    "tiny": (16, 16, 16),
    # Nothing rounds on these, so fast-math flags and reductions allow only one result.
    "dyadic": (0, 192, 176),
    "activations": (0, 120, 72),
    "moderate": (56, 24, 16),
    "corners": (121, 121, 121),
    "aimed": (183, 128, 103),
    "constants": (72, 48, 40),
    "codes": (256, 135, 256),
    # Every lane, or every argument, from a block of its own.
    "mixed lanes": (64, 40, 40),
    "mixed arguments": (112, 72, 64),
    # One extreme lane among small ones.
    "outlier": (32, 24, 24),
    # Equal, nearly equal and opposite lanes and arguments.
    "related": (64, 56, 48),
}
_LARGE_POOL = 256
# What a position is held against where the program gives no size.
_ANY_SIZE = 8
# An argument of more lanes repeats its values with this period. It is prime, so rows and tiles still differ.
_MOST_LANES, _PERIOD = 4096, 257
# The few inputs that fit beside such an argument are picked from a sample of this size.
_FULL_SAMPLE = 1024
_GOLDEN_RATIO = 0.6180339887498949


@lru_cache(maxsize=64)
def _blocks(count: int, column: int) -> dict[str, slice]:
    totals = list(itertools.accumulate(shares[column] for shares in _SHARES.values()))
    stops = [-(-total * count // totals[-1]) for total in totals]
    return dict(zip(_SHARES, map(slice, [0, *stops], stops), strict=True))


def _shuffles(rng: np.random.Generator, values: Array, count: int) -> Array:
    return rng.permuted(np.tile(values, (count, 1)), axis=1)


@lru_cache(maxsize=1024)
def _deck(pool: Callable[..., Array], *arguments: Any) -> Array:
    """The pool in a random order. A small pool is there many times over, so that its order does not repeat."""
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
    def __init__(self, arguments: list[Value], hints: Hints, sizes: Sizes, seed: int, count: int) -> None:
        narrow = any(parameter(argument.type)[1].width in range(2, 9) for argument in arguments)
        self.hints, self.sizes, self.count = hints, sizes, count
        self.blocks = _blocks(count, hints.computes_with_floats * (1 + narrow))
        self.shapes = dict(zip(arguments, sizes.shapes, strict=True))
        # Beside a large argument few inputs run, so fewer are spent on indices that are out of bounds.
        self.strays = count // (32 if sizes.elements > _MOST_LANES else 8)
        self.random = random.Random(seed)
        self.rng = np.random.Generator(np.random.SFC64(self.random.getrandbits(64)))
        self.constants: dict[Scalar, Array] = {}
        # For the current argument, where each deck was left, by the deck's `id`.
        self.dealt: dict[int, int] = {}
        self.earlier: dict[Scalar, list[Array]] = {}

    def extents(self, bound: int | Axis) -> list[int]:
        """The size that a bound stands for. The axis of a view may be that of any argument."""
        if isinstance(bound, int):
            return [bound]
        if bound.memref in self.shapes:
            return [self.shapes[bound.memref][bound.number]]
        pairs = (zip(parameter(arg.type)[0], shape, strict=True) for arg, shape in self.shapes.items())
        return [size for pair in pairs for declared, size in pair if declared is None] or [_ANY_SIZE]

    def size(self, block: str) -> int:
        return int(self.blocks[block].stop - self.blocks[block].start)

    def below(self, limit: int, *shape: int) -> Array:
        return (self.rng.random(shape) * limit).astype(np.intp)

    def pick(self, values: Array, *shape: int) -> Array:
        return values.take(self.below(values.size, *shape))

    def deal(self, deck: Array, count: int, lanes: int) -> Array:
        """Take the next values of a deck, so that an argument gets each once before it gets any again."""
        start = self.dealt[id(deck)] if id(deck) in self.dealt else int(self.random.random() * len(deck))
        stop = start + count * lanes
        self.dealt[id(deck)] = stop % len(deck)
        cards = deck if stop <= len(deck) else np.concatenate([deck] * (stop // len(deck) + 1))
        return cards[start:stop].reshape(count, lanes)

    def aimed(self, element: Scalar, role: Role | None) -> list[Array]:
        """Decks for the conversions that a value of this type may meet."""
        if role is Role.SCALE and isinstance(element, FloatType):
            return [_deck(pools.scales, element)]
        decks = []
        is_float, whole = isinstance(element, FloatType), self.hints.rounds_to_whole
        for other in self.hints.elements:
            if isinstance(other, FloatType):
                if other is not element and (other.width <= element.width or not is_float):
                    decks += [_deck(pools.rounding, element, other)] * 2
            elif other.width > 1 and (whole if is_float else other.width < element.width):
                decks.append(_deck(pools.limits, element, other.width))
        if element is INDEX:
            decks.append(_deck(pools.past_32_bits, element))
        if is_float and whole:
            decks += [_deck(pools.halves, element)] * 2
        return decks if is_float and decks else [*decks, _deck(pools.edges, element)]

    def several(self, decks: list[Array], count: int, lanes: int) -> Array:
        stops = [count * i // len(decks) for i in range(len(decks) + 1)]
        parts = zip(decks, stops, stops[1:], strict=False)
        return np.concatenate([self.deal(deck, stop - start, lanes) for deck, start, stop in parts])

    def ordinary(self, element: Scalar, role: Role | None, lanes: int) -> list[Array]:
        """The dyadic and activation blocks. All arguments take the same family on the same inputs."""
        if not self.hints.computes_with_floats:
            return []
        formats = (t for t in self.hints.elements if isinstance(t, FloatType) and t.mantissa_bits)
        precision = min((fmt.mantissa_bits + 1 for fmt in formats), default=1)
        dyadic = [_deck(pools.dyadic, element, precision, family) for family in range(pools.DYADIC_FAMILIES)]
        usual = [_deck(pools.activations, element, family) for family in range(pools.ACTIVATION_FAMILIES)]
        if role is Role.SCALE:
            dyadic = usual = dyadic[-1:]
        return [self.several(dyadic, self.size("dyadic"), lanes), self.several(usual, self.size("activations"), lanes)]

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
        if isinstance(argument.type, MemRefType | TensorType):
            small[::2] = _shuffles(self.rng, np.resize(pools.distinct(element, lanes), lanes), len(small[::2]))
        plain = np.concatenate(
            [
                small[: self.size("small")],
                self.deal(_deck(pools.tiny, element), self.size("tiny"), lanes),
                *self.ordinary(element, self.hints.roles.get(argument), lanes),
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
        varied = np.delete(plain, self.blocks["dyadic"], axis=0) if self.size("dyadic") else plain
        return np.concatenate(
            [
                plain,
                self.pick(varied, self.size("mixed lanes"), lanes),
                varied[self.below(len(varied), self.size("mixed arguments"))],
                outliers,
                self.related(varied, element),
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

    def masks(self, lanes: int) -> Array:
        """Random, all true, all false, prefixes, and one lane apart."""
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
        given = self.hints.bounds[argument] or [max(self.hints.vector_lengths, default=_ANY_SIZE)]
        bounds = [size for bound in given for size in self.extents(bound)]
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
        steps = [0, *self.hints.vector_lengths]
        near = [max(bound - step + off, 0) for bound in bounds for step in steps for off in (-1, 0, 1)]
        edges = np.array([*near, *steps, -1, 2 * max(bounds)])
        # Arguments stray on the same inputs, and then one at a time.
        for rows in (slice(self.blocks["small"].stop, None, 11), self.below(self.count, self.strays)):
            strays = numbers[rows]
            strays[:, self.random.randrange(lanes)] = self.pick(edges, len(strays))
            numbers[rows] = strays
        return wrap(numbers, width)

    def counts(self, argument: Value, lanes: int, width: int) -> Array:
        """Trip counts and sizes up to the batch's size. A quarter of the inputs have all of them at that size."""
        largest = self.sizes.counts[argument]
        if self.hints.uses[argument] is IntegerUse.SHAPE:
            return wrap(np.full((self.count, lanes), largest), width)
        near = np.array([size for size in (*self.sizes.thresholds, largest - 1, -1) if size <= largest])
        shape = self.count, lanes
        choices = [np.full(shape, largest), self.below(largest + 1, *shape), self.below(min(largest, 4) + 1, *shape)]
        numbers = np.choose(self.below(len(choices), *shape), choices)
        numbers[0::4] = largest
        numbers[1::4] = np.resize(self.rng.permutation(near), numbers[1::4].shape)
        return wrap(np.minimum(numbers, (1 << width - 1) - 1), width)

    def move_far(self, bits: Array, in_loop: bool) -> None:
        """Add 2^31, 2^32 or the like on a few inputs: on some to every argument, and on others to this one alone."""
        # A target that cuts a loop's bounds to 32 bits must still end soon, or it cannot be judged.
        far = wrap(np.array([base for base in pools.FAR if not (in_loop and base % (1 << 32))]), 64)
        together = bits[self.blocks["small"].stop + 2 :: 37]
        together += np.resize(far, (len(together), 1))
        alone = self.below(self.count, self.strays // 4)
        bits[alone] += self.pick(far, len(alone), 1)

    def positions(self, argument: Value, position: int, element: Scalar, lanes: int) -> Array:
        """For an argument that is used as a position, a size or a trip count."""
        use = self.hints.uses[argument]
        if use is IntegerUse.CONDITION and self.sizes.free_conditions:
            return self.numbers(argument, position, element, lanes)
        bits = (self.counts if use.is_count else self.indices)(argument, lanes, element.width)
        # The evaluator drops a counted loop that is too long without running it, but not any other loop.
        if element.width == 64 and use not in (IntegerUse.CONDITION, IntegerUse.ALLOCATION, IntegerUse.SHAPE):
            self.move_far(bits, in_loop=use >= IntegerUse.START)
        # Only a plain integer, or one that is clamped before it is used, may be any number.
        if step := {IntegerUse.CLAMPED: 2, IntegerUse.INDEX: 0 if element is INDEX else 5}.get(use):
            bits[1::step] = self.numbers(argument, position, element, lanes)[1::step]
        return bits

    def argument(self, argument: Value, position: int, rows: Array | slice) -> Array:
        """The argument's values on the inputs `rows`."""
        shape, role, element = self.shapes[argument], self.hints.roles.get(argument), parameter(argument.type)[1]
        size, width = math.prod(shape), element.width
        lanes = size if size <= _MOST_LANES else _PERIOD
        if width == 1 or not lanes:
            bits = wrap(self.masks(lanes), width)
        elif argument in self.hints.uses and not isinstance(element, FloatType):
            bits = self.positions(argument, position, element, lanes)
        else:
            bits = self.numbers(argument, position, element, lanes)
            if role is Role.SHIFT:
                bits[np.arange(self.count) % 4 != 3] %= width
            elif role is Role.DIVISOR and lanes > 1 and not isinstance(element, FloatType):
                # One zero among the lanes would make the whole input undefined.
                bits[(bits == 0) & (np.arange(self.count)[:, None] % 16 != 15)] = 1
        bits = np.ascontiguousarray(bits[rows].T)
        if lanes < size:
            bits = np.tile(bits, (size // lanes + 1, 1))[:size]
        return bits.reshape(*shape, bits.shape[-1])


def _value_of(value: Value, hints: Hints, m: Machine, known: dict[Value, Lanes], depth: int = 8) -> Lanes:
    """Evaluate a short chain of pure ops. Raises `Unsupported`."""
    if value not in known:
        op = hints.definitions.get(value)
        record = record_of(op) if op else UNKNOWN
        if not op or len(op.results) > 1 or not depth or not (record.constant or record.elementwise or record.moves):
            raise Unsupported("a scale that is hard to predict")
        if not _is_plain(value.type):
            raise Unsupported("a scale of dynamic shape")
        operands = [_value_of(operand, hints, m, known, depth - 1) for operand in op.operands]
        m.op = op
        known[value] = lane_kernel_of(op.form)(m, *operands)
    return known[value]


def _is_plain(type_: Type) -> bool:
    """Whether a value of this type is just its lanes."""
    return type_.is_static if isinstance(type_, TensorType) else not isinstance(type_, MemRefType)


def _apply_scale(
    program: Program, hints: Hints, op: Op, argument: Value, inputs: dict[Value, Array], rows: Array
) -> None:
    """Multiply the aimed values by the scale that they will be divided by."""
    (operand,) = operands_with(Role.SCALE, op)
    fmt, scale_format = element_of(argument.type), element_of(operand.type)
    known = {v: Lanes(bits[..., rows]) for v, bits in inputs.items() if _is_plain(v.type)}
    if argument not in known or not isinstance(fmt, FloatType) or not isinstance(scale_format, FloatType):
        return
    bits = known[argument].bits
    try:
        scale = _value_of(operand, hints, Machine(program, Setup(latitude=False), bits.shape[-1]), known).bits
    except Unsupported:
        return
    if math.prod(shape_of(operand.type)) != math.prod(bits.shape[:-1]):
        scale = scale[(0,) * (scale.ndim - 1)]
    else:
        scale = scale.reshape(*bits.shape[:-1], -1)
    product = decode(bits, fmt) * decode(scale, scale_format)
    scaled, overflow = encode(product, fmt)
    inputs[argument][..., rows] = choose(overflow | (product != product), bits, scaled)


def _spread_rows(seed: int, count: int, aimed: slice) -> Array:
    """Pick a few inputs of a full sample, evenly, with extra weight on the aimed ones. The next seed picks others."""
    rows = np.concatenate([np.arange(_FULL_SAMPLE), np.tile(np.arange(_FULL_SAMPLE)[aimed], 3)])
    turns = seed % (1 << 20) * count + np.arange(count)
    return np.sort(rows[(turns * _GOLDEN_RATIO % 1 * len(rows)).astype(np.intp)])


def dimensions_of(program: Program, target: Program | None = None) -> Dimensions:
    """The dynamic sizes and trip counts of a program, from which to choose `sizes` for `make_inputs`."""
    return Dimensions(program, target, read_hints(program, target))


def make_inputs(
    program: Program, seed: int, count: int = 1024, target: Program | None = None, sizes: Sizes | None = None
) -> list[Array]:
    """`count` inputs, the simplest first. The constants of `target`, the compiled program, are hints too.

    Where the arguments have at most `count` combinations, each is there. Without `sizes`, the seed chooses them.
    Raises `Unsupported`.
    """
    bits = input_bits(program)
    if bits is not None and bits < count.bit_length():
        return [array.take(np.arange(count) % (1 << bits), -1) for array in enumerate_inputs(program, 0, 1 << bits)]
    hints = read_hints(program, target)
    sizes = sizes or Dimensions(program, target, hints).drawn(seed)
    few = count < _FULL_SAMPLE and any(math.prod(shape) > _MOST_LANES for shape in sizes.shapes)
    sampler = _Sampler(program.body.args, hints, sizes, seed, _FULL_SAMPLE if few else count)
    aimed = sampler.blocks["aimed"]
    rows = _spread_rows(seed, count, aimed) if few else slice(None)
    with np.errstate(all="ignore"):
        inputs = {argument: sampler.argument(argument, i, rows) for i, argument in enumerate(program.body.args)}
        for turn, (op, argument) in enumerate(hints.scaled):
            numbers = np.arange(sampler.count)[rows]
            chosen = np.flatnonzero((aimed.start <= numbers) & (numbers < aimed.stop))[turn :: len(hints.scaled)]
            if chosen.size:
                _apply_scale(program, hints, op, argument, inputs, chosen)
    return list(inputs.values())
