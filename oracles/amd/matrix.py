"""Matrix instructions on the lanes of a wave. The `amdgpu` ops and their `rocdl` forms both run through these."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mxfuzz.compiler.ir.formats import F8E8M0FNU, F32, F64
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import FloatType, Scalar, shape_of
from mxfuzz.oracles.amd import layouts
from mxfuzz.oracles.amd.layouts import Layout, places
from mxfuzz.oracles.amd.products import Factor, float_products, integer_products
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Runtime, Unsupported, signed, spread

# What `cbsz` does when it covers only some of the blocks.
PARTIAL_BROADCAST = "mfma-broadcast", ("by-block", "by-lane")
# The elements along k that share a scale.
_SCALE_BLOCK = 32
# xf32 drops the low 13 bits of an f32.
_XF32_BITS = 0xFFFFE000


@dataclass(frozen=True)
class Operand:
    layout: Layout
    element: Scalar
    unsigned: bool = False
    negated: bool = False


@dataclass(frozen=True)
class Instruction:
    a: Operand
    b: Operand
    c: Operand
    cbsz: int = 0
    abid: int = 0
    blgp: int = 0
    clamp: bool = False
    xf32: bool = False

    def run(self, m: Machine, a: Lanes, b: Lanes, c: Lanes, scales: tuple[Lanes, Lanes] | None = None) -> Lanes:
        """`a` and `b` have a lane for each matrix element. Each of `scales` is one E8M0 value a lane."""
        if m.wave != self.c.layout.lanes:
            raise Unsupported(f"{m.op.name} for waves of {self.c.layout.lanes} lanes, in a wave of {m.wave}")
        b_from = list(layouts.B_PERMUTATIONS.values())[self.blgp] if self.blgp else None
        factors = [self._factor(m, a, self.a, self._a_from(m)), self._factor(m, b, self.b, b_from)]
        for side, scale in enumerate(scales or ()):
            by_block = _matrices(m, scale, layouts.mfma_scales(places(self.c.layout).shape[1]))
            each = by_block.move(lambda array: array.repeat(_SCALE_BLOCK, -1))
            factors[side] = factors[side].scaled(Factor.of(each, F8E8M0FNU, m.latitude))
        start, fmt = _matrices(m, _signed(c, self.c), self.c.layout), self.c.element
        if isinstance(fmt, FloatType):
            result = float_products(factors[0], factors[1], start, fmt)
        else:
            result = integer_products(factors[0], factors[1], start, self.clamp, m.latitude)
        return _registers(m, result, self.c.layout, c.bits.shape[:-1])

    def _a_from(self, m: Machine) -> Array | None:
        if not self.cbsz:
            return None
        blocks, size, _ = places(self.c.layout).shape
        if 1 << self.cbsz < blocks and m.unknown(*PARTIAL_BROADCAST) == "by-lane":
            return layouts.broadcast_by_lane(self.cbsz, self.abid)
        return layouts.broadcast_by_block(size, blocks, self.cbsz, self.abid)

    def _factor(self, m: Machine, value: Lanes, operand: Operand, lanes: Array | None) -> Factor:
        if value.bits.size // value.bits.shape[-1] != operand.layout.length:
            raise Unsupported(f"{m.op.name} with other than {operand.layout.length} elements in a lane")
        if self.xf32:
            kept = np.where(np.isnan(value.bits.view(np.float32)), value.bits, value.bits & _XF32_BITS)
            value = Lanes(kept, spread(value))
        cells = _matrices(m, _signed(value, operand), operand.layout, lanes)
        if isinstance(operand.element, FloatType):
            return Factor.of(cells, operand.element, m.latitude)
        numbers = cells.bits if operand.unsigned else signed(cells.bits, operand.element.width)
        return Factor(numbers.astype(np.float64), spread(cells))


def _signed(value: Lanes, operand: Operand) -> Lanes:
    return Lanes(value.bits ^ np.uint64(F64.sign_mask), spread(value)) if operand.negated else value


def _matrices(m: Machine, value: Lanes, layout: Layout, lanes: Array | None = None) -> Lanes:
    """Indexed by wave, block, row and column. Each lane reads the one in `lanes`. One that is not running is poison."""
    index = places(layout)
    if lanes is not None:
        index = index - index % m.wave + lanes[index % m.wave]
    if m.active is not None:
        in_running_wave = m.active.reshape(-1, m.wave).any(axis=1).repeat(m.wave)
        value = value.mark(in_running_wave & ~m.active, POISON)

    def gather(array: Array) -> Array:
        whole = np.broadcast_to(array.reshape(layout.length, -1), (layout.length, m.batch))
        by_wave = whole.reshape(layout.length, -1, m.wave).swapaxes(0, 1).reshape(-1, layout.length * m.wave)
        return by_wave.take(index, axis=1)

    return value.move(gather)


def _registers(m: Machine, matrices: Lanes, layout: Layout, shape: tuple[int, ...]) -> Lanes:
    """The reverse of `_matrices`."""
    order = np.argsort(places(layout), axis=None)

    def scatter(array: Array) -> Array:
        by_wave = np.broadcast_to(array, matrices.bits.shape).reshape(-1, order.size).take(order, axis=1)
        return by_wave.reshape(-1, layout.length, m.wave).swapaxes(0, 1).reshape(*shape, m.batch)

    return matrices.move(scatter)


def matrix_wave(program: Program) -> int | None:
    """The lanes of a wave, where a matrix op of the program settles that."""
    for form in program.forms:
        if form.name.startswith(("amdgpu.wmma", "rocdl.wmma.")):
            return 64 if shape_of(form.results[0]) == (4,) else 32
        if form.name.startswith(
            ("amdgpu.mfma", "amdgpu.scaled_mfma", "amdgpu.sparse_mfma", "rocdl.mfma.", "rocdl.smfmac.")
        ):
            return 64
    return None


def rotated_by_lane(m: Machine, value: Runtime) -> Runtime:
    """A vector of one dimension, rotated by an amount that no permutation of `blgp` or `cbsz` keeps in every lane."""
    if not isinstance(value, Lanes) or value.bits.ndim != 2:
        return value
    length = len(value.bits)
    rows = (np.arange(length)[:, None] + m.lane() ** 3 % 67) % length
    return value.move(lambda a: np.take_along_axis(np.broadcast_to(a, rows.shape), rows, 0))


def mfma(
    size: int, k: int, blocks: int, types: tuple[Scalar, Scalar, Scalar], cbsz: int, abid: int, blgp: int, xf32: bool
) -> Instruction:
    """Any MFMA but the f8f6f4 ones. In f64 the bits of `blgp` negate A, B and C, and permute nothing."""
    wide = types[2] is F64
    result = (layouts.MFMA_F64_RESULTS if wide else layouts.MFMA_RESULTS).get((size, blocks))
    if result is None or k * size * blocks % 64:
        raise Unsupported(f"an MFMA of {size}x{size}x{k} in {blocks} blocks")
    if not (cbsz >= 0 and 0 <= abid < 1 << cbsz <= (1 if wide else blocks) and 0 <= blgp < 8):
        raise Unsupported(f"cbsz {cbsz}, abid {abid} and blgp {blgp} on an MFMA of {blocks} blocks")
    inputs = layouts.mfma_input(size, k, blocks)
    a, b, c = (
        Operand(layout, element, negated=wide and bool(blgp >> bit & 1))
        for bit, (layout, element) in enumerate(zip((inputs, inputs, result), types, strict=True))
    )
    return Instruction(a, b, c, cbsz, abid, 0 if wide else blgp, xf32=xf32)


@dataclass(frozen=True)
class Sparse:
    """An SMFMAC of gfx942 on 16-bit floats. A has two of every four k, and each has two bits that say which it is."""

    size: int
    element: FloatType
    cbsz: int
    abid: int

    def run(self, m: Machine, a: Lanes, b: Lanes, c: Lanes, indices: Lanes) -> Lanes:
        """`indices` is four bytes a lane, of which `abid` selects one unless `cbsz` is set."""
        if m.wave != 64 or (len(a.bits), len(b.bits)) != (4, 8):
            raise Unsupported(f"{m.op.name} of another shape than those of gfx942 for 16-bit floats")
        k, result = 512 // self.size, layouts.MFMA_RESULTS[self.size, 1]
        kept, byte = layouts.mfma_input(self.size, k // 2), indices.move(lambda x: x[0 if self.cbsz else self.abid % 4])
        fields = Lanes(m.known(byte, "a sparse index") >> np.arange(0, 8, 2, dtype=np.uint8)[:, None] & 3)
        columns = np.arange(k // 2) // 2 * 4 + _matrices(m, fields, kept).bits
        # Each row of A meets other elements of B, and so is a product of its own. Zeros in A would make NaN of Inf.
        rows = _matrices(m, a, kept).move(lambda x: x[..., None, :])
        met = _matrices(m, b, layouts.mfma_input(self.size, k)).move(
            lambda x: np.take_along_axis(x[:, :, None], columns[..., None, :], -1)
        )
        start = _matrices(m, c, result).move(lambda x: x[..., None, :])
        first, second = (Factor.of(cells, self.element, m.latitude) for cells in (rows, met))
        total = float_products(first, second, start, F32)
        return _registers(m, total, result, c.bits.shape[:-1])


def f8f6f4(size: int, a: FloatType, b: FloatType) -> Instruction:
    """16x16x128 or 32x32x64. The layout of each input follows its own width."""
    first, second = (Operand(layouts.f8f6f4_input(size, fmt.width), fmt) for fmt in (a, b))
    return Instruction(first, second, Operand(layouts.MFMA_RESULTS[size, 1], F32))


def wmma(
    k: int, types: tuple[Scalar, Scalar, Scalar], result_length: int, unsigned: tuple[bool, bool], clamp: bool
) -> Instruction:
    """A WMMA of gfx12. The length of its result tells whether it is for 32 or 64 lanes."""
    lanes = 256 // result_length
    inputs = layouts.WMMA_INPUTS.get((12, lanes, types[0].width, k))
    result = layouts.WMMA_RESULTS.get((12, lanes, types[2].width))
    if inputs is None or result is None:
        raise Unsupported(f"a WMMA of {types[0]} with K = {k} and {result_length} results a lane, which gfx12 lacks")
    a, b = Operand(inputs, types[0], unsigned[0]), Operand(inputs, types[1], unsigned[1])
    return Instruction(a, b, Operand(result, types[2]), clamp=clamp)
