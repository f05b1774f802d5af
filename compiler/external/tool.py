"""Runs an `mlir-opt`-like tool on one input, and classifies how it ended."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass, field
from itertools import dropwhile

from mxfuzz.compiler.external.process import Finished, run
from mxfuzz.compiler.interface import Failure, Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.limits import LIMITS

# Campaigns use the cores through processes, so the tool's threads would only add overhead.
_COMMON = ("--mlir-print-op-generic", "--mlir-disable-threading")
# Local scope prints no aliases, which our reader needs. It also leaves out resources, so those take a second run.
_LOCAL_SCOPE = "--mlir-print-local-scope"
WITH_RESOURCES = f"{_LOCAL_SCOPE}=false"
TRIVIAL = "func.func @f(%a: i32) -> i32 {\n  return %a : i32\n}\n"
# A tool that fails only sometimes is still worth testing, so probes of the tool are retried.
_ATTEMPTS = 4
_MESSAGE_CHARS, _FRAMES, _STACK_LINES = 2000, 2, 64
_FATAL = re.compile(r"^(LLVM ERROR|Stack dump|UNREACHABLE|==\d+==ERROR)", re.MULTILINE)
_STACK_DUMP = re.compile(r"^(PLEASE submit|Please report|Stack dump)", re.MULTILINE)
# Without a symbolizer, a dump names only the functions that the tool exports.
_FRAME = re.compile(r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+ mlir::([\w:]+)\(", re.MULTILINE)
# A frame as LLVM prints it, with or without a symbolizer, or as a sanitizer does.
_STACK_LINE = re.compile(r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+\b.*", re.MULTILINE)
_DIAGNOSTIC = re.compile(r"^(?:\S.*?:\d+: )?((?:error|note): .*)", re.MULTILINE)


def diagnostics(stderr: str) -> str:
    """The errors and notes without their locations, which depend on the batch. With none, the whole text."""
    found = dropwhile(lambda line: line.startswith("note"), _DIAGNOSTIC.findall(stderr[:100_000]))
    return ("\n".join(found) or stderr.strip())[:_MESSAGE_CHARS]


def abnormal(done: Finished, stderr: str) -> Failure | None:
    """The failure of a process that crashed or hit a limit, if it did. `stderr` is its output for the last input."""
    if done.exceeded == "time":
        return Failure("timeout", "the compiler did not finish in time")
    if done.exceeded == "output":
        return Failure("invalid", f"the compiler printed more than {LIMITS.compiler_output_bytes >> 20} MiB")
    if done.exceeded == "memory":
        return Failure("crash", f"the compiler used more than {LIMITS.compiler_memory_bytes >> 20} MiB of memory")
    if done.code == 0 or (done.code == 1 and not _FATAL.search(stderr)):
        return None
    # A shell reports a signal as 128 plus its number.
    names = {code: number.name for number in signal.Signals for code in (-number, 128 + number)}
    ending = names.get(done.code, f"exit code {done.code}")
    last_output = _STACK_DUMP.split(stderr, 1)[0].strip()[-_MESSAGE_CHARS:]
    message = f"{ending}: {last_output}" if last_output else ending
    frames = tuple(_FRAME.findall(stderr)[:_FRAMES])
    stack = "\n".join(line.rstrip()[:_MESSAGE_CHARS] for line in _STACK_LINE.findall(stderr)[:_STACK_LINES])
    return Failure("crash", "\n".join([message, *(f"  under mlir::{frame}" for frame in frames)]), frames, stack)


def outcome(done: Finished) -> str | Failure:
    return abnormal(done, done.stderr) or (Failure("rejected", diagnostics(done.stderr)) if done.code else done.stdout)


@dataclass
class Tool:
    name: str
    path: str
    # The tool's start-up time, which is added to every timeout.
    startup: float = 0.0
    checked: set[Flags] = field(default_factory=set)

    def command(self, flags: Flags) -> list[str]:
        return [self.path, *flags, *_COMMON, *([] if WITH_RESOURCES in flags else [_LOCAL_SCOPE])]

    def run(self, data: bytes, flags: Flags, seconds: float) -> Finished:
        return run(self.command(flags), data, lambda _: (0, self.startup + seconds))

    def ask(self, data: bytes, flags: Flags, seconds: float) -> Finished:
        """Like `run`, but retry if the tool fails without a diagnostic about its input."""
        for _ in range(_ATTEMPTS):
            done = self.run(data, flags, seconds)
            if done.exceeded or done.code == 0 or (done.code == 1 and ": error: " in done.stderr):
                break
        return done

    def check_flags(self, flags: Flags, seconds: float) -> None:
        """Raise `InputError` if the tool refuses the flags. A pass that fails on the trivial function is no refusal."""
        if flags in self.checked:
            return
        done = self.ask(TRIVIAL.encode(), flags, seconds)
        result = outcome(done)
        if (
            isinstance(result, Failure)
            and result.kind == "rejected"
            and result.message
            and "<stdin>" not in done.stderr
        ):
            raise InputError(f"{self.name} does not accept these flags: {result.message}")
        self.checked.add(flags)
