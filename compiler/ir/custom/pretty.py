"""Custom syntax, as MLIR 22 reads it. An op that is not known to be valid is printed in generic form."""

from __future__ import annotations

import math
from collections.abc import Iterable

from mxfuzz.compiler.ir.custom.declaration import Invalid, is_modelled
from mxfuzz.compiler.ir.custom.dialects import declarations
from mxfuzz.compiler.ir.custom.syntax import Shown, compiled
from mxfuzz.compiler.ir.custom.verifier import check_op
from mxfuzz.compiler.ir.generic.printer import Printer
from mxfuzz.compiler.ir.literals import float_bits, float_value
from mxfuzz.compiler.ir.ops import FUNCTIONS, Block, Op, Region, Value
from mxfuzz.compiler.ir.resources import with_resources
from mxfuzz.compiler.ir.types import FloatType, Scalar

_SHORT_NAMES = {"builtin.module": "module", "func.return": "return"}


class CustomPrinter(Printer):
    def __init__(self, resources: bool = False) -> None:
        super().__init__(resources)
        self.argument_count = 0

    def name(self, value: Value) -> str:
        return self.names.setdefault(value, f"%{len(self.names) - self.argument_count}")

    def argument(self, value: Value) -> str:
        if value not in self.names:
            self.names[value] = f"%arg{self.argument_count}"
            self.argument_count += 1
        return self.names[value]

    def arguments(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self.argument(value)}: {value.type}" for value in values)

    def literal(self, bits: int, type_: Scalar) -> str:
        if isinstance(type_, FloatType) and math.isfinite(value := float_value(bits, type_)):
            # With fewer digits, 448 would be shown as 450, which rounds to it in a narrow format.
            for digits in range(7, 18):
                short = float(f"{value:.{digits}g}")
                if float_bits(short, type_) == bits:
                    return repr(short) if "." in repr(short) else repr(short).replace("e", ".0e")
        return super().literal(bits, type_)

    def body(self, region: Region, implicit: str | None = None, entry_label: bool = False) -> str:
        """A region, without an `implicit` terminator that says nothing."""
        entry = region[0]
        if implicit and not entry.ops[-1].operands and not entry.ops[-1].attrs:
            region = [Block(entry.args, entry.ops[:-1])]
        return self.region(region, entry_label and bool(entry.args))

    def op(self, op: Op) -> str:
        if op.name not in FUNCTIONS:
            return self._op(op)
        # Each function numbers its values and blocks from 0.
        inner = CustomPrinter(self.resources)
        inner.indent = self.indent
        return inner._op(op)

    def _op(self, op: Op) -> str:
        decl = declarations().get(op.name)
        if decl is None or not is_modelled(op.form):
            return super().op(op)
        try:
            view = check_op(op, decl)
            defaults = decl.defaults(view)
        except Invalid:
            return super().op(op)
        attrs = {name: value for name, value in op.attrs.items() if defaults.get(name) != value}
        shown = Shown(op, view, decl.split(op.form, op.operands, op.results), attrs)
        return _SHORT_NAMES.get(op.name, op.name) + compiled(decl).write(self, shown)


def print_custom(op: Op) -> str:
    """Print in custom syntax.

    A module with no name or attributes is left implicit, unless it holds only another module.
    """
    inner = list(op.children())
    implicit = op.name == "builtin.module" and not op.attrs and [child.name for child in inner] not in ([], [op.name])
    whole = op.name == "builtin.module"
    text = "".join(map(CustomPrinter(resources=whole).statement, inner if implicit else [op]))
    return with_resources(text, op) if whole else text
