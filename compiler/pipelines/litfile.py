"""Test files in the style of LLVM's `lit`. Their commands are read, never run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from itertools import groupby

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.pipelines.flags import clean_flags, join_passes, parse_passes

BYTECODE_MAGIC = b"ML\xefR"
_MARKER = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*// -----(?!-).*\n?", re.MULTILINE)
_DIRECTIVE = re.compile(r"//[ \t]*(RUN|DEFINE|REDEFINE):(.*)")
_OPT_TOOL = re.compile(r"(.*[-_/%{])?opt(-\d+|\.exe|\})?")


def split_chunks(data: bytes) -> list[tuple[int, bytes]]:
    """The parts between `// -----` lines, each with the number of its first line."""
    chunks, line = [], 1
    for chunk in [data] if data.startswith(BYTECODE_MAGIC) else _MARKER.split(data):
        chunks.append((line, chunk))
        line += chunk.count(b"\n") + 1
    return chunks


def _directives(text: str) -> Iterator[tuple[str, str]]:
    """Each keyword and its text, with continued lines joined."""
    pending = ""
    for keyword, rest in _DIRECTIVE.findall(text):
        pending += rest.strip()
        if pending.endswith("\\"):
            pending = pending[:-1] + " "
        else:
            yield keyword, pending
            pending = ""
    if pending:
        raise InputError(f"a RUN line ends with a backslash and nothing continues it: {pending.strip()}")


def _pipes(line: str) -> Iterator[list[list[str]]]:
    """The commands of each pipe of a shell line, as words."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise InputError(f"cannot read the RUN line ({error}): {line}") from error
    for is_separator, pipe in groupby(words, lambda word: word in ("&&", "||", ";")):
        if not is_separator:
            yield [list(command) for is_bar, command in groupby(pipe, lambda word: word in ("|", "|&")) if not is_bar]


def _pass_flags(command: list[str]) -> Flags:
    """Empty for another tool, and for a command that is meant to fail."""
    while command and (command[0] == "env" or re.match(r"\w+=", command[0])):
        command = command[1:]
    return clean_flags(tuple(command[1:])) if command and _OPT_TOOL.fullmatch(command[0]) else ()


def run_lines(text: str) -> list[Flags]:
    """The distinct pipelines of a file's RUN lines. The passes of all `opt` commands in one pipe are joined."""
    substitutions: dict[str, str] = {}
    found: list[Flags] = []
    for keyword, line in _directives(text):
        if keyword != "RUN":
            name, _, value = line.partition("=")
            substitutions[name.strip()] = value.strip()
            continue
        # As in lit, a definition may use those before it.
        for name, value in reversed(substitutions.items()):
            if len(line) + line.count(name) * len(value) > LIMITS.file_bytes:
                raise InputError(f"a RUN line grows past {LIMITS.file_bytes >> 20} MiB through {name}")
            line = line.replace(name, value)
        found += [join_passes(list(map(_pass_flags, pipe))) for pipe in _pipes(line)]
    return [flags for flags in dict.fromkeys(found) if parse_passes(flags)]
