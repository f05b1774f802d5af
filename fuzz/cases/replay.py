"""Runs saved cases on any compiler."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from mxfuzz.compiler.external.iree_compile import TOOL
from mxfuzz.compiler.interface import Compiler, Failure, Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.pipelines.flags import require_safe
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case


def respelled(flags: Flags, features: frozenset[str]) -> Flags:
    """The same passes under the names that this build has, without the switches for types that it lacks."""
    renamed = {"--math-expand-ops": "--test-expand-math", "--test-expand-math": "--math-expand-ops"}
    spelled = []
    for flag in flags:
        name, _, text = flag.partition("=")
        options = [
            o for o in text.split() if not o.startswith("include-") or f"{name}:{o.partition('=')[0]}" in features
        ]
        name = name if name in features else renamed.get(name, name)
        spelled.append(flag if name not in features else f"{name}={' '.join(options)}".removesuffix("="))
    return tuple(spelled)


def _from_printed(case: Case, compiler: Compiler, outcome: Program | Failure) -> Program | Failure:
    """Try the printed form of a case that was rejected. An op's generic form may differ between releases."""
    flags = respelled(case.flags, compiler.features)
    if isinstance(outcome, Failure) and outcome.kind == "rejected" and case.printed:
        with suppress(InputError):
            require_safe(flags, compiler.features)
            program = Program(compiler.read(case.printed.encode(), "repro.mlir"), case.program.entry)
            return outcome if same_ir(program.module, case.program.module) else compiler.compile([program], flags)[0]
    return outcome


def _is_crash(outcome: Program | Failure) -> bool:
    return isinstance(outcome, Failure) and outcome.kind == "crash"


def _compile_together(cases: Sequence[Case], compiler: Compiler, flags: Flags) -> Iterator[Program | Failure]:
    """Compile in one process. A crash that seems gone is tried alone, as its reproducer says.

    Whether a read of freed memory crashes depends on what the process compiled before.
    """
    for case, outcome in zip(cases, compiler.compile([case.program for case in cases], flags), strict=True):
        if len(cases) > 1 and case.signature.verdict is Verdict.CRASH and not _is_crash(outcome):
            (alone,) = compiler.compile([case.program], flags)
            yield alone if _is_crash(alone) else outcome
        else:
            yield outcome


def compile_cases(cases: Sequence[Case], compiler: Compiler) -> list[Program | Failure]:
    """A case whose passes the compiler lacks is `rejected`."""
    groups: dict[Flags, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[respelled(case.flags, compiler.features)].append(index)
    outcomes: dict[int, Program | Failure] = {}
    for flags, indices in groups.items():
        try:
            require_safe(flags, compiler.features)
            outcomes.update(zip(indices, _compile_together([cases[i] for i in indices], compiler, flags), strict=True))
        except InputError as error:
            outcomes.update(dict.fromkeys(indices, Failure("rejected", str(error))))
    return [_from_printed(case, compiler, outcomes[index]) for index, case in enumerate(cases)]


def verdict_on(case: Case, lowered: Lowered) -> Result:
    """On the stored input. A case of a crash has none, and passes once the compiler gives any valid output."""
    result = case.as_judged(lowered).judge(case.counterexample.arrays() if case.counterexample else 0)[0]
    if case.intermittent and result.verdict.passes:
        message = "it passes alone, but failed only in some runs among other functions"
        result = Result(result.function, Verdict.UNSUPPORTED, message=message)
    elif not case.counterexample and result.verdict in (Verdict.UNSUPPORTED, Verdict.UNDEFINED):
        result = replace(result, message=f"it compiles now, but was not checked: {result.message}")
    return replace(result, flags=case.flags)


def replay(
    cases: Sequence[Case], compiler: Compiler, target: str | None = None, readings: Sequence[str] = ()
) -> list[Result]:
    """Under each case's own target and readings, unless these are given."""
    results = []
    for case, outcome in zip(cases, compile_cases(cases, compiler), strict=True):
        semantics = replace(case.semantics, target=target or case.semantics.target).under(readings)
        if case.tool == TOOL:
            outcome = Failure("rejected", f"the case is a whole kernel: give --compiler {TOOL}")
        results.append(verdict_on(case, Lowered(case.program, outcome, semantics)))
    return results
