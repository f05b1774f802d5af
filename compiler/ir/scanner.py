"""A cursor over MLIR text. It rests on a token: white space and comments are passed with what precedes them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import TypeVar

from mxfuzz.compiler.ir.errors import ParseError
from mxfuzz.compiler.ir.limits import LIMITS

T = TypeVar("T")

_SPACE = re.compile(r"(?:[ \t\r\n]++|//[^\n]*+)*+")
WORD = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
STRING = re.compile(r'"(?:[^"\\\n]++|\\(?:[0-9A-Fa-f]{2}|["\\nt]))*+"')
_INTEGER = re.compile(r"-?(?:0x[0-9A-Fa-f]{1,16}|[0-9]{1,19})(?![0-9])")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
# `->`, `>=` and `<=` hold no bracket.
_BRACKET = re.compile(STRING.pattern + r'|->|[<>]= ?(?=[0-9])|[][<>(){}"]')
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_TOKEN = re.compile(r"[%^@#!]?[\w$.]{1,40}|->|.", re.DOTALL)


def suggestion(word: str, choices: Collection[str]) -> str:
    """The end of a message about a misspelt word."""
    return "".join(f"; did you mean '{close}'?" for close in get_close_matches(word[:80], choices, 1))


class Scanner:
    def __init__(self, text: str, file: str = "<input>", first_line: int = 1) -> None:
        self.text, self.file, self.first_line = text, file, first_line
        self.depth = self.deepest = self.pos = 0
        self.move(0)

    def move(self, pos: int) -> None:
        """Move to the first token at or after `pos`."""
        space = _SPACE.match(self.text, pos)
        self.pos = space.end() if space else pos

    def error(self, cause: str, pos: int | None = None) -> ParseError:
        pos = self.pos if pos is None else pos
        line = self.first_line + self.text.count("\n", 0, pos)
        return ParseError(cause, line, pos - self.text.rfind("\n", 0, pos), self.file)

    def expected(self, what: str) -> ParseError:
        token = _TOKEN.match(self.text, self.pos)
        return self.error(f"expected {what}, found {repr(token[0]) if token else 'the end of the text'}")

    def at_end(self) -> bool:
        return self.pos == len(self.text)

    def peek(self, mark: str | tuple[str, ...]) -> bool:
        return self.text.startswith(mark, self.pos)

    def accept(self, mark: str) -> bool:
        """Pass the punctuation or the whole word, if it is next."""
        if not self.text.startswith(mark, self.pos) or (mark[0].isalpha() and self.next_word() != mark):
            return False
        self.move(self.pos + len(mark))
        return True

    def expect(self, *marks: str) -> None:
        for mark in marks:
            if not self.accept(mark):
                raise self.expected(f"'{mark}'")

    def match(self, pattern: re.Pattern[str]) -> str | None:
        found = pattern.match(self.text, self.pos)
        if not found:
            return None
        self.move(found.end())
        return found[0]

    def token(self, pattern: re.Pattern[str], what: str) -> str:
        found = self.match(pattern)
        if found is None:
            raise self.expected(what)
        return found

    def next_word(self) -> str:
        """The word at the cursor, which stays where it is; empty if there is none."""
        found = WORD.match(self.text, self.pos)
        return found[0] if found else ""

    def choice(self, words: Collection[str]) -> str:
        if self.next_word() not in words:
            raise self.expected(f"one of {', '.join(words)}")
        return self.token(WORD, "a word")

    def integer(self) -> int:
        """Read an integer that fits in 64 signed bits."""
        start = self.pos
        text = self.token(_INTEGER, "an integer of at most 64 bits")
        value = int(text, 16 if "x" in text else 10)
        if not -(1 << 63) <= value < 1 << 63:
            raise self.error(f"{text} does not fit in 64 bits", start)
        return value

    def string(self) -> str:
        body = self.token(STRING, "a string that closes on its line")[1:-1]
        if "\\" not in body:
            return body
        data = _ESCAPE.sub(lambda m: _ESCAPED.get(m[1]) or bytes([int(m[1], 16)]), body.encode(errors="replace"))
        return data.decode(errors="surrogateescape")

    def name(self) -> str:
        """Read a word, or any name in quotes."""
        return self.string() if self.peek('"') else self.token(WORD, "a name")

    def commas(self, item: Callable[[], T]) -> list[T]:
        """Read one or more items, separated by commas."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def enclosed(self, opener: str, item: Callable[[], T]) -> list[T]:
        """Read any number of items in brackets."""
        self.expect(opener)
        items = [] if self.peek(_CLOSERS[opener]) else self.commas(item)
        self.expect(_CLOSERS[opener])
        return items

    def balanced(self, opener: str = "<") -> str:
        """The text in the brackets at the cursor, unread."""
        start, closers = self.pos, []
        if not self.peek(opener):
            raise self.expected(f"'{opener}'")
        for found in _BRACKET.finditer(self.text, start):
            mark = found[0]
            if mark in _CLOSERS:
                closers.append(_CLOSERS[mark])
            elif len(mark) == 1:
                if mark != closers.pop():
                    raise self.error(f"unbalanced '{mark}'", found.start())
                if not closers:
                    self.move(found.end())
                    return self.text[start + 1 : found.start()]
        raise self.error(f"this '{opener}' is never closed", start)

    def nested(self, item: Callable[[], T]) -> T:
        """Read something that may hold more of its kind."""
        if self.depth >= LIMITS.nesting:
            raise self.too_deep()
        self.depth += 1
        self.deepest = max(self.deepest, self.depth)
        found = item()
        self.depth -= 1
        return found

    def too_deep(self) -> ParseError:
        return self.error(f"nesting is deeper than the limit of {LIMITS.nesting}")
