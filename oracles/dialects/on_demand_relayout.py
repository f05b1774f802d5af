"""Single elements of the results of `linalg.pack`, `unpack` and `softmax`, for `oracles.dialects.on_demand`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import TensorType, element_of
from mxfuzz.oracles.dialects.linalg_unstructured import Tiling
from mxfuzz.oracles.machine.access import numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.lazy import LazyTensor, common_sizes, lanes_of, lazy
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.registry import Kernel, Spec, as_list, kernel_of
from mxfuzz.oracles.machine.tensors import Undefined, expanded, inside, take, undefined_elements
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, all_lanes, merge, of_kind


def _tiles(
    m: Machine, tiling: Tiling, operands: Sequence[Runtime], plain: LazyTensor, packed: LazyTensor
) -> dict[int, int]:
    given = common_sizes(m, numbers(m, all_lanes(operands[tiling.operands])))
    return tiling.tiles(m, given, plain.shape, packed.shape)


def pack(spec: Spec) -> Kernel:
    tiling = Tiling(spec)
    has_padding = tiling.operands.start > 2

    def run(m: Machine, *operands: Runtime) -> LazyTensor:
        source, packed = lazy(m, operands[0]), lazy(m, operands[1])
        tiles, rank = _tiles(m, tiling, operands, source, packed), len(source.shape)
        if m.latitude and not has_padding and math.prod(source.shape) != math.prod(packed.shape):
            raise Undefined("a pack with an incomplete tile and no padding value")
        padding = of_kind(Lanes, operands[2]) if has_padding else undefined_elements(spec.result, ())

        def compute(at: Sequence[Array]) -> Lanes:
            indices = [at[tiling.order(rank).index(dim)] * tiles.get(dim, 1) for dim in range(rank)]
            for dim, inner in zip(tiling.dims, at[rank:], strict=True):
                indices[dim] = indices[dim] + inner
            return merge(inside(indices, source.shape), source.at(m, indices), expanded(padding, lanes_of(indices)))

        return LazyTensor(packed.shape, compute)

    return run


def unpack(spec: Spec) -> Kernel:
    tiling = Tiling(spec)

    def run(m: Machine, *operands: Runtime) -> LazyTensor:
        packed, plain = lazy(m, operands[0]), lazy(m, operands[1])
        tiles = _tiles(m, tiling, operands, plain, packed)

        def compute(at: Sequence[Array]) -> Lanes:
            outer = [at[dim] // tiles.get(dim, 1) for dim in tiling.order(len(at))]
            return packed.at(m, [*outer, *(at[dim] % tile for dim, tile in tiles.items())])

        return LazyTensor(plain.shape, compute)

    return run


def softmax(spec: Spec) -> Kernel:
    """Runs the ordinary op on the rows that hold the elements."""
    axis = spec.integer("dimension")

    def run(m: Machine, value: Runtime, destination: Runtime) -> LazyTensor:
        source = lazy(m, value)
        if source.shape != lazy(m, destination).shape:
            raise Undefined("a softmax into a tensor of another size")

        def compute(at: Sequence[Array]) -> Lanes:
            outer, length = lanes_of([*at[:axis], *at[axis + 1 :]]), source.shape[axis]
            along = np.arange(length).reshape(length, *[1] * len(outer), 1)
            rows = source.at(m, [*at[:axis], along, *at[axis + 1 :]])
            old, new = (TensorType((length, *outer), element_of(type_)) for type_ in spec.operands)
            kernel = kernel_of(Form.of(spec.name, [old, new], [new], {"dimension": integer(0)}))
            shares = of_kind(Lanes, as_list(kernel(m, rows, rows))[0])
            return take(shares, [at[axis], *grid(outer)])

        return LazyTensor(source.shape, compute)

    return run
