"""`check`, which goes one of two ways by its compiler."""

from __future__ import annotations

from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.cli import kernels
from mxfuzz.fuzz.cli.answers import answer
from mxfuzz.fuzz.cli.options import Options
from mxfuzz.fuzz.judging.verdicts import Exit


def check(options: Options) -> Exit:
    is_folder = options.file.is_dir()
    if is_folder and (options.against or options.inputs or options.function or options.find_iree_compile()):
        raise InputError("--against, --input, --function and iree-compile take one file, not a folder")
    compiler = options.find_iree_compile() or kernels.reader_of_dump(options) or options.find()
    if options.against and (options.flags or options.pipelines or options.out):
        raise InputError("--against takes the place of passes, and without passes --out has nothing to reduce with")
    if isinstance(compiler, IreeCompile):
        return answer(options, compiler, *kernels.check(options, compiler))
    # Importing this takes as long as checking a kernel.
    from mxfuzz.fuzz.cli.functions import check_functions

    return check_functions(options, compiler)
