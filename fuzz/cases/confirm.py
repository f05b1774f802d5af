"""Confirms a finding: by running the compiler's output on this CPU, or by running the compiler again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.oracles.execute import Output, execute, wave_size
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import EXCESS, NAN_BITS, Lanes
from mxfuzz.oracles.native import NativeResult, NotNative, lit_test, run_native
from mxfuzz.oracles.refinement import wrong_lanes

# Either the simulator or the native back end is wrong about such a case, so it is a doubt and not a finding.
CONTRADICTED = "NOT confirmed: native execution on a CPU gave the expected value"
_SUMS = ("vector.contract", "vector.reduction", "vector.multi_reduction")
_NEEDS_CONTEXT = "simulated only: it needs its context, or is too large to run whole"


def _expected(case: Case) -> list[Output]:
    assert case.counterexample
    outputs = execute(case.program, case.counterexample.arrays(), Setup(case.semantics)).outputs
    return [output for output in outputs if not output.name.startswith(("gaps", "global"))]


def _exact_lanes(output: Output) -> list[int | None]:
    """`None` where latitude leaves no one right value."""
    free = output.value.marked(0xFF & ~(NAN_BITS | EXCESS)).ravel()
    return [None if skip else bits for skip, bits in zip(free, output.value.bits.ravel().tolist(), strict=True)]


def _loses_a_zero_sign_in_a_sum(case: Case) -> bool:
    """Whether the target still holds a reduction, and is only wrong where it gives -0 for +0."""
    assert case.counterexample and case.lowered
    pairs = zip(case.counterexample.expected, case.counterexample.actual, strict=True)
    wrong = [(a, b, e.element) for e, got in pairs for a, b in zip_longest(e.lanes, got.lanes) if a != b]
    only_signs = all(isinstance(fmt, FloatType) and (a, b) == (0, fmt.sign_mask) for a, b, fmt in wrong)
    return only_signs and any(form.name in _SUMS for form in case.lowered.forms)


def _with_native(case: Case, native: NativeResult | NotNative) -> Case:
    assert case.counterexample
    if wave_size(case.program, case.program) > 1:
        native = NotNative("it runs as a wave")
    elif case.counterexample.condition:
        native = NotNative(case.counterexample.condition)
    if isinstance(native, NotNative):
        if native.trapped and case.counterexample.undefined_behavior:
            return replace(case, confirmation=f"confirmed by native execution on a CPU: {native.reason}")
        return replace(case, confirmation=f"simulated only: {native.reason}")
    example, expected = case.counterexample, _expected(case)
    pairs = zip(expected, [*native.results, *native.memory], strict=True)
    if any(wrong_lanes(o.value, Lanes(bits.reshape(o.value.bits.shape)), o.element).any() for o, bits in pairs):
        test = lit_test(
            case.program, case.flags, [bits[..., 0] for bits in example.arrays()], list(map(_exact_lanes, expected))
        )
        return replace(case, confirmation="confirmed by native execution on a CPU", lit_test=test)
    if example.undefined_behavior or any("poison" in item.lanes for item in example.actual):
        return replace(case, confirmation="simulated only: execution cannot confirm poison or undefined behaviour")
    if any(item.name.startswith("global") for item in example.expected):
        return replace(case, confirmation="simulated only: native execution does not read globals back")
    if _loses_a_zero_sign_in_a_sum(case):
        return replace(case, confirmation="simulated only: on a CPU the sum may start at +0, which hides a -0")
    return replace(case, confirmation=CONTRADICTED)


def _as_its_tool_has_it(case: Case, compiler: Compiler) -> Case:
    """With the name of the tool, as lit knows it, and the program as that tool prints it."""
    named = re.fullmatch(r"([\w.+-]+-opt)(-\d+)?", Path(compiler.name).name, re.ASCII)
    tool = (
        named[1]
        if named
        else "iree-opt"
        if any(name.startswith("--iree-") for name in compiler.features)
        else "mlir-opt"
    )
    test = case.lit_test and case.lit_test.replace("mlir-opt %s", f"{tool} %s", 1)
    return replace(case, tool=tool, printed=compiler.print(case.program.module), lit_test=test)


def _compiled_again(case: Case, compiler: Compiler) -> Case | None:
    (outcome,) = compiler.compile([case.program], case.flags)
    if case.signature.verdict is not Verdict.TIMEOUT:
        same = isinstance(outcome, Failure) and Verdict(outcome.kind) is case.signature.verdict
        how = "failed again" if same else "fails only sometimes"
        return replace(case, confirmation=f"the compiler {how} on the reduced function")
    if not isinstance(outcome, Failure) or outcome.kind == "rejected":
        return None
    # Runaway recursion or allocation looks like a hang to a search, and given the time ends in a crash.
    how = "hung again, alone" if outcome.kind == "timeout" else f"stalled, and given the full time gave: {outcome.kind}"
    return replace(case, message=outcome.message, stack=outcome.stack, confirmation=f"the compiler {how}")


def _among_others(case: Case) -> Case:
    """Say that the case fails only among other functions. It gets no lit test, which would pass."""
    how = f"{case.confirmation}. It failed again among other functions in one process, and not alone"
    return replace(case, confirmation=how, lit_test=None)


def confirm(cases: Sequence[Case], compiler: Compiler) -> list[Case]:
    """Each case with how it was confirmed, and without the timeouts that the full time limit does not bear out."""
    wrong = [case for case in cases if case.counterexample and case.lowered and not case.in_context]
    lowered = [case.lowered for case in wrong if case.lowered]
    inputs = [case.counterexample.arrays() for case in wrong if case.counterexample]
    natives = run_native(lowered, inputs, [case.program for case in wrong]) if wrong else []
    confirmed = list(map(_with_native, wrong, natives))
    confirmed += [replace(case, confirmation=_NEEDS_CONTEXT) for case in cases if case.in_context]
    failures = (_compiled_again(case, compiler) for case in cases if case.signature.verdict is not Verdict.DIVERGENT)
    confirmed += filter(None, failures)
    confirmed = [_among_others(case) if case.intermittent else case for case in confirmed]
    return [_as_its_tool_has_it(case, compiler) for case in confirmed]
