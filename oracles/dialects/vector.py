"""The `vector` ops that move lanes or make masks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from mxfuzz.compiler.ir.attributes import DYNAMIC
from mxfuzz.compiler.ir.types import Type, shape_of
from mxfuzz.oracles.floats.reductions import rows
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    combine,
    inherit,
    merge,
    of_kind,
    repack,
    signed,
    spread,
    wrap,
)


def _rearranging(spec: Spec, how: Callable[..., Array]) -> Kernel:
    """The kernel of an op that only moves lanes.

    `how` does the op once, on arrays that number the lanes. Where it gives -1, the lane is poison.
    """
    shapes = [shape_of(type_) for type_ in spec.operands]
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    numbers = [part.reshape(shape) for part, shape in zip(np.split(np.arange(ends[-1]), ends), shapes, strict=False)]
    picks = np.reshape(how(*numbers), shape_of(spec.result))
    poison = picks[..., None] < 0

    def pick(arrays: list[Array]) -> Array:
        return np.concatenate([a.reshape(-1, a.shape[-1]) for a in arrays]).take(picks, axis=0)

    return lambda m, *operands: combine(pick, operands).mark(poison, POISON)


def _viewing(how: Callable[[Array], Array]) -> Kernel:
    return lambda m, x: x.move(how)


@meaning("vector.broadcast", "vector.splat")
def broadcast(spec: Spec) -> Kernel:
    shape = shape_of(spec.result)
    return _viewing(lambda a: np.broadcast_to(a, (*shape, a.shape[-1])))


@meaning("vector.shape_cast")
def shape_cast(spec: Spec) -> Kernel:
    shape = shape_of(spec.result)
    return _viewing(lambda a: a.reshape(*shape, a.shape[-1]))


@meaning("vector.transpose")
def transpose(spec: Spec) -> Kernel:
    order = spec.integers("permutation")
    return _viewing(lambda a: a.transpose(*order, len(order)))


@meaning("vector.bitcast")
def bitcast(spec: Spec) -> Kernel:
    old, new, shape = width_of(spec.operands[0]), width_of(spec.result), shape_of(spec.result)
    return lambda m, x: repack(x, old, new, shape)


_Window: TypeAlias = tuple[int | slice | EllipsisType | None, ...]


def _window(spec: Spec, sizes: Sequence[int]) -> _Window:
    """The lanes of a strided slice. Offsets before those that `sizes` covers pick one position."""
    if set(spec.integers("strides")) - {1}:
        raise Unsupported(f"strides other than 1 on {spec.name}")
    offsets = spec.integers("offsets")
    fixed = len(offsets) - len(sizes)
    return (*offsets[:fixed], *(slice(start, start + n) for start, n in zip(offsets[fixed:], sizes, strict=True)))


@meaning("vector.extract_strided_slice")
def extract_strided_slice(spec: Spec) -> Kernel:
    window = _window(spec, spec.integers("sizes"))
    return _viewing(lambda a: a[window])


def _inserting(spec: Spec, window: _Window) -> Kernel:
    def insert(part: Array, whole: Array) -> Array:
        whole[window] = part
        return whole

    return _rearranging(spec, insert)


@meaning("vector.insert_strided_slice")
def insert_strided_slice(spec: Spec) -> Kernel:
    return _inserting(spec, _window(spec, shape_of(spec.operands[0])))


@meaning("vector.shuffle")
def shuffle(spec: Spec) -> Kernel:
    mask = list(spec.integers("mask"))

    def pick(a: Array, b: Array) -> Array:
        rows = np.concatenate(np.atleast_1d(a, b))
        return np.concatenate([rows, np.full_like(rows[:1], -1)])[mask]

    return _rearranging(spec, pick)


@meaning("vector.interleave")
def interleave(spec: Spec) -> Kernel:
    return _rearranging(spec, lambda a, b: np.stack([a, b], axis=-1))


@meaning("vector.deinterleave")
def deinterleave(spec: Spec) -> Kernel:
    return lambda m, x: [x.move(lambda a: a[..., 0::2, :]), x.move(lambda a: a[..., 1::2, :])]


@meaning("vector.from_elements")
def from_elements(spec: Spec) -> Kernel:
    shape = shape_of(spec.result)
    return lambda m, *elements: combine(lambda arrays: np.concatenate(arrays).reshape(*shape, -1), elements)


@meaning("vector.to_elements")
def to_elements(spec: Spec) -> Kernel:
    return lambda m, x: rows(x.move(lambda a: a.reshape(-1, a.shape[-1])))


def _position(spec: Spec, given: Sequence[Type]) -> tuple[int, ...]:
    """The position of an insert or extract. Its operands, of types `given`, stand where the attribute has `DYNAMIC`."""
    return (DYNAMIC,) * len(given) if spec.name.endswith("element") else spec.integers("static_position")


def _is_static(position: Sequence[int], shape: Sequence[int]) -> bool:
    return all(0 <= index < size for index, size in zip(position, shape, strict=False))


def _place(position: Sequence[int], shape: Sequence[int], given: Sequence[Lanes]) -> Lanes:
    """The row-major number of a position, as int64. It is poison where an index is out of range."""
    remaining, number, outside = iter(given), np.zeros(1, np.int64), np.zeros(1, bool)
    for static, size in zip(position, shape, strict=False):
        # A negative index is a large unsigned one.
        index = wrap(next(remaining).bits if static == DYNAMIC else np.full(1, static), 64)
        number, outside = number * size + signed(index, 64), outside | (index >= size)
    return Lanes(number * ~outside, spread(*given)).mark(outside, POISON)


@meaning("vector.extract", "vector.extractelement")
def extract(spec: Spec) -> Kernel:
    position, whole, shape = _position(spec, spec.operands[1:]), shape_of(spec.operands[0]), shape_of(spec.result)
    if _is_static(position, whole):
        return _viewing(lambda a: a[position].reshape(*shape, a.shape[-1]))

    def run(m: Machine, x: Lanes, *given: Lanes) -> Lanes:
        place = _place(position, whole, given)
        picks = place.bits.reshape(*(1,) * (len(shape) + 1), -1)
        return inherit(
            x.move(lambda a: np.take_along_axis(a.reshape(-1, *shape, a.shape[-1]), picks, 0)[0]), place.marks
        )

    return run


@meaning("vector.insert", "vector.insertelement")
def insert(spec: Spec) -> Kernel:
    position, whole = _position(spec, spec.operands[2:]), shape_of(spec.result)
    if _is_static(position, whole):
        return _inserting(spec, (*position, ...))
    outer = whole[: len(position)]
    numbers = np.arange(math.prod(outer)).reshape(*outer, *(1,) * (len(whole) - len(outer) + 1))

    def run(m: Machine, part: Lanes, x: Lanes, *given: Lanes) -> Lanes:
        place = _place(position, whole, given)
        return inherit(merge(numbers == place.bits, part, x), place.marks)

    return run


@meaning("vector.step")
def step(spec: Spec) -> Kernel:
    value = Lanes(wrap(grid(shape_of(spec.result))[0], width_of(spec.result)))
    return lambda m: value


def _box(axes: Sequence[Array], bounds: Sequence[int | Array]) -> Lanes:
    inside = np.ones(1, bool)
    for axis, bound in zip(axes, bounds, strict=True):
        inside = inside & (axis < bound)
    return Lanes(inside.view(np.uint8))


def _mask_axes(spec: Spec) -> list[Array]:
    """The shape that a mask's bounds refer to. A 0-d mask has one bound."""
    return grid(shape_of(spec.result)) or [np.zeros(1, np.int64)]


@meaning("vector.constant_mask")
def constant_mask(spec: Spec) -> Kernel:
    value = _box(_mask_axes(spec), spec.integers("mask_dim_sizes"))
    return lambda m: value


@meaning("vector.create_mask")
def create_mask(spec: Spec) -> Kernel:
    axes = _mask_axes(spec)
    return lambda m, *bounds: inherit(_box(axes, [signed(bound.bits, 64) for bound in bounds]), spread(*bounds))


def enclosing_mask(m: Machine) -> Lanes | None:
    """The mask of the `vector.mask` around the running op."""
    found: Lanes | None = m.state.pop("vector.mask", None)
    return found


@meaning("vector.mask")
def masked(spec: Spec) -> Kernel:
    def run(m: Machine, mask: Lanes, passthru: Lanes | None = None) -> list[Runtime]:
        region = m.op.regions[0]
        inner = region[0].ops[:-1]
        m.state["vector.mask"] = mask
        results = m.run(region)
        if enclosing_mask(m) and inner:
            raise Unsupported(f"{inner[0].name} under vector.mask")
        if passthru is None:
            return results
        if mask.bits.shape[:-1] != passthru.bits.shape[:-1]:
            raise Unsupported("a vector.mask whose passthru has another shape than its mask")
        return [inherit(merge(mask.bits.view(bool), of_kind(Lanes, results[0]), passthru), spread(mask))]

    return run
