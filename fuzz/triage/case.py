"""A reduced case, and the site and symptom that identify it."""

from __future__ import annotations

import hashlib
import re
from dataclasses import astuple, dataclass, field
from functools import cached_property

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.judging.context import InContext
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.symptoms import SOME_RUNS, Symptom
from mxfuzz.oracles.readings import Semantics

# Takes the place of the pass in a site whose fault is in a folder, which nearly every pass runs.
FOLD = "fold"


@dataclass(frozen=True, order=True)
class Site:
    """The place in the compiler that goes wrong: a rewrite pattern or a function by its name, or a pass and an op."""

    name: str
    op: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.op}".rstrip()

    @property
    def id(self) -> str:
        """Safe as a folder name."""
        return re.sub(r"[^A-Za-z0-9_]+", "-", str(self))[:100]


@dataclass(frozen=True)
class Signature:
    """Two findings are the same if their site, symptom and variant are. The other fields describe the case."""

    site: Site
    symptom: Symptom
    # For the fault of one scalar op: the op, and for a wrong value what it is lowered to. A pattern may serve many.
    variant: str = ""
    pass_name: str = field(default="", compare=False)
    # Distinct names, without constants, terminators and the loads and stores that only make the fault visible.
    ops: tuple[str, ...] = field(default=(), compare=False)
    types: tuple[str, ...] = field(default=(), compare=False)
    # The ops in words, such as `arith.extf f8E8M0FNU to f32`.
    operation: str = field(default="", compare=False)
    # A saved case keeps the id that it was saved with.
    saved_id: str = field(default="", compare=False)

    @cached_property
    def id(self) -> str:
        """Readable, and safe as a folder name."""
        key = (*astuple(self.site), self.verdict.value, *astuple(self.symptom)[1:], self.variant)
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self.saved_id or f"{self.verdict}-{self.site.id[:48].rstrip('-')}-{digest[:8]}"

    @property
    def verdict(self) -> Verdict:
        return self.symptom.verdict

    @property
    def readings(self) -> tuple[str, ...]:
        return self.symptom.readings

    @property
    def title(self) -> str:
        """One line, such as `arith-expand: arith.truncf f32 to f4E2M1FN: wrong rounding on a tie`."""
        return ": ".join(filter(None, [self.pass_name, self.operation, str(self.symptom)]))


@dataclass(frozen=True)
class Known:
    """Why a case is accepted. The lists hold the major LLVM versions on which it was tried."""

    reason: str
    link: str | None = None
    wrong_on: tuple[int, ...] = ()
    right_on: tuple[int, ...] = ()
    # Whether every other symptom at the case's site is accepted too.
    whole_site: bool = False


@dataclass(frozen=True)
class Resemblance:
    """A known case at the site of a new one. It is a hint for whoever reads the finding, and decides nothing."""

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
    stack: str = ""
    # What the compiler made of the program.
    lowered: Program | None = None
    confirmation: str = "simulated only"
    # A test that needs only stock LLVM tools, where the output runs on a CPU.
    lit_test: str | None = None
    known: Known | None = None
    # The rewrite pattern that was blamed, if the compiler names one.
    pattern: str = ""
    # The tool that failed, and the program as that tool prints it.
    tool: str = "mlir-opt"
    printed: str = ""
    # Whether the counterexample is for the function with its context as arguments. `message` then says which those are.
    in_context: bool = False

    def as_judged(self, lowered: Lowered) -> Lowered:
        return InContext.of(lowered) if self.in_context else lowered

    @property
    def intermittent(self) -> bool:
        """Whether it failed only among other functions, so that a replay that passes shows nothing."""
        return self.signature.symptom.input_class == SOME_RUNS

    @property
    def ops(self) -> list[str]:
        return [op.name for op in self.program.function.walk() if not record_of(op).returns]
