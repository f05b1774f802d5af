"""Makes the input of a counterexample easy to read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from mxfuzz.compiler.ir.literals import float_bits
from mxfuzz.compiler.ir.types import FloatType, Scalar, Type, element_of
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.execute import Inputs, count_of, subset
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.machine.values import Array, any_lane, signed

_ROUNDS = 40
# Lanes of one argument that a round tries to change.
_LANES = 24
# Over all the variants that run together, so that a large memref does not exhaust memory.
_LANES_A_BATCH = 1 << 22


def _lane_cost(bits: Array, element: Scalar) -> Array:
    if not isinstance(element, FloatType):
        return np.asarray(np.log2(1 + np.abs(signed(bits, element.width) * 1.0)) + (bits >> (element.width - 1)))
    values = decode(bits, element)
    digits = np.bitwise_count(bits & ((1 << element.mantissa_bits) - 1))
    lowest = np.log2(((bits | 1 << element.mantissa_bits) & -(bits | 1 << element.mantissa_bits)).astype(float))
    exponents = np.frexp(np.where(np.isfinite(values), values, 0))[1]
    size = np.abs(exponents - 2) + 0.5 * (element.mantissa_bits - lowest) + digits + 1
    return np.where(values == 0, 0, np.where(np.isfinite(values), size, 40 + digits)) + 0.5 * np.signbit(values)


def cost(inputs: Inputs, types: Sequence[Type]) -> Array:
    """Score how hard each input is to read. Fewer digits and a magnitude nearer 1 score lower."""
    total = np.zeros(count_of(inputs))
    for bits, element in zip(inputs, map(element_of, types), strict=True):
        assert isinstance(element, Scalar)
        total += _lane_cost(bits, element).reshape(-1, len(total)).sum(axis=0)
    return total


def most_telling(comparison: Comparison) -> Array:
    """Order the inputs by how well they would show the fault: simple ones first, without zeros or negatives."""
    types = [argument.type for argument in comparison.source.body.args]
    total = cost(comparison.inputs, types)
    outputs = [(output.value.bits, output.element) for output in comparison.expected.outputs]
    for bits, element in [*zip(comparison.inputs, map(element_of, types), strict=True), *outputs]:
        if isinstance(element, FloatType):
            values = decode(bits, element)
            total = total + 8 * any_lane(values == 0) + 4 * any_lane(values < 0)
    return np.argsort(total, kind="stable")


def _variants(lanes: Array, element: Scalar) -> Iterator[Array]:
    """Runs of lanes set to zero, and single lanes made simpler."""
    busy = np.flatnonzero(lanes)
    for parts in (1, 2, 4, 8):
        for part in np.array_split(busy, parts):
            yield np.where(np.isin(np.arange(len(lanes)), part), 0, lanes)
    small = [1, 2, 3]
    if isinstance(element, FloatType):
        one = float_bits(1.0, element)
        small = [one, float_bits(2.0, element), one | element.sign_mask]
    for lane in busy[:_LANES]:
        bits = int(lanes[lane])
        shorter = [bits >> n << n for n in range(1, element.width, max(1, element.width // 16))]
        for value in dict.fromkeys([0, *small, bits >> 1, bits >> element.width // 2, *shorter]):
            changed = lanes.copy()
            changed[lane] = value % (1 << element.width)
            yield changed


def _ordinary(inputs: Inputs, types: Sequence[Type]) -> Inputs | None:
    """Replace NaNs, infinities and zeros with small numbers. Return `None` if every lane is already finite.

    Among zeros only a NaN or an infinity shows a misplaced lane, and no change of one lane gets out of that.
    """
    plain, special = list(inputs), False
    for position, element in enumerate(map(element_of, types)):
        if isinstance(element, FloatType):
            bits = inputs[position]
            values = decode(bits, element)
            small = np.resize(np.array([float_bits(n, element) for n in (1.0, 2.0, 0.5)], bits.dtype), bits.shape)
            plain[position] = np.where(np.isfinite(values) & (values != 0), bits, small)
            special |= not np.isfinite(values).all()
    return plain if special else None


def simplify(inputs: Inputs, types: Sequence[Type], fails: Callable[[Inputs], Array]) -> Inputs:
    """Simplify a batch of one input. `fails` says which inputs of a batch still fail in the same way."""
    inputs = _descend(inputs, types, fails)
    plain = _ordinary(inputs, types)
    return _descend(plain, types, fails) if plain and fails(plain).all() else inputs


def _descend(inputs: Inputs, types: Sequence[Type], fails: Callable[[Inputs], Array]) -> Inputs:
    for _ in range(_ROUNDS):
        before = cost(inputs, types)[0]
        for position, element in enumerate(map(element_of, types)):
            assert isinstance(element, Scalar)
            shape = inputs[position].shape[:-1]
            lanes, most = inputs[position].ravel(), _LANES_A_BATCH // max(sum(bits.size for bits in inputs), 1)
            variants = np.stack([lanes, *islice(_variants(lanes, element), max(most, 3))], axis=-1)
            batch = [np.repeat(bits, variants.shape[-1], axis=-1) for bits in inputs]
            batch[position] = variants.reshape(*shape, variants.shape[-1])
            inputs = subset(batch, np.argmin(np.where(fails(batch), cost(batch, types), np.inf), keepdims=True))
        if cost(inputs, types)[0] >= before:
            break
    return inputs
