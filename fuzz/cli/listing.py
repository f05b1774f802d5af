"""The `list` command."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from mxfuzz.compiler.discover import describe
from mxfuzz.compiler.ir.custom.dialects import declared_ops
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.literals import float_value
from mxfuzz.fuzz.cli.options import Options, tell
from mxfuzz.fuzz.common.config import format_fields
from mxfuzz.fuzz.common.wording import table
from mxfuzz.fuzz.generators import PROFILES
from mxfuzz.fuzz.judging.selection import available_pipelines
from mxfuzz.fuzz.judging.verdicts import Exit
from mxfuzz.oracles.machine.registry import MEANINGS
from mxfuzz.oracles.readings import PERMISSIONS, READINGS

Entries = Iterator[dict[str, object]]


def _pipelines(options: Options) -> Entries:
    compiler = options.find()
    tell(f"Compiler: {describe(compiler)}")
    for pipeline in available_pipelines(compiler, options.project).values():
        yield {"name": pipeline.name, "description": pipeline.description, "flags": list(pipeline.flags)}


def _profiles(options: Options) -> Entries:
    return ({"name": profile.name, "description": profile.description} for profile in PROFILES.values())


def _formats(options: Options) -> Entries:
    for fmt in FORMATS.values():
        yield {"name": fmt.name, "bits": fmt.width, **format_fields(fmt), "largest": float_value(fmt.max_code, fmt)}


def _readings(options: Options) -> Entries:
    for name, reading in READINGS.items():
        answers = list(reading.answers)
        default, others = ",".join(answers[: reading.accepted]), answers[reading.accepted :]
        yield {"name": name, "default": default, "alternatives": others, "question": reading.question}


def _permissions(options: Options) -> Entries:
    return ({"name": name, "values": list(values)} for name, values in PERMISSIONS.items())


def _ops(options: Options) -> Entries:
    names = sorted(name for name in MEANINGS if not name.startswith("mxfuzz."))
    return ({"name": name, "custom syntax": name in declared_ops()} for name in names)


# For each argument of the command, its tables by their keys in the JSON document.
_LISTS = {
    "pipelines": {"pipelines": _pipelines},
    "profiles": {"profiles": _profiles},
    "formats": {"formats": _formats},
    "readings": {"readings": _readings, "permissions": _permissions},
    "ops": {"ops": _ops},
}


def _text(key: str, entries: list[dict[str, object]]) -> str:
    if not entries:
        return f"No {key}."
    heading = [key.removesuffix("s"), *list(entries[0])[1:]]
    cells = [[shlex.join(v) if isinstance(v, list) else str(v) for v in entry.values()] for entry in entries]
    return "\n".join(table([heading, *cells]))


def show(options: Options) -> Exit:
    document = {key: list(entries(options)) for key, entries in _LISTS[options.what].items()}
    options.answer(document, lambda: "\n\n".join(_text(key, entries) for key, entries in document.items()))
    return Exit.OK
