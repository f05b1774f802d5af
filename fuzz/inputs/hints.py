"""What a program's text says about the inputs that would tell most."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache

from mxfuzz.compiler.ir.attributes import Dense, Number
from mxfuzz.compiler.ir.ops import Form, Op, Program, Value
from mxfuzz.compiler.ir.types import INDEX, Elementwise, MemRefType, Scalar, element_of, shape_of

_TAKES_NO_POSITION = re.compile(r"^(arith|math|index|llvm|func|cf)\.|(yield|broadcast|splat|from_elements|apply)$")
# What the second operand of an op is, by the op's name.
_SECOND = {
    "shift": re.compile(r"\.(sh[lr]|[la]shr)"),
    "divisor": re.compile(r"\.(ceil|floor|[su])?(div|rem)([su]i?)?$"),
    "scale": re.compile(r"scal(ing|ed)_"),
}
_TO_WHOLE = re.compile(r"round|floor$|ceil$|\.trunc$|fpto|rint|pow")
_CLAMPS = re.compile(r"\.(remui?|minui?|andi?)$")
# How freely a position may be chosen, most freely first: it is clamped first, it is used as it is, it bounds a loop.
_POSITIONS = ("clamped", "index", "trips")
# Of one dense constant.
_CONSTANTS_READ = 16


@dataclass
class Hints:
    """Dictionaries stand for ordered sets, so that a seed gives the same inputs in every process."""

    elements: dict[Scalar, None] = field(default_factory=dict)
    constants: dict[Scalar, list[int]] = field(default_factory=dict)
    # Sizes of vectors.
    sizes: dict[int, None] = field(default_factory=dict)
    rounds_to_whole: bool = False
    roles: dict[Value, str] = field(default_factory=dict)
    # For a value with a role in `_POSITIONS`: the sizes that it may be held against. `None` is dynamic.
    bounds: dict[Value, list[int | None]] = field(default_factory=dict)
    # Each op that takes a scale, with the argument that it scales.
    scaled: list[tuple[Op, Value]] = field(default_factory=list)
    definitions: dict[Value, Op] = field(default_factory=dict)

    def origin(self, value: Value) -> Value:
        """Back through casts, broadcasts and other ops with one operand."""
        while (op := self.definitions.get(value)) and len(op.operands) == 1:
            value = op.operands[0]
        return value


@cache
def _traits(name: str) -> frozenset[str]:
    patterns = {**_SECOND, "to whole": _TO_WHOLE, "clamps": _CLAMPS, "no position": _TAKES_NO_POSITION}
    return frozenset(trait for trait, pattern in patterns.items() if pattern.search(name))


def _constants(form: Form) -> list[tuple[Scalar, int]]:
    value = form.attrs.get("value")
    if isinstance(value, Number):
        return [(value.type, value.bits)]
    if isinstance(value, Dense) and isinstance(value.type.element, Scalar):
        return [(value.type.element, bits) for bits in value.bits[:_CONSTANTS_READ]]
    return []


def _index_operands(op: Op) -> list[tuple[Value, list[int | None]]]:
    """The operands that are positions or sizes, each with its likely bounds."""
    containers = [t for t in (*op.form.operands, *op.form.results) if isinstance(t, Elementwise | MemRefType)]
    container = max(containers, key=lambda t: (isinstance(t, MemRefType), len(t.shape)), default=None)
    shape: list[int | None] = list(container.shape) if container else []
    found = [value for value in op.operands if value.type is INDEX]
    if op.name == "scf.for":
        found = list(op.operands[:3])
    elif op.name.endswith("element"):
        found = [value for value in op.operands[-1:] if shape]
    elif "raw_buffer_" in op.name and container:
        found = list(op.operands[op.form.operands.index(container) + 1 :])
    exact = len(found) == len(shape)
    positions = [(value, shape[dim : dim + 1] if exact else shape) for dim, value in enumerate(found)]
    if op.name in ("vector.gather", "vector.scatter"):
        positions.append((op.operands[1 + len(found)], shape[-1:]))
    return positions


def _note_position(hints: Hints, value: Value, bounds: list[int | None], role: str) -> None:
    if value in hints.bounds:
        role = max(role, hints.roles[value], key=_POSITIONS.index)
    hints.bounds[value], hints.roles[value] = list(dict.fromkeys([*hints.bounds.get(value, ()), *bounds])), role


def _note_roles(hints: Hints, op: Op) -> None:
    """Of the op's operands. Those of its results are known by now."""
    traits = _traits(op.name)
    if len(op.operands) > 1:
        for role in traits.intersection(_SECOND):
            hints.roles.setdefault(hints.origin(op.operands[1]), role)
            if role == "scale" and "trunc" in op.name:
                hints.scaled.append((op, hints.origin(op.operands[0])))
    if "no position" not in traits:
        for value, bounds in _index_operands(op):
            _note_position(hints, value, bounds, "trips" if op.regions else "index")
    for result in op.results:
        if result not in hints.bounds:
            continue
        for value in op.operands:
            _note_position(hints, value, hints.bounds[result], "clamped" if "clamps" in traits else hints.roles[result])


def read_hints(program: Program, target: Program | None) -> Hints:
    hints = Hints()
    forms = [*program.forms, *(target.forms if target else ())]
    constants = dict.fromkeys(pair for form in forms if not form.operands for pair in _constants(form))
    for kind, bits in constants:
        hints.constants.setdefault(kind, []).append(bits)
    for type_ in dict.fromkeys(type_ for form in program.forms for type_ in (*form.operands, *form.results)):
        if isinstance(element := element_of(type_), Scalar):
            hints.elements[element] = None
        hints.sizes.update(dict.fromkeys(shape_of(type_)))
    hints.rounds_to_whole = any("to whole" in _traits(form.name) for form in program.forms)
    ops = list(program.function.walk())
    hints.definitions = {result: op for op in ops for result in op.results}
    for op in reversed(ops):
        _note_roles(hints, op)
    return hints
