"""A summary as Markdown, for a job summary or a comment on a pull request."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from textwrap import shorten

from mxfuzz.fuzz.campaign.summary import Finding, Summary
from mxfuzz.fuzz.cases.upstream import case_body, code, escape, fenced
from mxfuzz.fuzz.common.wording import counted
from mxfuzz.fuzz.report.outline import facts, groups, headline
from mxfuzz.fuzz.report.terminal import printable

# GitHub refuses a comment past 65,536 characters. With three lists, these add up to under 60,000.
_FACTS, _LIST, _IN_FULL = 4_000, 7_000, 30_000
# Findings shown in full, and the characters of one title or reason.
_MOST_IN_FULL, _PHRASE = 10, 300


def _fitting(blocks: Iterable[str], room: int) -> list[str]:
    """The blocks that fit. Each goes in whole or not at all, since half of one could leave a fence open."""
    kept = []
    for block in map(printable, blocks):
        if len(block) + 2 <= room:
            kept.append(block)
            room -= len(block) + 2
    return kept


def _bullets(lines: list[str], room: int) -> str:
    kept = _fitting(lines, room)
    if rest := len(lines) - len(kept):
        kept.append(f"and {rest:,} more: see `mxfuzz report`")
    return "\n".join(f"- {line}" for line in kept)


def _title(finding: Finding) -> str:
    return code(shorten(finding.case.signature.title, _PHRASE))


def _line(finding: Finding) -> str:
    known = finding.case.known
    reason = f": {escape(shorten(known.reason, _PHRASE))} {code(known.link) if known.link else ''}" if known else ""
    return f"{_title(finding)} ({counted(finding.hits, 'hit')}){reason}".rstrip()


def _in_full(finding: Finding) -> str:
    parts = [
        f"#### {_title(finding)}",
        *case_body(finding.case),
        f"Site: {code(str(finding.case.signature.site))}. Evidence: {escape(finding.case.confirmation)}",
    ]
    if finding.resembles:
        parts.append(f"The site has the known case {escape(shorten(str(finding.resembles), _PHRASE))}")
    if finding.path:
        parts.append(fenced(shlex.join(["mxfuzz", "repro", str(finding.path)]), "sh"))
    return "\n\n".join(parts)


def markdown_report(summary: Summary) -> str:
    compilers = [f"{escape(role.capitalize())}: {code(name)}" for role, name in summary.compilers.items()]
    parts = [f"## mxfuzz {escape(summary.command)}: {headline(summary)}"]
    parts.append(_bullets([*compilers, *map(escape, facts(summary))], _FACTS))
    for kind, heading, findings in groups(summary):
        title, lines = f"{heading} ({len(findings):,})", _bullets(list(map(_line, findings)), _LIST)
        if findings and kind == "known":
            parts.append(f"<details><summary>{title}</summary>\n\n{lines}\n\n</details>")
        elif findings:
            parts += [f"### {title}", lines]
        if kind == "new":
            parts += _fitting(map(_in_full, findings[:_MOST_IN_FULL]), _IN_FULL)
    return "\n\n".join(parts) + "\n"
