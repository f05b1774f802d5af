"""Results and findings for a person at a terminal."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Sequence
from textwrap import indent

from mxfuzz.fuzz.campaign.summary import Finding, Summary
from mxfuzz.fuzz.cases.values import Row, notes, rows, source_text
from mxfuzz.fuzz.common.wording import counted, table
from mxfuzz.fuzz.judging.results import Counterexample, Result
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.report.outline import effort, groups, remarks, sites

# Enough for the picture of a wrong matrix.
_MESSAGE_LINES = 24


def printable(text: str) -> str:
    """Escape the control characters that would let a name or a diagnostic steer the terminal."""
    return re.sub(r"[^\n\t\x20-\x7e\xa0-\ud7ff\ue000-\U0010ffff]", lambda found: ascii(found[0])[1:-1], text)


def value_lines(found: Sequence[Row]) -> list[str]:
    """A table of values. Where they are long, the bits go on a line of their own."""
    if all(len(row.numbers) + len(row.bits) < 80 for row in found):
        return table(found)
    return table([line for row in found for line in (row[:3], ("", "", row.bits))])


def _details(example: Counterexample | None, readings: tuple[str, ...], message: str) -> list[str]:
    return [
        *(value_lines(rows(example)) if example else ()),
        *notes(example, readings),
        *message.splitlines()[:_MESSAGE_LINES],
    ]


def result_text(result: Result, label: str = "") -> str:
    verdict = result.verdict
    head = f"{label or result.label}: {verdict}"
    if result.by_solver:
        head += " on all inputs by the solver" if verdict is Verdict.PROVED else ", found by the solver"
    elif verdict.passes and result.inputs_tried:
        head += f" {'on all' if verdict is Verdict.PROVED else 'on'} {counted(result.inputs_tried, 'input')}"
    if result.worst_ulp is not None:
        head += f", off by up to {result.worst_ulp:,} ULP"
    if result.compared_share is not None:
        # Rounded down, so that 100% means all.
        head += f", {math.floor(1000 * result.compared_share) / 10:g}% of output lanes compared"
    lines = _details(result.counterexample, result.readings, result.message)
    if result.wrong_inputs:
        lines.append(f"{sum(result.wrong_inputs.values()):,} of {result.inputs_tried:,} inputs are wrong:")
        lines += table([("", f"{count:,}", name) for name, count in result.wrong_inputs.items()])
    if result.via:
        lines.append(f"This rests on the lowering {shlex.join(result.via)}, which both programs went through.")
    if result.lanes_left_out:
        lines.append(f"{result.lanes_left_out:,} lanes depend on unknown hardware behaviour, and were left out.")
    if len(lines) == 1 and not result.counterexample:
        return f"{head} ({lines[0]})"
    return "\n".join([head, *(f"  {line}" for line in lines)])


def _headline(finding: Finding, label: str) -> str:
    return f"{label}: {finding.case.signature.title} ({counted(finding.hits, 'hit')})"


def finding_text(finding: Finding, label: str) -> str:
    case = finding.case
    lines = [*source_text(case).splitlines(), *([f"Passes: {shlex.join(case.flags)}"] if case.flags else [])]
    lines.append(f"Site: {case.signature.site}")
    lines += _details(case.counterexample, case.signature.readings, case.message)
    lines.append(f"Evidence: {case.confirmation}")
    if case.known:
        lines.append(f"Known: {case.known.reason} {case.known.link or ''}".rstrip())
    if finding.resembles:
        lines.append(f"The site has the known case {finding.resembles}")
    if finding.path:
        lines.append(f"Replay: {shlex.join(['mxfuzz', 'repro', str(finding.path)])}")
    body = indent("\n".join(lines), "  ")
    return f"{_headline(finding, label)}\n{body}\n"


def summary_text(summary: Summary) -> str:
    """New findings come first and in full. Each known one gets a line, and those of one site stand together."""
    gate = summary.command == "gate"
    new, known, fixed = (group.findings for group in groups(summary))
    parts = [finding_text(f, "REGRESSION" if gate else "NEW SYMPTOM" if f.resembles else "NEW") for f in new]
    parts += [_headline(finding, "known") for finding in known]
    parts += [f"{'fixed' if gate else 'no longer reproduces'}: {finding.case.signature.title}" for finding in fixed]
    totals = counted(len(new), "regression") if gate else f"{len(new):,} new, {len(known):,} known"
    return "\n".join(
        [*parts, effort(summary), *remarks(summary), *sites(summary), f"Findings: {totals}, {len(fixed):,} fixed."]
    )
