"""Named pipelines, and the stock ones that a compiler can run."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from mxfuzz.compiler.interface import Compiler, Flags
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.flags import chipset, join_passes, parse_passes
from mxfuzz.compiler.pipelines.prepare import PREPARERS
from mxfuzz.compiler.pipelines.scripts import (
    empty_sequence,
    parsed_library,
    read_libraries,
    runs_script,
    sequences,
    with_script,
    without_preloading,
)


@dataclass(frozen=True)
class Pipeline:
    name: str
    flags: Flags
    description: str = ""
    target: str | None = None
    # What the pipeline declares, such as "scale=exponent".
    readings: tuple[str, ...] = ()
    # Empty where the campaign learns which profiles the passes change.
    profiles: tuple[str, ...] = ()
    # A name in `PREPARERS`, and any words that it takes.
    context: str | None = None
    # Profiles that the passes cannot take, or whose lowered form cannot be judged.
    skip_profiles: tuple[str, ...] = ()
    # The user's transform scripts, as a module in generic form. They go into each program.
    library: str = ""
    # The kind of transform script to generate for a program that has none.
    scripts: str = ""
    # If there are any, each batch of a campaign runs only some of `flags`, in an order of its own. For each flag,
    # these are the beginnings of the names of the ops that it rewrites.
    rewrites: tuple[tuple[str, ...], ...] = ()

    def preloaded(self, compiler: Compiler, test_file: Path | None = None) -> Pipeline:
        """Move the scripts that the flags name into `library`. `test_file` is the file whose RUN line has the flags."""
        library = read_libraries(self.flags, compiler, test_file) or self.library
        return replace(self, flags=without_preloading(self.flags), library=library)

    def generating_scripts(self) -> Pipeline:
        """For generated programs: if the passes run a script and nothing gives one, each program gets its own."""
        lacks = runs_script(self.flags) and not (self.library or self.context or self.scripts)
        return replace(self, scripts="any") if lacks else self

    def declared_by(self, compiler: Compiler) -> Pipeline:
        """Add the readings that the flags declare. The pipeline's own readings override them."""
        return replace(self, readings=tuple(dict.fromkeys((*compiler.declared_readings(self.flags), *self.readings))))

    def prepare(self, program: Program) -> Program:
        """Wrap the program in the context that the passes need.

        Use the result as the source, and draw inputs for it, because its entry and its signature may differ.
        """
        if self.library:
            program = with_script(program, parsed_library(self.library))
        elif self.scripts and not any(sequences(program.module)):
            program = with_script(program, [empty_sequence()])
        if self.context is None:
            return program
        name, *arguments = self.context.split()
        return PREPARERS[name](program, *arguments)


def _needs(flag: str) -> set[str]:
    """The passes that a flag names, and their options."""
    steps = parse_passes((flag,))
    return {f"--{step.name}{suffix}" for step in steps for suffix in ("", *(f":{name}" for name in step.options))}


def _choose(entries: list[dict[str, Any]], features: frozenset[str], known: dict[str, Flags]) -> list[dict[str, Any]]:
    """Choose the first alternative of each name that the compiler can run, and add its flags to `known`."""
    merged: dict[str, dict[str, Any]] = {}
    chosen = []
    for entry in entries:
        name = entry["name"]
        entry.setdefault("flags", [f"?{flag}" for flag in entry.get("menu", ())])
        merged[name] = merged.get(name, {}) | entry
        if name in known or any(flag[0] == "$" and flag[1:] not in known for flag in entry["flags"]):
            continue
        flags = tuple(part for flag in entry["flags"] for part in (known[flag[1:]] if flag[0] == "$" else [flag]))
        flags = tuple(flag.lstrip("?") for flag in flags if flag[0] != "?" or features >= _needs(flag[1:]))
        if any(flag.startswith("--pass-pipeline") for flag in flags) and len(flags) > 1:
            flags = join_passes([(flag,) for flag in flags])
        if flags and features >= {*entry.get("needs", ()), *(f"--{step.name}" for step in parse_passes(flags))}:
            known[name] = flags
            chosen.append(merged[name])
    return chosen


def stock_pipelines(compiler: Compiler) -> list[Pipeline]:
    """Every stock pipeline that the compiler has the passes for."""
    file = "builtin/passes/pipelines.toml" if compiler.name == "builtin" else "pipelines/stock.toml"
    data = tomllib.loads(files("mxfuzz.compiler").joinpath(file).read_text(encoding="utf-8"))
    groups = {f"${name}": profiles for name, profiles in data.get("profile-groups", {}).items()}
    flags: dict[str, Flags] = {}
    _choose(data.get("fragment", []), compiler.features, flags)
    return [
        Pipeline(
            entry["name"],
            flags[entry["name"]],
            entry["description"],
            entry.get("target") or chipset(flags[entry["name"]]),
            tuple(entry.get("readings", ())),
            tuple(entry.get("profiles", ())),
            entry.get("prepare"),
            tuple(name for item in entry.get("skip-profiles", ()) for name in groups.get(item, [item])),
            scripts=entry.get("scripts", ""),
            rewrites=tuple(tuple(entry["menu"][flag].split()) for flag in flags[entry["name"]] if "menu" in entry),
        ).declared_by(compiler)
        for entry in _choose(data["pipeline"], compiler.features, flags)
    ]


def likely_profiles(flags: Flags, stock: Sequence[Pipeline]) -> frozenset[str]:
    """The profiles of the stock pipelines that have one of these passes, unless that pass also runs on any profile."""
    likely: set[str] = set()
    for step in parse_passes(flags):
        users = [p for p in stock if not p.rewrites and any(other.name == step.name for other in parse_passes(p.flags))]
        if all(pipeline.profiles for pipeline in users):
            likely.update(*(pipeline.profiles for pipeline in users))
    return frozenset(likely)
