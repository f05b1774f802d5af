"""`check` with an `opt` tool, `eval` and `opt`: the commands on a user's functions."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from random import Random

from mxfuzz.compiler.discover import describe
from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.pipelines.flags import join_passes
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.cases.values import row
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.checking.sources import read_modules, read_programs, uncalled
from mxfuzz.fuzz.checking.tree import CheckedFile, TreeTally, check_tree
from mxfuzz.fuzz.cli.answers import answer, save_findings
from mxfuzz.fuzz.cli.options import Options, progress_bar, tell
from mxfuzz.fuzz.common.config import parse_duration
from mxfuzz.fuzz.generators.scripts import prepared
from mxfuzz.fuzz.judging.data import parse_inputs
from mxfuzz.fuzz.judging.evaluation import evaluate_once
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.selection import chosen_pipelines, semantics_of, trusted_lowering
from mxfuzz.fuzz.judging.verdicts import Exit, Verdict
from mxfuzz.fuzz.report.terminal import finding_text, value_lines
from mxfuzz.fuzz.report.tree import file_line, findings_text, tally_text
from mxfuzz.oracles.machine.values import Unsupported


def _check_tree(
    options: Options, checker: Checker, pipelines: Sequence[Pipeline], show: Callable[[float, float, str], None]
) -> list[CheckedFile]:
    def progress(file: CheckedFile, done: int, total: int) -> None:
        show(done, total, f"{done:,} of {total:,} files")
        if not sys.stderr.isatty():
            tell(file_line(file, done, total))

    assert checker.workers
    return check_tree(checker, options.paths, pipelines, checker.workers, progress)


def _answer_for_tree(options: Options, compiler: Compiler, files: list[CheckedFile]) -> Exit:
    findings = save_findings([case for file in files for case in file.cases], options.out) if options.out else []
    tally = TreeTally.of(files)
    document = {
        "compilers": [describe(compiler)],
        "results": [{**result.to_json(), "file": str(file.path)} for file in files for result in file.results],
        "findings": [finding.to_json() for finding in findings],
        "summary": tally.to_json(),
    }
    parts = [*findings_text(files), *(finding_text(finding, "reduced") for finding in findings), tally_text(tally)]
    options.answer(document, lambda: "\n".join([f"Compiler: {describe(compiler)}", *parts]))
    return Exit.of([result.verdict for file in files for result in file.results])


def check_functions(options: Options, compiler: Compiler) -> Exit:
    is_tree = bool(options.paths)
    pipelines = chosen_pipelines(compiler, options.project, options.pipelines, options.flags)
    with options.workers(*[compiler] * is_tree) as workers, progress_bar() as show:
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
        if is_tree:
            files = _check_tree(options, checker, pipelines, show)
        elif options.against:
            results = checker.check_against(options.file, options.against)
        else:
            results = checker.check_file(options.file, pipelines)
    if is_tree:
        return _answer_for_tree(options, compiler, files)
    return answer(options, compiler, results, checker.cases)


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
