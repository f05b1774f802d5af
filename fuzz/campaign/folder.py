"""A campaign's folder. Each change is one rename, so whatever stops a campaign, what it saved stays whole."""

from __future__ import annotations

import fcntl
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.campaign.summary import Finding, Summary, Tally
from mxfuzz.fuzz.cases.store import PREVIOUS, case_folders, load_case, save_case
from mxfuzz.fuzz.common.files import read_document, write_text
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Resemblance

SUMMARY = "summary.json"
_GROUPS = ("findings", "fixed")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock goes with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another campaign is using this folder; give each its own --out") from None
        yield


def set_aside(folder: Path) -> Path | None:
    """Move an earlier campaign into a folder of its own, and say where."""
    if not (folder / SUMMARY).exists():
        return None
    previous = next(path for number in count(1) if not ((path := folder / f"{PREVIOUS}{number}") / SUMMARY).exists())
    previous.mkdir(exist_ok=True)
    for name in (*_GROUPS, SUMMARY):
        if (folder / name).exists():
            (folder / name).rename(previous / name)
    return previous


def save(folder: Path, summary: Summary, **state: Any) -> None:
    """The new cases first, then the summary that names them."""
    for group in _GROUPS:
        for name, finding in getattr(summary, group).items():
            if finding.path is None:
                save_case(finding.case, folder / group / name)
                finding.path = folder / group / name
    coverage: dict[str, Any] = {}
    for (pipeline, op, element, verdict), programs in summary.tally.coverage.items():
        coverage.setdefault(pipeline, {}).setdefault(op, {}).setdefault(element, {})[verdict] = programs
    write_text(folder / SUMMARY, json.dumps({**summary.to_json(), **state, "coverage": coverage}) + "\n")


def _findings(folder: Path, entries: list[dict[str, Any]]) -> dict[str, Finding]:
    """Every case on disk, also one that was saved just before the campaign was killed."""
    listed = {entry["id"]: entry for entry in entries}
    paths = {path.name: path for path in case_folders(folder)} if folder.exists() else {}
    if missing := listed.keys() - paths.keys():
        raise InputError(f"{folder / min(missing)}: this case is in {SUMMARY}, but not on disk")
    findings = {}
    for name in listed | paths:
        entry, case = listed.get(name, {"hits": 1, "seconds": 0, "pipelines": []}), load_case(paths[name])
        like = Resemblance(**entry["resembles"]) if entry.get("resembles") else None
        findings[case.signature.id] = Finding(
            case, entry["hits"], entry["seconds"], set(entry["pipelines"]), paths[name], like
        )
    return findings


def load(folder: Path) -> tuple[Summary, dict[str, Any]]:
    """The summary, and the document that it came from."""
    if not (folder / SUMMARY).is_file():
        raise InputError(f"{folder}: not a campaign folder: it has no {SUMMARY}")
    data = read_document(folder / SUMMARY, "summary")
    tally = Tally(Counter(data["verdicts"]), Counter(data["counts"]), unsupported=Counter(data["unsupported"]))
    try:
        for pipeline, ops in data.get("coverage", {}).items():
            for op, elements in ops.items():
                for element, verdicts in elements.items():
                    tally.coverage.update({(pipeline, op, element, Verdict(v)): int(n) for v, n in verdicts.items()})
    except (AttributeError, TypeError, ValueError) as error:  # The schema would take seconds over this many entries.
        raise InputError(f"{folder / SUMMARY}: coverage: {error}") from error
    findings, fixed = (_findings(folder / group, data[group]) for group in _GROUPS)
    fields = {key: data[key] for key in ("command", "compilers", "seed", "pipelines", "seconds")}
    return Summary(**fields, tally=tally, findings=findings, fixed=fixed), data
