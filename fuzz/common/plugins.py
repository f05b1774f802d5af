"""Runs the Python files that `mxfuzz.toml` names under `plugins`, in this process and on each worker."""

from __future__ import annotations

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.common.files import read_bytes


class Plugin(NamedTuple):
    """Workers get the source itself, so one on another machine cannot run another version of the file."""

    path: str
    source: bytes


_LOADED: dict[Plugin, None] = {}


def loaded_plugins() -> tuple[Plugin, ...]:
    return tuple(_LOADED)


def run_plugin(plugin: Plugin) -> None:
    """Run it once. Raises `InputError` with the line that failed."""
    if plugin in _LOADED:
        return
    module = sys.modules[f"mxfuzz_plugin_{len(_LOADED)}"] = ModuleType(f"mxfuzz_plugin_{len(_LOADED)}")
    module.__file__ = plugin.path
    try:
        exec(compile(plugin.source, plugin.path, "exec"), module.__dict__)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == plugin.path]
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{plugin.path}{f':{lines[-1]}' if lines else ''}: {kind}{error}") from error
    _LOADED[plugin] = None


def load_plugin(name: str, folder: Path) -> None:
    """`name` is a file such as `tools/ops.py`, or a module such as `tools.ops`, below `folder`."""
    path = folder.absolute() / (name if name.endswith(".py") else f"{name.replace('.', '/')}.py")
    if not path.is_file():
        raise InputError(f"plugins: there is no file {path}")
    run_plugin(Plugin(str(path), read_bytes(path)))
