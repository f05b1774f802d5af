"""The matrix ops of `amdgpu`. Their types name the formats, so they mean the same on every chip that has them."""

from __future__ import annotations

import math

import numpy as np

from mxfuzz.compiler.ir.types import Scalar, element_of, shape_of
from mxfuzz.oracles.amd import matrix
from mxfuzz.oracles.amd.layouts import B_PERMUTATIONS
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, format_of, meaning
from mxfuzz.oracles.machine.values import Lanes, Unsupported, full


def _elements(spec: Spec) -> tuple[Scalar, Scalar, Scalar]:
    a, b, c = map(element_of, spec.operands[:3])
    assert isinstance(a, Scalar) and isinstance(b, Scalar) and isinstance(c, Scalar)
    return a, b, c


def _size(spec: Spec) -> int:
    if spec.integer("m") != spec.integer("n"):
        raise Unsupported(f"{spec.name} with M unlike N")
    return spec.integer("m")


def _f8f6f4(spec: Spec) -> matrix.Instruction:
    size = _size(spec)
    if (size, spec.integer("k")) not in ((16, 128), (32, 64)):
        raise Unsupported(f"{spec.name} of {size}x{size}x{spec.integer('k')}")
    return matrix.f8f6f4(size, format_of(spec.operands[0]), format_of(spec.operands[1]))


@meaning("amdgpu.mfma", wave=True)
def mfma(spec: Spec) -> Kernel:
    size, k, blocks = _size(spec), spec.integer("k"), spec.integer("blocks", 1)
    cbsz, abid = spec.integer("cbsz", 0), spec.integer("abid", 0)
    blgp = list(B_PERMUTATIONS).index(spec.keyword("blgp")) if spec.get("blgp") else 0
    blgp |= sum(spec.has(f"negate{name}") << bit for bit, name in enumerate("ABC"))
    if size * k == 2048 and not (cbsz or abid or blgp):
        return _f8f6f4(spec).run
    xf32 = spec.has("reducePrecision") and shape_of(spec.operands[0]) == (2,) and _elements(spec)[0].width == 32
    return matrix.mfma(size, k, blocks, _elements(spec), cbsz, abid, blgp, xf32).run


@meaning("amdgpu.scaled_mfma", wave=True)
def scaled_mfma(spec: Spec) -> Kernel:
    instruction, indices = _f8f6f4(spec), (spec.integer("scalesIdxA"), spec.integer("scalesIdxB"))

    def chosen(m: Machine, scales: Lanes, index: int) -> Lanes:
        if scales.bits.ndim > 1:
            return scales.move(lambda a: a[index])
        # The lowering reads a byte of the zero extension, and the op does not say what it should read.
        return m.allow(full(0, 8), np.ones(1, bool)) if index else scales

    def run(m: Machine, a: Lanes, b: Lanes, c: Lanes, of_a: Lanes, of_b: Lanes) -> Lanes:
        return instruction.run(m, a, b, c, (chosen(m, of_a, indices[0]), chosen(m, of_b, indices[1])))

    return run


@meaning("amdgpu.sparse_mfma", wave=True)
def sparse_mfma(spec: Spec) -> Kernel:
    if _elements(spec)[0].width != 16 or _size(spec) * spec.integer("k") != 512:
        raise Unsupported("amdgpu.sparse_mfma in other shapes than those of gfx942 for 16-bit floats")
    return matrix.Sparse(_size(spec), format_of(spec.operands[0]), spec.integer("cbsz", 0), spec.integer("abid", 0)).run


@meaning("amdgpu.wmma", wave=True)
def wmma(spec: Spec) -> Kernel:
    """Before MLIR 22 the op has no shape, and K follows from the length of A."""
    spec.ignore("m", "n")
    if spec.integer("subwordOffset", 0):
        raise Unsupported("amdgpu.wmma with a subwordOffset, which only gfx11 has")
    types, lengths = _elements(spec), [math.prod(shape_of(type_)) for type_ in spec.operands]
    k = spec.integer("k", 32 if types[0].width == 4 and lengths[0] == 2 * lengths[2] else 16)
    unsigned = spec.has("unsignedA"), spec.has("unsignedB")
    return matrix.wmma(k, types, lengths[2], unsigned, spec.has("clamp")).run
