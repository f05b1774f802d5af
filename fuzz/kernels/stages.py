"""Whether a kernel is wrong already before the last pass, which lowers it to `rocdl` and `llvm`."""

from __future__ import annotations

from dataclasses import replace

from mxfuzz.compiler.external.iree_compile import LAST_PASS, IreeCompile
from mxfuzz.compiler.interface import Flags
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.kernels.checking import Checked
from mxfuzz.fuzz.kernels.targets import Simulated
from mxfuzz.oracles.machine.values import Unsupported


def with_stage(result: Result, checked: Checked, compiler: IreeCompile, source: bytes, flags: Flags) -> Result:
    """Add a sentence on the stage to the message of a simulated divergence. It costs another compilation."""
    if (final := checked.failing) is None or not isinstance(final.target, Simulated):
        return result
    try:
        if not (earlier := compiler.kernels_before(source, final.semantics.target, flags)):
            raise Unsupported("a build that does not print them")
        before = replace(final, target=replace(final.target, earlier=earlier)).judgement
        kinds = [found.fault and found.fault.kind for found in (before, final.judgement)]
        if not before.diverges:
            stage = f"right before {LAST_PASS}, and wrong after it"
        elif kinds[0] == kinds[1]:
            stage = f"wrong already before {LAST_PASS}"
        else:
            stage = f"not known. Before {LAST_PASS} the kernels fail in another way: {before.fault or 'a wrong value'}"
    except Unsupported as error:
        stage = f"not known. The kernels before {LAST_PASS} cannot be run: {error}"
    return replace(result, message=f"Stage: {stage}.\n{result.message}".rstrip())
