"""What the terminal and the JUnit, Markdown and HTML reports all say of a summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mxfuzz.fuzz.campaign.summary import Finding, Summary
from mxfuzz.fuzz.common.wording import counted

SIMULATED = "GPU targets are simulated: nothing ran on a GPU."
# By the name of a count in the tally.
_REMARKS = {
    "not_replayed": "Known cases that there was no time to replay",
    "identical": "Programs with the same IR on both builds, which were not simulated",
    "lanes_left_out": "Lanes left out, as they depend on unknown hardware behaviour",
    "cleared": "Programs that differ as a whole but are right op by op, counted as agreeing",
    "solver_cleared": "Tiny programs that the solver showed to be wrong on no input",
    "solver_refuted": "Tiny programs whose wrong input only the solver found",
    "unreduced": "Failing programs that were not reduced in the time",
    "untraced": "Failing programs that could not be traced to a case",
    "lost_batches": "Batches lost with their workers",
}


class Group(NamedTuple):
    """The findings of one kind: `new`, `known` or `fixed`."""

    kind: str
    heading: str
    findings: list[Finding]


def headline(summary: Summary) -> str:
    noun = "regression" if summary.command == "gate" else "new finding"
    return counted(len(summary.new), noun) if summary.new else "Could not tell" if summary.doubt else f"No {noun}s"


def groups(summary: Summary) -> list[Group]:
    """The new, known and fixed findings, in the order of their sites. At a site, contested ones come last."""
    gate = summary.command == "gate"
    order = {found.site: place for place, found in enumerate(summary.sites)}
    return [
        Group(
            kind,
            heading,
            sorted(
                findings, key=lambda f: (order.get(f.case.signature.site, 0), bool(f.case.signature.readings), -f.hits)
            ),
        )
        for kind, heading, findings in (
            ("new", "Regressions" if gate else "New", summary.new),
            ("known", "Known", summary.known),
            ("fixed", "Fixed by head" if gate else "No longer reproduced", list(summary.fixed.values())),
        )
    ]


def effort(summary: Summary) -> str:
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in summary.tally.verdicts.most_common())
    sentence = (
        f"{counted(summary.programs, 'program')} and {counted(summary.tally.counts['inputs'], 'input')} on "
        f"{counted(len(summary.pipelines), 'pipeline')} in {summary.seconds:,.0f} s, seed {summary.seed}"
    )
    return f"{sentence}: {verdicts}." if verdicts else f"{sentence}."


def remarks(summary: Summary) -> Iterator[str]:
    """Sentences on what was not checked and where the time went, with the doubt if there is one."""
    tally = summary.tally
    yield from (f"{text}: {tally.counts[name]:,}." for name, text in _REMARKS.items() if tally.counts[name])
    if summary.command == "run" and tally.counts["cpu_known"] and tally.counts["cpu_total"]:
        yield f"Known faults took {tally.counts['cpu_known'] / tally.counts['cpu_total']:.0%} of the CPU time."
    if made := tally.counts["mutants"]:
        yield f"Of {counted(made, 'mutant')}, {tally.counts['mutants_invalid']:,} were invalid, and were drawn again."
    if left_out := summary.seeds_left_out:
        causes = "; ".join(f"{cause} ({count:,})" for cause, count in Counter(left_out.values()).most_common(3))
        yield f"Files and RUN lines that gave no seed, and were not checked: {len(left_out):,}. Most often: {causes}."
    if tally.unsupported:
        yield f"Most often unsupported: {'; '.join(name for name, _ in tally.unsupported.most_common(3))}."
    if summary.doubt:
        yield f"{'Also' if summary.new else 'Could not tell'}: {summary.doubt}."


def sites(summary: Summary) -> Iterator[str]:
    """A sentence that counts the sites of the findings, if there are any."""
    states = Counter(found.state for found in summary.sites)
    if states and summary.command == "gate":
        yield f"Sites: {states.total():,}."
    elif states:
        yield f"Sites: {states['new']:,} new, {states['new symptom']:,} with a new symptom, {states['known']:,} known."


def facts(summary: Summary) -> list[str]:
    return [*sites(summary), effort(summary), *remarks(summary), SIMULATED]
