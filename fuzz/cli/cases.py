"""`repro` and `accept`: the commands on saved cases."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from compiler.ir.errors import InputError
from fuzz.campaign.runner import describe
from fuzz.cases import case_folders, load_case, save_case
from fuzz.cli.options import Options
from fuzz.findings import Case, Known
from fuzz.replay import replay
from fuzz.report.terminal import result_text
from fuzz.selection import semantics_of
from fuzz.verdicts import Exit, Verdict


def _load(options: Options) -> dict[Path, Case]:
    """The fixed cases of a campaign's folder are replayed only when named."""
    found = {
        folder: load_case(folder)
        for path in options.paths
        for folder in case_folders(path)
        if not (folder.parent == path / "fixed" and (path / "summary.json").exists())
    }
    if not found:
        raise InputError(f"no case in {', '.join(map(str, options.paths))}: a case is a folder with a case.json")
    return found


def repro(options: Options) -> Exit:
    cases = _load(options)
    semantics_of(None, options.target, options.readings)
    compilers = [options.find(name) for name in options.compilers] or [options.find()]
    names = list(map(describe, compilers))
    by_compiler = [replay(list(cases.values()), compiler, options.target, options.readings) for compiler in compilers]
    entries, lines, verdicts = [], [], []
    for (path, case), results in zip(cases.items(), zip(*by_compiler, strict=True), strict=True):
        lines.append(f"{path}: {case.signature.title}")
        for name, result in zip(names, results, strict=True):
            entries.append({**result.to_json(), "case": str(path), "compiler": name})
            lines += [f"  {line}" for line in result_text(result, name).splitlines()]
            # In a bisection, a diagnostic in the place of a crash is the fix, or the state before the fault.
            mended = options.bisect and not case.counterexample and not result.verdict.is_finding
            verdicts.append(Verdict.AGREES if mended and "is not a pass" not in result.message else result.verdict)
        if len(compilers) > 1:
            affected = [name for name, result in zip(names, results, strict=True) if result.verdict.is_finding]
            lines.append(f"  Affected: {', '.join(affected) or 'none'}")
    options.answer({"compilers": names, "results": entries}, lambda: "\n".join(lines))
    return Exit.of(verdicts)


def accept(options: Options) -> Exit:
    folders = options.known or options.project.known[:1]
    if len(folders) != 1:
        raise InputError("give one --known DIR to file the cases in, or set `known` in mxfuzz.toml")
    cases = list(_load(options).values())
    # Of a whole campaign, what is known already keeps its own reason.
    chosen = [case for case in cases if not case.known or len(cases) == 1]
    paths = [folders[0] / case.signature.id for case in chosen]
    folders[0].mkdir(parents=True, exist_ok=True)
    for case, path in zip(chosen, paths, strict=True):
        save_case(replace(case, known=Known(options.reason, options.link)), path)
    document = {"accepted": [{"name": path.name, "path": str(path)} for path in paths]}
    options.answer(document, lambda: "\n".join(f"Accepted {path}" for path in paths) or "Every case is known already.")
    return Exit.OK
