"""Edits that change types throughout a program: smaller shapes, and the most usual element types."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import AffineMap, Attribute, Dense, Number, dense, to_signed
from mxfuzz.compiler.ir.dispatch import dispatch_tensor
from mxfuzz.compiler.ir.literals import float_bits, float_value
from mxfuzz.compiler.ir.ops import Form, Program
from mxfuzz.compiler.ir.types import (
    I1,
    I8,
    I16,
    I32,
    I64,
    Elementwise,
    FloatType,
    FunctionType,
    IntType,
    MemRefType,
    OpaqueType,
    Scalar,
    TensorType,
    Type,
    VectorType,
    element_of,
    shape_of,
    with_element,
)
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, bodies
from mxfuzz.oracles.execute import Inputs

# A fault that shows on several types is reported on the first of these, so that it has one signature.
_COMMON = (I32, f.F32, I8, I16, I64, IntType(4), f.F16, f.BF16, f.F4E2M1FN, f.F8E4M3FN, f.F8E5M2, f.F8E4M3FNUZ, f.F64)
_USUAL: tuple[Scalar, ...] = (*_COMMON, *(fmt for fmt in f.STOCK_FORMATS if fmt not in _COMMON))


def type_rank(element: Type) -> int:
    return _USUAL.index(element) if element in _USUAL else len(_USUAL)


def more_usual(element: Type) -> list[Scalar]:
    return list(_USUAL[: type_rank(element)]) if isinstance(element, IntType | FloatType) and element is not I1 else []


def types_in(program: Program) -> list[Type]:
    values = [*program.body.args, *(value for block in bodies(program) for op in block.ops for value in op.results)]
    return list(dict.fromkeys(value.type for value in values))


def _convert(bits: int, old: Scalar, new: Scalar) -> int:
    """Convert bits to the nearest number of the new type. A limit of the old type becomes that limit of the new."""
    if isinstance(old, FloatType) and isinstance(new, FloatType):
        value = float_value(bits, old) if new.signed else abs(float_value(bits, old))
        return new.max_code if math.isnan(value) and new.nan_code is None else float_bits(value, new)
    half = 1 << (old.width - 1)
    number = (1 << (new.width - 1)) + bits - half if half - 2 < bits < half + 2 else to_signed(bits, old.width)
    return number % (1 << new.width)


def with_carried_input(old: FailingProgram, new: Program, sample: Inputs) -> Inputs:
    """Put the old failing input, converted to the new types, before a fresh sample, which might not hold it."""
    if old.inputs is None or len(old.inputs) != len(sample):
        return sample
    carried = []
    for was, now, bits, fresh in zip(old.program.body.args, new.body.args, old.inputs, sample, strict=True):
        source, target = element_of(was.type), element_of(now.type)
        if not isinstance(source, Scalar) or not isinstance(target, Scalar) or not bits.size:
            return sample
        count = math.prod(fresh.shape[:-1])
        lanes = np.resize(np.roll(bits.ravel(), -old.lane if count < bits.size else 0), count).tolist()
        lanes = lanes if source is target else [_convert(lane, source, target) for lane in lanes]
        carried.append(np.concatenate([np.array(lanes, fresh.dtype).reshape(*fresh.shape[:-1], 1), fresh], -1))
    return carried


def _last_dimensions(attrs: Mapping[str, Attribute], rank: int) -> dict[str, Attribute]:
    """The attributes of a transfer whose vector now has this rank."""
    order, inside = attrs["permutation_map"], attrs.get("in_bounds")
    if not isinstance(order, AffineMap) or not isinstance(inside, tuple) or not rank:
        return {}
    return {"permutation_map": replace(order, results=order.results[-rank:]), "in_bounds": inside[-rank:]}


def throughout(change: Callable[[Type], Type]) -> Callable[[Type], Type]:
    """Make a change of types reach into function types and dispatch tensors."""

    def deep(type_: Type) -> Type:
        if isinstance(type_, FunctionType):
            return FunctionType(tuple(map(deep, type_.inputs)), tuple(map(deep, type_.results)))
        if found := dispatch_tensor(type_):
            return OpaqueType(re.sub(r":tensor<.*>(?=>)", f":{change(found.tensor)}", str(type_)))
        return change(type_)

    return deep


def retyped(failing: FailingProgram, change: Callable[[Type], Type], lane: int = 0) -> Edit:
    """Change every type, and drop the inputs. A constant is converted; one that shrinks starts at `lane`."""
    change = throughout(change)

    def attribute(value: Attribute) -> Attribute:
        if not isinstance(value, Number | Dense):
            return value
        type_ = change(value.type)
        old, new = element_of(value.type), element_of(type_)
        assert isinstance(old, Scalar) and isinstance(new, Scalar)
        lanes = [value.bits] if isinstance(value, Number) else value.bits
        size = type_.size if isinstance(type_, Elementwise | TensorType) else 1
        start = lane if size < len(lanes) else 0
        count = min(size, 1) if len(lanes) == 1 else size  # A splat stays one.
        bits = [lanes[(start + i) % len(lanes)] for i in range(count)]
        bits = bits if old is new else [_convert(item, old, new) for item in bits]
        return dense(tuple(bits), type_) if isinstance(type_, Elementwise | TensorType) else Number(bits[0], new)

    edit = Edit(replace(failing, inputs=None))
    for block in bodies(edit.program):
        for value in [*block.args, *(result for op in block.ops for result in op.results)]:
            value.type = change(value.type)
        for op in block.ops:
            attrs = {name: attribute(value) if name == "value" else value for name, value in op.attrs.items()}
            form = op.form
            if "permutation_map" in attrs:
                attrs |= _last_dimensions(attrs, len(shape_of(change((form.results or form.operands)[0]))))
            op.form = Form.of(form.name, map(change, form.operands), map(change, form.results), attrs, form.discardable)
    return edit


def to_scalars(failing: FailingProgram) -> Iterator[Edit]:
    """Replace vectors with scalars, keeping the lane that is wrong."""
    if any(isinstance(type_, Elementwise) for type_ in types_in(failing.program)):
        edit = retyped(failing, lambda t: t.element if isinstance(t, Elementwise) else t, failing.lane)
        if failing.inputs is not None and not any(isinstance(arg.type, MemRefType) for arg in edit.body.args):
            lanes = (bits.reshape(-1, 1) for bits in failing.inputs)
            edit.failing = failing
            edit.inputs = {
                a: np.take(b, failing.lane, 0, mode="wrap")
                for a, b in zip(edit.body.args, lanes, strict=True)
                if b.size
            }
        yield edit


def shrink_shapes(failing: FailingProgram) -> Iterator[Edit]:
    """Make every vector flat and short, or shrink every dimension that has one size."""
    shapes = [t.shape for t in types_in(failing.program) if isinstance(t, VectorType)]
    for length in (1, 2, 4, 8):
        if any(len(shape) > 1 or math.prod(shape) > length for shape in shapes):
            yield retyped(failing, _flattening(length), failing.lane)
    for old in sorted({size for shape in shapes for size in shape}):
        for new in sorted({1, 2, 3, old // 2, old - 1} & {*range(1, old)}):
            for kinds in (VectorType,), (VectorType, MemRefType, TensorType):
                yield retyped(failing, _resizing(old, new, kinds), failing.lane)


def _flattening(length: int) -> Callable[[Type], Type]:
    return lambda type_: VectorType((length,), type_.element) if isinstance(type_, VectorType) else type_


def _resizing(old: int, new: int, kinds: tuple[type, ...]) -> Callable[[Type], Type]:
    def change(type_: Type) -> Type:
        if isinstance(type_, VectorType | MemRefType | TensorType) and isinstance(type_, kinds):
            shape: tuple[Any, ...] = tuple(new if size == old else size for size in type_.shape)
            return replace(type_, shape=shape)
        return type_

    return change


def replacing(new: Mapping[Type, Type]) -> Callable[[Type], Type]:
    return lambda type_: with_element(type_, new[element_of(type_)]) if element_of(type_) in new else type_


def use_usual_types(failing: FailingProgram) -> Iterator[Edit]:
    for old in dict.fromkeys(map(element_of, types_in(failing.program))):
        # The verifier rejects this where the i1 is a mask.
        for new in [I32] if old is I1 else more_usual(old):
            yield retyped(failing, replacing({old: new}))


def use_usual_widths(failing: FailingProgram) -> Iterator[Edit]:
    """Change all integer types at once, keeping their order, as a chain of casts cannot change one at a time."""
    elements = {element for type_ in types_in(failing.program) if isinstance(element := element_of(type_), IntType)}
    old = sorted(elements - {I1}, key=lambda element: element.width)
    for new in combinations((I8, I16, I32, I64), len(old)) if len(old) > 1 else ():
        yield retyped(failing, replacing(dict(zip(old, new, strict=True))))
