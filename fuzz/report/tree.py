"""The end of `mxfuzz check DIR`: the findings, and a table of what was compared and what blocked the rest."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from mxfuzz.fuzz.checking.tree import CheckedFile, TreeTally
from mxfuzz.fuzz.common.wording import counted, table
from mxfuzz.fuzz.report.terminal import result_text

_MOST_ROWS = 25


def file_line(file: CheckedFile, done: int, total: int) -> str:
    """One line of progress, for a log."""
    tally = TreeTally.of([file])
    found = f", {counted(tally.findings, 'finding')}" if tally.findings else ""
    outcome = f"compared {tally.compared} of {tally.changed} changed{found}" if file.results else "nothing to check"
    return f"[{done}/{total}] {file.path}: {outcome}"


def findings_text(files: Sequence[CheckedFile]) -> list[str]:
    return [
        f"{result_text(result, f'{file.path} {result.label}')}\n  Passes: {shlex.join(result.flags)}\n"
        for file in files
        for result in file.results
        if result.verdict.is_finding
    ]


def tally_text(tally: TreeTally) -> str:
    share = f" ({100 * tally.compared // tally.changed}%)" if tally.changed else ""
    skipped = f", {tally.files_skipped:,} of them with no function or no passes" if tally.files_skipped else ""
    lines = [
        f"{counted(tally.files, 'file')}{skipped}. A function counts once for each of its pipelines.",
        f"Compared {tally.compared:,} of {counted(tally.changed, 'changed function')}{share}, "
        f"with {counted(tally.findings, 'finding')}. {tally.unchanged:,} more are unchanged.",
    ]
    shown, rest = tally.blockers[:_MOST_ROWS], tally.blockers[_MOST_ROWS:]
    rows = [(f"{blocker.functions:,}", blocker.cause, blocker.example) for blocker in shown]
    if rest:
        count = sum(blocker.functions for blocker in rest)
        rows.append((f"{count:,}", counted(len(rest), "other cause"), "--json lists them all"))
    return "\n".join([*lines, *(["", *table([("Functions", "Not compared", "Example"), *rows])] if rows else [])])
