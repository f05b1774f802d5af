"""Whether a campaign has checked enough of each pipeline to pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

from mxfuzz.fuzz.common.wording import counted

# A pipeline is checked once this many programs, or this share of its programs, have exercised it.
ENOUGH_PROGRAMS, _ENOUGH_SHARE = 100, 0.02
# In a gate, head may reject or make unsupported this share of the programs that base handled in a pipeline.
_TOLERABLE_LOSS = 0.1


@dataclass(frozen=True)
class Evidence:
    """Counts of programs for one pipeline."""

    programs: int = 0
    # Those that the passes changed by more than folding, and that were then compared. Telling the two apart takes
    # compiler runs, so past `ENOUGH_PROGRAMS` only those count in which the passes added a kind of op.
    exercised: int = 0
    # In a gate: those that base changed and that could be compared, and how many of them head cannot handle.
    base_handled: int = 0
    head_lost: int = 0

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    @property
    def is_enough(self) -> bool:
        return self.exercised >= max(1, min(ENOUGH_PROGRAMS, _ENOUGH_SHARE * self.programs))


def pipeline_doubts(evidence: Mapping[str, Evidence]) -> Iterator[str]:
    """One sentence for each way in which pipelines went unchecked, naming them."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for name, counts in evidence.items():
        if not counts.programs:
            by_reason["no program reached {}"].append(name)
        elif counts.head_lost > _TOLERABLE_LOSS * counts.base_handled:
            reason = "head rejects, or makes unsupported, programs that base handled in {}"
            by_reason[reason].append(f"{name} ({counts.head_lost:,} of {counts.base_handled:,})")
        elif not counts.is_enough:
            reason = "next to nothing was changed by more than folding, and then compared, in {}"
            by_reason[reason].append(f"{name} ({counts.exercised:,} of {counted(counts.programs, 'program')})")
    for reason, names in by_reason.items():
        yield f"{reason.format(counted(len(names), 'pipeline'))}: {', '.join(names)}"
