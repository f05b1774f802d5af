"""A kernel's finding as a case, which is saved, accepted and reported like any other, and its replay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mxfuzz.compiler.external.iree_compile import TOOL, IreeCompile
from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.kernels.checking import Checked, check_kernel, explained, kernel_semantics
from mxfuzz.fuzz.kernels.explaining import kind_of_error
from mxfuzz.fuzz.kernels.inputs import Inputs, Style
from mxfuzz.fuzz.kernels.targets import compiled
from mxfuzz.fuzz.triage.case import Case, Signature, Site
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.launch.reference import is_contraction
from mxfuzz.oracles.readings import Semantics


def _operation(source: Program) -> str:
    """Such as `scaled matmul of 8-bit elements`. The compiler chooses how to lower a kernel by little more."""
    inputs, ops = Inputs(source), list(source.function.walk())
    arguments = inputs.draw(Style.EXACT, 0)
    scaled, widths = any(item.is_scale for item in arguments), [a.element.width for a in arguments if not a.is_scale]
    if any(is_contraction(op) or op.name.endswith("matmul") for op in ops):
        kind = "matmul"
    else:
        kind = "softmax" if any(op.name == "linalg.softmax" for op in ops) else "reduction" if inputs.sums else "map"
    return f"{'scaled ' * scaled}{kind}{f' of {widths[0]}-bit elements' if widths else ''}"


def signature_of(source: Program, checked: Checked, target: str) -> Signature:
    """It needs no reduction, so a fault that was seen before costs none."""
    result = checked.result
    if checked.failing:
        symptom = Symptom(readings=result.readings, error="" if result.readings else kind_of_error(checked.failing))
    else:
        symptom = Symptom.of_failure(Failure(result.verdict.value, result.message))  # type: ignore[arg-type]
    if checked.failing and "@_encoding_" in str(checked.failing.judgement.fault):
        # The compiler adds such a dispatch to repack an operand, whatever the kernel and the chip.
        return Signature(Site(TOOL, "encoding"), symptom, "", TOOL, operation="the encoding of an operand")
    operation = _operation(source)
    return Signature(Site(TOOL, operation), symptom, target, TOOL, operation=f"{operation} on {target}")


def case_of(
    compiler: IreeCompile,
    text: str,
    source: Program,
    flags: Flags,
    semantics: Semantics,
    checked: Checked,
    result: Result,
) -> Case:
    """`result` is `checked` as `explained` gives it."""
    evidence = "the compiled module ran on a CPU" if semantics.target == "cpu" else "simulated only"
    return Case(
        signature_of(source, checked, semantics.target),
        source,
        flags,
        semantics,
        compiler.version,
        result.counterexample,
        result.message,
        confirmation=evidence if checked.failing else "the compiler failed on this kernel",
        tool=TOOL,
        printed=text,
    )


def replay_kernel(case: Case, compiler: IreeCompile, target: str | None, readings: Sequence[str]) -> Result:
    """On the stored input. The case's flags were found harmless when it was loaded, but only as names of passes."""
    name = case.program.entry[-1]
    if case.tool != TOOL or not all(flag.startswith("--iree-") for flag in case.flags):
        return Result(name, Verdict.REJECTED, message=f"the case is not one for {TOOL}")
    semantics = kernel_semantics(target or case.semantics.target, [*case.semantics.readings, *readings])
    given = case.counterexample.arrays() if case.counterexample else None
    try:
        with compiled(compiler, case.printed.encode(), semantics.target, case.flags) as module:
            checked = check_kernel(case.program, module, semantics, given)
            return replace(explained(checked, reduce_input=False), flags=case.flags)
    except InputError as error:
        return Result(name, Verdict.REJECTED, message=str(error))
