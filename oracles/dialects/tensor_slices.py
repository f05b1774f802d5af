"""The `tensor` ops that take or replace part of a tensor: slices, pads, gathers and scatters."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import DYNAMIC
from mxfuzz.compiler.ir.types import TensorType
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.dialects.tensor import one_tensor
from mxfuzz.oracles.dialects.tensor_bodies import body_of
from mxfuzz.oracles.machine import tensors
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.tensors import (
    Undefined,
    expanded,
    for_each_shape,
    inside,
    put,
    require_size,
    reshaped,
    shape,
    sizes_of,
    take,
    tensor_type,
)
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Runtime, Unsupported, all_lanes, of_kind, signed


class Slice:
    """The offsets, sizes and strides of an op, and the type of the part that they select."""

    def __init__(self, spec: Spec, part: TensorType) -> None:
        self._static = [spec.integers(f"static_{name}") for name in ("offsets", "sizes", "strides")]
        self._operands = spec.segments()[-3:]
        # Which of several unit dimensions the part lacks changes no element.
        self._kept: list[int] = []
        for dim, size in enumerate(self._static[1]):
            following = part.shape[len(self._kept) :]
            spare = len(self._static[1]) - dim > len(following)
            if size != 1 or not spare or following[:1] == (1,):
                self._kept.append(dim)
        if len(self._kept) != len(part.shape):
            raise Unsupported(f"a slice of these sizes as {part}")

    def resolve(self, m: Machine, whole: Runtime, operands: Sequence[Runtime]) -> list[list[Array]]:
        """The offsets, sizes and strides, given all of the op's operands. A source's must lie within `whole`."""
        lists = [
            filled(m, static, all_lanes(operands[given]))
            for static, given in zip(self._static, self._operands, strict=True)
        ]
        for start, size, step, bound in zip(*lists, sizes_of(whole), strict=True) if m.latitude else ():
            # In floats, which do not wrap.
            last = start + (size - 1.0) * step
            beyond = (start < 0) | (start > bound) | (size > 0) & ((start == bound) | (last < 0) | (last >= bound))
            m.undefined_if(beyond | (step == 0), "a slice out of bounds")
        return lists

    def part_shape(self, sizes: Sequence[int]) -> tuple[int, ...]:
        return tuple(sizes[dim] for dim in self._kept)


def slice_indices(offsets: Sequence[Array], sizes: Sequence[int], strides: Sequence[Array]) -> list[Array]:
    """For each dimension, the index of every element of a slice in the whole tensor."""
    return [offset + step * stride for offset, step, stride in zip(offsets, grid(sizes), strides, strict=True)]


@meaning("tensor.extract_slice")
def extract_slice(spec: Spec) -> Kernel:
    region = Slice(spec, tensor_type(spec.result))

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        offsets, sizes, strides = region.resolve(m, operands[0], operands)

        def compute(given: list[Lanes], known: list[int]) -> Lanes:
            require_size(m, known)
            indices = slice_indices(offsets, known, strides)
            # Once bufferized, a target's slice is wrong only if it uses an element that is out of bounds.
            part = take(given[0], indices).mark(~inside(indices, shape(given[0])), POISON)
            return reshaped(part, region.part_shape(known))

        return one_tensor(m, spec, operands[:1], sizes, compute)

    return run


@meaning("tensor.insert_slice")
def insert_slice(spec: Spec) -> Kernel:
    """Returns a list of the updated destination. `tensor.parallel_insert_slice` has the same operands."""
    region, type_ = Slice(spec, tensor_type(spec.operands[0])), tensor_type(spec.operands[1])

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        offsets, sizes, strides = region.resolve(m, operands[1], operands)

        def compute(given: list[Runtime], known: list[int]) -> list[Lanes]:
            part, whole = all_lanes(given)
            if shape(part) != region.part_shape(known):
                raise Undefined("a slice of another size than the tensor that is inserted")
            indices = slice_indices(offsets, known, strides)
            return [of_kind(Lanes, tensors.write(m, whole, indices, reshaped(part, known)))]

        return for_each_shape(m, operands[:2], sizes, [type_], compute)

    return run


@meaning("tensor.pad")
def pad(spec: Spec) -> Kernel:
    rank = len(tensor_type(spec.result).shape)
    static = (*spec.integers("static_low"), *spec.integers("static_high"))
    spec.ignore("nofold", "operandSegmentSizes")

    def run(m: Machine, tensor: Runtime, *amounts: Lanes) -> list[Runtime]:
        body = body_of(m, m.op)

        def compute(given: list[Lanes], known: list[int]) -> Lanes:
            if min(known, default=0) < 0:
                raise Undefined("a negative amount of padding")
            old, low, high = shape(given[0]), known[:rank], known[rank:]
            sizes = [before + size + after for before, size, after in zip(low, old, high, strict=True)]
            require_size(m, sizes)
            indices = [index - before for index, before in zip(grid(sizes), low, strict=True)]
            moved = take(given[0], indices)
            added = [index[:, None] for index in np.nonzero(np.atleast_1d(~inside(indices, old)[..., 0]))]
            if not (count := len(added[0])):
                return moved
            return put(moved, added, body.at_indices(m, added, count), np.ones(1, bool))

        return one_tensor(m, spec, [tensor], filled(m, static, amounts), compute)

    if static.count(DYNAMIC) != len(spec.operands) - 1:
        raise Unsupported("a tensor.pad whose amounts do not match its operands")
    return run


def _scattered(m: Machine, whole: Lanes, coordinates: Lanes, dims: Sequence[int], width: int) -> list[Array]:
    """For a gather or scatter: the indices of its lanes, which have the coordinates' outer axes and then all others."""
    given = signed(m.known(coordinates, "an index"), width).astype(np.int64)
    indices = grid([1 if dim in dims else size for dim, size in enumerate(shape(whole))])
    for position, dim in enumerate(dims):
        indices[dim] = given[..., position, :].reshape(*given.shape[:-2], *(1,) * len(indices), given.shape[-1])
    return indices


def _lanes_of(indices: Sequence[Array]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(index.shape[:-1] for index in indices))


@meaning("tensor.gather")
def gather(spec: Spec) -> Kernel:
    dims, width = spec.integers("gather_dims"), width_of(spec.operands[1])
    rank, unique = len(tensor_type(spec.result).shape), spec.has("unique")

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        def compute(given: list[Lanes], _: list[int]) -> Lanes:
            indices = _scattered(m, given[0], given[1], dims, width)
            if unique:
                _require_unique(m, indices, dims, shape(given[0]))
            lanes, outer = _lanes_of(indices), len(shape(given[1])) - 1
            kept = [size for axis, size in enumerate(lanes) if len(lanes) == rank or axis - outer not in dims]
            return reshaped(expanded(tensors.read(m, given[0], indices), lanes), kept)

        return one_tensor(m, spec, operands, (), compute)

    return run


def _require_unique(m: Machine, indices: Sequence[Array], dims: Sequence[int], sizes: Sequence[int]) -> None:
    places = np.zeros(1, np.int64)
    for dim in dims:
        places = places * sizes[dim] + indices[dim]
    ordered = np.sort(places.reshape(-1, places.shape[-1]), axis=0)
    m.undefined_if(ordered[1:] == ordered[:-1], "coordinates that repeat though they are declared unique")


@meaning("tensor.scatter")
def scatter(spec: Spec) -> Kernel:
    dims, width = spec.integers("scatter_dims"), width_of(spec.operands[2])
    tensor_type(spec.result)
    spec.ignore("unique")

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        def compute(given: list[Lanes], _: list[int]) -> Lanes:
            parts, whole, coordinates = given
            indices = _scattered(m, whole, coordinates, dims, width)
            _require_unique(m, indices, dims, shape(whole))
            if math.prod(lanes := _lanes_of(indices)) != math.prod(shape(parts)):
                raise Undefined("a scatter of tensors of different sizes")
            return of_kind(Lanes, tensors.write(m, whole, indices, reshaped(parts, lanes)))

        return one_tensor(m, spec, operands, (), compute)

    return run
