"""Runs `iree-compile` on whole modules, and `iree-run-module` on what it compiles for this CPU."""

from __future__ import annotations

import codecs
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mxfuzz.compiler.external.process import Finished, run
from mxfuzz.compiler.external.tool import outcome
from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op

TOOL = "iree-compile"
# It takes a kernel in `amdgpu`, `vector` and `memref` to `rocdl` and `llvm`.
LAST_PASS = "iree-convert-to-rocdl"
# The last phase before dispatches are formed.
LAST_TENSOR_PHASE = "global-optimization"
_GENERIC = ("--mlir-print-op-generic", "--mlir-print-local-scope", "--mlir-disable-threading")
_FOR_THIS_CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
)
# By default f64 becomes f32, on purpose, which changes results and the types of arguments.
_KEEP_F64 = "--iree-input-demote-f64-to-f32=false"
_DUMP = re.compile(r"^// -----// IR Dump .*\n", re.MULTILINE)
_COMPOSITE = re.compile(r"#util\.composite<\d+xi8, \[$(.*?)^\]>", re.MULTILINE | re.DOTALL)
_UNKNOWN_FLAG = re.compile(r"Unknown command line argument.*|for the --?\S+ option: .*")
# In the launcher that a wheel installs, and where the wheel has the executable itself.
_LAUNCHERS = {
    b"from iree.compiler.tools.scripts.iree_compile": "compiler/_mlir_libs/iree-compile",
    b"from iree._runtime.scripts.iree_run_module": "_runtime_libs/iree-run-module",
}


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def is_iree_compile(path: Path) -> bool:
    """Whether it has that name, or is a script that runs a tool of that name."""
    start = _start_of(path)
    return TOOL in path.name or (start.startswith(b"#!") and bool(re.search(rb"iree[-_]compile\b", start)))


def _native(path: Path) -> str:
    """The executable behind a wheel's launcher, which takes much longer to start."""
    start, environment = _start_of(path), path.resolve().parent.parent
    places = (place for line, place in _LAUNCHERS.items() if line in start)
    return str(next((p for place in places for p in environment.glob(f"lib*/python*/*-packages/iree/{place}")), path))


def _read(text: str) -> Op:
    """Without the long lists of a chip's intrinsics, which take a third of the time to read and which nothing needs.

    A pool of constants, which is printed on several lines, becomes the array of its parts.
    """
    text = _COMPOSITE.sub(lambda pool: f"[{' '.join(pool[1].split()).rstrip(',')}]", text)
    return read_generic(re.sub(r"\b((?:scaled_)?mma) = \[<[^\]]*\]", r"\1 = []", text))


class RawTensor(NamedTuple):
    """`type` is spelled as in `4x8xf32`, and `data` is row-major."""

    type: str
    data: bytes


@dataclass(frozen=True)
class IreeCompile:
    name: str
    path: Path
    seconds: float = LIMITS.kernel_compiler_seconds

    @cached_property
    def _executable(self) -> str:
        return _native(self.path)

    def _run(self, data: bytes, *flags: str) -> Finished:
        done = run([self._executable, *flags], data, lambda _: (0, self.seconds))
        if done.code and (complaint := _UNKNOWN_FLAG.search(done.stderr)):
            raise InputError(f"{self.name} does not accept these flags: {complaint[0]}")
        return done

    @cached_property
    def version(self) -> str:
        found = re.findall(r"(LLVM|IREE)(?: compiler)? version (\S+)", self._run(b"", "--version").stdout)
        return ", ".join(f"{project} {number}" for project, number in found) or "unknown version"

    def read(self, data: bytes, file: str) -> Op:
        """Parse and verify a file."""
        text = self.printed(data, file, _GENERIC)
        try:
            return _read(text)
        except ParseError as error:
            raise InputError(f"{file}: cannot read what {self.name} prints for it: {error.cause}") from error

    def printed(self, data: bytes, file: str, form: Flags = _GENERIC[1:]) -> str:
        """The tool cannot stop before its first pass, but it can print that pass's input."""
        flags = "--compile-to=input", "--mlir-print-ir-before-all", "--mlir-print-ir-module-scope"
        done = self._run(data.removeprefix(codecs.BOM_UTF8), "-", *flags, *form)
        if len(dumps := _DUMP.split(done.stderr, 2)) > 1:
            return dumps[1].partition("\n\n\n")[0]
        if place := re.search(r"^<stdin>:([1-9]\d*):(\d+): error: (.*)", done.stderr, re.MULTILINE):
            raise ParseError(place[3], int(place[1]), int(place[2]), file)
        result = outcome(done)
        raise InputError(f"{file}: {self.name} cannot read it: {result.message if isinstance(result, Failure) else ''}")

    def compile(self, data: bytes, chip: str, flags: Flags) -> Op | Failure:
        """The module with its kernels in the `llvm` and `rocdl` dialects, and the host code that launches them."""
        result = outcome(self._run(data.removeprefix(codecs.BOM_UTF8), "-", *flags_for(chip, flags), *_GENERIC))
        try:
            return result if isinstance(result, Failure) else _read(result)
        except ParseError as error:
            return Failure("invalid", f"its output is not MLIR in generic form ({error.cause})")

    def kernels_before(self, data: bytes, chip: str, flags: Flags) -> list[Op]:
        """The modules that the pass `LAST_PASS` takes, one for each executable. Empty if this build prints none."""
        printing = f"--mlir-print-ir-before={LAST_PASS}", *_GENERIC
        done = self._run(data.removeprefix(codecs.BOM_UTF8), "-", *flags_for(chip, flags), *printing)
        try:
            return [_read(dump) for dump in _DUMP.split(done.stderr)[1:]]
        except ParseError:
            return []

    def on_tensors(self, data: bytes, target: str, flags: Flags) -> Op | Failure:
        """The module after `LAST_TENSOR_PHASE`, with functions that still take and return tensors."""
        stop = f"--compile-to={LAST_TENSOR_PHASE}", "--iree-native-bindings-support=false"
        return self.compile(data, target, (*(flag for flag in flags if "compile-to=" not in flag), *stop))

    @contextmanager
    def compiled_for_cpu(self, data: bytes, flags: Flags) -> Iterator[CpuModule | Failure]:
        runner = shutil.which("iree-run-module", path=self.path.parent) or shutil.which("iree-run-module")
        if runner is None:
            raise InputError(f"--target cpu needs iree-run-module, beside {self.name} or on PATH")
        with tempfile.TemporaryDirectory() as name:
            module = CpuModule(_native(Path(runner)), Path(name), self.seconds)
            arguments = *flags_for("cpu", flags), "--mlir-disable-threading", "-o", str(module.file)
            result = outcome(self._run(data.removeprefix(codecs.BOM_UTF8), "-", *arguments))
            yield result if isinstance(result, Failure) else module


def flags_for(target: str, flags: Flags) -> Flags:
    """The flags that choose the target, but for those that `flags` set too, and then `flags`."""
    for_gpu = "--iree-hal-target-device=hip", f"--iree-rocm-target={target}", "--compile-to=executable-targets"
    ours = (*(_FOR_THIS_CPU if target == "cpu" else for_gpu), _KEEP_F64)
    given = {flag.lstrip("-").partition("=")[0] for flag in flags}
    return (*(flag for flag in ours if flag.lstrip("-").partition("=")[0] not in given), *flags)


@dataclass(frozen=True)
class CpuModule:
    runner: str
    folder: Path
    seconds: float

    @property
    def file(self) -> Path:
        return self.folder / "module.vmfb"

    def call(self, function: str, arguments: Sequence[RawTensor | str], results: int) -> list[bytes] | Failure:
        """The bytes of each result, from a real run. A scalar argument is given in decimal."""
        command = [self.runner, "--device=local-sync", f"--module={self.file}", f"--function={function}"]
        for position, argument in enumerate(arguments):
            file = self.folder / f"argument{position}.bin"
            if isinstance(argument, RawTensor):
                file.write_bytes(argument.data)
            command.append(f"--input={argument}" if isinstance(argument, str) else f"--input={argument.type}=@{file}")
        files = [self.folder / f"result{position}.bin" for position in range(results)]
        result = outcome(run([*command, *(f"--output=@{file}" for file in files)], b"", lambda _: (0, self.seconds)))
        return result if isinstance(result, Failure) else [file.read_bytes() for file in files]
