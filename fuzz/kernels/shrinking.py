"""Reduces the shapes of a kernel that a user wrote. A generated one is reduced by its recipe."""

from __future__ import annotations

from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.kernels.cases import case_of, signature_of
from mxfuzz.fuzz.kernels.checking import check_kernel, explained
from mxfuzz.fuzz.kernels.stages import with_stage
from mxfuzz.fuzz.kernels.targets import compiled
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.reduce.shapes import shrink_to_tiles
from mxfuzz.fuzz.triage.case import Case

# Each costs a compilation.
_MOST_PROPOSALS = 24


def _fails_alike(case: Case, compiler: IreeCompile, source: Program) -> bool:
    text, target = print_generic(source.module).encode(), case.semantics.target
    with compiled(compiler, text, target, case.flags) as module:
        checked = check_kernel(source, module, case.semantics)
        return checked.result.verdict.is_finding and signature_of(source, checked, target) == case.signature


def _smallest(case: Case, compiler: IreeCompile) -> Program:
    best, tried = FailingProgram(case.program, None, case.semantics), set[tuple[int, int]]()
    while len(tried) < _MOST_PROPOSALS:
        if not (proposal := next((item for item in shrink_to_tiles(best) if item[0] not in tried), None)):
            break
        tried.add(proposal[0])
        if (smaller := proposal[1].finish()) and _fails_alike(case, compiler, smaller.program):
            best = smaller
    return best.program


def shrunk(case: Case, compiler: IreeCompile) -> Case:
    """The same finding on smaller tensors, or `case` itself."""
    if (smallest := _smallest(case, compiler)) is case.program:
        return case
    name, target = "a reduced kernel", case.semantics.target
    try:
        text = compiler.printed(print_generic(smallest.module).encode(), name) + "\n"
    except InputError:
        return case
    source = Program(compiler.read(text.encode(), name), smallest.entry)
    with compiled(compiler, text.encode(), target, case.flags) as module:
        checked = check_kernel(source, module, case.semantics)
        if not checked.result.verdict.is_finding:
            return case
        result = with_stage(explained(checked), checked, compiler, text.encode(), case.flags)
        return case_of(compiler, text, source, case.flags, case.semantics, checked, result)
