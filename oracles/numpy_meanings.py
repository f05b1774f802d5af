"""Turns a user's numpy function into the meaning of an op. It sees numbers, and we handle bits, rounding and poison."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxfuzz.compiler.ir.attributes import Attribute, Dense, DialectAttr, IntArray, Number, Unit
from mxfuzz.compiler.ir.literals import float_value
from mxfuzz.compiler.ir.types import Elementwise, FloatType, Scalar, TensorType, Type, element_of
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.floats.rules import rounded
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    KernelBug,
    Lanes,
    Unsupported,
    inherit,
    signed,
    spread,
    wrap,
)

NumpyFunction = Callable[..., object]


def _element(spec: Spec, type_: Type) -> Scalar:
    element = element_of(type_)
    if (
        not isinstance(type_, Scalar | Elementwise | TensorType)
        or not isinstance(element, Scalar)
        or element.width > 64
    ):
        raise Unsupported(f"{spec.name} on {type_}: a plugin's op takes scalars, vectors and tensors")
    return element


def _number(bits: int, element: Scalar) -> float | int | bool:
    if isinstance(element, FloatType):
        return float_value(bits, element)
    return bool(bits) if element.width == 1 else Number(bits, element).signed


def _plain(spec: Spec, name: str, value: Attribute | None) -> object:
    """An attribute as a Python value."""
    if isinstance(value, Number):
        return _number(value.bits, value.type)
    if isinstance(value, Dense):
        numbers = [_number(bits, _element(spec, value.type)) for bits in value.bits]
        return np.resize(numbers, [size or 0 for size in value.type.shape])
    if isinstance(value, tuple):
        return tuple(_plain(spec, name, member) for member in value)
    if isinstance(value, IntArray):
        return value.values
    if isinstance(value, DialectAttr):
        return value.body
    if isinstance(value, str | Type | Unit):
        return True if isinstance(value, Unit) else str(value)
    raise Unsupported(f"this form of '{name}' on {spec.name}")


def _numbers(value: Lanes, element: Scalar, inputs: int) -> Array:
    """With the inputs as the first axis, so that a function can reduce over the last one."""
    if isinstance(element, FloatType):
        numbers = decode(value.bits, element)
    else:
        numbers = value.bits.astype(bool) if element.width == 1 else signed(value.bits, element.width).astype(np.int64)
    return np.moveaxis(np.broadcast_to(numbers, (*numbers.shape[:-1], inputs)), -1, 0).copy()


def _lanes(m: Machine, result: object, type_: Type, element: Scalar, inputs: int) -> Lanes:
    masked: np.ma.MaskedArray[Any, Any] = np.ma.asarray(result)
    numbers, poison = np.asarray(masked.data), np.ma.getmaskarray(masked)
    shape = (inputs, *getattr(type_, "shape", ()))
    if numbers.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, numbers.shape, strict=True)
    ):
        raise ValueError(f"it returned an array of shape {numbers.shape} for {inputs} inputs of type {type_}")
    numbers, poison = (np.ascontiguousarray(np.moveaxis(array, 0, -1)) for array in (numbers, poison))
    if isinstance(element, FloatType):
        return rounded(m, numbers.astype(np.float64), element).mark(poison, POISON)
    if numbers.dtype.kind == "f":
        raise TypeError(f"it returned floats for {type_}: convert them with astype")
    return Lanes(wrap(numbers, element.width)).mark(poison, POISON)


def _marks_of(operands: Sequence[Lanes], elementwise: bool) -> Array | None:
    """What a result inherits. Any lane of an operand may reach any lane of an op that is not elementwise."""
    if elementwise:
        return spread(*operands)
    folded = [np.bitwise_or.reduce(x.marks.reshape(-1, x.marks.shape[-1])) for x in operands if x.marks is not None]
    return spread(*(Lanes(marks, marks) for marks in folded))


def numpy_meaning(spec: Spec, function: NumpyFunction, elementwise: bool) -> Kernel:
    """The function's keyword-only parameters are the attributes that it reads. Any other makes the op unsupported."""
    parameters = inspect.signature(function).parameters.values()
    attributes = {}
    for parameter in (p for p in parameters if p.kind is p.KEYWORD_ONLY):
        if (value := spec.get(parameter.name)) is not None:
            attributes[parameter.name] = _plain(spec, parameter.name, value)
    given, wanted = ([_element(spec, type_) for type_ in types] for types in (spec.operands, spec.results))

    def run(m: Machine, *operands: Lanes) -> list[Lanes]:
        inputs = max((x.bits.shape[-1] for x in operands), default=1)
        try:
            found = function(*(_numbers(x, e, inputs) for x, e in zip(operands, given, strict=True)), **attributes)
            results = zip(found if isinstance(found, tuple) else (found,), spec.results, wanted, strict=True)
            lanes = [_lanes(m, result, type_, element, inputs) for result, type_, element in results]
        except NotImplementedError as error:
            raise Unsupported(f"{spec.name}: {error}") from error
        except Exception as error:
            raise KernelBug(f"a bug in the plugin's {spec.name}: {type(error).__name__}: {error}") from error
        return [inherit(result, _marks_of(operands, elementwise)) for result in lanes]

    return run
