"""A reduced case, and the signature that tells its cause from others."""

from __future__ import annotations

import hashlib
import re
from dataclasses import astuple, dataclass, field
from functools import cached_property

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.oracles.readings import Semantics

# In place of a class of input, for a failure that comes and goes.
SOME_RUNS = "some runs"


@dataclass(frozen=True)
class Culprit:
    """The rewrite pattern that goes wrong first, or else its pass, with the ops and the circumstances that it takes.

    Its `verdict` is on what it leaves: later rewrites may turn invalid IR into a wrong program.
    """

    verdict: Verdict
    pattern: str
    ops: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Signature:
    """What makes two findings the same cause. It comes from the reduced case.

    With a `culprit`, that decides the id, and the other fields describe one of the ways in which the cause shows.
    """

    verdict: Verdict
    pass_name: str = field(compare=False)
    # The pass, or one that only folds where that shows the fault too: nearly every pass runs the folders.
    origin: str = ""
    # Distinct names, without constants and terminators.
    ops: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    readings: tuple[str, ...] = ()
    # How the result is wrong, or the compiler's message without its particulars.
    error: str = ""
    input_class: str = ""
    culprit: Culprit | None = field(default=None, compare=False)

    @cached_property
    def id(self) -> str:
        """Readable, and safe as a folder name."""
        cause = self.culprit or self
        name, key = (self.culprit.pattern, astuple(cause)[1:]) if self.culprit else (self.origin, astuple(self)[2:-1])
        words = [op.rpartition(".")[2] for op in cause.ops[:3] if "*" not in op] or [name]
        digest = hashlib.sha256(repr((cause.verdict.value, *key)).encode()).hexdigest()
        return f"{cause.verdict}-{re.sub(r'[^A-Za-z0-9_]+', '-', '-'.join(words))[:48]}-{digest[:8]}"

    @property
    def variant(self) -> str:
        """One id can show as invalid IR, and as a wrong program that later rewrites made of such IR."""
        return self.id if self.id.startswith(self.verdict) else f"{self.id} {self.verdict}"

    def is_worse_than(self, other: Signature) -> bool:
        return self.verdict is Verdict.DIVERGENT and other.verdict is not Verdict.DIVERGENT

    @property
    def title(self) -> str:
        """One line, such as `arith-expand: arith.truncf (f32, f4E2M1FN): wrong rounding on a tie`."""
        subject = ", ".join(self.ops) + (f" ({', '.join(self.types)})" if self.types else "")
        problem = f"contested, {' and '.join(self.readings)}" if self.readings else self.error
        if self.verdict is not Verdict.DIVERGENT:
            problem = f"{self.verdict}: {problem}" if problem else self.verdict
        return ": ".join(
            filter(None, [self.pass_name, subject, problem + (self.input_class and f" on {self.input_class}")])
        )


@dataclass(frozen=True)
class Known:
    """Why a case is accepted. The lists hold the major LLVM versions on which it was tried."""

    reason: str
    link: str | None = None
    wrong_on: tuple[int, ...] = ()
    right_on: tuple[int, ...] = ()


@dataclass(frozen=True)
class Resemblance:
    """A known case that is like a new one. It is a hint for whoever reads the finding, and decides nothing."""

    id: str
    reason: str

    def __str__(self) -> str:
        return f"{self.id}: {self.reason}"


@dataclass(frozen=True)
class Case:
    """A reduced program, and all that it takes to see it fail again."""

    signature: Signature
    program: Program
    flags: Flags
    semantics: Semantics
    compiler_version: str
    counterexample: Counterexample | None = None
    # What the compiler said of a crash, a timeout or invalid IR, also of IR that was invalid only midway.
    message: str = ""
    # What the compiler made of the program.
    lowered: Program | None = None
    confirmation: str = "simulated only"
    # A test that needs only stock LLVM tools, where the output runs on a CPU.
    lit_test: str | None = None
    known: Known | None = None
    # Whether to write the program in generic form, as its compiler does not read our custom syntax for it.
    generic: bool = False
    # The rewrite pattern that was blamed, if the compiler names one.
    pattern: str = ""

    @property
    def intermittent(self) -> bool:
        """Whether it failed only among other functions, so that a replay that passes shows nothing."""
        return self.signature.input_class == SOME_RUNS

    @property
    def ops(self) -> list[str]:
        return [op.name for op in self.program.function.walk() if op.name != "func.return"]
