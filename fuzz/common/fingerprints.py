"""Digests that tell whether two machines have the same mxfuzz and the same build of a compiler."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

from mxfuzz.compiler.external.iree import native_binary
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.limits import LIMITS

# How glibc's loader names each program and library that it starts, under LD_DEBUG=libs.
_LOADED = re.compile(r"(?:calling init|initialize program): (.+)")
# The shell of a wrapper script and the system's libraries may differ between machines.
_PART_OF_THE_COMPILER = re.compile(r"mlir|llvm|iree|-opt", re.IGNORECASE)


def _digest(paths: Iterable[Path], *texts: str) -> str:
    """Of the files' contents, whatever their names and order."""
    digests = set()
    for path in paths:
        with path.open("rb") as file:
            digests.add(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(" ".join([*sorted(digests), *texts]).encode()).hexdigest()


@cache
def code_fingerprint() -> str:
    """Cached, because a process goes on running the code that it loaded even if mxfuzz is upgraded under it."""
    roots = (Path(str(files(f"mxfuzz.{package}"))) for package in ("compiler", "oracles", "fuzz"))
    return _digest(path for root in roots for path in root.rglob("*") if path.suffix in (".py", ".toml"))


def build_fingerprint(compiler: Compiler) -> str:
    """Covers the executable, the LLVM and MLIR libraries that it loads, and the tool behind a wrapper script."""
    if compiler.name == "builtin":
        return code_fingerprint()
    tool = native_binary(Path(shutil.which(os.path.expanduser(compiler.name)) or compiler.name).absolute())
    trace = subprocess.run(
        [tool, "--version"],
        env=os.environ | {"LD_DEBUG": "libs"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=6 * LIMITS.compiler_seconds,
        check=False,
    )
    loaded = {Path(shutil.which(name) or name) for name in _LOADED.findall(os.fsdecode(trace.stderr))}
    parts = {path.resolve() for path in loaded if _PART_OF_THE_COMPILER.search(path.name) and path.is_file()}
    return _digest({tool.resolve(), *parts}, *sorted(compiler.features))
