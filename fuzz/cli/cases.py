"""`repro` and `accept`: the commands on saved cases."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from mxfuzz.compiler.discover import describe
from mxfuzz.compiler.external.iree_compile import TOOL, IreeCompile
from mxfuzz.compiler.interface import BrokenBuild, Compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.cases.corpus import accepted_cases
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.replay import replay
from mxfuzz.fuzz.cases.store import case_folders, load_case, save_case
from mxfuzz.fuzz.cli.options import Options, tell
from mxfuzz.fuzz.judging.results import Result
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.verdicts import Exit, Verdict
from mxfuzz.fuzz.kernels.cases import replay_kernel
from mxfuzz.fuzz.report.terminal import result_text
from mxfuzz.fuzz.triage.case import Case, Known


def _load(options: Options, compiler: Compiler | IreeCompile | None = None) -> dict[Path, Case]:
    """The fixed cases of a campaign's folder are replayed only when named."""
    found = {
        folder: load_case(folder, compiler)
        for path in options.paths
        for folder in case_folders(path)
        if not (folder.parent == path / "fixed" and (path / "summary.json").exists())
    }
    if not found:
        raise InputError(f"no case in {', '.join(map(str, options.paths))}: a case is a folder with a case.json")
    return found


def _for_bisection(case: Case, result: Result) -> Verdict:
    if case.counterexample:
        if result.verdict is Verdict.UNDEFINED:
            raise InputError(f"the case is undefined on its own input, so no commit can be judged: {result.message}")
        # A build that gives no program says nothing of a wrong value.
        failed = result.verdict.is_finding and result.verdict is not Verdict.DIVERGENT
        return Verdict.REJECTED if failed else result.verdict
    # A diagnostic in the place of a crash is the fix, or the state before the fault.
    untested = case.intermittent or "is not a pass" in result.message or "does not accept these flags" in result.message
    return result.verdict if result.verdict.is_finding or untested else Verdict.AGREES


def _replay(options: Options, cases: list[Case], compiler: Compiler | IreeCompile) -> list[Result]:
    if isinstance(compiler, IreeCompile):
        return [replay_kernel(case, compiler, options.target, options.readings) for case in cases]
    return replay(cases, compiler, options.target, options.readings)


def repro(options: Options) -> Exit:
    semantics_of(None, options.target, options.readings)
    try:
        given = options.compilers or [None]
        compilers = [options.find_iree_compile(name) or options.find(name) for name in given]
    except BrokenBuild as error:
        if not options.bisect:
            raise
        _load(options)
        # The next commit may work. A compiler that is missing is a mistake in the command, and stops the bisection.
        tell(f"mxfuzz: {error}")
        return Exit.COULD_NOT_TELL
    cases = _load(options, compilers[0])
    if not options.compilers and all(case.tool == TOOL for case in cases.values()):
        compilers = [options.find_iree_compile() or options.find_iree_compile(TOOL) or compilers[0]]
    names = list(map(describe, compilers))
    by_compiler = [_replay(options, list(cases.values()), compiler) for compiler in compilers]
    entries, lines, verdicts = [], [], []
    for (path, case), results in zip(cases.items(), zip(*by_compiler, strict=True), strict=True):
        lines.append(f"{path}: {case.signature.title}")
        for name, result in zip(names, results, strict=True):
            entries.append({**result.to_json(), "case": str(path), "compiler": name})
            lines += [f"  {line}" for line in result_text(result, name).splitlines()]
            verdicts.append(_for_bisection(case, result) if options.bisect else result.verdict)
        if len(compilers) > 1:
            affected = [name for name, result in zip(names, results, strict=True) if result.verdict.is_finding]
            lines.append(f"  Affected: {', '.join(affected) or 'none'}")
    options.answer({"compilers": names, "results": entries}, lambda: "\n".join(lines))
    return Exit.of(verdicts)


def accept(options: Options) -> Exit:
    folders = options.known or options.project.known[:1]
    if len(folders) != 1:
        raise InputError("give one --known DIR to file the cases in, or set `known` in mxfuzz.toml")
    if not options.reason.strip():
        raise InputError("--reason is empty: say why the finding is accepted")
    named = {path if path.is_dir() else path.parent for path in options.paths}
    # Of a whole campaign, what is known already keeps its own reason and link.
    filed = KnownCases(accepted_cases(folders) if folders[0].exists() else ())
    chosen = [case for at, case in _load(options).items() if at in named or not (case.known or filed.recognise(case))]
    paths = [folders[0] / case.signature.id for case in chosen]
    folders[0].mkdir(parents=True, exist_ok=True)
    for case, path in zip(chosen, paths, strict=True):
        save_case(replace(case, known=Known(options.reason, options.link, whole_site=options.site)), path)
    document = {"accepted": [{"name": path.name, "path": str(path)} for path in paths]}
    options.answer(document, lambda: "\n".join(f"Accepted {path}" for path in paths) or "Every case is known already.")
    return Exit.OK
