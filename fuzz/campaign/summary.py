"""The record of a campaign or a gate: what `--json` prints, `summary.json` holds and the reports show."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from mxfuzz.fuzz.campaign.evidence import Evidence, pipeline_doubts
from mxfuzz.fuzz.common.wording import counted
from mxfuzz.fuzz.judging.verdicts import Exit, Verdict
from mxfuzz.fuzz.triage.case import Case, Resemblance, Site

FORMAT = 1
# The folder, inside a campaign's, for failing programs that did not fail again.
UNREPEATABLE = "unrepeatable"
_TOLERABLE_LOST_BATCHES = 2
# The folder of the cases that are right when their output runs on this CPU.
CONTRADICTED = "contradicted"


@dataclass
class Finding:
    """One symptom at one site. `hits` counts the programs that showed it, and `seconds` is when the first did."""

    case: Case
    hits: int = 1
    seconds: float = 0.0
    pipelines: set[str] = field(default_factory=set)
    path: Path | None = None
    resembles: Resemblance | None = None

    def prefer_new(self, other: Finding) -> None:
        """Of two cases with one id, show a new one before a known one."""
        if self.case.known and not other.case.known:
            self.case, self.path, self.resembles = other.case, other.path, other.resembles

    def to_json(self) -> dict[str, Any]:
        case, known = self.case, self.case.known
        return {
            "id": case.signature.id,
            "title": case.signature.title,
            "site": str(case.signature.site),
            "symptom": str(case.signature.symptom),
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


SITE_STATES = ("new", "new symptom", "known")


@dataclass
class SiteFindings:
    site: Site
    findings: list[Finding]

    @property
    def hits(self) -> int:
        return sum(finding.hits for finding in self.findings)

    @property
    def state(self) -> str:
        """One of `SITE_STATES`."""
        if all(finding.case.known for finding in self.findings):
            return "known"
        return "new symptom" if any(finding.case.known or finding.resembles for finding in self.findings) else "new"

    def to_json(self) -> dict[str, Any]:
        ids = [finding.case.signature.id for finding in self.findings]
        return {"site": str(self.site), "state": self.state, "hits": self.hits, "findings": ids}


@dataclass
class Tally:
    """Counts that add up over batches, shards and nights."""

    # Of (program, pipeline) pairs.
    verdicts: Counter[str] = field(default_factory=Counter)
    # `inputs`, `lanes_left_out`, `unreduced`, `unrepeatable`, `untraced`, `cleared`, `lost_batches`,
    # `internal_errors`, `contradicted`, `cpu_total`, `cpu_compiler`, `cpu_known`, `cpu_solver` (these in microseconds),
    # `solver_asked`, `solver_cleared`, `solver_refuted`;
    # with seeds `mutants` and `mutants_invalid`;
    # in a gate also `identical`, `base_handled`, `head_lost` and `pipelines_lost`; in a report `missing_shards`.
    counts: Counter[str] = field(default_factory=Counter)
    # By (pipeline, op, element type, verdict): the programs that held such an op.
    coverage: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    # By what was not modelled.
    unsupported: Counter[str] = field(default_factory=Counter)
    # By pipeline.
    evidence: dict[str, Evidence] = field(default_factory=dict)

    def add(self, other: Tally) -> None:
        for name, counter in vars(self).items():
            if isinstance(counter, Counter):
                counter.update(getattr(other, name))
        for pipeline, evidence in other.evidence.items():
            self.evidence[pipeline] = self.evidence_for(pipeline) + evidence

    def evidence_for(self, pipeline: str) -> Evidence:
        return self.evidence.get(pipeline, Evidence())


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
    # False from the start of a campaign until its last batch, so that it stays false if the process is killed.
    finished: bool = True
    # In a gate, the pipelines of base whose passes head lacks.
    lacking: list[str] = field(default_factory=list)
    # In a shard, the pipelines whose programs all fall to other shards.
    in_other_shards: list[str] = field(default_factory=list)
    # With `--seeds`: by file or RUN line, why it gave no seed.
    seeds_left_out: dict[str, str] = field(default_factory=dict)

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
    def sites(self) -> list[SiteFindings]:
        """The findings by site: new sites first, then known ones with a new symptom, each by falling hits."""
        by_site: dict[Site, SiteFindings] = {}
        for finding in self.findings.values():
            site = finding.case.signature.site
            by_site.setdefault(site, SiteFindings(site, [])).findings.append(finding)
        return sorted(by_site.values(), key=lambda found: (SITE_STATES.index(found.state), -found.hits))

    @property
    def doubt(self) -> str | None:
        """Every reason why having no finding would not mean that all is well."""
        return "; ".join(self._doubts()) or None

    def _doubts(self) -> Iterator[str]:
        counts = self.tally.counts
        if not self.finished:
            yield "the campaign was stopped before its end"
        if counts["pipelines_lost"]:
            names = f": {', '.join(self.lacking)}" if self.lacking else ""
            yield f"head lacks the passes of {counted(counts['pipelines_lost'], 'pipeline')} that base has{names}"
        if counts["missing_shards"]:
            yield f"the folders lack {counted(counts['missing_shards'], 'shard')} of the campaign"
        if counts["internal_errors"]:
            yield f"{counted(counts['internal_errors'], 'task')} ended in a bug of mxfuzz; please report the traceback"
        if errors := self.tally.verdicts[Verdict.ERROR]:
            example = next((message for message in self.tally.unsupported if message.startswith("a bug in")), "")
            yield f"{counted(errors, 'program')} met {example or 'a bug in mxfuzz'}; please report it"
        if counts["lost_batches"] > _TOLERABLE_LOST_BATCHES:
            yield f"{counts['lost_batches']} batches killed two workers each"
        if counts["unrepeatable"]:
            failures = counted(counts["unrepeatable"], "failure")
            yield f"{failures} did not come back: the compiler is not repeatable (see the folder {UNREPEATABLE})"
        if counts["contradicted"]:
            failures = counted(counts["contradicted"], "simulated failure")
            yield f"native execution contradicts {failures} (see the folder {CONTRADICTED}); please report this"
        # Next to a new finding these decide nothing, and a campaign then leaves failures on purpose.
        if not self.new and (left := counts["unreduced"] + counts["untraced"]):
            yield f"{counted(left, 'failing program')} led to no case, and may show a new fault"
        own = [name for name in self.pipelines if name not in self.in_other_shards]
        yield from pipeline_doubts({self._label(name): self.tally.evidence_for(name) for name in own})
        if not own:
            yield "this shard had no program to run"

    def _label(self, pipeline: str) -> str:
        """The flags after `--` have no name but `flags`, which would tell a reader nothing."""
        return shlex.join(self.pipelines[pipeline]) if pipeline == "flags" else pipeline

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
            "cpu_seconds": {part: tally.counts[f"cpu_{part}"] / 1e6 for part in ("total", "compiler", "known")},
            "counts": dict(tally.counts),
            "unsupported": dict(tally.unsupported.most_common()),
            "evidence": {name: asdict(evidence) for name, evidence in tally.evidence.items()},
            "finished": self.finished,
            "lacking": self.lacking,
            "in_other_shards": self.in_other_shards,
            "seeds_left_out": self.seeds_left_out,
            "doubt": self.doubt,
            "sites": [site.to_json() for site in self.sites],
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
            first.prefer_new(other)
        else:
            findings[other.case.signature.id] = replace(other, pipelines=set(other.pipelines))


def merged(summaries: list[Summary]) -> Summary:
    """Merge shards or nights. Pipelines that share a name but not their flags are judged apart."""
    total = Summary(summaries[0].command, {}, summaries[0].seed, {}, max(part.seconds for part in summaries))
    for part in summaries:
        for role, name in part.compilers.items():
            total.compilers[role] = "; ".join(dict.fromkeys([*total.compilers.get(role, name).split("; "), name]))
        evidence = {}
        for name, flags in part.pipelines.items():
            unique = name if total.pipelines.get(name, flags) == flags else shlex.join(flags)
            total.pipelines[unique] = flags
            evidence[unique] = part.tally.evidence_for(name)
        total.tally.add(replace(part.tally, evidence=evidence))
        total.seeds_left_out |= part.seeds_left_out
        total.finished &= part.finished
        total.lacking += [name for name in part.lacking if name not in total.lacking]
        absorb(total.findings, part.findings.values())
        absorb(total.fixed, part.fixed.values())
    return total
