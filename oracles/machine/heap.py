"""Checks that a program frees each buffer on the heap exactly once."""

from __future__ import annotations

from collections.abc import Sequence

from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import Pointer, extent, in_one_buffer, release, start_of
from mxfuzz.oracles.machine.values import Array, Lanes, of_kind


def is_freed(m: Machine, pointer: Lanes) -> Array:
    return extent(m, pointer)[1] < 0


def free(m: Machine, pointer: Pointer) -> None:
    pointer = of_kind(Lanes, pointer)
    m.undefined_if(is_freed(m, pointer), "a double free, or a free of memory that was never allocated")
    for buffer in m.stack:
        m.undefined_if(in_one_buffer(start_of(buffer), pointer), "a free of memory on the stack")
    release(m, pointer)


def require_no_leak(m: Machine, returned: Sequence[Lanes]) -> None:
    """At the end of a run: every buffer must be freed, or returned to the caller."""
    for buffer in (buffer for buffer in m.buffers if buffer.lifetime == "heap"):
        leaked = buffer.allocated & (buffer.size >= 0)
        for other in returned:
            leaked = leaked & ~in_one_buffer(start_of(buffer), other)
        m.undefined_if(leaked, "a leak: a buffer is neither freed nor returned")
