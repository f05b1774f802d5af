"""Saves and loads a case's folder. Loading runs nothing from it, and takes no path from it."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mxfuzz.compiler.external.iree_compile import IreeCompile
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.custom.parser import Parser, parse
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.ops import Op, Program, functions
from mxfuzz.compiler.ir.types import Scalar, Type, element_of
from mxfuzz.compiler.pipelines.flags import require_safe
from mxfuzz.compiler.pipelines.permissions import permissions
from mxfuzz.fuzz.cases.upgrade import upgraded
from mxfuzz.fuzz.cases.upstream import upstream_report
from mxfuzz.fuzz.cases.values import source_text, tool_flags
from mxfuzz.fuzz.common.config import declare_formats, declared_formats, format_fields
from mxfuzz.fuzz.common.files import read_document, read_text, write_text
from mxfuzz.fuzz.judging.data import Datum, parse_datum
from mxfuzz.fuzz.judging.results import Counterexample
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.verdicts import Verdict
from mxfuzz.fuzz.reduce.edit import FailingProgram
from mxfuzz.fuzz.triage.blame import FOLDING_PASSES
from mxfuzz.fuzz.triage.case import FOLD, Case, Known, Signature, Site
from mxfuzz.fuzz.triage.symptoms import Symptom, without_lists
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

FORMAT = 1
# What an earlier campaign left in an output folder.
PREVIOUS = "previous-"


def _digest(text: str) -> str:
    """Ignores comments and layout, which an editor or git may change."""
    return hashlib.sha256(" ".join(re.sub(r"(?m)^\s*//.*", "", text).split()).encode()).hexdigest()[:16]


def _to_json(case: Case) -> dict[str, Any]:
    signature, text = case.signature, print_generic(case.program.module)
    return {
        "format": FORMAT,
        "id": signature.id,
        "signature": {
            "site": asdict(signature.site),
            **asdict(signature.symptom),
            "variant": signature.variant,
            "pass": signature.pass_name,
            "origin": FOLDING_PASSES[0] if signature.site.name == FOLD else signature.pass_name,
            "ops": signature.ops,
            "types": signature.types,
            "operation": signature.operation,
        },
        "tool": case.tool,
        "compiler_version": case.compiler_version,
        "flags": case.flags,
        "target": case.semantics.target,
        "readings": case.semantics.readings,
        "function": case.program.entry,
        "formats": {fmt.name: format_fields(fmt) for fmt in declared_formats() if fmt.name in text},
        "counterexample": case.counterexample and case.counterexample.to_json(),
        "repro_digest": _digest(source_text(case)),
        "message": case.message,
        "stack": case.stack,
        "pattern": case.pattern,
        **({"in_context": True} if case.in_context else {}),
        "confirmation": case.confirmation,
        "known": case.known and asdict(case.known),
    }


def save_case(case: Case, folder: Path) -> None:
    """A new folder appears whole or not at all. In one that exists, each file is replaced whole."""
    run_line = " ".join(f"// RUN: {case.tool} %s {shlex.join(tool_flags(case))}".split())
    texts = {
        "repro.mlir": f"{run_line}\n\n{source_text(case)}",
        "generic.mlir": print_generic(case.program.module),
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


def _counterexample(data: dict[str, Any], program: Program, in_context: bool) -> Counterexample:
    parameters = [argument.type for argument in program.body.args]
    if in_context:
        parameters = [Parser(spelling, "a type", 1).type() for spelling in data["input_types"]]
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
    """A file of the case. A symbolic link is refused, since it could make us show, or block on, any file."""
    path = folder / name
    if path.exists() and not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
        raise InputError(f"{path}: not a plain file of the case")
    return path


def _read_generic(path: Path) -> Op:
    """The quick reader takes only a compiler's own layout, which an editor or git may have changed."""
    try:
        return read_generic("\n".join(read_text(path).expandtabs(2).splitlines()))
    except ParseError as error:
        raise ParseError(error.cause, error.line, error.column, path.name) from error


def _signature(data: dict[str, Any], failing: FailingProgram, lowered: Program | None) -> Signature:
    fields = data["signature"]
    error = without_lists(fields["error"])
    symptom = Symptom(Verdict(fields["verdict"]), tuple(fields["readings"]), error, fields["input_class"])
    Semantics(readings=symptom.readings)  # Refuses one that is unknown.
    if "site" in fields:
        site, ops, types = Site(**fields["site"]), tuple(fields["ops"]), tuple(fields["types"])
        signature = Signature(site, symptom, fields["variant"], fields["pass"], ops, types, fields["operation"])
    else:
        signature = upgraded(data, failing, symptom, lowered)
    # The id names a folder when the case is accepted.
    return replace(signature, saved_id=data["id"] if re.fullmatch(r"\w[\w-]{0,199}", data["id"], re.ASCII) else "")


def _read_source(path: Path, text: str, compiler: Compiler | IreeCompile | None) -> Op:
    """Read a `repro.mlir` that was edited, or that has no generic form beside it."""
    try:
        return parse(text, str(path))
    except InputError:
        if not compiler:
            raise
        return compiler.read(text.encode(), str(path))


def _known(fields: dict[str, Any]) -> Known:
    wrong_on, right_on = tuple(fields.get("wrong_on", ())), tuple(fields.get("right_on", ()))
    return Known(fields["reason"], fields.get("link"), wrong_on, right_on, fields.get("whole_site", False))


def load_case(folder: Path, compiler: Compiler | IreeCompile | None = None) -> Case:
    """An edited `repro.mlir` wins over `generic.mlir`. `compiler` reads it where it has syntax that we lack."""
    names = ("case.json", "repro.mlir", "generic.mlir", "lowered.mlir", "test.mlir")
    file, source, generic, lowered, test = (_member(folder, name) for name in names)
    data = read_document(file, "case")
    declare_formats(data["formats"], file)
    text = read_text(source)
    unedited = generic.exists() and _digest(text) == data.get("repro_digest")
    edited = None if unedited else _read_source(source, text, compiler)
    try:
        program = Program(edited or _read_generic(generic), tuple(data["function"]))
        if all(entry != program.entry for entry, _ in functions(program.module)):
            raise InputError(f"repro.mlir has no function @{program.entry[-1]}")
        if data["signature"]["verdict"] == Verdict.DIVERGENT and not data["counterexample"]:
            raise InputError("a divergent case needs a counterexample")
        in_context = data.get("in_context", False)
        require_safe(flags := tuple(data["flags"]))
        semantics = semantics_of(None, data["target"], [*_permissions(data), *data["readings"]])
        example = data["counterexample"] and _counterexample(data["counterexample"], program, in_context)
        target = Program(_read_generic(lowered), program.entry) if lowered.exists() else None
        return Case(
            signature=_signature(
                data,
                FailingProgram(program, example.arrays() if example and not in_context else None, semantics),
                target,
            ),
            program=program,
            flags=flags,
            semantics=semantics,
            compiler_version=data["compiler_version"],
            counterexample=example,
            message=data["message"],
            stack=data.get("stack", ""),
            pattern=data.get("pattern", ""),
            lowered=target,
            in_context=in_context,
            confirmation=data["confirmation"],
            lit_test=read_text(test) if test.exists() else None,
            known=data["known"] and _known(data["known"]),
            tool=data.get("tool", "iree-opt" if "iree-" in " ".join(flags) else "mlir-opt"),
            printed=re.sub(r"\A(\s*//.*\n)*\s*", "", "\n".join(text.expandtabs(2).splitlines())) + "\n",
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
