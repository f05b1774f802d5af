"""Parses, splits, joins and validates pass flags as `mlir-opt` spells them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.limits import LIMITS

_PIPELINE = ("pass-pipeline", "p")
# Options whose value may be the next argument.
_VALUED = (*_PIPELINE, "o", "iree-gpu-test-target", "load-pass-plugin", "load-dialect-plugin")
_INPUT_OUTPUT = re.compile(
    r"o|(output-)?split-input-file|output-split-marker|verify-(diagnostics|roundtrip)|emit-bytecode.*|debug(-only)?"
    r"|mlir-(print|elide|pretty|timing|pass-statistics|use-nameloc|diagnostic|output-format).*|dump-pass-pipeline"
    r"|mlir-disable-diagnostic-notes|no-implicit-module|verify-region-info"
)
# Options of the tool rather than passes. A saved case may hold only the harmless ones.
_HARMLESS_SETTING = re.compile(
    r"allow-unregistered-dialect|verify-each|mlir-disable-threading|iree-(gpu-test|rocm|hip)-target"
    r"|iree-hal-(target-device|target-backends|local-target-device-backends)|iree-llvmcpu-target-(cpu|triple|abi)"
    r"|iree-(llvmcpu|rocm)-enable-ukernels|iree-llvmcpu-vector-pproc-strategy|iree-codegen-reorder-workgroups-strategy"
)
_SETTING = re.compile(rf"{_HARMLESS_SETTING.pattern}|mlir-.*|load-.*-plugin|iree-hal-target-.*")
# IREE's passes read many options of the tool. Those with a truth value or a number only steer a heuristic.
_TUNING = re.compile(
    r"iree-(codegen|llvmcpu|llvmgpu|rocdl|spirv|vmvx|linalgext|dispatch-creation|global-opt|stream|experimental)-[\w-]+"
)
_PLAIN_VALUE = re.compile(r"true|false|-?\d+")


@dataclass(frozen=True)
class Pass:
    """A pass with its options. `name` has no leading dashes, and an option without a value is "true"."""

    name: str
    options: dict[str, str]
    # The ops that a `--pass-pipeline` nests it under, outermost first. Empty for a plain flag.
    anchors: tuple[str, ...] = ()


class _Step(NamedTuple):
    """A pass whose options are still as the user wrote them."""

    name: str
    text: str
    anchors: tuple[str, ...] = ()


def arguments(flags: Flags) -> Iterator[tuple[str, str, Flags]]:
    """Yield the name, the value and the original words of each option. A positional argument has an empty name."""
    rest = iter(flags)
    for flag in rest:
        name, equals, value = flag.removeprefix("-").removeprefix("-").partition("=")
        if not flag.startswith("-"):
            yield "", flag, (flag,)
        elif name in _VALUED and not equals:
            value = next(rest, "")
            yield name, value, (flag, value)
        else:
            yield name, value, (flag,)


def _split(text: str, separators: str) -> list[str]:
    """Split at the separators that are outside brackets and quotes."""
    pieces, depth = [""], 0
    for token in re.findall(r"\"[^\"]*\"|'[^']*'|.", text, re.DOTALL):
        depth += (token in "({[") - (token in ")}]")
        if not 0 <= depth <= LIMITS.nesting:
            break
        if depth == 0 and token in separators:
            pieces.append("")
        else:
            pieces[-1] += token
    if depth:
        raise InputError(f"unbalanced or too deeply nested brackets in {text!r}")
    return [piece.strip() for piece in pieces if piece.strip()]


def _pipeline(text: str, anchors: tuple[str, ...] = ()) -> Iterator[_Step]:
    for piece in _split(text, ","):
        match = re.fullmatch(r"([^\s(){}]+)\s*(?:\((.*)\)|\{(.*)\})?", piece, re.DOTALL)
        if not match or not (anchors or match[2] is not None):
            raise InputError(f"cannot read the pass pipeline at {piece!r}: expected builtin.module(pass{{a=1}}, ...)")
        if match[2] is None:
            yield _Step(match[1], match[3] or "", anchors)
        else:
            yield from _pipeline(match[2], (*anchors, match[1]))


def _parse(flags: Flags) -> tuple[Flags, list[_Step]]:
    """Separate the tool's own options from the passes."""
    given = list(arguments(flags))
    # The tool takes either one pipeline or single passes, never both.
    textual = any(name in _PIPELINE for name, _, _ in given)
    settings: list[str] = []
    steps: list[_Step] = []
    for name, value, spelling in given:
        # `--name=true` or `--name=3` is no pass, since a pass's value starts with an option name.
        plain_value = _PLAIN_VALUE.fullmatch(value)
        if name in _PIPELINE:
            steps += _pipeline(value)
        elif textual or not name or plain_value or _SETTING.fullmatch(name) or _INPUT_OUTPUT.fullmatch(name):
            settings += spelling
        else:
            steps.append(_Step(name, value))
    return tuple(settings), steps


def _options(text: str) -> dict[str, str]:
    """A list of types that is given twice holds both parts. Of any other option the last value counts."""
    found: dict[str, str] = {}
    for key, equals, value in (piece.partition("=") for piece in _split(text, " \t\n")):
        before = f"{found[key]}," if key in found and key.endswith("-types") else ""
        found[key] = before + re.sub(r"^([\"'])(.*)\1$|^\{(.*)\}$", r"\2\3", value) if equals else "true"
    return found


def _nest(steps: Sequence[_Step], depth: int) -> str:
    pieces = []
    for anchor, group in groupby(steps, lambda step: step.anchors[depth : depth + 1]):
        if anchor:
            pieces.append(f"{anchor[0]}({_nest(list(group), depth + 1)})")
        else:
            pieces += [f"{step.name}{{{step.text}}}" if step.text else step.name for step in group]
    return ",".join(pieces)


def _spell(steps: Sequence[_Step]) -> Flags:
    root = next((step.anchors[:1] for step in steps if step.anchors), None)
    if root is None:
        return tuple(f"--{step.name}={step.text}" if step.text else f"--{step.name}" for step in steps)
    return (f"--pass-pipeline={_nest([step._replace(anchors=step.anchors or root) for step in steps], 0)}",)


def parse_passes(flags: Flags) -> list[Pass]:
    """List the passes in order, leaving out the tool's own options."""
    return [Pass(step.name, _options(step.text), step.anchors) for step in _parse(flags)[1]]


def with_inner_passes(step: Pass) -> Iterator[Pass]:
    """A pass, and then those that it runs from an option, as `composite-fixed-point-pass` and `inline` do."""
    yield step
    for key, value in step.options.items():
        for inner in _pipeline(value, ("any",)) if key.endswith("pipeline") else ():
            yield from with_inner_passes(Pass(inner.name, _options(inner.text), inner.anchors))


def split_passes(flags: Flags) -> list[Flags]:
    """Make one set of flags for each pass. Each set keeps the tool's own options."""
    settings, steps = _parse(flags)
    return [settings + _spell([step]) for step in steps]


def join_passes(parts: Sequence[Flags]) -> Flags:
    """Flags that run the parts one after another."""
    parsed = [_parse(part) for part in parts]
    settings = dict.fromkeys(spelling for options, _ in parsed for _, _, spelling in arguments(options))
    return sum(settings, ()) + _spell([step for _, steps in parsed for step in steps])


def pass_name(part: Flags) -> str:
    """The name of the pass, such as `arith-expand`. Several names are joined by commas."""
    return ",".join(step.name for step in _parse(part)[1])


_STOP = "--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count="


def stopping_after(flags: Flags, attempts: int) -> Flags:
    """Add a debug counter that stops pattern rewriting after this many attempts. Folding continues."""
    return (*unstopped(flags), f"{_STOP}{attempts}")


def unstopped(flags: Flags) -> Flags:
    return tuple(flag for flag in flags if not flag.startswith(_STOP))


def chipset(flags: Flags) -> str | None:
    """The last AMD chip that the flags name."""
    chips = re.findall(r"\b(?:chipset|chip|target)[= ][\"']?(gfx[0-9a-f]+)", " ".join(flags))
    return str(chips[-1]) if chips else None


def clean_flags(flags: Flags) -> Flags:
    """Remove file names, and the options that only control input and output."""
    kept = (spelling for name, _, spelling in arguments(flags) if name and not _INPUT_OUTPUT.fullmatch(name))
    return sum(kept, ())


def with_explicit_switches(flags: Flags, features: Collection[str]) -> Flags:
    """Add `=true` to each of IREE's switches that is no pass of the compiler, so that it is not taken for one."""
    switches = {name for name, _, _ in arguments(flags) if _TUNING.fullmatch(name) and f"--{name}" not in features}
    return tuple(f"{flag}=true" if flag.lstrip("-") in switches else flag for flag in flags)


_NAME = re.compile(r"[a-z][\w-]+", re.ASCII | re.IGNORECASE)
# Lists of numbers, types, enumerators and op names. With no slash, none can name another folder.
_VALUE = re.compile(r"([\w+-]+(\.[\w+-]+)*(,|$))*", re.ASCII)
_MAY_TOUCH_FILES = re.compile(
    r"plugin|librar|dump|remark|reproducer|snapshot|binary|serializ|file|path|output|toolkit|debug|preload|substitut"
    r"|(^|[-_])(libs?|l|log|trace|dirs?|directory|folder|print|view|link|tool|cmd|command|exec|spec|irdl|help|version)"
    r"($|[-_])|executables?$|^iree-hal-|^iree-(?!codegen).*pipeline$|^gpu-lower-to|^sparsifier$|-to$",
    re.IGNORECASE,
)
# These only rewrite IR, though their names suggest more.
_ONLY_REWRITE = frozenset(
    {
        "strip-debuginfo",
        "iree-codegen-cleanup-buffer-alloc-view",
        "iree-codegen-gpu-create-fast-slow-path",
        "iree-flow-deduplicate-executables",
        "iree-preprocessing-promote-linalg-outputs",
        "iree-util-strip-debug-ops",
    }
)


def _unsafe_parts(step: _Step) -> Iterator[str]:
    """Yield each name or option of a pass that might read or write a file, or run a program."""
    options = _options(step.text)
    names = [*options] if step.name in _ONLY_REWRITE else [step.name, *options]
    yield from (name for name in names if not _NAME.fullmatch(name) or _MAY_TOUCH_FILES.search(name))
    if len(options) != len(_split(step.text, " \t\n")):
        yield step.text
    for key, value in options.items():
        if "pipeline" in key:
            yield from (found for inner in _pipeline(value, ("any",)) for found in _unsafe_parts(inner))
        elif not _VALUE.fullmatch(value):
            yield f"{key}={value}"


def require_safe(flags: Flags, features: Collection[str] | None = None) -> None:
    """Raise `InputError` unless untrusted flags hold only passes with plain options.

    A tool's own option can look like a pass. So before running the flags, pass the compiler's `features`: then only the
    passes that it lists are accepted.
    """
    settings, steps = _parse(flags)
    refused = [found for step in steps for found in _unsafe_parts(step)]
    for name, value, spelling in arguments(settings):
        is_switch = _TUNING.fullmatch(name) and _PLAIN_VALUE.fullmatch(value or "true")
        is_harmless = _HARMLESS_SETTING.fullmatch(name) or (is_switch and not _MAY_TOUCH_FILES.search(name))
        if not (is_harmless and _VALUE.fullmatch(value)):
            refused.append(" ".join(spelling))
    refused += [flag for flag in flags if flag.startswith("@") or "\0" in flag]
    if refused:
        raise InputError(
            f"refusing {refused[0]!r}: flags from a file may only name passes that touch no file or program"
        )
    for step in steps:
        if features is not None and f"--{step.name}" not in features:
            raise InputError(f"--{step.name} is not a pass of this compiler")
