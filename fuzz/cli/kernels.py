"""`check`, and the options of campaigns, where the compiler is `iree-compile`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.generic.printer import identifier
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.checking.sources import programs_in
from mxfuzz.fuzz.cli.options import Options
from mxfuzz.fuzz.common.files import read_bytes
from mxfuzz.fuzz.judging.data import parse_inputs
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.kernels.cases import case_of
from mxfuzz.fuzz.kernels.checking import check_kernel, explained, kernel_semantics, require_checkable
from mxfuzz.fuzz.kernels.stages import with_stage
from mxfuzz.fuzz.kernels.targets import Simulated, Target, compiled
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.oracles.launch.host import chip_of
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

# The head of a public function, as the compiler prints it.
_PUBLIC = re.compile(r'^( *(?:func|util)\.func)(?: public)? (@(?:[\w$.-]+|"[^"]*"))', re.MULTILINE)


def refuse(options: Options, *names: str) -> None:
    for name in names:
        if getattr(options, name):
            raise InputError(f"--{name.removesuffix('s').replace('_', '-')} does not apply to iree-compile")


def target_of(options: Options, found: str | None = None) -> str | None:
    """The chip that `--target`, the flags and a compiled module name, where they agree."""
    in_flags = (flag.partition("=")[2] for flag in options.flags if flag.lstrip("-").startswith("iree-rocm-target="))
    chips = list(dict.fromkeys(filter(None, (options.target, found, *in_flags))))
    if len(chips) > 1:
        raise InputError(f"the target is both {chips[0]} and {chips[1]}: leave one out")
    return next(iter(chips), None)


def _sources(options: Options, compiler: IreeCompile, text: bytes) -> Iterator[Program | Result]:
    """Only public functions can be called. A function past the limits is refused before anything is compiled."""
    module = compiler.read(text, str(options.file))
    private = {op.attrs["sym_name"] for op in module.walk() if op.attrs.get("sym_visibility", "public") != "public"}
    for source in programs_in([module], options.file, options.function):
        if isinstance(source, Program) and source.entry[-1] not in private:
            try:
                require_checkable(source)
                yield source
            except Unsupported as error:
                yield Result.of_error(source.entry[-1], error)


def reader_of_dump(options: Options) -> IreeCompile | None:
    """If `--against` is a module that `iree-compile` printed, that tool: no other has the ops of both files."""
    if not options.against or not re.search(rb"^\s*\"?stream\.cmd\.dispatch\b", read_bytes(options.against), re.M):
        return None
    if not (compiler := options.find_iree_compile("iree-compile")):
        raise InputError(f"{options.against}: this is the output of iree-compile, so give that tool as --compiler")
    return compiler


def check(options: Options, compiler: IreeCompile) -> tuple[list[Result], list[Case]]:
    """With `--out`, each finding is a case too. Its shapes and its input are reduced, unless `--input` gives them."""
    refuse(options, "pipelines", "exhaustive", "prove", "scheduler")
    lowered = compiler.read(read_bytes(options.against), str(options.against)) if options.against else None
    if lowered and not chip_of(lowered):
        raise InputError(f"{options.against}: not what --compile-to=executable-targets prints for an AMD GPU")
    semantics = kernel_semantics(target_of(options, chip_of(lowered) if lowered else None), options.readings)
    text = read_bytes(options.file)
    if not (items := list(_sources(options, compiler, text))):
        raise InputError(f"{options.file}: no public function to call")
    results, cases = [item for item in items if isinstance(item, Result)], list[Case]()
    if not (sources := [item for item in items if isinstance(item, Program)]):
        return results, []
    options.say(f"Target: {semantics.target}, {'run on this CPU' if semantics.target == 'cpu' else 'simulated'}")
    with nullcontext(Simulated(lowered)) if lowered else _built(options, compiler, text, semantics) as whole:
        texts = [text] * len(sources)
        if isinstance(whole, Failure):
            # One function that does not compile should not keep the others from being checked.
            printed = compiler.printed(text, str(options.file))
            if len(_PUBLIC.findall(printed)) > 1:
                texts = [_only_public(printed, source.entry[-1]) for source in sources]
        failed = False
        for source, own in zip(sources, texts, strict=True):
            with nullcontext(whole) if own is text else _built(options, compiler, own, semantics) as target:
                result, case = _check_one(options, compiler, own, source, target, semantics)
            results.append(result)
            cases += filter(None, [case])
            failed |= isinstance(target, Failure) and target.kind != "rejected"
    if isinstance(whole, Failure) and whole.kind != "rejected" and not failed and not options.function:
        results.append(Result("the file", Verdict(whole.kind), message=whole.message))
    return results, cases


def _built(
    options: Options, compiler: IreeCompile, text: bytes, semantics: Semantics
) -> AbstractContextManager[Target | Failure]:
    return compiled(compiler, text, semantics.target, options.flags)


def _only_public(module: str, name: str) -> bytes:
    """Make every other function private, so that the compiler drops those that this one does not call."""
    kept = f"@{identifier(name)}"
    return _PUBLIC.sub(
        lambda found: found[0] if found[2] == kept else f"{found[1]} private {found[2]}", module
    ).encode()


def _check_one(
    options: Options,
    compiler: IreeCompile,
    text: bytes,
    source: Program,
    target: Target | Failure,
    semantics: Semantics,
) -> tuple[Result, Case | None]:
    types = [argument.type for argument in source.body.args]
    given = parse_inputs(options.inputs, types, source.entry[-1]) if options.inputs else None
    checked = check_kernel(source, target, semantics, given)
    result = replace(explained(checked, reduce_input=given is None), flags=options.flags)
    result = result if options.against else with_stage(result, checked, compiler, text, options.flags)
    if not options.out or not result.verdict.is_finding:
        return result, None
    from mxfuzz.fuzz.kernels.shrinking import shrunk  # Slow to import.

    written = text.decode("utf-8-sig", errors="replace")
    case = case_of(compiler, written, source, options.flags, semantics, checked, result)
    return result, case if given else shrunk(case, compiler)
