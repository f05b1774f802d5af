"""From the user's options to the pipelines and the semantics in force."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

from mxfuzz.compiler.interface import Compiler, Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.scanner import suggestion
from mxfuzz.compiler.pipelines.flags import chipset, clean_flags, parse_passes
from mxfuzz.compiler.pipelines.scripts import without_preloading
from mxfuzz.compiler.pipelines.stock import Pipeline, stock_pipelines
from mxfuzz.fuzz.common.config import Config
from mxfuzz.oracles.amd.chips import CHIPS
from mxfuzz.oracles.readings import Semantics


def pipeline_of(flags: Flags, compiler: Compiler, test_file: Path | None = None) -> Pipeline:
    """Check the flags, and make a pipeline of them.

    `test_file` is the file whose RUN line has the flags, if they come from one.
    """
    compiler.check_flags(without_preloading(flags))
    pipeline = Pipeline("flags", clean_flags(flags), target=chipset(flags)).preloaded(compiler, test_file)
    if not parse_passes(pipeline.flags):
        raise InputError("the flags name no pass")
    return pipeline.declared_by(compiler)


def trusted_lowering(given: str | Sequence[str], config: Config, compiler: Compiler) -> Flags:
    """The flags of `--via`, or else those of the configuration."""
    try:
        flags = tuple(shlex.split(given) if isinstance(given, str) else given) or config.via
        return pipeline_of(flags, compiler).flags if flags else ()
    except (ValueError, InputError) as error:
        raise InputError(f"--via: {error}") from error


def can_run(flags: Flags, features: frozenset[str]) -> bool:
    """Whether a compiler with these features has each pass and option."""
    steps = parse_passes(flags)
    return all(
        f"--{step.name}{option}" in features for step in steps for option in ("", *(f":{o}" for o in step.options))
    )


def available_pipelines(compiler: Compiler, config: Config) -> dict[str, Pipeline]:
    configured = {name: pipeline.declared_by(compiler) for name, pipeline in config.pipelines.items()}
    return {pipeline.name: pipeline for pipeline in stock_pipelines(compiler)} | configured


def chosen_pipelines(compiler: Compiler, config: Config, names: Sequence[str], flags: Flags) -> list[Pipeline]:
    """The pipelines that the user named, and then the one that the flags make, if there are any."""
    available = available_pipelines(compiler, config) if names else {}
    for name in names:
        if name not in available:
            hint = suggestion(name, available) or "; see `mxfuzz list pipelines`"
            raise InputError(f"{compiler.name} has no pipeline '{name}'{hint}")
        if name in config.pipelines:
            available[name] = available[name].preloaded(compiler)
            compiler.check_flags(available[name].flags)
    return [*(available[name] for name in dict.fromkeys(names)), *([pipeline_of(flags, compiler)] if flags else [])]


def semantics_of(pipeline: Pipeline | None, target: str | None, readings: Sequence[str]) -> Semantics:
    """The target and readings for a pipeline. The user's choices win over the pipeline's."""
    if target not in (None, "cpu", *CHIPS):
        raise InputError(f"unknown target '{target}': choose from cpu, {', '.join(CHIPS)}")
    declared = pipeline.readings if pipeline else ()
    return Semantics(target or (pipeline and pipeline.target) or "cpu").under([*declared, *readings])
