"""Reads and writes a campaign's folder. Each change is one rename, so a killed campaign leaves only whole files."""

from __future__ import annotations

import fcntl
import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.campaign.evidence import Evidence
from mxfuzz.fuzz.campaign.summary import CONTRADICTED, UNREPEATABLE, Finding, Summary, Tally
from mxfuzz.fuzz.cases.store import PREVIOUS, case_folders, load_case, save_case
from mxfuzz.fuzz.common.files import read_document, write_text
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Resemblance

SUMMARY = "summary.json"
_GROUPS = ("findings", "fixed")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other campaigns out of the folder. The lock is released when the process ends, even by SIGKILL."""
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
    for name in (*_GROUPS, UNREPEATABLE, CONTRADICTED, SUMMARY):
        if (folder / name).exists():
            (folder / name).rename(previous / name)
    return previous


def save_unrepeatable(folder: Path, text: str) -> Path:
    """Save a failing program that did not fail again. There is no case for it, so this is all that a user has."""
    path = folder / UNREPEATABLE / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.mlir"
    path.parent.mkdir(exist_ok=True)
    write_text(path, text)
    return path


def save(folder: Path, summary: Summary, **state: Any) -> None:
    """Write the new cases first, and then the summary that names them."""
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


def _evidence_from_coverage(tally: Tally) -> dict[str, Evidence]:
    """For a summary with no `evidence`. Each verdict had at least as many programs as its most frequent op."""
    programs: Counter[tuple[str, str]] = Counter()
    for (pipeline, _, _, verdict), holding in tally.coverage.items():
        programs[pipeline, verdict] = max(programs[pipeline, verdict], holding)
    evidence: dict[str, Evidence] = {}
    for (pipeline, verdict), least in programs.items():
        evidence[pipeline] = evidence.get(pipeline, Evidence()) + Evidence(least, least * Verdict(verdict).compared)
    # The losses of a gate were counted only in total, so each pipeline answers for them.
    losses = Evidence(base_handled=tally.counts["base_handled"], head_lost=tally.counts["head_lost"])
    return {pipeline: counts + losses for pipeline, counts in evidence.items()}


def _ran_to_its_end(data: dict[str, Any]) -> bool:
    """For a summary with no `finished`: whether its time was up, or each of its batches is done."""
    if not (plan := data.get("plan")):
        return True
    if not (programs := plan["programs"]):
        return bool(data["seconds"] >= round(plan["seconds"] or 0, 2))
    size = min(100, math.ceil(programs / max(8, len(data["pipelines"]))))
    shard, shards = plan["shard"]
    return len(data.get("done", ())) >= len(range(shard, math.ceil(programs / size), shards or 1))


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
    if "evidence" in data:
        tally.evidence = {pipeline: Evidence(**counts) for pipeline, counts in data["evidence"].items()}
    else:
        tally.evidence = _evidence_from_coverage(tally)
    fields = {key: data[key] for key in ("command", "compilers", "seed", "pipelines", "seconds")}
    fields |= {key: data.get(key, []) for key in ("lacking", "in_other_shards")}
    fields["seeds_left_out"] = data.get("seeds_left_out", {})
    fields["finished"] = data["finished"] if "finished" in data else _ran_to_its_end(data)
    return Summary(**fields, tally=tally, findings=findings, fixed=fixed), data
