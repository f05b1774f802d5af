"""Finds known cases on disk. The shipped corpus has one folder for a site, and in it one case for a symptom."""

from __future__ import annotations

import json
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import cache
from pathlib import Path

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.cases.store import case_folders, load_case
from mxfuzz.fuzz.triage.case import Case, Known
from mxfuzz.fuzz.triage.sites import todays_name

CORPUS = (Path(__file__).parents[2] / "corpus").resolve()


@cache
def _index() -> dict[Path, set[str]]:
    """The names of each shipped case's pass and site. This takes a twentieth of the time of loading the cases."""
    signatures = {
        file.parent: json.loads(file.read_bytes())["signature"] for file in sorted(CORPUS.glob("*/*/case.json"))
    }
    return {folder: {todays_name(fields["pass"]), fields["site"]["name"]} for folder, fields in signatures.items()}


_load = cache(load_case)


def corpus_cases(names: Set[str] | None = None) -> list[Case]:
    """The shipped cases whose pass or site has one of these names, or all of them."""
    return [_load(folder) for folder, theirs in _index().items() if names is None or names & theirs]


def accepted_cases(folders: Sequence[Path]) -> tuple[Case, ...]:
    """The cases in a team's folders. One that was copied there without a reason is accepted too."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of known cases")
    cases = (load_case(path) for folder in folders for path in case_folders(folder))
    return tuple(replace(case, known=case.known or Known("in a folder of known cases")) for case in cases)
