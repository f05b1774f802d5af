"""Verdicts, and the exit codes that they lead to."""

from __future__ import annotations

from collections.abc import Collection
from enum import IntEnum, StrEnum


class Verdict(StrEnum):
    PROVED = "proved"
    AGREES = "agrees"
    INEXACT = "inexact"
    UNCHANGED = "unchanged"
    DIVERGENT = "divergent"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INVALID = "invalid"
    REJECTED = "rejected"
    UNSUPPORTED = "unsupported"
    UNDEFINED = "undefined"
    # A bug in mxfuzz.
    ERROR = "error"

    @property
    def passes(self) -> bool:
        return self in (Verdict.PROVED, Verdict.AGREES, Verdict.INEXACT, Verdict.UNCHANGED)

    @property
    def is_finding(self) -> bool:
        return self in (Verdict.DIVERGENT, Verdict.CRASH, Verdict.TIMEOUT, Verdict.INVALID)

    @property
    def compared(self) -> bool:
        """Whether a changed program was run against its source."""
        return self in (Verdict.PROVED, Verdict.AGREES, Verdict.INEXACT, Verdict.DIVERGENT)


class Exit(IntEnum):
    OK = 0
    FINDING = 1
    BAD_INPUT = 2
    COULD_NOT_TELL = 3

    @staticmethod
    def of(verdicts: Collection[Verdict]) -> Exit:
        """The exit code of `check` or `repro` for these verdicts."""
        if any(verdict.is_finding for verdict in verdicts):
            return Exit.FINDING
        return Exit.OK if verdicts and all(verdict.passes for verdict in verdicts) else Exit.COULD_NOT_TELL
