"""What `check` prints and saves for one file."""

from __future__ import annotations

import shlex
from pathlib import Path

from mxfuzz.compiler.discover import describe
from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.interface import Compiler
from mxfuzz.fuzz.campaign.summary import Finding, absorb
from mxfuzz.fuzz.cli.options import Options
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.verdicts import Exit
from mxfuzz.fuzz.report.terminal import finding_text, result_text
from mxfuzz.fuzz.triage.case import Case


def save_findings(cases: list[Case], out: Path) -> list[Finding]:
    # Slow to import, and needed only with `--out`.
    from mxfuzz.fuzz.campaign import folder
    from mxfuzz.fuzz.cases.store import save_case

    findings: dict[str, Finding] = {}
    absorb(findings, map(Finding, cases))
    with folder.locked(out):
        for name, finding in findings.items():
            finding.path = out / "findings" / name
            save_case(finding.case, finding.path)
    return list(findings.values())


def _results_text(results: list[Result]) -> str:
    lines = []
    for before, result in zip([None, *results], results, strict=False):
        if result.flags and (before is None or before.flags != result.flags):
            lines.append(f"Passes: {shlex.join(result.flags)}")
        lines.append(result_text(result))
    return "\n".join(lines)


def answer(options: Options, compiler: Compiler | IreeCompile, results: list[Result], cases: list[Case]) -> Exit:
    findings = save_findings(cases, options.out) if options.out else []
    document = {
        "compilers": [describe(compiler)],
        "results": [result.to_json() for result in results],
        "findings": [finding.to_json() for finding in findings],
    }
    reduced = [f"\n{finding_text(finding, 'reduced')}" for finding in findings]
    options.answer(document, lambda: "\n".join([f"Compiler: {describe(compiler)}", _results_text(results), *reduced]))
    return Exit.of([result.verdict for result in results])
