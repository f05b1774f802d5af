"""`run`, `gate` and `report`."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mxfuzz.compiler.discover import describe
from mxfuzz.compiler.external.iree_compile import TOOL, IreeCompile
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.flags import require_safe
from mxfuzz.compiler.pipelines.stock import Pipeline, stock_pipelines
from mxfuzz.fuzz.campaign import folder
from mxfuzz.fuzz.campaign.runner import Campaign, Plan
from mxfuzz.fuzz.campaign.seeds import read_seeds
from mxfuzz.fuzz.campaign.summary import Summary, merged
from mxfuzz.fuzz.cases.corpus import accepted_cases, corpus_cases
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.cases.versions import applies
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.cli import kernels
from mxfuzz.fuzz.cli.options import Options, progress_bar, tell
from mxfuzz.fuzz.common.cluster import ClusterLost
from mxfuzz.fuzz.common.config import parse_duration
from mxfuzz.fuzz.common.files import write_text
from mxfuzz.fuzz.common.workers import Workers
from mxfuzz.fuzz.generators import PROFILES
from mxfuzz.fuzz.judging.selection import can_run, chosen_pipelines
from mxfuzz.fuzz.judging.verdicts import Exit
from mxfuzz.fuzz.kernels.campaign import KernelCampaign
from mxfuzz.fuzz.kernels.checking import kernel_semantics
from mxfuzz.fuzz.report.html import html_report
from mxfuzz.fuzz.report.junit import junit_report
from mxfuzz.fuzz.report.markdown import markdown_report
from mxfuzz.fuzz.report.terminal import summary_text

_DEFAULT_OUT = Path("mxfuzz-out")
_RUN_SECONDS, _GATE_SECONDS = 600, 300


def _shard(text: str) -> tuple[int, int]:
    """Parse I/N. CI systems count jobs from 0 or from 1, so 0/N and N/N are the same shard."""
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 0 <= int(found[1]) <= int(found[2]) or not int(found[2]):
        raise InputError(f"--shard {text}: write I/N, such as 2/4")
    return int(found[1]) % int(found[2]), int(found[2])


def _given(options: Options) -> dict[str, Any]:
    """The fields of a plan that the user set."""
    if options.time and options.programs:
        raise InputError("give --time or --programs, not both")
    names = ("seed", "programs", "pipelines", "flags", "profiles", "target", "readings", "min_ops")
    fields = {name: getattr(options, name) for name in names}
    fields |= {
        "seconds": options.time and parse_duration(options.time),
        "shard": options.shard and _shard(options.shard),
        "known": tuple(map(str, options.known)),
        "seeds": tuple(map(str, options.seeds)),
        "no_corpus": options.no_corpus or None,
    }
    return {name: value for name, value in fields.items() if value not in (None, ())}


def _new_plan(options: Options, seconds: float) -> Plan:
    seconds_or_none = None if options.programs else options.project.seconds or seconds
    return replace(Plan(random.randrange(10**9), seconds_or_none, profiles=options.project.profiles), **_given(options))


def _resumed_plan(options: Options, summary: Summary, stored: dict[str, Any], compiler: Compiler) -> Plan:
    """`--time` is for this part of the campaign, and `--known` adds. The rest must be as they were, or left out."""
    stored = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
    plan, given = Plan(**stored), _given(options)
    known = (*plan.known, *given.pop("known", ()))
    plan = replace(plan, known=tuple(dict.fromkeys(known)), no_corpus=given.pop("no_corpus", plan.no_corpus))
    if "flags" not in given:
        require_safe(plan.flags, compiler.features)
    if seconds := plan.seconds and given.pop("seconds", None):
        plan = replace(plan, seconds=summary.seconds + seconds)
    for name, value in given.items():
        if value != asdict(plan)[name]:
            raise InputError(f"cannot resume: the campaign has {name} {asdict(plan)[name]}, not {value}")
    if not (was := summary.compilers.get("compiler", "")).endswith(f"({compiler.version})"):
        raise InputError(f"cannot resume: the campaign ran on {was}, not {describe(compiler)}; give --compiler")
    return plan


def _pipelines(options: Options, plan: Plan, compiler: Compiler) -> list[Pipeline]:
    pipelines = chosen_pipelines(compiler, options.project, plan.pipelines, plan.flags) or stock_pipelines(compiler)
    if not pipelines:
        raise InputError(f"{compiler.name} has the passes of no stock pipeline: give flags after --")
    return pipelines


def _pipelines_with_work(options: Options, plan: Plan, compiler: Compiler) -> list[Pipeline]:
    """Where the user named no pipeline, leave out the stock ones that take none of the profiles in use."""
    pipelines = _pipelines(options, plan, compiler)
    if plan.pipelines or plan.flags:
        return pipelines
    usable = {name for name, profile in PROFILES.items() if profile.available(compiler.features)}
    wanted = usable.intersection(plan.profiles or usable)
    return [p for p in pipelines if wanted.intersection(p.profiles or wanted) - set(p.skip_profiles)] or pipelines


def _publish(options: Options, summary: Summary) -> None:
    for path, render in (options.junit, junit_report), (options.markdown, markdown_report):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(summary), encoding="utf-8")
    options.answer(summary.to_json(), lambda: summary_text(summary))


def _progress(plan: Plan, show: Callable[[float, float, str], None]) -> Callable[[Summary], None]:
    def progress(summary: Summary) -> None:
        done = summary.programs * plan.shard[1] if plan.programs else summary.seconds
        remark = f"{summary.programs:,} programs, {len(summary.findings)} findings, {len(summary.new)} new"
        show(done, plan.programs or plan.seconds or 0, remark)

    return progress


def _conduct(options: Options, campaign: Campaign, resumed: bool) -> Exit:
    plan, planner = campaign.plan, campaign.planner(remote=options.scheduler is not None)
    names = ", ".join(f"{role} {name}" for role, name in campaign.summary.compilers.items())
    options.say(f"Testing {names} on {len(campaign.pipelines)} pipeline(s), seed {plan.seed}, into {campaign.out}")
    compilers = [compiler for compiler in (campaign.compiler, campaign.base) if compiler]
    with options.workers(*compilers) as workers, progress_bar() as show:
        if not resumed and (previous := folder.set_aside(campaign.out)):
            tell(f"The campaign that was there is now in {previous}")

        kept = f"{campaign.out} holds what was found{'' if campaign.base else '; --resume carries on'}."
        try:
            campaign.run(planner, workers, _progress(plan, show))
        except KeyboardInterrupt:
            _publish(options, campaign.summary)
            tell(f"Interrupted. {kept}")
            raise
        except ClusterLost as error:
            tell(f"mxfuzz: {error}. {kept}")
    _publish(options, campaign.summary)
    return campaign.summary.exit


def _campaign(
    options: Options, plan: Plan, compiler: Compiler, pipelines: list[Pipeline], base: Compiler | None
) -> Campaign:
    known = KnownCases(accepted_cases([*map(Path, plan.known), *options.project.known]), corpus=not plan.no_corpus)
    return Campaign(plan, compiler, pipelines, _out(options), known, base, options.compiler_seconds)


def _from_seeds(options: Options, plan: Plan, compiler: Compiler, base: Compiler | None) -> Campaign:
    """In a gate, base reads the seeds, so that it shows when head no longer takes them."""
    if options.profiles or plan.min_ops:
        raise InputError("--seeds takes the place of generated programs, so --profile and --min-ops do not go with it")
    reader, paths = base or compiler, list(map(Path, plan.seeds))
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"--seeds {missing[0]}: no such file or folder")
    given = chosen_pipelines(reader, options.project, plan.pipelines, plan.flags)
    tell(f"Reading the seeds in {', '.join(plan.seeds)}")
    with Workers(options.jobs or options.project.jobs) as workers:
        seeds = read_seeds(paths, Checker(reader, plan.target, plan.readings), given, workers)
    lacking = [p for p in seeds.pipelines if base and not can_run(p.flags, compiler.features)]
    if len(lacking) == len(seeds.pipelines):
        compiler.check_flags(lacking[0].flags)
    campaign = _campaign(options, plan, compiler, [p for p in seeds.pipelines if p not in lacking], base)
    campaign.seeds, campaign.summary.seeds_left_out = seeds.functions, seeds.left_out
    campaign.summary.tally.counts["pipelines_lost"] = len(lacking)
    campaign.summary.lacking = [pipeline.name for pipeline in lacking]
    return campaign


def _out(options: Options) -> Path:
    return options.out or options.project.out or _DEFAULT_OUT


def _on_kernels(options: Options, seconds: float, compiler: IreeCompile, base: IreeCompile | None = None) -> Exit:
    """`run` or `gate` with iree-compile. A shipped case excuses no regression, since base does not have its fault."""
    kernels.refuse(options, "pipelines", "profiles", "min_ops", "seeds", "scheduler", "resume")
    plan, out = _new_plan(options, seconds), _out(options)
    semantics = kernel_semantics(kernels.target_of(options), options.readings)
    shipped = [] if plan.no_corpus or base else corpus_cases({TOOL})
    known = [case for case in shipped if applies(case, compiler.version)]
    known += accepted_cases([*map(Path, plan.known), *options.project.known])
    roles = {"base": base, "head": compiler} if base else {"compiler": compiler}
    names = {role: describe(each) for role, each in roles.items()}
    summary = Summary("gate" if base else "run", names, plan.seed, {semantics.target: list(plan.flags)})
    options.say(
        f"Testing {' and '.join(names.values())} on kernels for {semantics.target}, seed {plan.seed}, into {out}"
    )
    with folder.locked(out), options.workers() as workers, progress_bar() as show:
        if previous := folder.set_aside(out):
            tell(f"The campaign that was there is now in {previous}")
        try:
            KernelCampaign(plan, compiler, base, semantics, known, out, summary).run(workers, _progress(plan, show))
        except KeyboardInterrupt:
            _publish(options, summary)
            tell(f"Interrupted. {out} holds what was found.")
            raise
    _publish(options, summary)
    return summary.exit


def run(options: Options) -> Exit:
    if whole := options.find_iree_compile():
        return _on_kernels(options, _RUN_SECONDS, whole)
    compiler, out, plan = options.find(), _out(options), _new_plan(options, _RUN_SECONDS)
    if not (options.resume and (out / folder.SUMMARY).exists()):
        if options.resume:
            tell(f"{out} holds no campaign to resume, so a new one starts.")
        if plan.seeds:
            campaign = _from_seeds(options, plan, compiler, None)
        else:
            campaign = _campaign(options, plan, compiler, _pipelines_with_work(options, plan, compiler), None)
        with folder.locked(out):
            return _conduct(options, campaign, resumed=False)
    with folder.locked(out):
        summary, document = folder.load(out)
        if summary.command != "run" or "plan" not in document:
            raise InputError(f"{out}: holds no campaign of `mxfuzz run` to resume")
        plan = _resumed_plan(options, summary, document["plan"], compiler)
        if plan.seeds:
            campaign = _from_seeds(options, plan, compiler, None)
            summary.pipelines |= campaign.summary.pipelines
        else:
            pipelines = [p for p in _pipelines(options, plan, compiler) if p.name in summary.pipelines]
            campaign = _campaign(options, plan, compiler, pipelines, None)
        campaign.resume(summary, document)
        return _conduct(options, campaign, resumed=True)


def gate(options: Options) -> Exit:
    if (before := options.find_iree_compile(options.base)) and (after := options.find_iree_compile(options.head)):
        return _on_kernels(options, _GATE_SECONDS, after, before)
    base, head, plan = options.find(options.base), options.find(options.head), _new_plan(options, _GATE_SECONDS)
    if plan.seeds:
        campaign = _from_seeds(options, plan, head, base)
        with folder.locked(campaign.out):
            return _conduct(options, campaign, resumed=False)
    pipelines, lacking = _pipelines_with_work(options, plan, base), []
    if plan.pipelines or plan.flags:
        for pipeline in pipelines:
            head.check_flags(pipeline.flags)
    elif lacking := [pipeline for pipeline in pipelines if not can_run(pipeline.flags, head.features)]:
        tell(f"Not checked, as head lacks their passes: {', '.join(pipeline.name for pipeline in lacking)}")
        if not (pipelines := [pipeline for pipeline in pipelines if pipeline not in lacking]):
            return Exit.COULD_NOT_TELL
    campaign = _campaign(options, plan, head, pipelines, base)
    campaign.summary.tally.counts["pipelines_lost"] = len(lacking)
    campaign.summary.lacking = [pipeline.name for pipeline in lacking]
    with folder.locked(campaign.out):
        return _conduct(options, campaign, resumed=False)


def _missing_shards(documents: Iterable[dict[str, Any]]) -> int:
    """Shards complete each other only if they ran the same pipelines on the same kinds of program."""
    found: dict[tuple[int, str], set[int]] = defaultdict(set)
    for document in documents:
        if plan := document.get("plan"):
            shard, shards = plan["shard"]
            found[shards, repr((document["pipelines"], plan["profiles"], plan["programs"]))].add(shard)
    return sum(max(0, shards - len(present)) for (shards, _), present in found.items())


def report(options: Options) -> Exit:
    loaded = [folder.load(path) for path in {path.resolve(): path for path in options.paths}.values()]
    parts = [summary for summary, _ in loaded]
    if len({part.command for part in parts}) > 1:
        raise InputError("cannot merge the folders of `run` with those of `gate`")
    summary = merged(parts)
    if missing := _missing_shards(document for _, document in loaded):
        summary.tally.counts["missing_shards"] = missing
    page = options.out or options.paths[0]
    page = page / "report.html" if page.is_dir() or not page.suffix else page
    page.parent.mkdir(parents=True, exist_ok=True)
    write_text(page, html_report(summary))
    _publish(options, summary)
    options.say(f"Wrote {page}")
    return summary.exit
