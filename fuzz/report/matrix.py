"""What a campaign checked: each op against the pipelines and against the element types, by dialect."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from mxfuzz.compiler.ir.custom.dialects import declared_ops
from mxfuzz.fuzz.campaign.summary import Summary
from mxfuzz.fuzz.judging.verdicts import Verdict

# What a cell can say. It says the first that holds.
STATES = {
    "new": "new finding",
    "known": "known finding",
    "compared": "compared",
    "unchecked": "not checked",
    "unchanged": "left unchanged",
}
# Names listed in one cell's tooltip, for each state.
_LISTED = 6
# The tally leaves these out.
_UNCOUNTED = ("return", "yield", "constant", ".func", ".module")


@dataclass
class PictureCell:
    """One cell of the table. For each state it lists types in a pipeline's column, and pipelines in a type's."""

    names: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def state(self) -> str:
        return next(state for state in STATES if state in self.names)

    @property
    def tooltip(self) -> str:
        lines, told = [], set[str]()
        for state, meaning in STATES.items():
            if names := [name for name, _ in self.names.get(state, Counter()).most_common() if name not in told]:
                rest = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
                lines.append(f"{meaning}: {' '.join(names[:_LISTED])}{rest}")
                told.update(names)
        return "\n".join(lines)


class PictureRow(NamedTuple):
    op: str
    pipelines: dict[str, PictureCell]
    types: dict[str, PictureCell]

    @property
    def compared(self) -> bool:
        return any("compared" in cell.names for cell in self.pipelines.values())


class Dialect(NamedTuple):
    """The rows of one dialect. `absent` are the ops that mxfuzz knows and that no program held."""

    name: str
    rows: list[PictureRow]
    types: list[str]
    absent: list[str]


class Matrix(NamedTuple):
    """The whole table. `idle` are the pipelines in which nothing was compared."""

    pipelines: list[str]
    idle: list[str]
    dialects: list[Dialect]


def _type_order(name: str) -> tuple[str, int, str]:
    letters, digits, *_ = [*("".join(run) for _, run in groupby(name, str.isdecimal)), "", ""]
    return letters[-1:], int(digits[:9]) if digits.isdecimal() else 0, name


def matrix(summary: Summary) -> Matrix:
    """Build the table of a campaign.

    An op is marked wrong only by a reduced finding, since a divergent program also holds ops that are right.
    """
    rows: dict[str, PictureRow] = {}

    def note(pipeline: str, op: str, element: str, state: str, programs: int) -> None:
        row = rows.get(op) or rows.setdefault(op, PictureRow(op, defaultdict(PictureCell), defaultdict(PictureCell)))
        row.pipelines[pipeline].names[state][element] += programs
        row.types[element].names[state][pipeline] += programs

    coverage = summary.tally.coverage
    for (pipeline, op, element, verdict), programs in coverage.items():
        state = "compared" if Verdict(verdict).compared else "unchanged" if verdict == "unchanged" else "unchecked"
        note(pipeline, op, element, state, programs)
    for finding in summary.findings.values():
        signature = finding.case.signature
        for op in rows.keys() & signature.ops:
            for element in rows[op].types.keys() & signature.types:
                for pipeline in finding.pipelines:
                    note(pipeline, op, element, "known" if finding.case.known else "new", finding.hits)
    names = sorted({*rows, *(op for op in declared_ops() if not op.endswith(_UNCOUNTED))})
    dialects = []
    for dialect, group in groupby(names, lambda op: op.partition(".")[0]):
        ops = list(group)
        found = [rows[op] for op in ops if op in rows]
        types = sorted({element for row in found for element in row.types}, key=_type_order)
        dialects.append(Dialect(dialect, found, types, [op for op in ops if op not in rows]))
    dialects.sort(key=lambda dialect: -len(dialect.rows))
    pipelines = list(dict.fromkeys([*summary.pipelines, *(key[0] for key in coverage)]))
    busy = {pipeline for pipeline, _, _, verdict in coverage if Verdict(verdict).compared}
    return Matrix(pipelines, [pipeline for pipeline in pipelines if pipeline not in busy], dialects)
