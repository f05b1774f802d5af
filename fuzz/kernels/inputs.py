"""Inputs for a whole kernel. A matmul hides most faults on arbitrary bits, so values are drawn to make sums exact."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from mxfuzz.compiler.ir.facts import Role, operands_with, record_of
from mxfuzz.compiler.ir.formats import F8E8M0FNU
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Op, Program, Value
from mxfuzz.compiler.ir.types import FloatType, Scalar, TensorType, element_of
from mxfuzz.fuzz.inputs.hints import read_hints
from mxfuzz.fuzz.inputs.sizes import Dimensions, Sizes
from mxfuzz.oracles.floats.codec import encode
from mxfuzz.oracles.launch.host import Tensor, bytes_of
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, dtype, repack, wrap

_SOFTMAX = "linalg.softmax"
_INTEGER_CASTS = tuple(f"arith.{name}" for name in ("index_cast", "index_castui", "extsi", "extui", "trunci"))
_MOVES = tuple(f"tensor.{name}" for name in ("cast", "collapse_shape", "expand_shape", "extract_slice", "concat"))
# For dynamic dimensions: below, at and past the sizes of tiles.
_SIZES = (19, 33, 1, 16, 5, 48, 2, 7)
# Past a workgroup, so that loops over a dynamic size take several trips, and the most points of an op with them.
_LARGE_SIZES, _MOST_POINTS = (2100, 1100, 300, 130, 65), 1 << 17
# For an index whose limit is not plain to see.
_UNKNOWN_BOUND = 2
# The non-zero products in a sum, on a sparse input.
_SPARSE_TERMS = 6


class Style(StrEnum):
    # Small integers, with scales that vary along k and across rows. In f32 their sums are exact.
    EXACT = "exact"
    # Mostly zeros, so that sums are exact in 16 bits too.
    SPARSE = "sparse"
    # Every bit of precision in use. Sums are then only bounded.
    ROUNDED = "rounded"
    # As EXACT, with one NaN or Inf in each argument that has them.
    SPECIAL = "special"
    # Any bit patterns, for a kernel that sums nothing.
    ANY = "any"


@dataclass(frozen=True)
class Argument:
    """The elements of one argument as the kernel uses them, which after a bitcast is not as they are passed."""

    passed_as: Scalar
    element: Scalar
    codes: Array

    @property
    def is_scale(self) -> bool:
        return self.element is F8E8M0FNU

    def with_codes(self, codes: Array) -> Argument:
        return replace(self, codes=codes.astype(self.codes.dtype).reshape(self.codes.shape))

    def tensor(self) -> Tensor:
        return Tensor(self.passed_as, _repacked(self.codes, self.element, self.passed_as))


def _repacked(codes: Array, old: Scalar, new: Scalar) -> Lanes:
    if old.width == new.width:
        return Lanes(codes[..., None])
    shape = (*codes.shape[:-1], codes.shape[-1] * old.width // new.width)
    return repack(Lanes(codes[..., None]), old.width, new.width, shape)


def code_of(number: float, element: Scalar) -> int:
    return int(encode(np.array([float(number)]), element).bits[0]) if isinstance(element, FloatType) else int(number)


class Inputs:
    """Draws inputs for one function. Raises `Unsupported` unless it takes tensors and scalars."""

    def __init__(self, program: Program) -> None:
        self._ops, self._arguments = list(program.function.walk()), program.body.args
        self._elements = [_element(argument) for argument in self._arguments]
        self._dimensions = Dimensions(program, None, read_hints(program, None))

    def _readers(self, value: Value) -> Iterator[tuple[Op, Value]]:
        """The ops that compute on a value's elements, each with its operand. It looks through those that move them."""
        for op in (op for op in self._ops if value in op.operands and not record_of(op).measures):
            if op.name in _MOVES:
                yield from self._readers(op.results[0])
            elif op.name == "linalg.yield":
                parent = next(other for other in self._ops if op in other.children())
                yield from self._readers(parent.results[op.operands.index(value)]) if parent.results else ()
            elif iteration_space(op.form) and op.regions and isinstance(value.type, TensorType):
                pairs = zip(op.operands, op.regions[0][0].args, strict=False)
                yield from (found for given, inner in pairs if given is value for found in self._readers(inner))
            else:
                yield op, value

    def _used_as(self, argument: Value, passed_as: Scalar, shape: Sequence[int]) -> Scalar:
        """The element type that bitcasts give the argument, if nothing else reads its elements."""
        readers = [op for op, _ in self._readers(argument)]
        elements = {element_of(op.results[0].type) if op.name.endswith(".bitcast") else None for op in readers}
        element = elements.pop() if len(elements) == 1 else None
        if not isinstance(element, Scalar):
            return passed_as
        fits = shape[-1] * passed_as.width % element.width == 0 if shape else element.width == passed_as.width
        return element if fits else passed_as

    def _bound(self, value: Value) -> int | None:
        """If the elements are used as indices: a size that they must stay below."""
        bounds = []
        for op, operand in self._readers(value):
            if op.name in _INTEGER_CASTS or (op.name == "tensor.extract" and operand is op.operands[0]):
                bounds.append(self._bound(op.results[0]))
            elif op.name == "tensor.extract":
                bounds.append(getattr(op.operands[0].type, "shape", ())[op.operands.index(operand) - 1] or 1)
            elif operand in operands_with(Role.INDEX, op):
                bounds.append(_UNKNOWN_BOUND)
        return min(filter(None, bounds), default=None)

    @property
    def sums(self) -> bool:
        """Whether the kernel reduces anything."""
        spaces = (iteration_space(op.form) for op in self._ops)
        return any(space and space.reductions for space in spaces) or any(op.name == _SOFTMAX for op in self._ops)

    def styles(self, on_gpu: bool) -> list[Style]:
        """The styles worth trying, the most telling first. Only a GPU keeps subnormals."""
        return [Style.EXACT, Style.SPARSE, Style.ROUNDED, Style.ANY if on_gpu and not self.sums else Style.SPECIAL]

    def large(self, growth: float) -> list[Argument] | None:
        """An exact input with long dynamic dimensions, at most `growth` times the size of the first input."""
        most = min(_MOST_POINTS, growth * self._dimensions.near(_SIZES).elements)
        options = (self._dimensions.near([size]) for size in _LARGE_SIZES if self._dimensions.dimensions)
        sizes = next((sizes for sizes in options if sizes.elements <= most), None)
        return self._drawn(Style.EXACT, np.random.default_rng(0), sizes) if sizes else None

    def given(self, tensors: Sequence[Array]) -> list[Argument]:
        """From the arguments as they are passed, each with a batch axis of one."""
        found = []
        for argument, passed_as, bits in zip(self._arguments, self._elements, tensors, strict=True):
            element = self._used_as(argument, passed_as, bits.shape[:-1])
            codes = _repacked(bits[..., 0], passed_as, element).bits[..., 0]
            found.append(Argument(passed_as, element, codes))
        return found

    def draw(self, style: Style, number: int) -> list[Argument]:
        """The same `number` gives the same input."""
        wished = [_SIZES[(number + at) % len(_SIZES)] for at in range(len(_SIZES))]
        return self._drawn(style, np.random.default_rng(number), self._dimensions.near(wished))

    def _drawn(self, style: Style, rng: np.random.Generator, sizes: Sizes) -> list[Argument]:
        pairs = zip(sizes.shapes, self._elements, strict=True)
        zeros = [np.zeros((*shape, 1), dtype(8 * bytes_of(element))) for shape, element in pairs]
        density, found = min(1.0, math.sqrt(_SPARSE_TERMS / self._longest_sum())), []
        for argument, item in zip(self._arguments, self.given(zeros), strict=True):
            if argument in sizes.counts:
                codes = np.array(sizes.counts[argument])
            elif not isinstance(item.element, FloatType) and (bound := self._bound(argument)):
                codes = rng.integers(0, min(bound, 1 << max(item.element.width - 1, 1)), item.codes.size)
            else:
                codes = _codes(rng, style, item.element, item.codes.size, density)
            found.append(item.with_codes(codes))
        return found

    def _longest_sum(self) -> int:
        def extent(op: Op, axes: Sequence[tuple[int, int]]) -> int:
            sizes = (getattr(op.operands[operand].type, "shape", ())[axis] for operand, axis in axes)
            return next(filter(None, sizes), _SIZES[0])

        spaces = ((op, space) for op in self._ops if (space := iteration_space(op.form)))
        sums = (math.prod(extent(op, space.extents_of(loop)) for loop in space.reductions) for op, space in spaces)
        return max(sums, default=1)


def _element(value: Value) -> Scalar:
    element = value.type.element if isinstance(value.type, TensorType) else value.type
    if not isinstance(element, Scalar):
        raise Unsupported(f"a kernel that takes {value.type}, and not only tensors and scalars")
    return element


def _codes(rng: np.random.Generator, style: Style, element: Scalar, count: int, density: float) -> Array:
    if style is Style.ANY or (style is Style.ROUNDED and not isinstance(element, FloatType)):
        return wrap(rng.integers(0, 1 << 64, count, np.uint64), element.width)
    if element is F8E8M0FNU:
        codes = 127 + (rng.integers(-5, 5, count) if style is Style.ROUNDED else rng.integers(-2, 2, count))
    else:
        values = rng.integers(-3, 4, count).astype(np.float64)
        if style is Style.SPARSE:
            values = np.where(rng.random(count) < density, rng.choice([-2.0, -1.0, 1.0, 2.0], count), 0)
        if not isinstance(element, FloatType):
            return wrap(values.astype(np.int64), element.width)
        if style is Style.ROUNDED:
            values = rng.uniform(0.25, 4, count) * rng.choice([-1, 1], count)
        # Every value of the narrowest format is small enough.
        every_code = element.width == 4 and style is not Style.SPARSE
        codes = rng.integers(0, 16, count) if every_code else encode(values, element, saturate=True).bits
    special = [code for code in (element.nan_code, element.inf_code) if code is not None]
    if style is Style.SPECIAL and count and special:
        codes[rng.integers(count)] = rng.choice(special)
    return np.asarray(codes)
