"""Every input of a function, by number. The first lane of the first argument takes the lowest bits."""

from __future__ import annotations

import math

import numpy as np

from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import MemRefType, Scalar, Shaped, TensorType, Type, element_of
from mxfuzz.oracles.machine.registry import require_within_limits
from mxfuzz.oracles.machine.values import Array, Unsupported, dtype, wrap


def parameter(type_: Type) -> tuple[tuple[int | None, ...], Scalar]:
    """The shape and element of an argument. Raises `Unsupported`."""
    require_within_limits([type_])
    element = element_of(type_)
    if not isinstance(element, Scalar) or not element.width:
        raise Unsupported(f"an argument of type {type_}")
    return type_.shape if isinstance(type_, Shaped) else (), element


def _static(program: Program) -> list[tuple[tuple[int, ...], int]] | None:
    """The shape and width of each argument."""
    parameters = [parameter(argument.type) for argument in program.body.args]
    if any(None in shape for shape, _ in parameters):
        return None
    return [(tuple(size or 0 for size in shape), element.width) for shape, element in parameters]


def input_bits(program: Program) -> int | None:
    """The bits in one input; `None` with a dynamic size."""
    parameters = _static(program)
    return None if parameters is None else sum(math.prod(shape) * width for shape, width in parameters)


def lane_bits(program: Program) -> int | None:
    """The bits in one lane of every argument; `None` with a memref or a tensor."""
    if any(isinstance(argument.type, MemRefType | TensorType) for argument in program.body.args):
        return None
    return sum(parameter(argument.type)[1].width for argument in program.body.args)


def numbered_inputs(program: Program, numbers: Array, per_lane: bool = False) -> list[Array]:
    """The inputs with these unsigned numbers. With `per_lane`, an argument has one value in all its lanes."""
    parameters = _static(program)
    if parameters is None:
        raise Unsupported("enumerating an argument of dynamic size")
    inputs, shift = [], 0
    for shape, width in parameters:
        fields = []
        for _ in range(1 if per_lane else math.prod(shape)):
            fields.append(wrap(numbers >> min(shift, 8 * numbers.itemsize) if shift else numbers, width))
            shift += width
        lanes = np.stack(fields) if fields else np.zeros(0, dtype(width))
        inputs.append(np.tile(lanes[0], (*shape, 1)) if per_lane else lanes.reshape(*shape, len(numbers)))
    return inputs


def _numbers(start: int, stop: int) -> Array:
    return np.arange(start, stop, dtype=dtype((stop - 1).bit_length()))


def enumerate_inputs(program: Program, start: int, stop: int) -> list[Array]:
    """Inputs number `start` up to `stop`, of all `2 ** input_bits(program)`."""
    return numbered_inputs(program, _numbers(start, stop))


def enumerate_lanes(program: Program, start: int, stop: int) -> list[Array]:
    """The same, of `2 ** lane_bits(program)`, with one value in all the lanes of an argument."""
    return numbered_inputs(program, _numbers(start, stop), per_lane=True)
