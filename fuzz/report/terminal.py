"""Results and findings for a person at a terminal."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from compiler.ir.pretty import print_custom
from fuzz.campaign.summary import Finding, Summary
from fuzz.findings import Counterexample, Result
from fuzz.report.values import Row, notes, rows
from fuzz.verdicts import Verdict

# Known findings printed in full. Past this many they get a line each.
_KNOWN_IN_FULL = 12


def printable(text: str) -> str:
    """Without the control characters that would let a name or a diagnostic steer the terminal."""
    return re.sub(r"[^\n\t\x20-\x7e\xa0-\ud7ff\ue000-\U0010ffff]", lambda found: ascii(found[0])[1:-1], text)


def table(cells: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def value_lines(found: Sequence[Row]) -> list[str]:
    """Bits go on a line of their own where the values are long."""
    if all(len(row.numbers) + len(row.bits) < 80 for row in found):
        return table(found)
    return table([line for row in found for line in (row[:3], ("", "", row.bits))])


def _details(example: Counterexample | None, readings: tuple[str, ...], message: str) -> list[str]:
    return [*(value_lines(rows(example)) if example else ()), *notes(example, readings), *message.splitlines()[:12]]


def result_text(result: Result, label: str = "") -> str:
    verdict = result.verdict
    tried = f" on {'all ' * (verdict is Verdict.PROVED)}{result.inputs_tried:,} input{'s' * (result.inputs_tried != 1)}"
    head = f"{label or '@' + result.function}: {verdict}{tried * (verdict.passes and result.inputs_tried > 0)}"
    lines = _details(result.counterexample, result.readings, result.message)
    if result.wrong_inputs:
        lines.append(f"{sum(result.wrong_inputs.values()):,} of {result.inputs_tried:,} inputs are wrong:")
        lines += table([("", f"{count:,}", name) for name, count in result.wrong_inputs.items()])
    if result.lanes_left_out:
        lines.append(f"{result.lanes_left_out:,} lanes depend on unknown hardware behaviour, and were left out.")
    if len(lines) == 1 and not result.counterexample:
        return f"{head} ({lines[0]})"
    return "\n".join([head, *(f"  {line}" for line in lines)])


def _headline(finding: Finding, label: str) -> str:
    return f"{label}: {finding.case.signature.title} ({finding.hits:,} hit{'s' * (finding.hits != 1)})"


def finding_text(finding: Finding, label: str) -> str:
    case = finding.case
    lines = [*print_custom(case.program.module).splitlines(), f"Passes: {shlex.join(case.flags)}"]
    lines += _details(case.counterexample, case.signature.readings, case.message)
    lines.append(f"Evidence: {case.confirmation}")
    if case.known:
        lines.append(f"Known: {case.known.reason} {case.known.link or ''}".rstrip())
    if finding.path:
        lines.append(f"Replay: {shlex.join(['mxfuzz', 'repro', str(finding.path)])}")
    return f"{_headline(finding, label)}\n{indent(chr(10).join(lines), '  ')}\n"


def _counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts)


def _remarks(summary: Summary) -> Iterator[str]:
    counts = summary.tally.counts
    remarks = {
        "identical": "programs compile to the same IR on both builds, and were not simulated",
        "lanes_left_out": "lanes depend on unknown hardware behaviour, and were left out",
        "unreduced": "failing programs were not reduced in the time",
        "lost_batches": "batches were lost with their workers",
    }
    yield from (f"{counts[name]:,} {text}." for name, text in remarks.items() if counts[name])
    if summary.tally.unsupported:
        yield f"Most often unsupported: {'; '.join(name for name, _ in summary.tally.unsupported.most_common(3))}."
    if summary.doubt:
        yield f"Could not tell: {summary.doubt}."


def summary_text(summary: Summary) -> str:
    gate, new = summary.command == "gate", summary.new
    known = [finding for finding in summary.findings.values() if finding.case.known]
    show_known = finding_text if len(known) <= _KNOWN_IN_FULL else _headline
    parts = [show_known(finding, "known") for finding in known]
    parts += [
        f"{'fixed' if gate else 'no longer reproduces'}: {f.case.signature.title}" for f in summary.fixed.values()
    ]
    parts += [finding_text(finding, "REGRESSION" if gate else "NEW") for finding in new]
    parts.append(
        f"{summary.programs:,} programs and {summary.tally.counts['inputs']:,} inputs in {summary.seconds:.0f} s, "
        f"seed {summary.seed}: {_counts(summary.tally.verdicts.most_common())}."
    )
    totals = [("regressions", len(new))] if gate else [("new", len(new)), ("known", len(known))]
    return "\n".join([*parts, *_remarks(summary), f"Findings: {_counts([*totals, ('fixed', len(summary.fixed))])}."])
