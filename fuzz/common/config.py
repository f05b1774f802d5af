"""`mxfuzz.toml`: a project's defaults, pipelines and float formats."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS, STOCK_FORMATS, declare_format
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.compiler.pipelines.flags import chipset, clean_flags
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.common.files import read_document
from mxfuzz.fuzz.common.plugins import load_plugin

NAME = "mxfuzz.toml"
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
# Arithmetic in f64 with one rounding is exact only for formats whose products f64 holds.
_EXPONENT_RANGE = 300


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `30s`, `10m` or `1h30m`."""
    part = r"(\d+(?:\.\d+)?)([smh]?)"
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(r"[\d.smh]+", text) or re.sub(part, "", text) or not seconds:
        raise InputError(f"{text!r} is not a time: write it like 30s, 10m or 1h30m")
    return seconds


def _problem(fmt: FloatType) -> str | None:
    if fmt.nan == "ieee" and (not fmt.mantissa_bits or fmt.exponent_bits < 2):
        return "IEEE NaNs need a mantissa bit and two exponent bits"
    if fmt.nan == "negative-zero" and not (fmt.signed and fmt.has_zero):
        return "NaN in place of -0 needs a sign and a zero"
    if max(fmt.bias, 2**fmt.exponent_bits - fmt.bias) > _EXPONENT_RANGE:
        return f"its exponents must stay within ±{_EXPONENT_RANGE}"
    if FORMATS.get(fmt.name, fmt) is not fmt:
        return "another format has that name"
    return None


def declare_formats(formats: Mapping[str, Mapping[str, Any]], file: Path) -> None:
    for name, fields in formats.items():
        exponent, mantissa = fields["exponent-bits"], fields["mantissa-bits"]
        fmt = FloatType(
            name,
            int(exponent),
            int(mantissa),
            int(fields.get("bias", 2 ** (exponent - 1) - 1)),
            fields.get("nan", "ieee"),
            fields.get("signed", True),
            fields.get("zero", True),
        )
        if problem := _problem(fmt):
            raise InputError(f"{file}: formats.{name}: {problem}")
        declare_format(fmt)


def declared_formats() -> tuple[FloatType, ...]:
    return tuple(fmt for fmt in FORMATS.values() if fmt not in STOCK_FORMATS)


def format_fields(fmt: FloatType) -> dict[str, Any]:
    """The reverse of `declare_formats`."""
    sizes = {"exponent-bits": fmt.exponent_bits, "mantissa-bits": fmt.mantissa_bits, "bias": fmt.bias}
    return {**sizes, "nan": fmt.nan, "signed": fmt.signed, "zero": fmt.has_zero}


@dataclass(frozen=True)
class Config:
    compiler: str | None = None
    target: str | None = None
    readings: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    seconds: float | None = None
    jobs: int | None = None
    timeout: float | None = None
    out: Path | None = None
    known: tuple[Path, ...] = ()
    via: tuple[str, ...] = ()
    pipelines: dict[str, Pipeline] = field(default_factory=dict)


def _pipeline(name: str, entry: Mapping[str, Any]) -> Pipeline:
    flags = clean_flags(tuple(entry["flags"]))
    return Pipeline(
        name,
        flags,
        description=entry.get("description", ""),
        target=entry.get("target") or chipset(flags),
        readings=tuple(entry.get("readings", ())),
        profiles=tuple(entry.get("profiles", ())),
        skip_profiles=tuple(entry.get("skip-profiles", ())),
    )


def load_config(path: Path | None = None, distrusted: Sequence[Path] = ()) -> Config:
    """Read a configuration, declare its formats and run its plugins.

    By default it is the nearest `mxfuzz.toml`, from here upwards, outside `distrusted`.
    """
    if path is None:
        folders = (
            f for f in (Path.cwd(), *Path.cwd().parents) if not any(f.is_relative_to(d.resolve()) for d in distrusted)
        )
        path = next((folder / NAME for folder in folders if (folder / NAME).is_file()), None)
    if path is None:
        return Config()
    data = read_document(path, "config", tomllib.loads)
    declare_formats(data.get("formats", {}), path)
    compiler = data.get("compiler")
    if compiler and "/" in compiler:
        compiler = str(path.absolute().parent / Path(compiler).expanduser())
    try:
        for name in data.get("plugins", ()):
            load_plugin(name, path.parent)
        return Config(
            via=tuple(data.get("via", ())),
            compiler=compiler,
            target=data.get("target"),
            readings=tuple(data.get("readings", ())),
            profiles=tuple(data.get("profiles", ())),
            seconds=parse_duration(str(data["time"])) if "time" in data else None,
            jobs=data.get("jobs"),
            timeout=parse_duration(str(data["timeout"])) if "timeout" in data else None,
            out=path.parent / data["out"] if "out" in data else None,
            known=tuple(path.parent / folder for folder in data.get("known", ())),
            pipelines={name: _pipeline(name, entry) for name, entry in data.get("pipelines", {}).items()},
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
