"""Which buffers a program allocated on the heap, and whether it frees each exactly once."""

from __future__ import annotations

from collections.abc import Sequence

from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import Pointer, extent, in_one_buffer, release
from mxfuzz.oracles.machine.values import Array, Lanes, of_kind


def note_allocation(m: Machine, pointer: Lanes) -> Lanes:
    m.state.setdefault(note_allocation, []).append((pointer, m.running()))
    return pointer


def is_freed(m: Machine, pointer: Lanes) -> Array:
    return extent(m, pointer)[1] < 0


def free(m: Machine, pointer: Pointer) -> None:
    m.undefined_if(is_freed(m, of_kind(Lanes, pointer)), "a double free, or a free of memory that was never allocated")
    release(m, pointer)


def require_no_leak(m: Machine, returned: Sequence[Lanes]) -> None:
    """At the end of a run: every buffer must be freed, or returned to the caller."""
    for pointer, allocated in m.state.get(note_allocation, ()):
        leaked = allocated & ~is_freed(m, pointer)
        for other in returned:
            leaked = leaked & ~in_one_buffer(pointer, other)
        m.undefined_if(leaked, "a leak: a buffer is neither freed nor returned")
