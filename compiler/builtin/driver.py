"""The built-in compiler, which needs no LLVM."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Self

from mxfuzz.compiler.builtin.passes.registry import PASSES, configure, options_of
from mxfuzz.compiler.builtin.passes.rewrite import Declined
from mxfuzz.compiler.interface import Failure, Flags, Rewrite
from mxfuzz.compiler.ir.builder import clone, make_module
from mxfuzz.compiler.ir.custom.dialects import declared_ops
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.pipelines.flags import clean_flags, parse_passes
from mxfuzz.compiler.pipelines.litfile import BYTECODE_MAGIC

# Besides the pipeline, the options of `mlir-opt` that can change nothing here.
_SETTINGS = re.compile(r"pass-pipeline|p|allow-unregistered-dialect|verify-each|mlir-disable-threading")
# The attributes that not every build keeps, as far as MLIR 22 has them.
_ATTRIBUTES = (
    *(f"arith.{name}:overflowFlags" for name in ("trunci", "addi", "subi", "muli", "shli")),
    *(f"arith.{name}:isExact" for name in ("divsi", "divui", "shrsi", "shrui")),
    *("arith.extf:fastmath", "arith.truncf:fastmath", "arith.truncf:roundingmode"),
)
# The parser reads these ops, but generated programs avoid them, so that MLIR 22 can verify every one.
_NOT_IN_MLIR_22 = (
    *("arith.convertf", "arith.flush_denormals"),
    *("vector.splat", "vector.extractelement", "vector.insertelement", "vector.warp_execute_on_lane_0"),
)


def _configured(flags: Flags) -> list[Callable[[Op], None]]:
    steps = parse_passes(flags)
    single = {step.name for step in steps if not step.anchors}
    for flag in clean_flags(flags):
        name = flag.lstrip("-").partition("=")[0]
        if flag.startswith("-") and name not in single and not _SETTINGS.fullmatch(name):
            raise InputError(f"the built-in compiler takes passes or one --pass-pipeline, and cannot use {flag}")
    return [configure(step) for step in steps]


def _run(module: Op, passes: Sequence[Callable[[Op], None]]) -> Op:
    result = clone(module)
    try:
        for run_pass in passes:
            run_pass(result)
    except RecursionError:
        raise Declined("a chain of casts or views is too long to follow") from None
    return result


class BuiltinCompiler:
    """The built-in compiler. Every pass runs on the whole module, whatever a `--pass-pipeline` nests it under."""

    name = "builtin"

    @property
    def version(self) -> str:
        return f"mxfuzz {version('mxfuzz')}"

    @property
    def features(self) -> frozenset[str]:
        ops = (name for name in declared_ops() if name not in _NOT_IN_MLIR_22)
        options = (f"--{name}:{option}" for name in PASSES for option in options_of(name))
        return frozenset((*FORMATS, *ops, *_ATTRIBUTES, *(f"--{name}" for name in PASSES), *options))

    def with_short_timeout(self) -> Self:
        """No pass can hang, so there is no time limit to shorten."""
        return self

    def rewrites(self, program: Program, flags: Flags) -> list[Rewrite]:
        """Nothing: the built-in passes do not log their patterns."""
        return []

    def check_flags(self, flags: Flags) -> None:
        # Running on an empty module also catches options that conflict with each other.
        _run(make_module([]), _configured(flags))

    def declared_readings(self, flags: Flags) -> tuple[str, ...]:
        """The readings under which the passes claim to be right."""
        approximate = any(step.options.get("scale-policy") == "approximate" for step in parse_passes(flags))
        return ("scale=exponent",) if approximate else ()

    def read(self, data: bytes, file: str, first_line: int = 1) -> Op:
        if data.startswith(BYTECODE_MAGIC):
            raise InputError(f"{file} is MLIR bytecode; the built-in compiler reads text, which mlir-opt can print")
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text: {error}") from None
        return parse(text, file, first_line)

    def print(self, module: Op) -> str:
        return print_custom(module)

    def run(self, module: Op, flags: Flags) -> Op:
        """Run the passes on a copy of the module.

        Raises `InputError`, or its subclass `Declined` if a pass declines.
        """
        return _run(module, _configured(flags))

    def compile(self, programs: Sequence[Program], flags: Flags) -> list[Program | Failure]:
        passes = _configured(flags)

        def outcome(program: Program) -> Program | Failure:
            try:
                return Program(_run(program.module, passes), program.entry)
            except Declined as declined:
                return Failure("rejected", str(declined))

        return [outcome(program) for program in programs]
