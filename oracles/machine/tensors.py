"""Tensors at run time. One of static shape is plain `Lanes`, and any other is a `DynamicTensor`.

Dynamic sizes may differ between inputs. `for_each_shape` hides that, so an op need only handle one shape at a time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.types import Scalar, TensorType, Type, shape_of
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    DynamicTensor,
    Lanes,
    Runtime,
    Unsupported,
    combine,
    full,
    junk,
    merge,
    of_kind,
    resized,
    signed,
)

Shape: TypeAlias = tuple[int, ...]
# Of one tensor, over all inputs.
_MOST_LANES = 1 << 25


class Undefined(Exception):
    """Inside `for_each_shape`: the op is undefined on every input of this shape. The message says why."""


class _TooLarge(Exception):
    pass


def tensor_type(type_: Type) -> TensorType:
    if not isinstance(type_, TensorType) or not isinstance(type_.element, Scalar):
        raise Unsupported(f"the type {type_}")
    return type_


def shape(value: Lanes) -> Shape:
    return value.bits.shape[:-1]


def elements_of(tensor: Runtime) -> Lanes:
    """Those of a dynamic tensor may reach past its sizes."""
    return tensor.elements if isinstance(tensor, DynamicTensor) else of_kind(Lanes, tensor)


def sizes_of(tensor: Runtime) -> list[Array]:
    """As int64, with a batch axis."""
    if isinstance(tensor, DynamicTensor):
        return [signed(size.bits, 64) for size in tensor.sizes]
    return [np.array([size]) for size in shape(of_kind(Lanes, tensor))]


def with_elements(tensor: Runtime, elements: Lanes) -> Runtime:
    return tensor._replace(elements=elements) if isinstance(tensor, DynamicTensor) else elements


def as_type(elements: Lanes, type_: Type) -> Runtime:
    """The run-time value of a tensor with these elements. Raises `Undefined` if the type states other sizes."""
    if not isinstance(type_, TensorType):
        return elements
    sizes = shape(elements)
    if len(sizes) != len(type_.shape) or any(n not in (None, size) for n, size in zip(type_.shape, sizes, strict=True)):
        raise Undefined("a tensor that contradicts its type")
    return elements if type_.is_static else DynamicTensor(elements, tuple(full(size, 64) for size in sizes))


def expanded(value: Lanes, sizes: Sequence[int]) -> Lanes:
    """Broadcast to a shape, without a copy."""
    sizes = tuple(sizes)
    return value.move(lambda a: a if a.shape[:-1] == sizes else np.broadcast_to(a, (*sizes, a.shape[-1])))


def reshaped(value: Lanes, sizes: Sequence[int]) -> Lanes:
    return value.move(lambda a: a.reshape(*sizes, a.shape[-1]))


def undefined_elements(type_: Type, sizes: Sequence[int]) -> Lanes:
    """The contents of `tensor.empty`. They may be read and overwritten, and otherwise behave as poison."""
    return expanded(junk(width_of(type_)).mark(np.ones(1, bool), POISON), sizes)


def require_size(m: Machine, sizes: Sequence[int]) -> None:
    """Inside `for_each_shape`, before a tensor is made from sizes that operands give."""
    if min(sizes, default=0) < 0:
        raise Undefined("a negative size")
    if max(sizes, default=0) >> 63:
        raise Undefined("a size that overflows an index")
    count = math.prod(size or 1 for size in sizes)
    if count > LIMITS.memref_elements or count * m.batch > _MOST_LANES:
        raise _TooLarge


def _groups(m: Machine, sizes: Sequence[Array]) -> Iterator[tuple[Array, list[int]]]:
    """The running inputs, grouped by their sizes."""
    left = m.running()
    while left.any():
        first = int(left.argmax())
        group, values = left, [int(size[first if size.size > 1 else 0]) for size in sizes]
        for size, value in zip(sizes, values, strict=True):
            group = group & (size == value) if size.size > 1 else group
        yield group, values
        left = left & ~group


def for_each_shape(
    m: Machine,
    operands: Sequence[Runtime],
    sizes: Sequence[Array],
    results: Sequence[Type],
    compute: Callable[[list[Runtime], list[int]], list[Lanes]],
) -> list[Runtime]:
    """Run `compute` once for each group of inputs that agree on the shapes of the tensor `operands` and on `sizes`.

    It gets every tensor as `Lanes` of the exact shape, and `sizes` as numbers. It returns the elements of the results.
    """
    dynamic = [size for value in operands if isinstance(value, DynamicTensor) for size in sizes_of(value)]
    found: tuple[Runtime, ...] | None = None
    for group, values in _groups(m, [*sizes, *dynamic]):
        own = iter(values[len(sizes) :])
        exact = [
            resized(value.elements, [next(own) for _ in value.sizes]) if isinstance(value, DynamicTensor) else value
            for value in operands
        ]
        with m.only(group):
            try:
                made = tuple(map(as_type, compute(exact, values[: len(sizes)]), results))
            except Undefined as error:
                m.undefined_if(group, str(error))
                continue
            except _TooLarge:
                if not m.latitude:
                    raise Unsupported(f"a tensor past the limit of {LIMITS.memref_elements} elements") from None
                m.undefined_if(group, f"a tensor past the limit of {LIMITS.memref_elements} elements")
                continue
        m.tensor_work += sum(math.prod(shape(elements_of(value))) for value in made)
        found = made if found is None else merge(group, made, found)
    if found is None:
        # No input is left, but later ops still need operands.
        return [as_type(undefined_elements(type_, shape_of(type_)), type_) for type_ in results]
    return list(found)


def inside(indices: Sequence[Array], sizes: Sequence[Array | int]) -> Array:
    """The lanes whose indices are all in bounds."""
    found = np.ones(1, bool)
    for index, size in zip(indices, sizes, strict=True):
        found = found & (index >= 0) & (index < size)
    return found


def take(elements: Lanes, indices: Sequence[Array]) -> Lanes:
    """The elements at int64 indices, which broadcast together and have a batch axis. Others are arbitrary."""
    if 0 in shape(elements):
        lanes = np.broadcast_shapes(*(index.shape[:-1] for index in indices))
        return Lanes(np.zeros((*lanes, 1), elements.bits.dtype))
    places = [np.minimum(np.maximum(i, 0), size - 1) for i, size in zip(indices, shape(elements), strict=True)]
    if all(place.shape[-1] == 1 for place in places):
        same = tuple(place[..., 0] for place in places)
        return elements.move(lambda a: a[same])
    return elements.move(lambda a: a[(*places, np.arange(a.shape[-1]))])


def put(elements: Lanes, indices: Sequence[Array], value: Lanes, mask: Array) -> Lanes:
    """The reverse of `take`, on a copy, for the lanes `mask`. Those must be in bounds."""
    lanes = np.broadcast_shapes(shape(value), *(a.shape[:-1] for a in (*indices, mask)))
    batch = max(a.shape[-1] for a in (*indices, mask))
    chosen = np.broadcast_to(mask, (*lanes, batch))
    places = tuple(np.broadcast_to(index, chosen.shape)[chosen] for index in indices)
    entries = np.nonzero(chosen)[-1] if batch > 1 else slice(None)

    def update(arrays: list[Array]) -> Array:
        old, new = arrays
        width = max(batch, old.shape[-1])
        # The extra axis lets a tensor of rank 0 be indexed like any other.
        updated = np.broadcast_to(old, (1, *old.shape[:-1], width)).copy()
        new = np.broadcast_to(new, (*lanes, width))[chosen if batch > 1 else chosen[..., 0]]
        updated[(np.zeros(len(new), np.intp), *places, entries)] = new
        return np.asarray(updated[0])

    return combine(update, [elements, value])


def _in_bounds(m: Machine, tensor: Runtime, indices: Sequence[Array], mask: Array | None) -> Array:
    within = inside(indices, sizes_of(tensor))
    m.undefined_if(~within if mask is None else ~within & mask, "an index out of bounds")
    return within if mask is None else within & mask


def read(m: Machine, tensor: Runtime, indices: Sequence[Array], mask: Array | None = None) -> Lanes:
    """The elements at `indices`. An active lane that is out of bounds is undefined behaviour."""
    _in_bounds(m, tensor, indices, mask)
    return take(elements_of(tensor), indices)


def write(m: Machine, tensor: Runtime, indices: Sequence[Array], value: Lanes, mask: Array | None = None) -> Runtime:
    """A copy of the tensor with `value` at `indices`, under the same rule."""
    elements = elements_of(tensor)
    active = _in_bounds(m, tensor, indices, mask)
    if isinstance(tensor, DynamicTensor):
        active = active & inside(indices, shape(elements))
    return with_elements(tensor, put(elements, indices, value, active))
