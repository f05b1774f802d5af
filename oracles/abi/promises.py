"""What a function's argument attributes promise about its memrefs. A call that breaks a promise is undefined."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from mxfuzz.compiler.ir.attributes import Attribute, Dictionary, Number
from mxfuzz.oracles.abi.buffers import ArgumentBuffer
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import require_alignment
from mxfuzz.oracles.machine.values import signed

_NO_ALIAS = ("llvm.noalias", "bufferization.restrict")


def _attributes(m: Machine, buffer: ArgumentBuffer) -> dict[str, Attribute]:
    listed = m.program.function.attrs.get("arg_attrs")
    own = listed[buffer.parameters.start : buffer.parameters.stop] if isinstance(listed, tuple) else ()
    return {name: value for found in own if isinstance(found, Dictionary) for name, value in found.entries}


def require_promises(m: Machine, buffers: Mapping[int, ArgumentBuffer]) -> None:
    overlap = m.setup.scenario.overlap
    for position, buffer in buffers.items():
        attributes = _attributes(m, buffer)
        if overlap and position in overlap[:2] and any(name in attributes for name in _NO_ALIAS):
            m.undefined_if(np.ones(1, bool), f"argument {position} is marked as aliasing no other")
        if isinstance(alignment := attributes.get("llvm.align"), Number) and alignment.bits > 1:
            require_alignment(m, signed(buffer.pointer.bits, 64), alignment.bits)
