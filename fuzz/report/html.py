"""A summary as one HTML page, which loads nothing and runs no script."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from mxfuzz.compiler.ir.types import FloatType, Scalar
from mxfuzz.fuzz.campaign.summary import Summary
from mxfuzz.fuzz.cases import values
from mxfuzz.fuzz.common.wording import counted
from mxfuzz.fuzz.judging.data import Datum, Lane, number_text
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.report import matrix, outline, plots
from mxfuzz.fuzz.report.terminal import printable

# Lanes of a vector or memref that are shown bit by bit.
_LANES = 4
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\\n]|\\.)*")
      | (?P<value>[%^@][\w$.#-]+)
      | (?P<op>\b(?:[a-z_]\w*(?:\.\w+)+|return)\b)
      | (?P<type>\b(?:vector|memref|index|(?:[su]?i|[bt]?f)\d\w*)\b|(?<=[<x])(?:index|(?:i|[bt]?f)\d\w*))
      | (?P<number>(?<![\w<])-?(?:0x[0-9A-Fa-f]+|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)\b)
      | (?P<plain>.)""",
    re.VERBOSE | re.DOTALL,
)


class Field(NamedTuple):
    """One field of a float's bits. Each digit comes with whether it differs from the expected one."""

    name: str
    digits: list[tuple[str, bool]]


class Value(NamedTuple):
    label: str
    type: str
    number: str
    bits: str
    fields: list[Field]


def _tokens(text: str) -> Iterator[tuple[str | None, str]]:
    """Split MLIR into tokens for highlighting, each with its kind. The template escapes them."""
    return ((found.lastgroup, found[0]) for found in _TOKEN.finditer(text))


def bit_fields(lane: Lane, element: Scalar, expected: Lane) -> list[Field]:
    if isinstance(lane, str):
        return []
    widths = {"integer": element.width}
    if isinstance(element, FloatType):
        widths = {"sign": element.signed, "exponent": element.exponent_bits, "mantissa": element.mantissa_bits}
    wrong = lane ^ expected if isinstance(expected, int) else 0
    digits = ((str(lane >> bit & 1), bool(wrong >> bit & 1)) for bit in reversed(range(element.width)))
    return [Field(name, [next(digits) for _ in range(width)]) for name, width in widths.items() if width]


def _lane_values(label: str, item: Datum, expected: Datum, lanes: range) -> Iterator[Value]:
    for index in lanes[: max(0, len(item.lanes) - lanes.start)]:
        lane, element = item.lanes[index], item.element
        yield Value(
            label if item.type is element else f"{label} [{index}]",
            str(element),
            number_text(lane, element),
            values.row("", Datum("", element, (lane,))).bits if isinstance(lane, int) else "",
            bit_fields(lane, element, expected.lanes[index]),
        )


def _values(example: Counterexample) -> Iterator[Value]:
    """The lanes of a value to show. A long one starts at its first wrong lane."""
    pairs = zip(example.expected, example.actual, strict=True)
    wrong = [(e, a, lane) for e, a in pairs if (lane := values.first_difference(e, a)) is not None]
    focus = wrong[0][2] if wrong else 0
    for item in example.inputs:
        start = max(0, min(focus, len(item.lanes) - _LANES))
        yield from _lane_values(item.name, item, item, range(start, start + _LANES))
    for expected, actual, lane in wrong:
        name = f" {expected.name}" if len(example.expected) > 1 else ""
        for label, item in ("expected", expected), ("actual", actual):
            yield from _lane_values(label + name, item, expected, range(lane, lane + 1))


def _shaped_rows(example: Counterexample) -> list[values.Row]:
    return [row for row in values.rows(example) if row.numbers.startswith("[")]


def _is_web_link(text: str) -> bool:
    return re.fullmatch(r"https?://[!-~]+", text) is not None


def html_report(summary: Summary) -> str:
    import jinja2  # Only `report` pays for it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mxfuzz.fuzz.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["web_link"] = _is_web_link
    environment.filters.update(tokens=_tokens, source=values.source_text, shell=shlex.join, counted=counted)
    environment.filters.update(lanes=_values, shaped_rows=_shaped_rows, notes=values.notes, sweep=plots.sweep)
    page = environment.get_template("page.html").render(
        summary=summary,
        headline=outline.headline(summary),
        facts=outline.facts(summary),
        groups=outline.groups(summary),
        timeline=plots.timeline(summary),
        matrix=matrix.matrix(summary),
        states=matrix.STATES,
    )
    return printable(page)
