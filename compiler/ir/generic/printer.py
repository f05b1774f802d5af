"""Generic syntax, which every MLIR version reads alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mxfuzz.compiler.ir import attributes as a
from mxfuzz.compiler.ir.affine import spell, spell_inputs
from mxfuzz.compiler.ir.ops import Block, Form, Op, Region, Value
from mxfuzz.compiler.ir.resources import blob_name, blob_of, with_resources
from mxfuzz.compiler.ir.types import I1, FloatType, FunctionType, Scalar, Type, shape_of

_BARE = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)


@lru_cache(maxsize=1024)
def quote(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data) + '"'


def identifier(name: str) -> str:
    return name if _BARE.fullmatch(name) else quote(name)


class Printer:
    """Prints generic syntax. A subclass overrides `op` and `literal` to print custom syntax."""

    def __init__(self, resources: bool = False) -> None:
        # Without `resources`, a `dense_resource` is printed as `dense`, which needs no section after the module.
        self.resources = resources
        self._memo_key = (type(self), resources)
        self.names: dict[Value, str] = {}
        self.labels: dict[Block, str] = {}
        self.indent = ""

    def name(self, value: Value) -> str:
        return self.names.get(value) or self.names.setdefault(value, f"%{len(self.names)}")

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def label(self, block: Block) -> str:
        return self.labels.setdefault(block, f"^bb{len(self.labels)}")

    def statement(self, op: Op) -> str:
        results = f"{self.values(op.results)} = " if op.results else ""
        return f"{self.indent}{results}{self.op(op)}\n"

    def op(self, op: Op) -> str:
        """The text of an op, without its results."""
        key = self._memo_key
        if (parts := op.form.memo.get(key)) is None:
            parts = op.form.memo[key] = self._parts(op.form)
        name, properties, tail = parts
        successors = f"[{', '.join(map(self.label, op.successors))}]" if op.successors else ""
        regions = f" ({', '.join(map(self.region, op.regions))})" if op.regions else ""
        return f"{name}({self.values(op.operands)}){successors}{properties}{regions}{tail}"

    def _parts(self, form: Form) -> tuple[str, str, str]:
        properties = [item for item in form.attrs.items() if item[0] not in form.discardable]
        others = [item for item in form.attrs.items() if item[0] in form.discardable]
        return (
            quote(form.name),
            f" <{self.dictionary(properties)}>" if properties else "",
            f"{' ' + self.dictionary(others) if others else ''} : {FunctionType(form.operands, form.results)}",
        )

    def arguments(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self.name(value)}: {value.type}" for value in values)

    def region(self, region: Region, entry_label: bool = True) -> str:
        outer, parts = self.indent, ["{\n"]
        self.indent += "  "
        for block in region:
            if block is not region[0] or (entry_label and (block.args or not block.ops)):
                arguments = f"({self.arguments(block.args)})" if block.args else ""
                parts.append(f"{outer}{self.label(block)}{arguments}:\n")
            parts += map(self.statement, block.ops)
        self.indent = outer
        return "".join(parts) + outer + "}"

    def dictionary(self, entries: Iterable[tuple[str, a.Attribute]]) -> str:
        items = (identifier(key) + ("" if value == a.UNIT else f" = {self.attribute(value)}") for key, value in entries)
        return "{" + ", ".join(items) + "}"

    def literal(self, bits: int, type_: Scalar) -> str:
        if isinstance(type_, FloatType):
            return f"0x{bits:X}"
        return ("false", "true")[bits] if type_ is I1 else str(a.to_signed(bits, type_.width))

    def attribute(self, value: a.Attribute) -> str:
        match value:
            case str():
                return quote(value)
            case tuple():
                return f"[{', '.join(map(self.attribute, value))}]"
            case Type():
                return value.text
            case a.Number(bits, type_):
                return self.literal(bits, type_) + ("" if type_ is I1 else f" : {type_}")
            case a.Dense(bits, type_):
                assert isinstance(type_.element, Scalar)
                if value.resource and self.resources:
                    return f"dense_resource<{blob_name(blob_of(value))}> : {type_}"
                literals = [self.literal(lane, type_.element) for lane in bits]
                body = "".join(literals) if len(bits) < 2 else _nest(literals, shape_of(type_))
                return f"dense<{body}> : {type_}"
            case a.IntArray(values, width):
                items = [("false", "true")[bool(v)] if width == 1 else str(v) for v in values]
                return f"array<i{width}{': ' if items else ''}{', '.join(items)}>"
            case a.Symbol(path):
                return "::".join(f"@{identifier(name)}" for name in path)
            case a.Unit():
                return "unit"
            case a.Dictionary(entries):
                return self.dictionary(entries)
            case a.DialectAttr(name, body):
                return f"#{name}" if body is None else f"#{name}<{body}>"
            case a.OpaqueAttr(spelling):
                return spelling
            case a.AffineMap() as map_:
                return f"affine_map<{spell_inputs(map_)} -> ({', '.join(map(spell, map_.results))})>"


def _nest(literals: Sequence[str], shape: tuple[int, ...]) -> str:
    for size in reversed(shape):
        literals = [f"[{', '.join(literals[i : i + size])}]" for i in range(0, len(literals), size)]
    return literals[0]


def print_generic(op: Op, resources: bool = True) -> str:
    """A module keeps its `dense_resource` constants, unless `resources` is off. Any other op gets them as `dense`."""
    if resources and op.name == "builtin.module":
        return with_resources(Printer(resources=True).statement(op), op)
    return Printer().statement(op)
