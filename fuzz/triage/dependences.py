"""Finds the data dependences of a program, by watching its memory on the failing input."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, Unsupported

# A write to a cell that was read or written before, and a read of a cell that was written before.
_OVERWRITE, _FLOW = "an anti or output dependence", "a flow dependence"


def _cells(m: Machine, places: Array, chosen: Array) -> set[int]:
    """The cells that an op accesses. Passing the arguments and taking the results do not count."""
    places, chosen = np.broadcast_arrays(places, chosen)
    return set(places[chosen].tolist()) if record_of(m.op).effects and m.op is not m.program.function else set()


@dataclass
class _Accesses:
    """Watches one buffer, and adds the kinds of dependence that it sees to `found`."""

    found: set[str]
    read: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)

    def before_read(self, m: Machine, places: Array, size: int, chosen: Array) -> None:
        cells = _cells(m, places, chosen)
        if cells & self.written:
            self.found.add(_FLOW)
        self.read |= cells

    def before_write(self, m: Machine, places: Array, bits: Array, chosen: Array) -> None:
        cells = _cells(m, places, chosen)
        if cells & self.written or cells & self.read:
            self.found.add(_OVERWRITE)
        self.written |= cells


def dependences(failing: FailingProgram) -> list[str]:
    """The kinds of dependence between the program's accesses, the rarer first."""
    found: set[str] = set()
    if failing.inputs is not None:
        with suppress(Unsupported):
            execute(failing.program, failing.inputs, Setup(failing.semantics, new_watcher=lambda: _Accesses(found)))
    return [kind for kind in (_OVERWRITE, _FLOW) if kind in found]
