"""What a function's argument attributes promise about its buffers. A run that breaks a promise is undefined."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from mxfuzz.compiler.ir.attributes import FALSE, Attribute, Dictionary, Number
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.oracles.abi.buffers import ArgumentBuffer
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.heap import is_freed
from mxfuzz.oracles.machine.memory import buffer_at, require_alignment
from mxfuzz.oracles.machine.values import any_lane, signed

_NO_ALIAS = ("llvm.noalias", "bufferization.restrict")


def _attributes(program: Program, parameters: range) -> dict[str, Attribute]:
    listed = program.function.attrs.get("arg_attrs")
    own = listed[parameters.start : parameters.stop] if isinstance(listed, tuple) else ()
    return {name: value for found in own if isinstance(found, Dictionary) for name, value in found.entries}


def require_promises(m: Machine, buffers: Mapping[int, ArgumentBuffer]) -> None:
    overlap = m.setup.scenario.overlap
    for position, buffer in buffers.items():
        attributes = _attributes(m.program, buffer.parameters)
        if overlap and position in overlap[:2] and any(name in attributes for name in _NO_ALIAS):
            m.undefined_if(np.ones(1, bool), f"argument {position} is marked as aliasing no other")
        if isinstance(alignment := attributes.get("llvm.align"), Number) and alignment.bits > 1:
            require_alignment(m, signed(buffer.pointer.bits, 64), alignment.bits)


@contextmanager
def lending_tensors(m: Machine, source: Program, buffers: Mapping[int, ArgumentBuffer]) -> Iterator[None]:
    """Around a call. It may overwrite the buffer of a tensor argument unless that is read-only, and may not free it."""
    read_only = [
        position
        for position in buffers
        if _attributes(source, range(position, position + 1)).get("bufferization.writable") == FALSE
    ]
    for position in read_only:
        buffer_at(m, buffers[position].pointer).watch_for_writes()
    yield
    for position in read_only:
        written = any_lane(buffers[position].written(m))
        m.undefined_if(
            np.resize(written, m.batch // m.wave).repeat(m.wave), f"a write to argument {position}, which is read-only"
        )
    for position, buffer in buffers.items():
        m.undefined_if(is_freed(m, buffer.pointer), f"a free of argument {position}, which the caller owns")
