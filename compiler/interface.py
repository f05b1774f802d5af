"""What the rest of mxfuzz asks of a compiler, external or built in."""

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
    """`rejected` is a diagnostic. `invalid` is output that fails verification, or is not the program at all."""

    kind: Literal["crash", "timeout", "invalid", "rejected"]
    message: str
    # For a crash: the innermost functions of MLIR that the stack dump names, such as `memref::DimOp::fold`.
    frames: tuple[str, ...] = ()
    # For a crash: the stack as the tool printed it, one frame a line. Its addresses differ from run to run.
    stack: str = field(default="", compare=False)


class Rewrite(NamedTuple):
    """The `number`th attempt of a run to apply a pattern. `pattern` is empty for one that is a plain function."""

    number: int
    pattern: str
    op: str
    # False if the compiler died in it.
    finished: bool = True


class Compiler(Protocol):
    """Picklable, so that a worker can be handed one."""

    @property
    def name(self) -> str:
        """As the user would type it after `--compiler`."""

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
        """The verified module in one chunk of a user's file. Raises `InputError` with the place."""

    def compile(self, programs: Sequence[Program], flags: Flags) -> list[Program | Failure]:
        """One outcome per program. Each is what compiling that program alone would give."""

    def rewrites(self, program: Program, flags: Flags) -> list[Rewrite]:
        """In order, the attempts that may have changed the program. Empty if the compiler does not tell."""

    def with_short_timeout(self) -> Compiler:
        """The same compiler with a deadline of about a second, for searching. Confirm a timeout with the full one."""
