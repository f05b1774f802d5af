"""`vector.print`, and the printing functions of MLIR's runner library. A run records the numbers that they print."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.types import (
    I1,
    I16,
    I64,
    INDEX,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    Scalar,
    StructType,
    Type,
    element_of,
    is_unranked,
)
from mxfuzz.oracles.abi.recast import view_of
from mxfuzz.oracles.dialects.llvm_memory import HERE, reader
from mxfuzz.oracles.machine.access import numbers
from mxfuzz.oracles.machine.arrays import is_traced
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, element_offsets, grid, read
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.tensors import elements_of, expanded, inside, reshaped, shape, sizes_of
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Runtime,
    Unsupported,
    Untraceable,
    as_bits,
    signed,
    spread,
    wrap,
)

_NUMBER = re.compile(r"print(?:(?P<integer>[IU]64)|(?P<float>F16|BF16|F32|F64))")
_BUFFER = re.compile(r"(?:_mlir_ciface_)?printMemref(?P<element>I8|I16|I32|I64|Ind|F16|BF16|F32|F64)")
_TEXT = ("printOpen", "printClose", "printComma", "printNewline", "printString")
_MOST_RANK = 8


class Printed(NamedTuple):
    """The numbers of one print, in a row, and those of them that each input printed."""

    values: Lanes
    shown: Array


def printed_as(element: Type) -> Scalar:
    """A lowering prints an integer of any width as 64 bits, and a float in its own format."""
    if isinstance(element, FloatType):
        return element
    if not isinstance(element, Scalar) or element.width > 64:
        raise Unsupported(f"a print of {element}")
    return I64


def start_recording(m: Machine, types: Sequence[Scalar]) -> dict[Scalar, list[Printed]]:
    """The lists to which this run adds its prints, for each type that it may print."""
    found: dict[Scalar, list[Printed]] = {type_: [] for type_ in types}
    m.state[Printed] = found
    return found


def record(m: Machine, element: Type, value: Lanes, within: Array | None = None) -> None:
    """Print the lanes `within`."""
    if is_traced(m.prototype) or m.recorder:
        raise Untraceable("a print")
    if Printed not in m.state or m.races or m.wave > 1:
        raise Unsupported("a print in code that runs in parallel")
    if (type_ := printed_as(element)) not in m.state[Printed]:
        raise Unsupported(f"a print of {type_} that the passes add")
    if isinstance(element, IntType) and any(element.width > int(n) for n in m.setup.semantics.permitted["index-bits"]):
        raise Unsupported(f"a print of {element}, which the passes split into halves")
    if isinstance(element, IntType) and element not in (I1, I64):
        value = Lanes(wrap(signed(value.bits, element.width).astype(np.int64), 64), spread(value))
    elif type_ is I64:
        value = Lanes(wrap(wrap(value.bits, m.index_width if element is INDEX else 64), 64), spread(value))
    count = math.prod(shape(value))
    shown = np.broadcast_to(m.running(within), (*shape(value), m.batch)).reshape(count, m.batch)
    m.state[record] = m.state.get(record, 0) + count
    if m.state[record] > LIMITS.memref_elements or m.state[record] * m.batch > 64 * LIMITS.memref_elements:
        raise Unsupported("more printed numbers than the limit on elements")
    m.state[Printed][type_].append(Printed(reshaped(value, [count]), shown))


@meaning("vector.print")
def print_value(spec: Spec) -> Kernel:
    spec.ignore("punctuation", "stringLiteral")
    if not spec.operands:
        return lambda m: None
    element = element_of(spec.operands[0])
    printed_as(element)
    return lambda m, value: record(m, element, value)


def printed_by(function: str) -> Scalar | None:
    """The type of the numbers that a function of the library prints, if its name tells."""
    if found := _NUMBER.fullmatch(function):
        return I64 if found["integer"] else FORMATS[found["float"].lower()]
    if found := _BUFFER.fullmatch(function):
        name = found["element"].lower()
        return INDEX if name == "ind" else FORMATS.get(name) or IntType(int(name[1:]))
    return None


def is_printing(function: str) -> bool:
    return function in _TEXT or printed_by(function) is not None


def _print_view(m: Machine, element: Scalar, view: View) -> None:
    sizes = numbers(m, view.sizes, "a size")
    room = [int(np.max(size * m.running(), initial=0)) for size in sizes]
    if math.prod(room) > LIMITS.memref_elements:
        raise Unsupported("more printed numbers than the limit on elements")
    within = inside(grid(room), sizes)
    contents = read(m, view.aligned, element_offsets(view, grid(room), element), element.width, within)
    record(m, element, expanded(contents if isinstance(element, FloatType) else as_bits(contents), room), within)


def _print_descriptor(m: Machine, element: Scalar, rank: Lanes, pointer: Lanes) -> None:
    """A lowered unranked memref is its rank and a pointer to a descriptor of that rank."""
    ranks = np.unique(np.broadcast_to(m.known(rank, "a rank"), m.batch)[m.running()]).tolist()
    if m.index_width < 64 or len(ranks) > 1 or max(ranks, default=0) > _MOST_RANK:
        raise Unsupported("a print of a memref with a narrow index, or whose rank depends on the input")
    for count in ranks:
        lists = ArrayType(count, I64)
        descriptor = reader(StructType((PointerType(), PointerType(), I64, lists, lists)))(m, pointer)
        _print_view(m, element, view_of(descriptor))


def _buffer_printer(element: Scalar, operands: Sequence[Type]) -> Callable[..., None] | None:
    def print_buffer(m: Machine, buffer: Runtime) -> None:
        if isinstance(buffer, View):
            _print_view(m, element, buffer)
        else:
            elements = elements_of(buffer)
            record(m, element, elements, inside(grid(shape(elements)), sizes_of(buffer)))

    match operands:
        case [PointerType()]:
            return lambda m, pair: _print_descriptor(m, element, *(read(m, pair, HERE + at, 64) for at in (0, 8)))
        case [IntType(), PointerType()]:
            return lambda m, rank, pointer: _print_descriptor(m, element, rank, pointer)
        case [buffer] if is_unranked(buffer, element):
            return print_buffer
    return None


def printing_function(spec: Spec, function: str) -> Kernel:
    """The kernel of a call of a function for which `is_printing` holds."""
    element, kernel = printed_by(function), None
    if element is None:
        return lambda m, *text: None
    # The library takes a float of 16 bits as an integer.
    passed = {element, *[INDEX] * (element is I64), *[I16] * (element.width == 16)}
    if _BUFFER.fullmatch(function):
        kernel = _buffer_printer(element, spec.operands)
    elif len(spec.operands) == 1 and spec.operands[0] in passed:
        kernel = lambda m, value: record(m, element, value)  # noqa: E731
    if kernel is None or spec.results:
        raise Unsupported(f"a call of @{function} with other types than the library has")
    return kernel
