"""The interface that the external and the built-in compilers both implement."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Op, Program

# Command-line arguments that name passes, one per entry, with no shell quoting.
Flags = tuple[str, ...]


class BrokenBuild(InputError):
    """The compiler exists, but crashes or hangs on a trivial function. The user named it correctly."""


@dataclass(frozen=True)
class Failure:
    """Why a compilation gave no program.

    `rejected` means that the compiler declined the input. `invalid` means that its output fails verification, is not
    MLIR, or lacks the function.
    """

    kind: Literal["crash", "timeout", "invalid", "rejected"]
    message: str
    # For a crash: the innermost functions of MLIR that the stack dump names, such as `memref::DimOp::fold`.
    frames: tuple[str, ...] = ()
    # For a crash: the stack as the tool printed it, one frame a line. Its addresses differ from run to run.
    stack: str = field(default="", compare=False)


class Rewrite(NamedTuple):
    """One attempt to apply a rewrite pattern, numbered from 1. `pattern` is empty if the pattern has no name."""

    number: int
    pattern: str
    op: str
    # False if the compiler died in it.
    finished: bool = True


class Compiler(Protocol):
    """A compiler under test. It must be picklable, because it is sent to the workers."""

    @property
    def name(self) -> str:
        """The name as the user would type it after `--compiler`."""

    @property
    def version(self) -> str:
        """One line, such as `LLVM 22.1.8`."""

    @property
    def features(self) -> frozenset[str]:
        """What this build accepts, found by probing.

        Float types (`f4E2M1FN`), ops (`arith.scaling_extf`), attributes that not every build keeps
        (`arith.trunci:overflowFlags`) and passes (`--arith-expand`). An external build also lists the options of its
        passes (`--arith-expand:include-bf16`).
        """

    def check_flags(self, flags: Flags) -> None:
        """Raise `InputError` for a pass or an option that this build does not have."""

    def declared_readings(self, flags: Flags) -> tuple[str, ...]:
        """The readings under which the passes claim to be right, such as `scale=exponent`."""

    def read(self, data: bytes, file: str, first_line: int = 1) -> Op:
        """Parse and verify one part of a user's file. Raises `InputError` with the line and column."""

    def print(self, module: Op) -> str:
        """The module in the syntax that this compiler prints by default, for a person to read."""

    def compile(self, programs: Sequence[Program], flags: Flags) -> list[Program | Failure]:
        """Compile the programs. Each outcome is the one that the program would have if it were compiled alone."""

    def rewrites(self, program: Program, flags: Flags) -> list[Rewrite]:
        """List the pattern attempts that may have changed the program. Empty if the compiler does not log them."""

    def with_short_timeout(self) -> Compiler:
        """A copy with a timeout of about a second, for searching. Confirm a hang with the original."""
