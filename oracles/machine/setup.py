"""How one program is run: which side it is, and the choices that its ops and its caller leave open."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.machine.values import JUNK_BYTE, Array, Runtime
from mxfuzz.oracles.readings import Semantics

if TYPE_CHECKING:
    from mxfuzz.oracles.machine.control import Machine
    from mxfuzz.oracles.machine.storage import Watcher

# The most lanes in a wave, and the number on every simulated chip.
WAVE = 64

# Sees each op with its operands and results, and returns the results to go on with.
Observer = Callable[["Machine", Op, list[Any], list[Any]], Sequence[Runtime]]


class MathFunction(NamedTuple):
    """A function that implementations only approximate, such as `exp` in f32."""

    name: str
    format: FloatType


class Overlap(NamedTuple):
    """The memref argument `second` starts `shift` elements after the argument `first`, in one buffer."""

    first: int
    second: int
    shift: int


class Misalignment(NamedTuple):
    """A memref argument whose address is an odd multiple of `bytes`."""

    argument: int
    bytes: int


@dataclass(frozen=True)
class Scenario:
    """What a call depends on besides the values of its arguments. A target must be right in every scenario."""

    # The lanes of a wave, unless a warp op sets them.
    wave: int = WAVE
    # Wherever its ops allow several results, the target takes another than the usual one.
    second_choice: bool = False
    # What each byte of the target's memory holds until it is written.
    unwritten: int = JUNK_BYTE
    overlap: Overlap | None = None
    misalignment: Misalignment | None = None
    # Each lane of a wave gets its own rotation of the vector arguments.
    lanes_differ: bool = False

    @property
    def changes_only_the_target(self) -> bool:
        return self.second_choice or self.unwritten != JUNK_BYTE

    @property
    def condition(self) -> str | None:
        """What a user must know to see the same run. `None` for an ordinary call."""
        if self.overlap:
            first, second, shift = self.overlap
            place = f"starts one element {'after' if shift > 0 else 'before'}" if shift else "is the same buffer as"
            overlap = f"argument {second} {place} argument {first}, and its values replace those that it overlaps"
            return f"{overlap} (--reading aliasing=none rules this out)"
        if self.misalignment:
            return f"argument {self.misalignment.argument} is aligned to only {self.misalignment.bytes} bytes"
        if self.lanes_differ:
            return "lane l gets each vector argument rotated left by (l * l * l) % 67 elements"
        if self.unwritten != JUNK_BYTE:
            return f"the target reads memory that it never wrote, and each byte there is {self.unwritten:#04x}"
        if self.second_choice:
            return "the target uses a freedom that its source lacks, such as a fast-math flag, fmuladd or undef"
        return None


@dataclass(frozen=True)
class Setup:
    """A source has `latitude`: it marks what the op definitions leave open. A target makes a legal choice."""

    semantics: Semantics = field(default_factory=Semantics)
    latitude: bool = True
    # Overrides readings, and picks candidates for unknown hardware behaviour.
    choices: Mapping[str, str] = field(default_factory=dict)
    observer: Observer | None = None
    # Makes a watcher for each new buffer.
    new_watcher: Callable[[], Watcher] | None = None
    # The run ends once it is past both.
    steps: int = LIMITS.steps
    work: int = LIMITS.work
    scenario: Scenario = field(default_factory=Scenario)
    # Whether the JIT may run long loop nests.
    compiles: bool = True
    # For each function, the inputs on which the target does not call it on the same operands as the source. On the
    # others both get the same value. `None` where there is no target to compare with.
    unshared: Mapping[MathFunction, Array] | None = None
    # In a target: its source calls no such function, so a call is a freedom that it gained.
    source_is_exact: bool = False
    # In a target: its source claims no more alignment than its allocations ask for, so the target may not either.
    checks_allocations: bool = False
    # The functions that the target approximates by itself. Only a gross error in them counts.
    approximated: frozenset[MathFunction] = frozenset()
