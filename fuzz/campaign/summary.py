"""The record of a campaign or a gate: what `--json` prints, `summary.json` holds and the reports show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from mxfuzz.fuzz.common.wording import counted
from mxfuzz.fuzz.judging.verdicts import Exit, Verdict
from mxfuzz.fuzz.triage.case import Case, Resemblance

FORMAT = 1
# Fewer compared programs than this, and than this share of all, is next to nothing.
_ENOUGH_PROGRAMS, _ENOUGH_SHARE = 100, 0.02
# Of the programs and pipelines that base handled, head may lose this share.
_TOLERABLE_LOSS = 0.1
_TOLERABLE_LOST_BATCHES = 2


@dataclass
class Finding:
    """One cause. `hits` counts the programs that showed it, and `seconds` is when the first did."""

    case: Case
    hits: int = 1
    seconds: float = 0.0
    pipelines: set[str] = field(default_factory=set)
    path: Path | None = None
    resembles: Resemblance | None = None

    def show_worse(self, other: Finding) -> None:
        """Of two cases of one cause, a new one stands for it before a known one, and then a miscompilation."""
        if bool(self.case.known) != bool(other.case.known):
            worse = not other.case.known
        else:
            worse = other.case.signature.is_worse_than(self.case.signature)
        if worse:
            self.case, self.path, self.resembles = other.case, other.path, other.resembles

    def to_json(self) -> dict[str, Any]:
        case, known = self.case, self.case.known
        return {
            "id": case.signature.id,
            "title": case.signature.title,
            "verdict": case.signature.verdict,
            "pass": case.signature.pass_name,
            "pattern": case.pattern or None,
            "ops": case.ops,
            "readings": list(case.signature.readings),
            "known": known is not None,
            "reason": known and known.reason,
            "link": known and known.link,
            "resembles": self.resembles and asdict(self.resembles),
            "hits": self.hits,
            "seconds": round(self.seconds, 2),
            "pipelines": sorted(self.pipelines),
            "path": self.path and str(self.path),
        }


@dataclass
class Tally:
    """Counts that add up over batches, shards and nights."""

    # Of (program, pipeline) pairs.
    verdicts: Counter[str] = field(default_factory=Counter)
    # `inputs`, `lanes_left_out`, `unreduced`, `unrepeatable`, `untraced`, `cleared`, `lost_batches`,
    # `internal_errors`, `cpu_total`, `cpu_compiler` (both in microseconds);
    # in a gate also `identical`, `base_handled`, `head_lost` and `pipelines_lost`; in a report `missing_shards`.
    counts: Counter[str] = field(default_factory=Counter)
    # By (pipeline, op, element type, verdict): the programs that held such an op.
    coverage: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    # By what was not modelled.
    unsupported: Counter[str] = field(default_factory=Counter)

    def add(self, other: Tally) -> None:
        for name, counter in vars(self).items():
            counter.update(getattr(other, name))


@dataclass
class Summary:
    """In a gate, `findings` are the regressions, and `fixed` is what base gets wrong and head gets right.

    In a campaign, `fixed` holds the known cases that no longer reproduce.
    """

    command: str
    # "name (version)" by role: `compiler`, or `base` and `head`.
    compilers: dict[str, str]
    seed: int
    # The flags of each pipeline, by name.
    pipelines: dict[str, list[str]]
    seconds: float = 0.0
    tally: Tally = field(default_factory=Tally)
    findings: dict[str, Finding] = field(default_factory=dict)
    fixed: dict[str, Finding] = field(default_factory=dict)

    @property
    def programs(self) -> int:
        return self.tally.verdicts.total()

    @property
    def compared(self) -> int:
        return sum(count for verdict, count in self.tally.verdicts.items() if Verdict(verdict).compared)

    @property
    def new(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.case.known is None]

    @property
    def known(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.case.known]

    @property
    def unreached(self) -> list[str]:
        """The pipelines that no program went through."""
        reached = {pipeline for pipeline, *_ in self.tally.coverage}
        return [name for name in self.pipelines if name not in reached]

    @property
    def doubt(self) -> str | None:
        """Why no finding would not mean that all is well."""
        counts = self.tally.counts
        if counts["head_lost"] > _TOLERABLE_LOSS * counts["base_handled"]:
            return (
                f"head rejects, or makes unsupported, {counts['head_lost']} of the "
                f"{counts['base_handled']} programs that base handled"
            )
        if counts["pipelines_lost"] > _TOLERABLE_LOSS * (len(self.pipelines) + counts["pipelines_lost"]):
            return f"head lacks the passes of {counted(counts['pipelines_lost'], 'pipeline')} that base has"
        if counts["missing_shards"]:
            return f"the folders lack {counted(counts['missing_shards'], 'shard')} of the campaign"
        if counts["internal_errors"]:
            return f"{counted(counts['internal_errors'], 'task')} ended in a bug of mxfuzz; please report the traceback"
        if counts["lost_batches"] > _TOLERABLE_LOST_BATCHES:
            return f"{counts['lost_batches']} batches killed two workers each"
        if counts["unrepeatable"]:
            return f"{counted(counts['unrepeatable'], 'failure')} did not come back: the compiler is not repeatable"
        # Next to a new finding these decide nothing, and a campaign then leaves failures on purpose.
        if not self.new and (left := counts["unreduced"] + counts["untraced"]):
            return f"{counted(left, 'failing program')} led to no case, and may show a new fault"
        if not self.compared or self.compared < min(_ENOUGH_PROGRAMS, _ENOUGH_SHARE * self.programs):
            return f"next to nothing was checked: {self.compared} of {self.programs} programs were changed and compared"
        return None

    @property
    def exit(self) -> Exit:
        return Exit.FINDING if self.new else Exit.COULD_NOT_TELL if self.doubt else Exit.OK

    def to_json(self) -> dict[str, Any]:
        tally = self.tally
        return {
            "format": FORMAT,
            "command": self.command,
            "compilers": self.compilers,
            "seed": self.seed,
            "pipelines": self.pipelines,
            "seconds": round(self.seconds, 2),
            "programs": self.programs,
            "inputs": tally.counts["inputs"],
            "verdicts": dict(tally.verdicts.most_common()),
            "cpu_seconds": {part: tally.counts[f"cpu_{part}"] / 1e6 for part in ("total", "compiler")},
            "counts": dict(tally.counts),
            "unsupported": dict(tally.unsupported.most_common()),
            "doubt": self.doubt,
            "findings": [finding.to_json() for finding in self.findings.values()],
            "fixed": [finding.to_json() for finding in self.fixed.values()],
        }


def absorb(findings: dict[str, Finding], others: Iterable[Finding]) -> None:
    """Add findings, counting those of the same cause as further hits. A cause that is new in any part is new."""
    for other in others:
        if first := findings.get(other.case.signature.id):
            first.hits += other.hits
            first.seconds = min(first.seconds, other.seconds)
            first.pipelines |= other.pipelines
            first.show_worse(other)
        else:
            findings[other.case.signature.id] = replace(other, pipelines=set(other.pipelines))


def merged(summaries: list[Summary]) -> Summary:
    """Shards or nights as one."""
    total = Summary(summaries[0].command, {}, summaries[0].seed, {}, max(part.seconds for part in summaries))
    for part in summaries:
        for role, name in part.compilers.items():
            total.compilers[role] = "; ".join(dict.fromkeys([*total.compilers.get(role, name).split("; "), name]))
        total.pipelines |= part.pipelines
        total.tally.add(part.tally)
        absorb(total.findings, part.findings.values())
        absorb(total.fixed, part.fixed.values())
    return total
