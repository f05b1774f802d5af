"""One input's values as users see and type them: bit patterns, numbers and flat lists."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from mxfuzz.compiler.ir.attributes import to_signed
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.literals import float_bits, float_value
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import (
    FloatType,
    MemRefType,
    Scalar,
    Shaped,
    TensorType,
    Type,
    VectorType,
    element_of,
)
from mxfuzz.fuzz.common.wording import counted
from mxfuzz.oracles.execute import Inputs, Output
from mxfuzz.oracles.machine.registry import held_types
from mxfuzz.oracles.machine.values import POISON, UNSPECIFIED, Array, Lanes, Unsupported, dtype

# Bits, "poison" or "unspecified".
Lane = int | str


@dataclass(frozen=True)
class Datum:
    """An argument or an output. The `type` of a memref or tensor has the sizes that it had in the run."""

    name: str
    type: Type
    lanes: tuple[Lane, ...]

    @property
    def element(self) -> Scalar:
        element = element_of(self.type)
        assert isinstance(element, Scalar)
        return element

    def to_json(self) -> str | list[str]:
        texts = [hex(lane) if isinstance(lane, int) else lane for lane in self.lanes]
        return texts[0] if isinstance(self.type, Scalar) else texts

    def to_array(self) -> Array:
        """As a batch of one input."""
        return np.array(self.lanes, dtype(self.element.width)).reshape(*_sizes(self.type), 1)


def _sizes(type_: Type) -> tuple[Any, ...]:
    return type_.shape if isinstance(type_, Shaped) else ()


def require_within_limits(program: Program) -> None:
    """Raise `Unsupported` for a value that is too large to run. An external compiler accepts any size."""
    arguments = [argument.type for argument in program.body.args]
    for type_ in (*arguments, *(result for form in program.forms for result in held_types(form, form.results))):
        limit = LIMITS.memref_elements if isinstance(type_, MemRefType | TensorType) else LIMITS.vector_elements
        if math.prod(size or 1 for size in _sizes(type_)) > limit:
            raise Unsupported(f"{type_} has more than the limit of {limit} elements")


def number_text(lane: Lane, element: Scalar) -> str:
    """The shortest decimal that names the value."""
    if isinstance(lane, str):
        return lane
    if not isinstance(element, FloatType):
        return str(lane if element.width == 1 else to_signed(lane, element.width))
    value = float_value(lane, element)
    if not math.isfinite(value) or len(repr(value)) <= 10:
        return repr(value)
    shorter = (float(f"{value:.{digits}g}") for digits in range(4, 18))
    return repr(next((x for x in shorter if math.isfinite(x) and float_bits(x, element) == lane), value))


def datum(name: str, type_: Type, value: Lanes, index: int) -> Datum:
    """The lanes of `value` for one input of the batch."""
    bits, marks = (array[..., min(index, array.shape[-1] - 1)] for array in (value.bits, value.all_marks()))
    lanes = tuple(
        "poison" if mark & POISON else "unspecified" if mark & UNSPECIFIED else lane
        for lane, mark in zip(bits.ravel().tolist(), np.broadcast_to(marks, bits.shape).ravel().tolist(), strict=True)
    )
    if isinstance(type_, MemRefType | TensorType):
        type_ = type(type_)(bits.shape, type_.element)
    elif bits.shape != _sizes(type_):
        type_ = VectorType(bits.shape, element_of(type_))
    return Datum(name, type_, lanes)


def output_datum(output: Output, type_: Type | None, index: int) -> Datum:
    """The lanes of an output for one input. `type_` is the result's type, or `None` for memory."""
    return datum(output.name, type_ or MemRefType((), output.element), cut(output.value, output.sizes, index), index)


def cut(value: Lanes, sizes: Sequence[Array] | None, index: int) -> Lanes:
    """Without the lanes that are past the dynamic `sizes` of one input."""
    if sizes is None:
        return value
    own = tuple(slice(int(size[min(index, len(size) - 1)])) for size in sizes)
    return value.move(lambda a: a[own])


def input_data(inputs: Inputs, types: Sequence[Type], index: int) -> tuple[Datum, ...]:
    pairs = enumerate(zip(inputs, types, strict=True))
    return tuple(datum(f"argument {position}", type_, Lanes(bits), index) for position, (bits, type_) in pairs)


def _float_lane(text: str, fmt: FloatType) -> int:
    value = float(text)
    special = not re.search(r"\d", text)
    if special and (fmt.nan_code if math.isnan(value) else fmt.inf_code) is None:
        raise ValueError
    # Past f64's range there is no need for the exact value, whose exponent could be huge.
    bits = float_bits(Fraction(text) if value and math.isfinite(value) else value, fmt)
    largest = float_value(fmt.max_code, fmt)
    too_large = abs(value) >= largest + (largest - float_value(fmt.max_code - 1, fmt)) / 2
    if (too_large and not special) or (value < 0 and not fmt.signed) or (value == 0 and not fmt.has_zero):
        raise ValueError
    return bits


def parse_lane(text: str, element: Scalar) -> int:
    """Read one lane: bits such as `0x3f80`, or a number. A decimal is rounded, but must be in range."""
    text = text.strip().strip("\"'").lower()
    try:
        if re.fullmatch(r"0x[0-9a-f]+|0b[01]+", text):
            bits = int(text, 0)
        elif isinstance(element, FloatType):
            bits = _float_lane(text, element)
        else:
            bits = int({"true": "1", "false": "0"}.get(text, text))
            if -(1 << element.width - 1) <= bits < 0:
                bits += 1 << element.width
    except ValueError:
        bits = -1
    if not 0 <= bits < 1 << element.width:
        raise InputError(f"{text[:40]!r} is not a value of {element}: give bits such as 0x1, or a number in its range")
    return bits


def _nested_sizes(name: str, text: str) -> tuple[int, ...]:
    """The length of the lists at each depth of brackets."""
    lengths: dict[int, set[int]] = {}
    open_lists = [0]
    for token in re.findall(r"[][]|[^\s,\[\]]+", text):
        if token == "]" and len(open_lists) > 1:
            length = open_lists.pop()
            lengths.setdefault(len(open_lists), set()).add(length)
        else:
            open_lists[-1] += 1
            open_lists += [0] * (token == "[")
    if any(len(found) > 1 for found in lengths.values()):
        raise InputError(f"{name}: its rows have different lengths")
    return tuple(min(lengths[depth]) for depth in sorted(lengths))


def parse_datum(name: str, given: str | Sequence[str], type_: Type) -> Datum:
    """`given` is a lane, a list of them, or such a list as text.

    Nested lists give the dynamic sizes of a memref or tensor. A flat list can give one.
    """
    element, shape = element_of(type_), _sizes(type_)
    if not isinstance(element, Scalar) or element.width > 64:
        raise Unsupported(f"an argument of type {type_}")
    if isinstance(given, str):
        if isinstance(type_, MemRefType | TensorType) and len(nested := _nested_sizes(name, given)) == len(shape) > 1:
            if any(size not in (None, found) for size, found in zip(shape, nested, strict=True)):
                raise InputError(f"{name}: {type_} does not have the sizes {'x'.join(map(str, nested))}")
            shape = nested
        given = re.findall(r"[^\s,\[\]]+", given)
    fixed = math.prod(size for size in shape if size is not None)
    if shape.count(None) > 1:
        raise InputError(f"{name}: a flat list cannot give the sizes of {type_}: nest it, as in [[1, 2], [3, 4]]")
    if None in shape and fixed and len(given) % fixed == 0:
        shape = tuple(len(given) // fixed if size is None else size for size in shape)
    elif len(given) != fixed or len(given) > LIMITS.memref_elements:
        wanted = f"a multiple of {fixed} values" if None in shape else counted(fixed, "value")
        raise InputError(f"{name}: {type_} takes {wanted}, not {len(given)}")
    try:
        lanes = tuple(parse_lane(text, element) for text in given)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return Datum(name, type(type_)(shape, element) if isinstance(type_, MemRefType | TensorType) else type_, lanes)


def parse_inputs(given: Sequence[str], types: Sequence[Type], function: str) -> list[Array]:
    """Read the `--input` options, one for each argument, as a batch of one input."""
    if len(given) != len(types):
        spelled = f" ({', '.join(map(str, types))})" if types else ""
        raise InputError(f"@{function} takes {len(types)} inputs{spelled}, not {len(given)}: one --input an argument")
    pairs = enumerate(zip(given, types, strict=True))
    return [parse_datum(f"argument {i} of @{function}", text, type_).to_array() for i, (text, type_) in pairs]
