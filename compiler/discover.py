"""Finds the compiler that `--compiler` names."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

from mxfuzz.compiler.external.driver import ExternalCompiler
from mxfuzz.compiler.external.iree import native_binary
from mxfuzz.compiler.external.iree_compile import IreeCompile, is_iree_compile
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.limits import LIMITS


def _default_name() -> str:
    names = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("mlir-opt-*")}
    versions = sorted((int(name[9:]) for name in names if re.fullmatch(r"mlir-opt-[0-9]+", name)), reverse=True)
    return next(filter(shutil.which, ["mlir-opt", *(f"mlir-opt-{version}" for version in versions)]), "builtin")


def find_iree_compile(name: str | None, timeout: float | None = None) -> IreeCompile | None:
    """The compiler of this name or path, if it is `iree-compile`, which does not work like `mlir-opt`."""
    # The extra `iree` puts it beside our Python, which need not be on PATH.
    folders = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    if name is None or name == "builtin" or not (path := shutil.which(os.path.expanduser(name), path=folders)):
        return None
    found = IreeCompile(name, Path(path).absolute(), timeout or LIMITS.kernel_compiler_seconds)
    return found if is_iree_compile(found.path) else None


def find_compiler(name: str | None, timeout: float | None = None) -> Compiler:
    """Open a compiler by name or path, with `timeout` seconds for each program.

    The default is `mlir-opt`, else the newest `mlir-opt-NN`, else the built-in compiler.
    """
    name = _default_name() if name is None else name
    if name == "builtin":
        from mxfuzz.compiler.builtin.driver import BuiltinCompiler  # Slow to import, and most runs do not need it.

        return BuiltinCompiler()
    path = shutil.which(os.path.expanduser(name))
    if path is None:
        if os.sep not in name:
            raise InputError(f"compiler {name!r} is not on PATH")
        problem = "is not an executable file" if os.path.exists(name) else "does not exist"
        raise InputError(f"compiler {name!r} {problem}")
    if is_iree_compile(Path(path)):
        raise InputError(f"{name} compiles whole modules, and has no passes to run or list: use iree-opt for this")
    return ExternalCompiler.open(name, str(native_binary(Path(path).absolute())), timeout)


def describe(compiler: Compiler | IreeCompile) -> str:
    return f"{compiler.name} ({compiler.version})"
