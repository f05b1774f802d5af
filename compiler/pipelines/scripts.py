"""Transform scripts. A script travels inside its program's module, so that a case holds it and names no other file."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from mxfuzz.compiler.interface import Compiler, Flags
from mxfuzz.compiler.ir.attributes import UNIT, Attribute, Dictionary, Number
from mxfuzz.compiler.ir.builder import Builder, clone, make_module, make_op
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Block, Op, Program, Value
from mxfuzz.compiler.ir.types import FunctionType, OpaqueType
from mxfuzz.compiler.pipelines.flags import join_passes, parse_passes, require_safe, split_passes

ANY_OP = OpaqueType("!transform.any_op")
SEQUENCE, MATCH, YIELD = "transform.named_sequence", "transform.structured.match", "transform.yield"
INTERPRETER, _PRELOAD = "transform-interpreter", "transform-preload-library"
_ENTRY, _HAS_SEQUENCES = "__transform_main", "transform.with_named_sequence"
_RUN_PASS = "transform.apply_registered_pass"
# IREE's op brings in IR that is stored as bytes, which cannot be vetted.
_RESTRICTED = (_RUN_PASS, "transform.util.deserialize_module")
# These refuse to work on a module that holds their own script.
_WHOLE_TARGET = re.compile(r"transform\.apply_(patterns|conversion_patterns|cse|dce|registered_pass)")


def runs_script(flags: Flags) -> bool:
    return any(step.name == INTERPRETER for step in parse_passes(flags))


def sequences(module: Op) -> Iterator[Op]:
    """The named sequences of a module and of the modules in it."""
    for op in module.children():
        if op.name == SEQUENCE:
            yield op
        elif op.name == "builtin.module":
            yield from sequences(op)


def steps_of(module: Op) -> list[Op]:
    """The ops of a module's script that change the program, in order. A pattern set stands for the op around it."""
    passive = re.compile(
        r"transform\.(structured\.match|match\.|get_|\w+_handles?$|cast$|yield$|param\.|print$|include$|foreach"
        r"|sequence$|select$|apply_patterns$|collect_matching$|num_associations$|debug\.)"
    )
    return [op for sequence in sequences(module) for op in sequence.walk() if not passive.match(op.name)]


def make_sequence(body: Block) -> Op:
    """The entry point of a script. `body` takes the root and has no terminator yet."""
    attrs: dict[str, Attribute] = {
        "sym_name": _ENTRY,
        "function_type": FunctionType((ANY_OP,), ()),
        "arg_attrs": (Dictionary((("transform.readonly", UNIT),)),),
    }
    return make_op(SEQUENCE, attrs=attrs, regions=[[Block(body.args, [*body.ops, make_op(YIELD)])]])


def empty_sequence() -> Op:
    return make_sequence(Block([Value(ANY_OP)]))


def with_script(program: Program, script: Iterable[Op]) -> Program:
    """Add named sequences to a program. They fill in its declarations, and its own definitions win."""
    module = clone(program.module)
    modules = [op for op in (module, *module.walk()) if op.name == "builtin.module"]
    host = next((op for op in modules if any(inner.name == SEQUENCE for inner in op.children())), module)
    own = {op.attrs["sym_name"]: op for op in host.children() if op.name == SEQUENCE}
    for op in script:
        present = own.get(op.attrs.get("sym_name", ""))
        if present is None or not present.regions[0]:
            host.regions[0][0].ops = [*(other for other in host.children() if other is not present), clone(op)]
    if host is module:
        module = make_module(module.children(), {**module.attrs, _HAS_SEQUENCES: UNIT})
    return Program(module, program.entry)


def without_script(program: Program) -> Program:
    def stripped(module: Op) -> Op:
        ops = [stripped(op) if op.name == module.name else op for op in module.children() if op.name != SEQUENCE]
        kept = [op for op in ops if op.name != module.name or any(op.children())]
        return make_module(kept, {key: value for key, value in module.attrs.items() if key != _HAS_SEQUENCES})

    return Program(stripped(program.module), program.entry)


def _library_files(flags: Flags, test_file: Path | None) -> Iterator[Path]:
    for step in parse_passes(flags):
        names = step.options.get("transform-library-paths", "") if step.name == _PRELOAD else ""
        for name in filter(None, (name.strip() for name in names.split(","))):
            path = Path(name)
            if test_file:
                path = test_file.parent / re.sub(r"^%/?[Sp]/", "", re.sub(r"^%/?s$", lambda _: test_file.name, name))
            for file in sorted(path.glob("*.mlir")) if path.is_dir() else [path]:
                if test_file and not file.resolve().is_relative_to(test_file.parent.resolve()):
                    raise InputError(f"refusing the script {name}: it is outside the folder of {test_file.name}")
                if not file.is_file():
                    raise InputError(f"{file}: no such transform script")
                yield file


def _on_functions(sequence: Op) -> None:
    """Let each op that would refuse the root, now that the script is inside it, work on the root's functions."""
    block, body = sequence.regions[0][0], Builder()
    for op in block.ops:
        if _WHOLE_TARGET.fullmatch(op.name) and op.operands[0] is block.args[0]:
            functions = body.value(MATCH, block.args[:1], block.args[0].type, ops=("func.func",))
            op.operands = [functions, *op.operands[1:]]
        body.add(op)
    block.ops = body.block.ops


def without_preloading(flags: Flags) -> Flags:
    parts = split_passes(flags)
    kept = [part for part in parts if parse_passes(part)[0].name != _PRELOAD]
    return flags if kept == parts else join_passes(kept)


def read_libraries(flags: Flags, compiler: Compiler, test_file: Path | None = None) -> str:
    """The scripts that the flags preload, as one module in generic form. Empty if there are none.

    Flags from the RUN line of `test_file` may come from a stranger, and may only name scripts in that file's folder.
    """
    ops: list[Op] = []
    for file in _library_files(flags, test_file):
        try:
            with file.open("rb") as stream:
                data = stream.read(LIMITS.file_bytes + 1)
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from error
        if not (found := list(sequences(compiler.read(data, str(file))))):
            raise InputError(f"{file}: no transform.named_sequence in this file")
        ops += found
    for op in ops:
        if op.attrs["sym_name"] == _ENTRY and op.regions[0]:
            _on_functions(op)
    # A file may declare what another defines.
    by_name = {op.attrs["sym_name"]: op for op in sorted(ops, key=lambda op: bool(op.regions[0]))}
    return print_generic(make_module(by_name.values())) if ops else ""


@lru_cache(maxsize=16)
def parsed_library(text: str) -> Sequence[Op]:
    return list(read_generic(text).children())


def _option_text(value: Attribute) -> str:
    """An option of `apply_registered_pass` as on a command line. Other kinds of value get a text that is refused."""
    if isinstance(value, Dictionary):
        return " ".join(key if item == UNIT else f"{key}={_option_text(item)}" for key, item in value.entries)
    if isinstance(value, tuple):
        return ",".join(map(_option_text, value))
    return str(value.signed) if isinstance(value, Number) else value if isinstance(value, str) else "?"


def _as_flag(op: Op) -> tuple[str, str]:
    """The name of the pass that an `apply_registered_pass` runs, and the flag that would run it."""
    name, options = (_option_text(op.attrs.get(key, "")) for key in ("pass_name", "options"))
    return name, f"--{name}={options}" if options else f"--{name}"


def passes_of_script(program: Program) -> Flags:
    """The passes that a program's script runs, as flags."""
    ops = program.module.walk() if _RUN_PASS in program.names else ()
    return tuple(_as_flag(op)[1] for op in ops if op.name == _RUN_PASS)


def refusal(module: Op, text: str, features: Collection[str]) -> str | None:
    """Why a module, which prints as `text`, may not go to a compiler. Its passes are vetted as a saved case's are."""
    if not any(name in text for name in _RESTRICTED):
        return None
    ops = [op for op in module.walk() if op.name == _RUN_PASS]
    if sum(map(text.count, _RESTRICTED)) != len(ops) or any(len(op.operands) != 1 for op in ops):
        return "the script runs passes or IR that are only known when it runs, and those may touch files"
    for op in ops:
        name, flag = _as_flag(op)
        try:
            require_safe((flag,), features)
            if [step.name for step in parse_passes((flag,))] != [name]:
                raise InputError(f"{flag} is not a pass")
        except InputError as error:
            return f"{_RUN_PASS}: {error}"
    return None


def silenced(program: Program) -> Program:
    """The program without `transform.print`, whose text would land in the compiler's output."""
    if not any(op.name == "transform.print" for sequence in sequences(program.module) for op in sequence.walk()):
        return program
    module = clone(program.module)
    for block in [block for op in module.walk() for region in op.regions for block in region]:
        block.ops = [op for op in block.ops if op.name != "transform.print"]
    return Program(module, program.entry)


def with_script_of(source: Program, target: Program) -> Program:
    """Put the source's script back in an output. A compiler fills in its defaults, which is no real change."""
    own = list(sequences(source.module))
    printed = list(sequences(target.module)) if own else []
    if not printed or [op.attrs["sym_name"] for op in own] != [op.attrs["sym_name"] for op in printed]:
        return target
    originals = dict(zip(printed, own, strict=True))

    def restored(op: Op) -> Op:
        if op.name == "builtin.module":
            return Op(op.form, (), (), [[Block([], list(map(restored, op.children())))]])
        return originals.get(op, op)

    return Program(restored(target.module), target.entry)
