"""Reads which rewrite patterns a tool tried from `--log-actions-to`, which release builds have too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mxfuzz.compiler.interface import Rewrite

LOG = "--log-actions-to=-"
_EVENT = re.compile(
    r"^\[thread .*?\] (?:completed `apply-pattern`"
    r"|begins .*?Action `apply-pattern pattern: (?P<pattern>.*?) "
    r"\((?P<text>(?:%[^=]+= )?\"(?P<op>\w+\.[\w.]+)\".*))",
    re.MULTILINE,
)


def _plain_name(pattern: str) -> str:
    """Strip namespaces and template arguments, which C++ compilers spell in different ways."""
    return pattern.partition("<")[0].rpartition("::")[2].strip()


def rewrites_in(log: str) -> Iterator[Rewrite]:
    """Yield the attempts that may have succeeded.

    The log does not record success. An attempt failed if the next one tries another pattern on the same op.
    """
    events = list(_EVENT.finditer(log))
    attempts = [event for event in events if event["op"]]
    tried: set[str] = set()
    for count, (attempt, following) in enumerate(zip(attempts, [*attempts[1:], None], strict=False), 1):
        tried.add(attempt["pattern"])
        failed = following and following["text"] == attempt["text"] and following["pattern"] not in tried
        if not failed:
            tried.clear()
            yield Rewrite(count, _plain_name(attempt["pattern"]), attempt["op"], finished=attempt is not events[-1])
