"""Decides what a case that was saved on one build says about another."""

from __future__ import annotations

import re

from mxfuzz.fuzz.triage.case import Case, Known


def llvm_major(version: str) -> int | None:
    """`None` for the built-in compiler, and for a tool that does not say."""
    found = re.search(r"LLVM\D*(\d+)", version)
    return int(found[1]) if found else None


def is_builtin(version: str) -> bool:
    return version.startswith("mxfuzz ")


def applies(case: Case, version: str) -> bool:
    """Whether the fault is known on this build. From the version that fixed it on, it would be a regression."""
    if is_builtin(case.compiler_version) != is_builtin(version):
        return False
    major, known = llvm_major(version), case.known or Known("")
    fixed = [right for right in known.right_on if right > max(known.wrong_on, default=0)]
    return major is None or not (major in known.right_on or any(major > right for right in fixed))


def describes_output(case: Case, version: str) -> bool:
    """Whether this build should give the output saved with the case, as it need not in another listed version."""
    major = llvm_major(version)
    return major == llvm_major(case.compiler_version) or not (case.known and major in case.known.wrong_on)
