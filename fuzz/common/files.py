"""Reading users' files under a limit and a schema, and writing ours so that a crash leaves no half of one."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.limits import LIMITS


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(LIMITS.file_bytes + 1)
    if len(data) > LIMITS.file_bytes:
        raise InputError(f"{path}: larger than the limit of {LIMITS.file_bytes >> 20} MiB")
    return data


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason} at byte {error.start})") from error


@cache
def schema(name: str) -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads(files("mxfuzz.fuzz").joinpath(f"schemas/{name}.json").read_bytes())
    return loaded


def read_document(path: Path, kind: str, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """A JSON or TOML file that fits the schema of this name."""
    import jsonschema  # A tenth of a second, which workers need not pay.

    try:
        document = parse(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    newest = schema(kind)["properties"]["format"]["const"]
    if isinstance(document, dict) and isinstance(version := document.get("format"), int) and version > newest:
        raise InputError(f"{path}: format version {version} is newer than this mxfuzz reads ({newest}); upgrade mxfuzz")
    problem = jsonschema.exceptions.best_match(jsonschema.Draft202012Validator(schema(kind)).iter_errors(document))
    if problem:
        place = ".".join(map(str, problem.absolute_path)) or "top level"
        keys = problem.schema.get("properties") if isinstance(problem.schema, dict) else None
        hint = f"; the keys are {', '.join(keys)}" if keys and problem.validator == "additionalProperties" else ""
        raise InputError(f"{path}: {place}: {problem.message[:300]}{hint}")
    checked: dict[str, Any] = document
    return checked


def write_text(path: Path, text: str) -> None:
    """Write a file atomically: it is either as it was, or complete and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
    partial.replace(path)
