"""Edits copies of a source function and of its compiled form, so that both gain the same arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from mxfuzz.compiler.ir.attributes import UNIT, Attribute, Dictionary, integer
from mxfuzz.compiler.ir.builder import Builder, clone
from mxfuzz.compiler.ir.ops import Form, Op, Program, Value, callee_name
from mxfuzz.compiler.ir.types import FunctionType, Type
from mxfuzz.oracles.machine.values import Unsupported

# Of a buffer that a runtime provides: it overlaps no other, and is aligned for any access.
OWN_BUFFER = Dictionary((("llvm.align", integer(4096)), ("llvm.noalias", UNIT)))


class Copy:
    """A copy of one program. Replacements take effect in `finish`."""

    def __init__(self, program: Program) -> None:
        self.program = Program(clone(program.module), program.entry)
        self.function, self.body = self.program.function, self.program.body
        self.changed = False
        # Ops that run before the function's own.
        self.prologue = Builder()
        self.results: Sequence[Type] | None = None
        self._replaced: dict[Op, Sequence[Op]] = {}
        self._values: dict[Value, Value] = {}
        self._promises: dict[Value, Dictionary] = {}

    def ops(self, *names: str) -> list[Op]:
        """Those of the function itself, and not of its callees."""
        return [op for op in self.function.walk() if op.name in names]

    def literal(self, value: Value) -> int | None:
        """The value of an integer constant."""
        found = (op.attrs.get("value") for op in self.ops("arith.constant") if op.results[0] is value)
        return getattr(next(found, None), "signed", None)

    def symbol(self, name: str) -> Op | None:
        return next((op for op in self.program.module.walk() if op.attrs.get("sym_name") == name), None)

    def add_argument(self, type_: Type, promises: Dictionary | None = None) -> Value:
        self.body.args.append(argument := Value(type_))
        self._promises.update({argument: promises} if promises else {})
        self.changed = True
        return argument

    def retype_argument(self, position: int, type_: Type, promises: Dictionary | None = None) -> tuple[Value, Value]:
        """The old argument, which the caller must `substitute`, and the new one."""
        old, new = self.body.args[position], self.add_argument(type_, promises)
        self.body.args[position] = self.body.args.pop()
        return old, new

    def substitute(self, old: Value, new: Value) -> None:
        self._values[old] = new

    def replace(self, op: Op, builder: Builder, results: Sequence[Value] = ()) -> None:
        """Put the builder's ops in the place of `op`."""
        self._replaced[op] = builder.block.ops
        self._values.update(zip(op.results, results, strict=True))
        self.changed = True

    def set_attrs(self, op: Op, attrs: Mapping[str, Attribute]) -> None:
        op.form = Form.of(op.name, op.form.operands, op.form.results, attrs, op.form.discardable)
        self.changed = True

    def _resolved(self, value: Value) -> Value:
        return self._resolved(self._values[value]) if value in self._values else value

    def finish(self) -> Program:
        module = self.program.module
        for block in [block for op in module.walk() for region in op.regions for block in region]:
            block.ops = [new for op in block.ops for new in self._replaced.get(op, [op])]
        self.body.ops[:0] = self.prologue.block.ops
        for op in module.walk():
            op.operands = list(map(self._resolved, op.operands))
        attrs = dict(self.function.attrs)
        if isinstance(type_ := attrs["function_type"], FunctionType):
            results = type_.results if self.results is None else tuple(self.results)
            attrs["function_type"] = FunctionType(tuple(argument.type for argument in self.body.args), results)
        if self._promises:
            own = listed if isinstance(listed := attrs.get("arg_attrs"), tuple) else ()
            padded = [*own, *[Dictionary(())] * (len(self.body.args) - len(own))]
            attrs["arg_attrs"] = tuple(
                self._promises.get(a, old) for a, old in zip(self.body.args, padded, strict=True)
            )
        self.set_attrs(self.function, attrs)
        return Program(module, self.program.entry)


class Pair:
    """The source and the target. `legend` says what each new argument stands for."""

    def __init__(self, source: Program, target: Program) -> None:
        self.source, self.target = Copy(source), Copy(target)
        self.legend: list[str] = []

    def __iter__(self) -> Iterator[Copy]:
        return iter((self.source, self.target))

    def add_argument(
        self, meaning: str, type_: Type, in_target: Type | None = None, promises: Dictionary | None = None
    ) -> dict[Copy, Value]:
        name = self.source.program.entry[-1]
        for copy in self:
            if any(callee_name(op.form) == name for op in copy.program.module.walk()):
                raise Unsupported(f"a recursive function that uses {meaning}")
        self.legend.append(f"argument {len(self.source.body.args)} is {meaning}")
        return {
            self.source: self.source.add_argument(type_, promises),
            self.target: self.target.add_argument(in_target or type_, promises),
        }

    def alike_arguments(self) -> Iterator[tuple[int, Type]]:
        """The position and type of each argument, where the passes left its type alone."""
        if len(self.source.body.args) == len(self.target.body.args):
            pairs = enumerate(zip(list(self.source.body.args), list(self.target.body.args), strict=True))
            yield from ((position, a.type) for position, (a, b) in pairs if a.type is b.type)


def without(attrs: Mapping[str, Attribute], names: Collection[str]) -> dict[str, Attribute]:
    return {name: value for name, value in attrs.items() if name not in names}
