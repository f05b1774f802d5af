"""`report.md`: a case, ready to paste into an upstream issue."""

from __future__ import annotations

import re

from mxfuzz.compiler.external.iree import as_given
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.fuzz.cases.values import command, differing_op, notes, rows, source_text
from mxfuzz.fuzz.common.wording import table
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case


def escape(text: str) -> str:
    """Escape text for one line of Markdown, in a table cell too."""
    return re.sub(
        r"[\\`*_\[\]<>|&~#!@$]|(?<=www)\.|:(?=//)", lambda found: f"&#{ord(found[0])};", " ".join(text.split())
    )


def code(text: str) -> str:
    """As inline code, outside a table."""
    text = " ".join(text.split())
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def case_body(case: Case) -> list[str]:
    """The paragraphs that show a case: its function, its command and what went wrong."""
    parts = [fenced(source_text(case), "mlir"), fenced(command(case), "sh")]
    if case.counterexample:
        parts.append(fenced("\n".join(table(rows(case.counterexample)))))
    if case.message:
        parts.append(fenced(f"{case.message}\n{case.stack}"))
    if case.signature.verdict is Verdict.CRASH and not case.stack:
        parts.append("The tool printed no stack.")
    return [*parts, *notes(None, case.signature.readings), *map(escape, notes(case.counterexample, ()))]


def upstream_report(case: Case) -> str:
    facts = [f"Version: {code(case.compiler_version)}", f"First wrong after: {code(case.signature.pass_name)}"]
    facts.append(f"Site: {code(str(case.signature.site))}")
    if case.pattern:
        facts.append(f"Rewrite pattern: {code(case.pattern)}")
    if op := differing_op(case):
        facts.append(f"Source and target first differ at: {code(op)}")
    if case.semantics.target != "cpu":
        facts.append(f"Target: {code(case.semantics.target)}, simulated. Nothing ran on a GPU")
    facts.append(f"Evidence: {escape(case.confirmation)}")
    if case.known:
        facts.append(f"Known: {escape(case.known.reason)} {code(case.known.link) if case.known.link else ''}".rstrip())
    parts = [f"# {code(case.signature.title)}", *case_body(case), "\n".join(f"- {fact}" for fact in facts)]
    if (given := as_given(case.program, case.flags)) is not case.program:
        parts += ["The pass takes the function only in this form:", fenced(print_generic(given.module), "mlir")]
    return "\n\n".join(parts) + "\n"
