"""Prints `docs/findings.md` from the shipped corpus, when run with `python -m`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from mxfuzz.fuzz.cases.corpus import corpus_cases
from mxfuzz.fuzz.cases.versions import is_builtin
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.fuzz.triage.sites import todays_name

_INTRODUCTION = """# Findings

The faults of stock compilers that the shipped corpus knows: {causes} causes, in {cases} cases at {sites}
[sites](campaigns.md#one-finding-for-each-cause). {contested} of the causes are contested. This page is
[generated from `corpus/`](extending.md), and leaves out the deliberate faults of the built-in compiler.

The causes are model-labelled from the reduced cases, mostly without the compiler's source. A mistake that two patterns
share may be counted twice. Upstream reports were searched for in a stored sample of the trackers, so a cause with no
link may still be reported. Versions are the LLVM releases on which a case replays as wrong; 24 is the trunk in IREE
3.14. An asterisk marks a wrong result that was only simulated. Nothing ran on a GPU.

| Pass | Cause | Sites | Versions |
|---|---|---|---|
"""


def _row(reason: str, cases: Sequence[Case]) -> str:
    known = [case.known for case in cases if case.known]
    passes = sorted({todays_name(case.signature.pass_name) for case in cases})
    links = sorted({entry.link for entry in known if entry.link})
    cause = re.sub(r"[|*_<\\]", r"\\\g<0>", reason) + "".join(f" [#{url.rpartition('/')[2]}]({url})" for url in links)
    sites = sorted({case.signature.site for case in cases})
    folders = (f"[{number}](../corpus/{site.id})" for number, site in enumerate(sites, 1))
    versions = " ".join(map(str, sorted({version for entry in known for version in entry.wrong_on})))
    simulated = all(case.confirmation.startswith("simulated") for case in cases)
    return f"| {', '.join(passes)} | {cause} | {' '.join(folders)} | {versions}{' *' * simulated} |\n"


def findings_page() -> str:
    cases = [case for case in corpus_cases() if not is_builtin(case.compiler_version)]
    causes: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        causes[case.known.reason if case.known else ""].append(case)
    contested = sum(any(case.signature.readings for case in group) for group in causes.values())
    sites = len({case.signature.site for case in cases})
    introduction = _INTRODUCTION.format(causes=len(causes), cases=len(cases), sites=sites, contested=contested)
    return introduction + "".join(sorted(_row(reason, group) for reason, group in causes.items()))


if __name__ == "__main__":
    print(findings_page(), end="")
