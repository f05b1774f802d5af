"""Accepted cases: the shipped corpus and a team's own. They are listed and counted, and do not fail a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from compiler.flags import parse_passes
from compiler.ir.errors import InputError
from fuzz.cases import case_folders, load_case
from fuzz.findings import Case, Known
from fuzz.verdicts import Verdict

# A wheel has the corpus inside the package; a checkout has it at the top.
_HERE = Path(__file__).parent
CORPUS = _HERE / "corpus" if (_HERE / "corpus").is_dir() else _HERE.parent / "corpus"


def llvm_major(version: str) -> int | None:
    """`None` for the built-in compiler, and for a tool that does not say."""
    found = re.search(r"LLVM\D*(\d+)", version)
    return int(found[1]) if found else None


def load_known(folders: Sequence[Path], corpus: bool = True) -> list[Case]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of known cases")
    if corpus:
        folders = [*folders, CORPUS]
    return [load_case(path) for folder in folders for path in case_folders(folder)]


def _options(case: Case) -> set[tuple[str, str]]:
    return {item for step in parse_passes(case.flags) for item in step.options.items() if item[0] != "chipset"}


def is_builtin(version: str) -> bool:
    return version.startswith("mxfuzz ")


def applies(case: Case, version: str) -> bool:
    """Not from the version on that fixed it: there the same fault would be a regression."""
    if is_builtin(case.compiler_version) != is_builtin(version):
        return False
    major, known = llvm_major(version), case.known or Known("")
    fixed = [right for right in known.right_on if right > max(known.wrong_on, default=0)]
    return major is None or not (major in known.right_on or any(major > right for right in fixed))


def _same_cause(known: Case, found: Case) -> bool:
    """Patterns tell like symptoms apart only within a version, since they get renamed."""
    old, new = known.signature, found.signature
    comparable = (
        known.pattern and found.pattern and llvm_major(known.compiler_version) == llvm_major(found.compiler_version)
    )
    # What the verifier says of a pattern's invalid IR depends on the ops around it.
    invalid = old.verdict is new.verdict is Verdict.INVALID and old.pass_name == new.pass_name
    if invalid and known.pattern and known.pattern == found.pattern:
        return True
    same = old.id == new.id and not new.is_worse_than(old)
    return same or (old == new and not comparable)


def recognise(found: Case, cases: Iterable[Case]) -> Known | None:
    """The built-in compiler models faults on purpose behind options, so there the options must match too."""
    for case in cases:
        same = _same_cause(case, found) and applies(case, found.compiler_version)
        if same and (not is_builtin(case.compiler_version) or _options(case) <= _options(found)):
            return case.known or Known("in a folder of known cases")
    return None
