"""Finds the first pass after which a program fails, and the fewest passes that show it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import join_passes, split_passes
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.fuzz.triage.rewrites import guilty_rewrite

# Passes that do little but run the folders, through each of MLIR's two drivers. Nearly every other pass does that too.
DRIVERS = ("canonicalize", "convert-ub-to-llvm")


def guilty_prefix(flags: Flags, fails: Callable[[Flags], bool]) -> list[Flags]:
    """The passes up to the guilty one. The whole pipeline is known to fail."""
    parts = split_passes(flags)
    if len(parts) > 1 and not fails(parts[0]):
        return parts[: bisect_left(range(len(parts)), True, 2, key=lambda count: fails(join_passes(parts[:count])))]
    return parts[:1]


def fewest_passes(parts: list[Flags], fails: Callable[[Flags], bool]) -> Flags:
    """The last pass, and those before it that it needs."""
    if len(parts) > 1 and fails(parts[-1]):
        return parts[-1]
    for position in reversed(range(len(parts) - 1)):
        fewer = parts[:position] + parts[position + 1 :]
        parts = fewer if fails(join_passes(fewer)) else parts
    return join_passes(parts)


def _shares_the_fault(subject: Subject, driver: Subject, program: Program, fails: Callable[[Lowered], bool]) -> bool:
    """The driver may be wrong on the same program through a pattern that the subject never runs."""
    if driver.flags == subject.flags:
        return True
    if not fails(driver.compile_cached([program])[0]):
        return False
    blame = guilty_rewrite(driver, program, fails, ())
    return not blame or any(
        r.pattern == blame.rewrite.pattern for r in subject.compiler.rewrites(program, subject.flags)
    )


def guilty_driver(subject: Subject, program: Program, fails: Callable[[Lowered], bool]) -> str | None:
    """The first pass that only folds, and yet shows the fault."""
    drivers = {name: subject.with_flags((f"--{name}",)) for name in DRIVERS if f"--{name}" in subject.compiler.features}
    return next((name for name, driver in drivers.items() if _shares_the_fault(subject, driver, program, fails)), None)
