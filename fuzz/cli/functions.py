"""`check`, `eval` and `opt`: the commands on a user's file."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.pipelines.flags import join_passes
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.campaign import folder
from mxfuzz.fuzz.campaign.runner import describe
from mxfuzz.fuzz.campaign.summary import Finding, absorb
from mxfuzz.fuzz.cases.store import save_case
from mxfuzz.fuzz.cases.values import row
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.checking.sources import read_modules, read_programs, uncalled
from mxfuzz.fuzz.checking.tree import CheckedFile, Tally, check_tree
from mxfuzz.fuzz.cli import kernels
from mxfuzz.fuzz.cli.options import Options, progress_bar, tell
from mxfuzz.fuzz.common.config import parse_duration
from mxfuzz.fuzz.generators.scripts import prepared
from mxfuzz.fuzz.judging.data import parse_inputs
from mxfuzz.fuzz.judging.evaluation import evaluate_once
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.selection import chosen_pipelines, semantics_of, trusted_lowering
from mxfuzz.fuzz.judging.verdicts import Exit, Verdict
from mxfuzz.fuzz.report.terminal import finding_text, result_text, value_lines
from mxfuzz.fuzz.report.tree import file_line, findings_text, tally_text
from mxfuzz.fuzz.triage.case import Case
from mxfuzz.oracles.machine.values import Unsupported


def _save(cases: list[Case], out: Path) -> list[Finding]:
    findings: dict[str, Finding] = {}
    absorb(findings, map(Finding, cases))
    with folder.locked(out):
        for name, finding in findings.items():
            finding.path = out / "findings" / name
            save_case(finding.case, finding.path)
    return list(findings.values())


def _results_text(results: list[Result]) -> str:
    lines = []
    for before, result in zip([None, *results], results, strict=False):
        if result.flags and (before is None or before.flags != result.flags):
            lines.append(f"Passes: {shlex.join(result.flags)}")
        lines.append(result_text(result))
    return "\n".join(lines)


def _check_folder(
    options: Options, checker: Checker, pipelines: Sequence[Pipeline], show: Callable[[float, float, str], None]
) -> list[CheckedFile]:
    def progress(file: CheckedFile, done: int, total: int) -> None:
        show(done, total, f"{done:,} of {total:,} files")
        if not sys.stderr.isatty():
            tell(file_line(file, done, total))

    assert checker.workers
    return check_tree(checker, options.file, pipelines, checker.workers, progress)


def _answer_for_folder(options: Options, compiler: Compiler, files: list[CheckedFile]) -> Exit:
    findings = _save([case for file in files for case in file.cases], options.out) if options.out else []
    tally = Tally.of(files)
    document = {
        "compilers": [describe(compiler)],
        "results": [{**result.to_json(), "file": str(file.path)} for file in files for result in file.results],
        "findings": [finding.to_json() for finding in findings],
        "summary": tally.to_json(),
    }
    parts = [*findings_text(files), *(finding_text(finding, "reduced") for finding in findings), tally_text(tally)]
    options.answer(document, lambda: "\n".join([f"Compiler: {describe(compiler)}", *parts]))
    return Exit.of([result.verdict for file in files for result in file.results])


def check(options: Options) -> Exit:
    is_folder = options.file.is_dir()
    if is_folder and (options.against or options.inputs or options.function or options.find_iree_compile()):
        raise InputError("--against, --input, --function and iree-compile take one file, not a folder")
    compiler = options.find_iree_compile() or kernels.reader_of_dump(options) or options.find()
    if options.against and (options.flags or options.pipelines or options.out):
        raise InputError("--against takes the place of passes, and without passes --out has nothing to reduce with")
    if isinstance(compiler, IreeCompile):
        return _answer(options, compiler, *kernels.check(options, compiler))
    pipelines = chosen_pipelines(compiler, options.project, options.pipelines, options.flags)
    with options.workers(*[compiler] * is_folder) as workers, progress_bar() as show:
        checker = Checker(
            compiler,
            target=options.target,
            readings=options.readings,
            inputs=options.inputs,
            function=options.function,
            exhaustive=options.exhaustive,
            prove=options.prove,
            prove_seconds=parse_duration(options.prove_time) if options.prove_time else None,
            reduce=options.out is not None,
            workers=workers,
            via=trusted_lowering(options.via, options.project, compiler),
            progress=lambda done, total: show(done, total, f"{done:,} of {total:,} inputs"),
        )
        if is_folder:
            files = _check_folder(options, checker, pipelines, show)
        elif options.against:
            results = checker.check_against(options.file, options.against)
        else:
            results = checker.check_file(options.file, pipelines)
    if is_folder:
        return _answer_for_folder(options, compiler, files)
    return _answer(options, compiler, results, checker.cases)


def _answer(options: Options, compiler: Compiler | IreeCompile, results: list[Result], cases: list[Case]) -> Exit:
    findings = _save(cases, options.out) if options.out else []
    document = {
        "compilers": [describe(compiler)],
        "results": [result.to_json() for result in results],
        "findings": [finding.to_json() for finding in findings],
    }
    reduced = [f"\n{finding_text(finding, 'reduced')}" for finding in findings]
    options.answer(document, lambda: "\n".join([f"Compiler: {describe(compiler)}", _results_text(results), *reduced]))
    return Exit.of([result.verdict for result in results])


def _only_function(options: Options, compiler: Compiler) -> Program:
    found = read_programs(options.file, compiler, options.function)
    if isinstance(found[0], Result):
        raise InputError(found[0].message)
    programs = uncalled([item for item in found if isinstance(item, Program)])
    if len(programs) > 1:
        names = ", ".join(f"@{program.entry[-1]}" for program in programs[:8])
        raise InputError(f"{options.file}: choose one of {names} with --function")
    return programs[0]


def evaluate(options: Options) -> Exit:
    compiler = options.find()
    pipelines = chosen_pipelines(compiler, options.project, options.pipelines, options.flags)
    if len(pipelines) > 1:
        raise InputError("give one pipeline")
    pipeline, source = next(iter(pipelines), None), _only_function(options, compiler)
    if pipeline:
        source = prepared(source, pipeline, Random(0), compiler.features)
    try:
        inputs = parse_inputs(options.inputs, [argument.type for argument in source.body.args], source.entry[-1])
        target = compiler.compile([source], pipeline.flags)[0] if pipeline else None
        if isinstance(target, Failure):
            tell(f"mxfuzz: {target.kind}: {target.message}")
            return Exit.of([Verdict(target.kind)])
        evaluation = evaluate_once(
            source, target, inputs, semantics_of(pipeline, options.target, options.readings), options.trace
        )
    except Unsupported as error:
        tell(f"mxfuzz: unsupported: {error}")
        return Exit.COULD_NOT_TELL
    shown = [*(item for _, results in evaluation.trace for item in results), *evaluation.results, *evaluation.memory]
    lines = [f"By {describe(compiler)}, simulated:" if pipeline else "By the reference:"]
    lines += value_lines([row(item.name, item) for item in shown])
    if evaluation.undefined:
        lines.append(f"Undefined behaviour: {evaluation.undefined}")
    options.answer(evaluation.to_json(), lambda: "\n".join(lines))
    return Exit.COULD_NOT_TELL if evaluation.undefined else Exit.OK


def opt(options: Options) -> Exit:
    from mxfuzz.compiler.builtin.driver import BuiltinCompiler  # Slow to import, and `check` does not need it.

    compiler, show = BuiltinCompiler(), print_generic if options.generic else print_custom
    pipelines = chosen_pipelines(compiler, options.project, options.pipelines, options.flags)
    flags = join_passes([pipeline.flags for pipeline in pipelines])
    texts = []
    for module in read_modules(options.file, compiler):
        if not isinstance(module, Op):
            raise InputError(module.message)
        texts.append(show(compiler.run(module, flags)))
    options.say("// -----\n".join(texts).rstrip())
    return Exit.OK
