"""The pipelines that a `lit` test runs on its own file. Its commands are read, never executed."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, groupby, product
from pathlib import PurePosixPath

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.flags import arguments, clean_flags, join_passes, parse_passes
from mxfuzz.compiler.pipelines.litscript import ScriptError, commands, directives, features

BYTECODE_MAGIC = b"ML\xefR"
DEFAULT_MARKER = "// -----"
# Each combination of the features in a file's `%if` conditions is followed, so their number is limited.
_MOST_FEATURES = 8
_SHELL_TOKEN = re.compile(
    r"""(?P<operator>&&|\|\||\|&?|(?:[0-9]|&)?(?:>>|>&|>|<)|[;&])|(?:"(?:\\.|[^"\\])*+"|'[^']*+'|\\.|[^\s"'\\|&;<>])++"""
    r"|(?P<stray>\S)"
)
# `mlir-opt`, `iree-opt`, `%triton_opt` and the like. Plain `opt` is LLVM's, and reads LLVM IR.
_MLIR_TOOL = re.compile(r"(?!(llvm|spirv|wasm)-opt)[\w.+-]+[-_]opt(-[\d.]+)?(\.exe)?")
_RUNS_NO_MLIR_PASS = re.compile(
    r"(FileCheck|filecheck|opt|llc|lli|llvm-\w+|[\w-]+-translate|mlir-(cpu-)?runner)(-[\d.]+)?(\.exe)?"
    r"|[ef]?grep|diff|cmp|count|wc|echo|printf|test|rm|mkdir|cd|ls|touch|export|true|false|:"
)
_THIS_FILE = ("%s", "%/s", "%{s:real}", "%{/s:real}")


@dataclass(frozen=True)
class RunLine:
    """Passes that the RUN line at `line` runs on the file. `marker` is where it splits the file, if it does."""

    flags: Flags
    marker: str | None = None
    line: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Unfollowed:
    """A RUN line that may run passes, but that mxfuzz cannot follow."""

    line: int
    reason: str


def split_chunks(data: bytes, marker: str | None = DEFAULT_MARKER) -> list[tuple[int, bytes]]:
    """The parts between the marker lines, each with the number of its first line."""
    if marker is None or data.startswith(BYTECODE_MAGIC):
        return [(1, data)]
    mark = re.escape(marker.encode())
    chunks, line = [], 1
    for chunk in re.split(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*%b(?!-).*\n?|%b[ \t\r]*$\n?" % (mark, mark), data):
        chunks.append((line, chunk))
        line += chunk.count(b"\n") + 1
    return chunks


@dataclass
class _Command:
    words: list[str] = field(default_factory=list)
    stdin: str | None = None
    stdout: str | None = None
    appends: bool = False


def _pipes(line: str) -> Iterator[list[_Command]]:
    """The commands of each pipe in a shell line."""
    tokens = list(_SHELL_TOKEN.finditer(line))
    if any(token["stray"] for token in tokens):
        raise ScriptError("a quote is not closed")
    for is_separator, group in groupby(tokens, lambda token: token["operator"] in ("&&", "||", ";", "&")):
        pipe, redirect = [_Command()], ""
        for token in () if is_separator else group:
            if token[0] in ("|", "|&"):
                pipe.append(_Command())
            elif token["operator"]:
                redirect = token[0]
            else:
                word = "".join(shlex.split(token[0]))
                if not redirect:
                    pipe[-1].words.append(word)
                elif redirect in ("<", "0<"):
                    pipe[-1].stdin = word
                elif redirect.lstrip("1&") in (">", ">>"):
                    pipe[-1].stdout, pipe[-1].appends = word, redirect.endswith(">>")
                redirect = ""
        yield [command for command in pipe if command.words]


@dataclass(eq=False)
class _Stage:
    """The file after some passes, in a pipe or in a temporary file."""

    run: RunLine
    # Whether it was the input of more passes, and whether it was the input of anything else.
    continued: bool = False
    inspected: bool = False


class _Shell:
    """Follows the test file through the pipes and the temporary files of a script."""

    def __init__(self, file: str, compiler: str) -> None:
        self.source = _Stage(RunLine(()))
        self.files = dict.fromkeys((*_THIS_FILE, file, f"%S/{file}", f"%p/{file}"), self.source)
        self.compiler = compiler
        self.stages: list[_Stage] = []

    def results(self) -> list[RunLine]:
        """Every stage but those that only feed further passes."""
        return [stage.run for stage in self.stages if stage.inspected or not stage.continued]

    def follow(self, pipe: list[_Command], line: int) -> None:
        piped: _Stage | None = None
        for command in pipe:
            stdin = self.files.get(command.stdin) if command.stdin else piped
            has_stdin = command.stdin is not None or command is not pipe[0]
            piped = self._run(command.words, stdin, has_stdin, line)
            if command.stdout:
                self._write(command.stdout, None if command.appends else piped)
                piped = None

    def _write(self, file: str, stage: _Stage | None) -> None:
        self.files.pop(file, None)
        if stage:
            self.files[file] = stage

    def _run(self, words: list[str], stdin: _Stage | None, has_stdin: bool, line: int) -> _Stage | None:
        """Follow one command. Return what it prints, if that is the file after some passes."""
        must_fail = False
        while len(words) > 1 and (words[0] in ("env", "not", "--crash") or re.match(r"\w+=", words[0])):
            must_fail ^= words[0] == "not"
            words = words[1:]
        tool, rest = PurePosixPath(words[0]).name.strip("%{}"), words[1:]
        is_ours = tool == self.compiler and not _RUNS_NO_MLIR_PASS.fullmatch(tool)
        if not must_fail and (is_ours or _MLIR_TOOL.fullmatch(tool)):
            return self._run_passes(tuple(rest), stdin, has_stdin, line)
        if tool == "cat" and len(rest) < 2:
            return self.files.get(rest[0]) if rest and rest != ["-"] else stdin
        if tool == "tee" and len(rest) == 1:
            self._write(rest[0], stdin)
            return stdin
        if tool in ("cp", "mv") and len(rest) == 2:
            self._write(rest[1], self.files.get(rest[0]))
            return None
        inputs = [stage for stage in (stdin, *(self.files.get(w.rpartition("=")[2]) for w in rest)) if stage]
        if not must_fail and not _RUNS_NO_MLIR_PASS.fullmatch(tool):
            if words[0].startswith("%") and not has_stdin and all(stage is self.source for stage in inputs):
                raise ScriptError(f"{words[0]} is not defined in this file")
            if self.source in inputs:
                raise ScriptError(f"{words[0]} reads the file, and is not a tool like mlir-opt")
        for stage in inputs:
            stage.inspected = True
        for name, value, _ in arguments(tuple(rest)):
            if name == "o":
                self._write(value, None)
        return None

    def _run_passes(self, flags: Flags, stdin: _Stage | None, has_stdin: bool, line: int) -> _Stage | None:
        options = {name: value for name, value, _ in arguments(flags) if name}
        files = [value for name, value, _ in arguments(flags) if not name and value]
        passes = clean_flags(flags)
        if unknown := [word for word in files if word not in self.files][: len(files) - 1]:
            raise ScriptError(f"{unknown[-1]} is neither a flag nor defined in this file")
        # A line that names no input is taken to mean the file.
        before = self.files.get(files[0]) if files else stdin if has_stdin else self.source
        if before is None and parse_passes(passes):
            raise ScriptError(
                f"its passes run on {files[0] if files else 'the output of another tool'}, not on this file"
            )
        after = None
        if before:
            marker = options["split-input-file"] or DEFAULT_MARKER if "split-input-file" in options else None
            marker = marker if before is self.source else before.run.marker
            before.continued = True
            after = _Stage(RunLine(join_passes([before.run.flags, passes]), marker, line))
            self.stages.append(after)
        if options.get("o", "-") == "-":
            return after
        self._write(options["o"], after)
        return None


def run_lines(text: str, file: str = "%s", compiler: str = "mlir-opt") -> list[RunLine | Unfollowed]:
    """The distinct pipelines of a file's RUN lines, and the lines that cannot be followed, in the order of the file.

    Passes that are chained through pipes or temporary files are joined. Which features a test suite has is unknown, so
    every branch of an `%if` is followed. `file` and `compiler` are names by which a line may refer to those two.
    """
    script = directives(text)
    names = features(script)
    found: dict[RunLine | Unfollowed, None] = {}
    if len(names) > _MOST_FEATURES:
        reason = f"the file's %if conditions test more than {_MOST_FEATURES} features"
        found = {Unfollowed(directive.line, reason): None for directive in script if "%if " in directive.text}
        names = []
    for present in product((True, False), repeat=len(names)):
        shell = _Shell(file, compiler)
        for line, command in commands(script, set(compress(names, present))):
            try:
                if isinstance(command, ScriptError):
                    raise command
                for pipe in _pipes(command):
                    shell.follow(pipe, line)
            except (ScriptError, InputError) as error:
                found[Unfollowed(line, str(error))] = None
        found.update((run, None) for run in shell.results() if parse_passes(run.flags))
    return sorted(found, key=lambda item: item.line)
