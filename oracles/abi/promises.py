"""What a function's attributes promise about its arguments and results, and what follows from a broken promise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from mxfuzz.compiler.ir.affine import as_strided
from mxfuzz.compiler.ir.attributes import FALSE, AffineMap, Attribute, DialectAttr, Dictionary, IntArray, Number
from mxfuzz.compiler.ir.generic.attribute_parser import AttributeParser
from mxfuzz.compiler.ir.ops import FUNCTIONS, Op, Program, callee_name, per_program
from mxfuzz.compiler.ir.types import Strided, TensorType, Type
from mxfuzz.oracles.abi.buffers import ArgumentBuffer
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.heap import is_freed
from mxfuzz.oracles.machine.memory import buffer_at, extent, require_alignment
from mxfuzz.oracles.machine.registry import width_of
from mxfuzz.oracles.machine.values import POISON, Lanes, Runtime, Unsupported, any_lane, full, signed, wrap

_NO_ALIAS = ("llvm.noalias", "bufferization.restrict")
# The promises that are checked on the function under test, but not on those that it calls. Then those that never are.
_CHECKED = {"llvm.noalias", "llvm.align", "llvm.dereferenceable", "llvm.range", "llvm.readonly"}
_UNCHECKED = {"llvm.writeonly", "llvm.readnone", "llvm.returned", "llvm.nofpclass", "llvm.byval"}
_RANGE = re.compile(r"i\d+,\s*(-?\d+),\s*(-?\d+)")


def _attributes(function: Op, positions: range | None = None, of: str = "arg_attrs") -> dict[str, Attribute]:
    """Those of the parameters, or of the results, at these positions. By default, those of them all."""
    listed = function.attrs.get(of)
    own = listed if isinstance(listed, tuple) else ()
    own = own if positions is None else own[positions.start : positions.stop]
    return {name: value for found in own if isinstance(found, Dictionary) for name, value in found.entries}


def buffer_layout(function: Op, position: int) -> Strided | None:
    """The layout that bufferization is told to give a tensor argument."""
    stated = _attributes(function, range(position, position + 1)).get("bufferization.buffer_layout")
    if stated is None:
        return None
    layout = as_strided(stated) if isinstance(stated, AffineMap) else AttributeParser("").strided_of(stated)
    if layout is None:
        raise Unsupported("a buffer layout that is not strided")
    return layout


def _writes_no_argument(function: Op) -> bool:
    effects = function.attrs.get("memory_effects")
    stated = isinstance(effects, DialectAttr) and re.search(r"argMem = (none|read)\b", effects.body or "")
    return bool(stated) or "llvm.readnone" in function.attrs


@per_program
def _unchecked_promises(program: Program) -> set[str]:
    found = _attributes(program.function).keys() & _UNCHECKED
    callees = set(filter(None, map(callee_name, program.forms)))
    for op in program.module.walk() if callees else ():
        if op.name in FUNCTIONS and op.attrs.get("sym_name") in callees and any(op.regions):
            found |= {*_attributes(op), *_attributes(op, of="res_attrs")} & (_CHECKED | _UNCHECKED)
            found |= {"memory_effects"} if _writes_no_argument(op) else set()
    return found


def require_no_new_unchecked_promise(program: Program, source: Program) -> None:
    """A target may keep the promises of its source. One that it adds could be false."""
    if program is not source and (added := _unchecked_promises(program) - _unchecked_promises(source)):
        raise Unsupported(f"the attribute '{min(added)}' that the passes add to a function")


def stated_range(attribute: Attribute | None) -> tuple[int, int] | None:
    """The start and the end of a `range`, which MLIR 19 spells as an array."""
    if isinstance(attribute, DialectAttr) and (match := _RANGE.search(attribute.body or "")):
        return int(match[1]), int(match[2])
    return (attribute.values[0], attribute.values[1]) if isinstance(attribute, IntArray) else None


def within_range(value: Lanes, attribute: Attribute | None, width: int) -> Lanes:
    """Poison where a value is outside a range, which leaves out its end and may wrap."""
    if not (stated := stated_range(attribute)):
        return value
    start, end = stated
    past_start = wrap(value.bits - full(start, width).bits, width)
    return value.mark(past_start >= (end - start) % (1 << width), POISON)


def within_ranges(function: Op, values: Sequence[Runtime], types: Sequence[Type], of: str) -> list[Runtime]:
    """The arguments or results, as `of` says, with poison where one is outside its `llvm.range`."""
    found = list(values)
    for position, (value, type_) in enumerate(zip(values, types, strict=False)) if of in function.attrs else ():
        stated = _attributes(function, range(position, position + 1), of).get("llvm.range")
        if stated and isinstance(value, Lanes):
            found[position] = within_range(value, stated, width_of(type_))
    return found


def require_promises(m: Machine, buffers: Mapping[int, ArgumentBuffer]) -> None:
    overlap = m.setup.scenario.overlap
    for position, buffer in buffers.items():
        attributes = _attributes(m.program.function, buffer.parameters)
        if overlap and position in overlap[:2] and any(name in attributes for name in _NO_ALIAS):
            m.undefined_if(np.ones(1, bool), f"argument {position} is marked as aliasing no other")
        if isinstance(alignment := attributes.get("llvm.align"), Number) and alignment.bits > 1:
            require_alignment(m, signed(buffer.pointer.bits, 64), alignment.bits)
        if isinstance(promised := attributes.get("llvm.dereferenceable"), Number):
            start, size = extent(m, buffer.pointer)
            m.undefined_if(size - start < promised.bits, f"argument {position} is smaller than its attribute says")


@contextmanager
def lending(m: Machine, source: Program, buffers: Mapping[int, ArgumentBuffer]) -> Iterator[None]:
    """Around a call. It may write the buffer of an argument unless that is read-only, and may not free a tensor's."""
    function, overlap = m.program.function, m.setup.scenario.overlap
    tensors = [position for position in buffers if isinstance(source.body.args[position].type, TensorType)]
    read_only = [at for at, own in buffers.items() if "llvm.readonly" in _attributes(function, own.parameters)]
    for position in tensors:
        if _attributes(source.function, range(position, position + 1)).get("bufferization.writable") == FALSE:
            read_only.append(position)
    # Where two overlap, a write may have gone through the other.
    read_only = [position for position in read_only if not overlap or position not in overlap[:2]]
    read_only = list(buffers) if _writes_no_argument(function) else read_only
    for position in read_only:
        buffer_at(m, buffers[position].pointer).watch_for_writes()
    yield
    for position in read_only:
        written = any_lane(buffers[position].written(m))
        m.undefined_if(
            np.resize(written, m.batch // m.wave).repeat(m.wave), f"a write to argument {position}, which is read-only"
        )
    for position in tensors:
        m.undefined_if(is_freed(m, buffers[position].pointer), f"a free of argument {position}, which the caller owns")
