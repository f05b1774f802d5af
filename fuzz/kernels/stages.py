"""Where a kernel first goes wrong: on tensors, in code generation, or in the last pass, which lowers it to `rocdl`."""

from __future__ import annotations

from dataclasses import replace

from mxfuzz.compiler.external.iree_compile import LAST_PASS, LAST_TENSOR_PHASE, IreeCompile
from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.kernels.checking import Checked
from mxfuzz.fuzz.kernels.comparison import KernelComparison
from mxfuzz.fuzz.kernels.targets import OnTensors, Simulated
from mxfuzz.oracles.machine.values import Unsupported


def _is_wrong_on_tensors(final: KernelComparison, compiler: IreeCompile, source: bytes, flags: Flags) -> bool | None:
    """`None` if that stage cannot be run."""
    module = compiler.on_tensors(source, final.semantics.target, flags)
    try:
        return None if isinstance(module, Failure) else replace(final, target=OnTensors(module)).judgement.diverges
    except Unsupported:
        return None


def _before_last_pass(final: KernelComparison, compiler: IreeCompile, source: bytes, flags: Flags) -> bool | str:
    """Whether it is wrong there in the same way, or why that is not known."""
    if not isinstance(final.target, Simulated):
        return "on the CPU, no later stage can be run"
    if not (earlier := compiler.kernels_before(source, final.semantics.target, flags)):
        return f"this build prints no kernels before {LAST_PASS}"
    try:
        before = replace(final, target=replace(final.target, earlier=earlier)).judgement
    except Unsupported as error:
        return f"the kernels before {LAST_PASS} cannot be run: {error}"
    kinds = [found.fault and found.fault.kind for found in (before, final.judgement)]
    if before.diverges and kinds[0] != kinds[1]:
        return f"before {LAST_PASS} the kernels fail in another way: {before.fault or 'a wrong value'}"
    return before.diverges


def _stage(final: KernelComparison, compiler: IreeCompile, source: bytes, flags: Flags) -> str:
    if (late := _before_last_pass(final, compiler, source, flags)) is False:
        return f"right before {LAST_PASS}, and wrong after it"
    if early := _is_wrong_on_tensors(final, compiler, source, flags):
        return f"wrong already after {LAST_TENSOR_PHASE}, on tensors"
    right = "" if early is None else f"right after {LAST_TENSOR_PHASE}, and "
    return f"{right}wrong already before {LAST_PASS}" if late is True else f"{right}wrong in the end ({late})"


def with_stage(result: Result, checked: Checked, compiler: IreeCompile, source: bytes, flags: Flags) -> Result:
    """Add a sentence on the stage to the message of a divergence. It costs up to two more compilations."""
    if checked.failing is None:
        return result
    return replace(
        result, message=f"Stage: {_stage(checked.failing, compiler, source, flags)}.\n{result.message}".rstrip()
    )
