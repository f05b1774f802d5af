"""The shell commands of a `lit` test, expanded as `lit/TestRunner.py` of LLVM 22 expands them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mxfuzz.compiler.ir.limits import LIMITS

# As in lit, a keyword counts anywhere in a line, and only the first one does.
_KEYWORD = re.compile(r"(RUN:|DEFINE:|REDEFINE:|END\.|XFAIL:|REQUIRES:|UNSUPPORTED:|ALLOW_RETRIES:)(.*)")
_CONDITION = re.compile(r"%if (.*?)%\{")
_BRANCH_MARK = re.compile(r"%if (.*?)%\{|(%\}\s*%else\s*%\{)|%\}")
_FEATURE = re.compile(r"(?:[-+=.\w]|\{\{.+?\}\})+")
_TOKEN = re.compile(rf"&&|\|\||{_FEATURE.pattern}|\S")
# Stands for `%%` while the other substitutions are made.
_PERCENT = "\0"
# A suite may let substitutions nest, with `recursiveExpansionLimit`.
_EXPANSION_ROUNDS = 10


class ScriptError(Exception):
    """A line cannot be expanded or followed. The message says why."""


@dataclass(frozen=True)
class Directive:
    """A `RUN:`, `DEFINE:` or `REDEFINE:` line, joined with the lines that continue it."""

    keyword: str
    line: int
    text: str


def directives(text: str) -> list[Directive]:
    """The directives of a file, up to `END.`. One whose continuation is missing still ends in a backslash."""
    found: list[Directive] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not (match := _KEYWORD.search(line)):
            continue
        keyword, rest = match[1][:-1], match[2].rstrip()
        if keyword == "END" and not rest:
            break
        if keyword not in ("RUN", "DEFINE", "REDEFINE"):
            continue
        if found and found[-1].keyword == keyword and found[-1].text.endswith("\\"):
            start = found[-1].text[:-1]
            joined = start + rest if keyword == "RUN" else f"{start.rstrip()} {rest.lstrip()}"
            found[-1] = replace(found[-1], text=joined)
        else:
            found.append(Directive(keyword, number, rest))
    return found


def features(script: Sequence[Directive]) -> list[str]:
    """The names that the script's `%if` conditions test."""
    conditions = (condition for directive in script for condition in _CONDITION.findall(directive.text))
    return sorted({name for condition in conditions for name in _FEATURE.findall(condition)} - {"true"})


def _holds(condition: str, available: Collection[str]) -> bool:
    """Evaluate a condition of features, `!`, `&&`, `||` and parentheses."""
    tokens = _TOKEN.findall(condition)[::-1]

    def accept(mark: str) -> bool:
        return tokens[-1:] == [mark] and bool(tokens.pop())

    def term() -> bool:
        if accept("!"):
            return not term()
        if accept("("):
            if (value := any_of(), accept(")"))[1]:
                return value
        elif tokens and _FEATURE.fullmatch(tokens[-1]):
            return tokens.pop() in ("true", *available)
        raise ScriptError(f"cannot read the condition '{condition.strip()}'")

    def all_of() -> bool:
        value = term()
        while accept("&&"):
            value &= term()
        return value

    def any_of() -> bool:
        value = all_of()
        while accept("||"):
            value |= all_of()
        return value

    with suppress(RecursionError):
        value = any_of()
        if not tokens:
            return value
    raise ScriptError(f"cannot read the condition '{condition.strip()}'")


def _choose_branches(line: str, available: Collection[str]) -> str:
    """Replace each `%if c %{ a %} %else %{ b %}` by the branch that these features select."""
    kept, position = [], 0
    # For each open `%if`, whether its current branch is selected.
    selected: list[bool] = []
    for mark in _BRANCH_MARK.finditer(line):
        if mark[1] is None and not selected:
            continue
        if all(selected):
            kept.append(line[position : mark.start()])
        position = mark.end()
        if mark[1] is not None:
            selected.append(_holds(mark[1], available))
        elif mark[2]:
            selected[-1] = not selected[-1]
        else:
            selected.pop()
    if selected or "%if " in line[position:]:
        raise ScriptError("an %if lacks its %{ or its %}")
    return "".join(kept) + line[position:]


def _expand(line: str, definitions: dict[str, str], available: Collection[str]) -> str:
    if line.endswith("\\"):
        raise ScriptError("it ends with a backslash, and no RUN line continues it")
    for _ in range(_EXPANSION_ROUNDS):
        before, line = line, _choose_branches(line.replace("%%", _PERCENT), available)
        # The latest definition is applied first, so it may use those before it.
        for name, value in reversed(definitions.items()):
            if len(line) + line.count(name) * len(value) > LIMITS.file_bytes:
                raise ScriptError(f"it grows past {LIMITS.file_bytes >> 20} MiB through {name}")
            line = line.replace(name, value.replace("%%", _PERCENT))
        if line == before:
            return line.replace(_PERCENT, "%").strip()
    raise ScriptError("its substitutions never finish expanding")


def commands(script: Sequence[Directive], available: Collection[str]) -> Iterator[tuple[int, str | ScriptError]]:
    """The number and the expanded text of each RUN line, where lit has the `available` features.

    Substitutions that the file does not define, such as `%s` and `%t`, stay as they are.
    """
    definitions: dict[str, str] = {}
    for directive in script:
        if directive.keyword == "RUN":
            try:
                yield directive.line, _expand(directive.text, definitions, available)
            except ScriptError as error:
                yield directive.line, error
        elif match := re.fullmatch(r"\s*(%\{[\w:-]+\})\s*=(.*)", directive.text):
            definitions[match[1]] = match[2].strip()
