"""What the JUnit, Markdown and HTML reports all say of a summary."""

from __future__ import annotations

from typing import NamedTuple

from fuzz.campaign.summary import Finding, Summary
from fuzz.report.terminal import _remarks

SIMULATED = "GPU targets are simulated: nothing ran on a GPU."


class Group(NamedTuple):
    """`kind` is `new`, `known` or `fixed`."""

    kind: str
    heading: str
    findings: list[Finding]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def headline(summary: Summary) -> str:
    noun = "regression" if summary.command == "gate" else "new finding"
    return counted(len(summary.new), noun) if summary.new else "Could not tell" if summary.doubt else f"No {noun}s"


def groups(summary: Summary) -> list[Group]:
    """In each, plain bugs come before contested ones, and then the most frequent first."""
    gate, known = summary.command == "gate", [finding for finding in summary.findings.values() if finding.case.known]
    return [
        Group(kind, heading, sorted(findings, key=lambda f: (bool(f.case.signature.readings), -f.hits)))
        for kind, heading, findings in (
            ("new", "Regressions" if gate else "New", summary.new),
            ("known", "Known", known),
            ("fixed", "Fixed by head" if gate else "No longer reproduced", list(summary.fixed.values())),
        )
    ]


def facts(summary: Summary) -> list[str]:
    """Sentences on how much was checked, with the doubt if there is one."""
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in summary.tally.verdicts.most_common())
    effort = (
        f"{counted(summary.programs, 'program')} and {counted(summary.tally.counts['inputs'], 'input')} on "
        f"{counted(len(summary.pipelines), 'pipeline')} in {summary.seconds:,.0f} s, seed {summary.seed}"
    )
    return [f"{effort}{verdicts and ': '}{verdicts}.", *_remarks(summary), SIMULATED]
