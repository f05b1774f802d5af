"""The functions of a user's file."""

from __future__ import annotations

import re
from pathlib import Path

from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.custom.dialects import declared_ops
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.ops import Op, Program, functions
from mxfuzz.compiler.ir.slicing import Slicer
from mxfuzz.compiler.pipelines.litfile import split_chunks
from mxfuzz.fuzz.common.files import read_bytes
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.verdicts import Verdict


def _is_foreign(error: ParseError) -> bool:
    """An unknown op of a dialect that the built-in compiler has is more likely a slip."""
    if op := re.match(r"unknown op '(\w+\.)", error.cause):
        return not any(name.startswith(op[1]) for name in declared_ops())
    return bool(re.search(r"[Dd]ialect .* not found|unknown dialect|unregistered dialect", error.cause))


def read_modules(path: Path, compiler: Compiler) -> list[Op | Result]:
    """Each part between `// -----` lines. One that is invalid on purpose, or in a foreign dialect, is `rejected`."""
    modules: list[Op | Result] = []
    errors = []
    for line, chunk in split_chunks(read_bytes(path)):
        try:
            modules.append(compiler.read(chunk, str(path), line))
        except ParseError as error:
            if b"expected-error" not in chunk and not _is_foreign(error):
                raise
            errors.append(error)
            names = re.findall(r"(?m)^\s*\w+\.func\b[^@\n]*@([\w$.]+)", chunk.decode(errors="replace"))
            modules += [Result(name, Verdict.REJECTED, message=str(error)) for name in names]
    if not any(isinstance(module, Op) and any(functions(module)) for module in modules):
        raise errors[0] if errors else InputError(f"{path}: no function with a body in this file")
    return modules


def read_programs(path: Path, compiler: Compiler, only: str | None = None) -> list[Program | Result]:
    """One for each function, in order, or for those of this name."""
    programs: list[Program | Result] = []
    for module in read_modules(path, compiler):
        if isinstance(module, Op):
            slicer = Slicer(module)
            programs += [slicer.program(entry, op) for entry, op in functions(module) if only in (None, entry[-1])]
        elif only in (None, module.function):
            programs.append(module)
    if not programs:
        raise InputError(f"{path}: no function @{only}")
    return programs


def uncalled(programs: list[Program]) -> list[Program]:
    """Those whose function none of the others needs, or all of them if there is none such."""
    called = {entry for program in programs for entry, _ in functions(program.module) if entry != program.entry}
    return [program for program in programs if program.entry not in called] or programs
