"""Inputs for a whole kernel. A matmul hides most faults on arbitrary bits, so values are drawn to make sums exact."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeAlias

import numpy as np

from mxfuzz.compiler.ir.attributes import Number
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.formats import F8E8M0FNU
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Op, Program, Value
from mxfuzz.compiler.ir.types import FloatType, Scalar, TensorType
from mxfuzz.oracles.floats.codec import encode
from mxfuzz.oracles.launch.host import Tensor, bytes_of
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, dtype, repack, wrap

_BITCAST, _SOFTMAX = "iree_tensor_ext.bitcast", "linalg.softmax"
# IREE lowers these to maxnum and minnum on purpose: https://github.com/iree-org/iree/pull/15069
_DROP_NAN_ON_GPUS = "arith.maximumf", "arith.minimumf"
# For dynamic dimensions: below, at and past the sizes of tiles.
_SIZES = (19, 33, 1, 16, 5, 48, 2, 7)
# The non-zero products in a sum, on a sparse input.
_SPARSE_TERMS = 6

# An axis of a tensor, a value of type `index`, or a static size.
_Size: TypeAlias = tuple[Value, int] | Value | int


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
    """Draws inputs for one function. Raises `Unsupported` unless it takes tensors."""

    def __init__(self, program: Program) -> None:
        self._ops, self._arguments = list(program.function.walk()), program.body.args
        self._types = [_tensor_type(argument) for argument in self._arguments]
        self._leaders: dict[_Size, _Size] = {}
        for op in self._ops:
            for group in self._equal_sizes(op):
                for size in group[1:]:
                    self._join(group[0], size)

    def _leader(self, size: _Size) -> _Size:
        if isinstance(size, tuple) and isinstance(type_ := size[0].type, TensorType):
            size = static if (static := type_.shape[size[1]]) is not None else size
        while size in self._leaders:
            size = self._leaders[size]
        return size

    def _join(self, first: _Size, second: _Size) -> None:
        """A static size leads its group."""
        kept, dropped = sorted(map(self._leader, (first, second)), key=lambda size: not isinstance(size, int))
        if kept != dropped and not isinstance(dropped, int):
            self._leaders[dropped] = kept

    def _equal_sizes(self, op: Op) -> Iterator[Sequence[_Size]]:
        def dynamic(value: Value) -> list[_Size]:
            return [(value, axis) for axis, size in enumerate(getattr(value.type, "shape", ())) if size is None]

        tensors = [value for value in (*op.operands, *op.results) if isinstance(value.type, TensorType)]
        if space := iteration_space(op.form):
            for loop in range(space.loops):
                yield [(op.operands[operand], axis) for operand, axis in space.extents_of(loop)]
            for result, output in zip(op.results, op.operands[space.inputs :], strict=False):
                yield from zip(dynamic(result), dynamic(output), strict=False)
        elif op.name == "tensor.dim":
            axis = next((other.attrs.get("value") for other in self._ops if op.operands[1] in other.results), None)
            if isinstance(axis, Number) and axis.bits < len(getattr(op.operands[0].type, "shape", ())):
                yield (op.operands[0], axis.bits), op.results[0]
        elif op.name in ("tensor.empty", _BITCAST):
            sizes = [value for value in op.operands if value not in tensors]
            yield from zip([axis for value in tensors for axis in dynamic(value)], sizes, strict=False)
        elif op.name in (_SOFTMAX, "tensor.cast") or record_of(op).elementwise:
            axes = ([(value, axis) for axis in range(len(_tensor_type(value).shape))] for value in tensors)
            yield from zip(*axes, strict=False)

    def _used_as(self, argument: Value, type_: TensorType) -> Scalar:
        """The element type that a bitcast gives the argument, if nothing else reads its elements."""
        users = [op for op in self._ops if argument in op.operands and op.name != "tensor.dim"]
        element = getattr(users[0].results[0].type, "element", None) if len(users) == 1 and users[0].results else None
        assert isinstance(type_.element, Scalar)
        if not isinstance(element, Scalar) or users[0].name != _BITCAST or not type_.shape:
            return type_.element
        return element if (type_.shape[-1] or 1) * type_.element.width % element.width == 0 else type_.element

    @property
    def sums(self) -> bool:
        """Whether the kernel reduces anything."""
        spaces = (iteration_space(op.form) for op in self._ops)
        return any(space and space.reductions for space in spaces) or any(op.name == _SOFTMAX for op in self._ops)

    def styles(self, on_gpu: bool) -> list[Style]:
        """The styles worth trying, the most telling first. Only a GPU keeps subnormals."""
        finite = [Style.EXACT, Style.SPARSE, Style.ROUNDED]
        if on_gpu and any(op.name in _DROP_NAN_ON_GPUS for op in self._ops):
            return finite
        return [*finite, Style.ANY if on_gpu and not self.sums else Style.SPECIAL]

    def given(self, tensors: Sequence[Array]) -> list[Argument]:
        """From the arguments as they are passed, each with a batch axis of one."""
        found = []
        for argument, type_, bits in zip(self._arguments, self._types, tensors, strict=True):
            assert isinstance(type_.element, Scalar)
            element = self._used_as(argument, type_)
            found.append(Argument(type_.element, element, _repacked(bits[..., 0], type_.element, element).bits[..., 0]))
        return found

    def draw(self, style: Style, number: int) -> list[Argument]:
        """The same `number` gives the same input."""
        rng, chosen, zeros = np.random.default_rng(number), dict[_Size, int](), []
        for argument, type_ in zip(self._arguments, self._types, strict=True):
            leaders = [self._leader((argument, axis)) for axis in range(len(type_.shape))]
            shape = [
                size if isinstance(size, int) else chosen.setdefault(size, _SIZES[(number + len(chosen)) % len(_SIZES)])
                for size in leaders
            ]
            zeros.append(np.zeros((*shape, 1), dtype(8 * bytes_of(type_.element))))
        density = min(1.0, math.sqrt(_SPARSE_TERMS / self._longest_sum()))
        return [
            item.with_codes(_codes(rng, style, item.element, item.codes.size, density)) for item in self.given(zeros)
        ]

    def _longest_sum(self) -> int:
        longest = 1
        for op in self._ops:
            if space := iteration_space(op.form):
                axes = (space.extents_of(loop)[0] for loop in space.reductions)
                sizes = [self._leader((op.operands[operand], axis)) for operand, axis in axes]
                longest = max(longest, math.prod(size if isinstance(size, int) else _SIZES[0] for size in sizes))
        return longest


def _tensor_type(value: Value) -> TensorType:
    if not isinstance(value.type, TensorType) or not isinstance(value.type.element, Scalar):
        raise Unsupported(f"a kernel that takes {value.type}, and not only tensors")
    return value.type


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
