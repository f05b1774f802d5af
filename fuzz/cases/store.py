"""A case on disk. Loading one runs nothing from it, and takes no path from it."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mxfuzz.compiler.ir.custom.parser import Parser, parse
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.ops import Op, Program, functions
from mxfuzz.compiler.ir.types import Scalar, Type, element_of
from mxfuzz.compiler.pipelines.flags import require_safe
from mxfuzz.compiler.pipelines.permissions import permissions
from mxfuzz.fuzz.cases.upstream import upstream_report
from mxfuzz.fuzz.cases.values import source_text
from mxfuzz.fuzz.common.config import declare_formats, declared_formats, format_fields
from mxfuzz.fuzz.common.files import read_document, read_text, write_text
from mxfuzz.fuzz.judging.data import Datum, parse_datum
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.triage.case import Case, Culprit, Known, Signature
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

FORMAT = 1
# What an earlier campaign left in an output folder.
PREVIOUS = "previous-"


def _to_json(case: Case) -> dict[str, Any]:
    signature, text = asdict(case.signature), print_generic(case.program.module)
    return {
        "format": FORMAT,
        "id": case.signature.id,
        "signature": {key.removesuffix("_name"): value for key, value in signature.items()},
        "compiler_version": case.compiler_version,
        "flags": case.flags,
        "target": case.semantics.target,
        "readings": case.semantics.readings,
        "function": case.program.entry,
        "formats": {fmt.name: format_fields(fmt) for fmt in declared_formats() if fmt.name in text},
        "counterexample": case.counterexample and case.counterexample.to_json(),
        "message": case.message,
        "pattern": case.pattern,
        "confirmation": case.confirmation,
        "known": case.known and asdict(case.known),
    }


def save_case(case: Case, folder: Path) -> None:
    """A new folder appears whole or not at all. In one that exists, each file is replaced whole."""
    run_line = " ".join(f"// RUN: mlir-opt %s {shlex.join(case.flags)}".split())
    texts = {
        "repro.mlir": f"{run_line}\n\n{source_text(case)}",
        "lowered.mlir": case.lowered and print_generic(case.lowered.module),
        "test.mlir": case.lit_test,
        "report.md": upstream_report(case),
        "case.json": json.dumps(_to_json(case), indent=2) + "\n",
    }
    place = folder if folder.exists() else folder.with_name(f".{folder.name}.partial")
    if place != folder:
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)
    for name, text in texts.items():
        if text:
            write_text(place / name, text)
        else:
            (place / name).unlink(missing_ok=True)
    place.rename(folder)


def _datum(name: str, spelling: str, value: str | list[str]) -> Datum:
    type_, texts = Parser(spelling, "a type", 1).type(), [value] if isinstance(value, str) else value
    bits = parse_datum(name, [text if text[0] == "0" else "0x0" for text in texts], type_).lanes
    return Datum(name, type_, tuple(lane if text[0] == "0" else text for lane, text in zip(bits, texts, strict=True)))


def _fits(item: Datum, parameter: Type) -> bool:
    if element_of(parameter) is not item.element or isinstance(parameter, Scalar) != isinstance(item.type, Scalar):
        return False
    given, wanted = getattr(item.type, "shape", ()), getattr(parameter, "shape", ())
    return len(given) == len(wanted) and all(want in (size, None) for size, want in zip(given, wanted, strict=True))


def _counterexample(data: dict[str, Any], program: Program) -> Counterexample:
    parameters = [argument.type for argument in program.body.args]
    if not len(parameters) == len(data["inputs"]) == len(data["input_types"]):
        raise InputError(f"it has {len(data['inputs'])} inputs, and the function takes {len(parameters)}")
    if len({len(data[key]) for key in ("outputs", "output_types", "expected", "actual")}) > 1:
        raise InputError("outputs, output_types, expected and actual differ in length")
    names = [f"argument {position}" for position in range(len(parameters))]
    inputs = tuple(map(_datum, names, data["input_types"], data["inputs"]))
    for item, type_ in zip(inputs, parameters, strict=True):
        if not _fits(item, type_):
            raise InputError(f"{item.name} is a {item.type}, and the function takes a {type_}")
        if not all(isinstance(lane, int) for lane in item.lanes):
            raise InputError(f"{item.name} must be bits")
    expected, actual = (
        tuple(map(_datum, data["outputs"], data["output_types"], data[key])) for key in ("expected", "actual")
    )
    return Counterexample(inputs, expected, actual, data["undefined_behavior"], data.get("condition"))


def _permissions(data: dict[str, Any]) -> tuple[str, ...]:
    """What the case's passes permit today. An older release may not have known all of it."""
    return () if data["compiler_version"].startswith("mxfuzz ") else permissions(tuple(data["flags"]))


def _member(folder: Path, name: str) -> Path:
    """A link could make a stranger's case show, or block on, any file of ours."""
    path = folder / name
    if path.exists() and not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
        raise InputError(f"{path}: not a plain file of the case")
    return path


def _read_lowered(path: Path) -> Op:
    """The quick reader takes only a compiler's own layout, which an editor or git may have changed."""
    try:
        return read_generic("\n".join(read_text(path).expandtabs(2).splitlines()))
    except ParseError as error:
        raise ParseError(error.cause, error.line, error.column, path.name) from error


def _culprit(fields: dict[str, Any]) -> Culprit:
    return Culprit(Verdict(fields["verdict"]), fields["pattern"], tuple(fields["ops"]), tuple(fields["traits"]))


def _signature(fields: dict[str, Any]) -> Signature:
    readings = tuple(fields["readings"])
    Semantics(readings=readings)  # Refuses one that is unknown.
    return Signature(
        verdict=Verdict(fields["verdict"]),
        pass_name=fields["pass"],
        origin=fields["origin"],
        ops=tuple(fields["ops"]),
        types=tuple(fields["types"]),
        readings=readings,
        error=fields["error"],
        input_class=fields["input_class"],
        culprit=_culprit(fields["culprit"]) if fields.get("culprit") else None,
    )


def _known(fields: dict[str, Any]) -> Known:
    wrong_on, right_on = tuple(fields.get("wrong_on", ())), tuple(fields.get("right_on", ()))
    return Known(fields["reason"], fields.get("link"), wrong_on, right_on)


def load_case(folder: Path) -> Case:
    file, source, lowered, test = (
        _member(folder, name) for name in ("case.json", "repro.mlir", "lowered.mlir", "test.mlir")
    )
    data = read_document(file, "case")
    declare_formats(data["formats"], file)
    text = read_text(source)
    program = Program(parse(text, str(source)), tuple(data["function"]))
    try:
        if all(entry != program.entry for entry, _ in functions(program.module)):
            raise InputError(f"repro.mlir has no function @{program.entry[-1]}")
        if data["signature"]["verdict"] == Verdict.DIVERGENT and not data["counterexample"]:
            raise InputError("a divergent case needs a counterexample")
        require_safe(tuple(data["flags"]))
        return Case(
            signature=_signature(data["signature"]),
            program=program,
            flags=tuple(data["flags"]),
            semantics=semantics_of(None, data["target"], [*_permissions(data), *data["readings"]]),
            compiler_version=data["compiler_version"],
            counterexample=data["counterexample"] and _counterexample(data["counterexample"], program),
            message=data["message"],
            pattern=data.get("pattern", ""),
            lowered=Program(_read_lowered(lowered), program.entry) if lowered.exists() else None,
            confirmation=data["confirmation"],
            lit_test=read_text(test) if test.exists() else None,
            known=data["known"] and _known(data["known"]),
            generic=f'"{program.function.name}"(' in text,
        )
    except (InputError, Unsupported) as error:
        raise InputError(f"{file}: {error}") from error


def case_folders(path: Path) -> list[Path]:
    """The cases at or under a path, which may also be a file of one case."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    found = []
    for folder, inner, names in os.walk(path if path.is_dir() else path.parent):
        if "case.json" in names:
            found.append(Path(folder))
        inner[:] = [name for name in inner if path.is_dir() and not name.startswith((".", PREVIOUS))]
    return sorted(found)
