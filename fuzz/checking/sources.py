"""Reads the functions of a user's file, and pairs them with those of a lowered file."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.ops import Op, Program, functions, same_ir
from mxfuzz.compiler.ir.resources import RESOURCE
from mxfuzz.compiler.ir.slicing import Slicer
from mxfuzz.compiler.pipelines.litfile import DEFAULT_MARKER, split_chunks
from mxfuzz.compiler.pipelines.symbols import follow_rename, in_another_dialect
from mxfuzz.fuzz.common.files import read_bytes
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.verdicts import Verdict


@dataclass(frozen=True, eq=False)
class MadePublic(Program):
    """A public copy of a function that is private in its file."""

    as_written: Program = field(kw_only=True)


def function_names(text: bytes) -> list[str]:
    """The functions that MLIR text seems to define, for where it cannot be parsed. Declarations count too."""
    found = re.findall(rb'(?m)^[^/\n]*?\b\w+\.func\b[^@\n]*?(?:@|sym_name = )"?([\w$.]+)', text)
    return [name.decode() for name in found]


def read_parts(path: Path, compiler: Compiler, marker: str | None) -> list[Op | Result]:
    """The module of each part between marker lines, or of the whole file if there is no marker.

    A part that cannot be read gives a `rejected` for each function. If no function is left, it raises.
    """
    modules: list[Op | Result] = []
    errors = []
    for line, chunk in split_chunks(read_bytes(path), marker):
        try:
            modules.append(compiler.read(chunk, str(path), line))
        except InputError as error:
            errors.append(error)
            names = function_names(chunk) or ([] if b"expected-error" in chunk else [f"the part at line {line}"])
            modules += [Result(name, Verdict.REJECTED, message=str(error)) for name in names]
    if errors and not any(isinstance(module, Op) and any(functions(module)) for module in modules):
        raise errors[0]
    return modules


def read_modules(path: Path, compiler: Compiler) -> list[Op | Result]:
    """Read a file where no RUN line says whether to split it: at `// -----`, unless its parts need each other."""
    chunks = [chunk for _, chunk in split_chunks(read_bytes(path))]

    def whole() -> list[Op | Result]:
        with suppress(InputError):
            return [compiler.read(read_bytes(path), str(path))] if len(chunks) > 1 else []
        return []

    shares_data = any(RESOURCE.encode() in c and b"{-#" not in c for c in chunks) and b"{-#" in chunks[-1]
    if shares_data and (found := whole()):
        return found
    try:
        parts = read_parts(path, compiler, DEFAULT_MARKER)
    except ParseError:
        if found := whole():
            return found
        raise
    return parts if all(isinstance(part, Op) for part in parts) else whole() or parts


def read_programs(path: Path, compiler: Compiler, only: str | None = None) -> list[Program | Result]:
    return programs_in(read_modules(path, compiler), path, only)


def read_as_run_line(path: Path, compiler: Compiler, marker: str | None, only: str | None) -> list[Program | Result]:
    """The programs of a file, split only if the RUN line splits it."""
    try:
        return programs_in(read_parts(path, compiler, marker), path, only)
    except ParseError as error:
        if marker is None and len(split_chunks(read_bytes(path))) > 1:
            raise InputError(f"{error}; the RUN line has no --split-input-file, so the file is one module") from error
        raise


def _slice(slicer: Slicer, entry: tuple[str, ...], function: Op) -> Program:
    public = slicer.program(entry, function)
    if function.attrs.get("sym_visibility", "public") == "public":
        return public
    return MadePublic(public.module, entry, as_written=slicer.program(entry, function, public=False))


def _slices(modules: list[Op | Result], only: str | None = None) -> list[Program | Result]:
    programs: list[Program | Result] = []
    for module in modules:
        if isinstance(module, Op):
            slicer = Slicer(module)
            programs += [_slice(slicer, entry, op) for entry, op in functions(module) if only in (None, entry[-1])]
        elif only in (None, module.function):
            programs.append(module)
    return programs


def programs_in(modules: list[Op | Result], path: Path, only: str | None = None) -> list[Program | Result]:
    """A program for each function, in order, or for each function named `only`."""
    if not (programs := _slices(modules, only)):
        raise InputError(f"{path}: no function @{only}" if only else f"{path}: no function with a body in this file")
    return programs


def uncalled(programs: list[Program]) -> list[Program]:
    """The programs whose function no other program calls. If every one is called, all of them."""
    called = {entry for program in programs for entry, _ in functions(program.module) if entry != program.entry}
    return [program for program in programs if program.entry not in called] or programs


class LoweredFile:
    """A file that is already lowered. Its passes are unknown, so only the two files say what may be missing."""

    def __init__(self, path: Path, compiler: Compiler, source_modules: list[Op | Result]) -> None:
        self._path = path
        modules = read_modules(path, compiler)
        self._modules = [module for module in modules if isinstance(module, Op)]
        if not any(any(module.children()) for module in self._modules):
            raise InputError(f"{path}: no function with a body in this file")
        self._unpaired: dict[str, list[Program | Failure]] = defaultdict(list)
        for item in _slices(modules):
            if isinstance(item, Program):
                self._unpaired[item.entry[-1]].append(item)
            else:
                self._unpaired[item.function].append(Failure("rejected", item.message))
        self._names = frozenset(self._unpaired)
        self._sources = [item for module in source_modules if isinstance(module, Op) for item in functions(module)]

    def take(self, source: Program) -> Program | Failure:
        """The lowered form of a function. Functions of the same name are paired in order."""
        name = source.entry[-1]
        if self._unpaired[name]:
            return self._unpaired[name].pop(0)
        # `source.function` is a public copy, with the regions of the function in the file.
        original = next(op for _, op in self._sources if op.regions is source.function.regions)
        private = original.attrs.get("sym_visibility", "public") != "public"
        for module in self._modules:
            if found := in_another_dialect(source, module) or self._renamed(source, module, private):
                return found
        if private:
            return Failure("rejected", f"@{name} is private and not in {self._path}, so only its callers are checked")
        for entry, op in self._sources:
            if entry[-1] != name and entry[-1] in self._names and same_ir(Op(op.form, (), (), original.regions), op):
                return Failure("rejected", f"@{name} is not in {self._path}, which keeps its duplicate @{entry[-1]}")
        return Failure("invalid", f"@{name} is not in {self._path}")

    def _renamed(self, source: Program, module: Op, private: bool) -> Program | None:
        """Follow a rename. A private function may simply be gone, so it must match in both name and type."""
        missing = sum(entry[-1] not in self._names for entry, _ in self._sources)
        known = {entry for entry, _ in self._sources}
        return follow_rename(source, module, known, by_type=not private and missing == 1, by_name=not private)
