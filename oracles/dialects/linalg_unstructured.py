"""The `linalg` ops that have no region: `pack`, `unpack` and `softmax`."""

from __future__ import annotations

import numpy as np

from mxfuzz.compiler.ir.attributes import DYNAMIC, DialectAttr
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.oracles.dialects.linalg_operands import Operand, load_all, with_destinations
from mxfuzz.oracles.floats.reductions import reducer, scalar_kernel
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import grid
from mxfuzz.oracles.machine.registry import Kernel, Spec, format_of, lane_kernel_of, meaning
from mxfuzz.oracles.machine.tensors import Shape, Undefined, expanded, inside, undefined_elements
from mxfuzz.oracles.machine.values import Unsupported, merge


class Tiling:
    """How a packed layout splits some dimensions into tiles, and orders the rest."""

    def __init__(self, spec: Spec) -> None:
        self.dims, self._static = spec.integers("inner_dims_pos"), spec.integers("static_inner_tiles")
        self._order = spec.integers("outer_dims_perm") if spec.get("outer_dims_perm") else ()
        # The operands that give tile sizes come last.
        self.operands = slice(len(spec.operands) - self._static.count(DYNAMIC), None)
        # An unpack may drop whole tiles, and the older `tensor.pack` may add them.
        self._allows_spare_tiles = spec.name != "linalg.pack"
        spec.ignore("operandSegmentSizes")

    def order(self, rank: int) -> tuple[int, ...]:
        return self._order or tuple(range(rank))

    def tiles(self, m: Machine, given: list[int], plain: Shape, packed: Shape) -> dict[int, int]:
        """The size of the tile of each tiled dimension."""
        dynamic = iter(given)
        sizes = tuple(next(dynamic) if size == DYNAMIC else size for size in self._static)
        if min(sizes, default=1) < 1 or sizes != packed[len(plain) :]:
            raise Undefined("tiles that do not fit the packed tensor")
        tiles = dict(zip(self.dims, sizes, strict=True))
        for count, dim in zip(packed, self.order(len(plain)), strict=False):
            needed = -(-plain[dim] // tiles.get(dim, 1))
            if count < needed:
                raise Undefined("a packed tensor that is too small")
            if count > needed and m.latitude and not (dim in tiles and self._allows_spare_tiles):
                raise Undefined("a packed tensor that is too large")
        return tiles


@meaning("linalg.pack", "tensor.pack")
def pack(spec: Spec) -> Kernel:
    tiling = Tiling(spec)
    has_padding = tiling.operands.start > 2

    def compute(m: Machine, operands: list[Operand], given: list[int]) -> None:
        source, packed = operands[:2]
        tiles, rank, lanes = tiling.tiles(m, given, source.shape, packed.shape), len(source.shape), grid(packed.shape)
        indices = [lanes[tiling.order(rank).index(dim)] * tiles.get(dim, 1) for dim in range(rank)]
        for dim, inner in zip(tiling.dims, lanes[rank:], strict=True):
            indices[dim] = indices[dim] + inner
        within = inside(indices, source.shape)
        value = expanded(source.load(m, indices, within), packed.shape)
        if not within.all():
            if m.latitude and not has_padding:
                raise Undefined("a pack with an incomplete tile and no padding value")
            padding = load_all(m, operands[2]) if has_padding else undefined_elements(spec.operands[0], ())
            value = merge(within, value, expanded(padding, packed.shape))
        packed.store_all(m, value)

    return with_destinations(spec, slice(1, 2), compute, tiling.operands)


@meaning("linalg.unpack", "tensor.unpack")
def unpack(spec: Spec) -> Kernel:
    tiling = Tiling(spec)

    def compute(m: Machine, operands: list[Operand], given: list[int]) -> None:
        packed, plain = operands[:2]
        tiles, lanes = tiling.tiles(m, given, plain.shape, packed.shape), grid(plain.shape)
        outer = [lanes[dim] // tiles.get(dim, 1) for dim in tiling.order(len(lanes))]
        inner = [lanes[dim] % tile for dim, tile in tiles.items()]
        plain.store_all(m, expanded(packed.load(m, [*outer, *inner]), plain.shape))

    return with_destinations(spec, slice(1, 2), compute, tiling.operands)


@meaning("linalg.softmax")
def softmax(spec: Spec) -> Kernel:
    """As its decomposition computes it: `exp(x - max) / sum`. A source also allows a product with `1 / sum`."""
    axis, fmt = spec.integer("dimension"), format_of(spec.operands[0])
    if format_of(spec.operands[1]) is not fmt:
        raise Unsupported(f"a softmax of {spec.operands[0]} into {spec.operands[1]}")
    largest, total = reducer("maximumf", fmt), reducer("add", fmt)
    subtract, exp, divide = (
        scalar_kernel("arith.subf", fmt),
        scalar_kernel("math.exp", fmt, 1),
        scalar_kernel("arith.divf", fmt),
    )
    flags = {"fastmath": DialectAttr("arith.fastmath", "arcp")}
    by_reciprocal = lane_kernel_of(Form.of("arith.divf", [fmt, fmt], [fmt], flags))

    def compute(m: Machine, operands: list[Operand], _: list[int]) -> None:
        source, result = operands
        if source.shape != result.shape:
            raise Undefined("a softmax into a tensor of another size")
        if 0 in source.shape:
            return
        x = load_all(m, source).move(lambda a: np.moveaxis(a, axis, 0))
        lanes = x.bits.shape[:-1]
        powers = exp(m, subtract(m, x, expanded(largest(m, x), lanes)))
        shares = (by_reciprocal if m.latitude else divide)(m, powers, expanded(total(m, powers), lanes))
        result.store_all(m, shares.move(lambda a: np.moveaxis(a, 0, axis)))

    return with_destinations(spec, slice(1, 2), compute)
