"""What a program's text says about the inputs that would tell most."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache

from compiler.ir.attributes import Dense, Number
from compiler.ir.ops import Form, Op, Program, Value
from compiler.ir.types import INDEX, Elementwise, FloatType, MemRefType, Scalar, element_of, shape_of

_COMPUTING = ("arith", "math", "index", "llvm", "func", "cf", "affine")
# What the second operand of an op is, by the op's name.
_SECOND = {
    "shift": re.compile(r"\.(sh[lr]|[la]shr)"),
    "divisor": re.compile(r"\.(ceil|floor|[su])?(div|rem)([su]i?)?$"),
    "scale": re.compile(r"scal(ing|ed)_"),
}
_TO_WHOLE = re.compile(r"round|floor$|ceil$|\.trunc$|fpto|rint|pow")
_ADDRESSING = re.compile(r"load|store|gather|scatter|atomic|(extract|insert)(element)?$|gpu\.shuffle")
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
    # For a value with the role "index" or "trips": the sizes that it may be held against. `None` is dynamic.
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
def _second_role(name: str) -> str | None:
    return next((role for role, pattern in _SECOND.items() if pattern.search(name)), None)


def _constants(form: Form) -> list[tuple[Scalar, int]]:
    value = form.attrs.get("value")
    if isinstance(value, Number):
        return [(value.type, value.bits)]
    if isinstance(value, Dense) and isinstance(value.type.element, Scalar):
        return [(value.type.element, bits) for bits in value.bits[:_CONSTANTS_READ]]
    return []


def _index_operands(op: Op) -> list[tuple[Value, list[int | None]]]:
    """The operands that are positions or sizes, each with its likely bounds."""
    if op.name.partition(".")[0] in _COMPUTING or op.name.endswith(("yield", "broadcast", "splat", "from_elements")):
        return []
    containers = [t for t in (*op.form.operands, *op.form.results) if isinstance(t, Elementwise | MemRefType)]
    container = max(containers, key=lambda t: (isinstance(t, MemRefType), len(t.shape)), default=None)
    shape: list[int | None] = list(container.shape) if container else []
    found = [value for value in op.operands if value.type is INDEX]
    if op.name == "scf.for":
        found = list(op.operands[:3])
    elif _ADDRESSING.search(op.name):
        data = element_of(container or op.operands[0].type)
        others = [(v, e) for v in op.operands if isinstance(e := element_of(v.type), Scalar) and v not in found]
        found += [v for v, e in others if e is not data and e.width > 1 and not isinstance(e, FloatType)]
    exact = len(found) == len(shape)
    return [(value, shape[dim : dim + 1] if exact else shape) for dim, value in enumerate(found)]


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
    hints.rounds_to_whole = any(_TO_WHOLE.search(form.name) for form in program.forms)
    ops = list(program.function.walk())
    hints.definitions = {result: op for op in ops for result in op.results}
    for op in reversed(ops):
        if (role := _second_role(op.name)) and len(op.operands) > 1:
            hints.roles.setdefault(hints.origin(op.operands[1]), role)
            if role == "scale" and "trunc" in op.name:
                hints.scaled.append((op, hints.origin(op.operands[0])))
        used = [(value, bounds, "trips" if op.regions else "index") for value, bounds in _index_operands(op)]
        for result in op.results:
            if result in hints.bounds:
                feeding = [v for v in op.operands if isinstance(v.type, Scalar | Elementwise)]
                used += [(value, hints.bounds[result], hints.roles[result]) for value in feeding]
        for value, bounds, role in used:
            hints.bounds[value] = list(dict.fromkeys([*hints.bounds.get(value, ()), *bounds]))
            hints.roles[value] = "trips" if hints.roles.get(value) == "trips" else role
    return hints
