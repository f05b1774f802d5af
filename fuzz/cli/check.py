"""`check`, which goes one of two ways by its compiler."""

from __future__ import annotations

import os
from itertools import takewhile
from pathlib import Path

from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.cli import kernels
from mxfuzz.fuzz.cli.answers import answer
from mxfuzz.fuzz.cli.options import Options
from mxfuzz.fuzz.judging.verdicts import Exit


def _is_path(word: str) -> bool:
    return not word.startswith(("-", "%")) and (word.endswith(".mlir") or os.path.exists(word))


def check(options: Options) -> Exit:
    # Further paths arrive with the flags, as `--` leaves no trace.
    others = list(takewhile(_is_path, options.flags))
    options.flags = options.flags[len(others) :]
    if others or options.file.is_dir():
        options.paths = (options.file, *map(Path, others))
    for path in options.paths:
        path.stat()  # A missing one is bad input, and not a file that could not be compared.
    if options.paths and (options.against or options.inputs or options.function or options.find_iree_compile()):
        raise InputError("--against, --input, --function and iree-compile take one file, not a folder or several")
    compiler = options.find_iree_compile() or kernels.reader_of_dump(options) or options.find()
    if options.against and (options.flags or options.pipelines or options.out):
        raise InputError("--against takes the place of passes, and without passes --out has nothing to reduce with")
    if isinstance(compiler, IreeCompile):
        return answer(options, compiler, *kernels.check(options, compiler))
    # Importing this takes as long as checking a kernel.
    from mxfuzz.fuzz.cli.functions import check_functions

    return check_functions(options, compiler)
