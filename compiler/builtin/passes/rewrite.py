"""The rewrite framework: patterns, and type conversions built on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace

from mxfuzz.compiler.ir.attributes import Attribute, Dense, Number
from mxfuzz.compiler.ir.builder import Builder, make_op
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Block, Form, Op, Value
from mxfuzz.compiler.ir.types import FunctionType, MemRefType, OpaqueType, Scalar, TensorType, Type, element_of

UNREALIZED = "builtin.unrealized_conversion_cast"
_COMPUTING = ("arith", "math", "vector", "memref")


class Declined(InputError):
    """A pass cannot compile this program correctly, and says why."""


class Rewriter(Builder):
    """Collects the ops that replace one op."""

    def __init__(self, definitions: dict[Value, Op]) -> None:
        super().__init__()
        self.definitions = definitions
        self._constants: dict[tuple[int, Type], Value] = {}

    def add(self, op: Op) -> Op:
        self.definitions.update(dict.fromkeys(op.results, op))
        return super().add(op)

    def constant(self, bits: int | Sequence[int], type_: Type) -> Value:
        if not isinstance(bits, int):
            return super().constant(bits, type_)
        if (bits, type_) not in self._constants:
            self._constants[bits, type_] = super().constant(bits, type_)
        return self._constants[bits, type_]

    def nested(self) -> Rewriter:
        """A rewriter for a block of a new op."""
        return Rewriter(self.definitions)

    def source(self, value: Value, *names: str) -> Op | None:
        """The op that defines `value`, if it has one of these names."""
        op = self.definitions.get(value)
        return op if op and op.name in names else None

    def splat(self, value: Value) -> int | None:
        """The bits of a constant whose lanes are all equal."""
        op = self.source(value, "arith.constant")
        match op and op.attrs["value"]:
            case Number(bits) | Dense((bits,)):
                return bits
        return None

    def cast(self, value: Value, type_: Type, name: str = UNREALIZED) -> Value:
        """Cast a value to another type with the same bits. A cast back to the original type folds away."""
        if value.type is type_:
            return value
        if (op := self.source(value, name)) and len(op.operands) == 1:
            return self.cast(op.operands[0], type_, name)
        return self.value(name, [value], type_)

    def like(self, op: Op, operands: Sequence[Value], results: Sequence[Type], **attrs: Attribute) -> Op:
        """A copy of `op` with other operands and result types. It takes over the regions."""
        types = [value.type for value in operands]
        form = Form.of(op.name, types, results, {**op.attrs, **attrs}, op.form.discardable)
        return self.add(Op(form, tuple(operands), tuple(map(Value, results)), op.regions, op.successors))


# The values that replace an op's results. None leaves the op alone, and drops whatever the pattern emitted.
Replacement = Value | Sequence[Value] | None
Pattern = Callable[[Rewriter, Op], Replacement]
# Keyed by an op's name, else by its dialect, else by "*".
Patterns = Mapping[str, Pattern]


def dialect(op: Op) -> str:
    return op.name.partition(".")[0]


def keep(b: Rewriter, op: Op) -> None:
    """A pattern that leaves an op alone, to exempt it from a pattern for its whole dialect."""


def _find(patterns: Patterns, op: Op) -> Pattern:
    """Find the pattern for an op. There is none for ops on tensors, or on types that the IR keeps as text."""
    form = op.form
    if dialect(op) in _COMPUTING and any(
        isinstance(t, TensorType) or isinstance(element_of(t), OpaqueType) for t in (*form.operands, *form.results)
    ):
        return keep
    return patterns.get(op.name) or patterns.get(dialect(op)) or patterns.get("*", keep)


def _values(replacement: Value | Sequence[Value]) -> Sequence[Value]:
    return [replacement] if isinstance(replacement, Value) else replacement


def rewrite(root: Op, patterns: Patterns, skip: Container[Op] = ()) -> None:
    """Apply patterns in place to the ops inside `root`, and to the ops that they emit, until none applies."""
    definitions: dict[Value, Op] = {}
    replaced: dict[Value, Value] = {}
    chosen: dict[Form, Pattern] = {}

    def current(value: Value) -> Value:
        while value in replaced:
            value = replaced[value]
        return value

    def visit(op: Op, into: list[Op]) -> None:
        op.operands = [current(value) for value in op.operands]
        pattern = chosen.get(op.form) or chosen.setdefault(op.form, _find(patterns, op))
        if pattern is not keep and op not in skip and (new := pattern(b := Rewriter(definitions), op)) is not None:
            replaced.update(zip(op.results, _values(new), strict=True))
            for emitted in b.block.ops:
                visit(emitted, into)
            return
        definitions.update(dict.fromkeys(op.results, op))
        into.append(op)
        # The region of a vector.mask must stay one op.
        if op.regions and op.name != "vector.mask":
            descend(op)

    def descend(op: Op) -> None:
        for region in op.regions:
            for block in region:
                old, block.ops = block.ops, []
                for inner in old:
                    visit(inner, block.ops)

    descend(root)
    # A block may use what a later one defines.
    for op in root.walk():
        op.operands = [current(value) for value in op.operands]


def remove_unused(root: Op, removable: Callable[[Op], bool]) -> None:
    uses = Counter(value for op in root.walk() for value in op.operands)

    def sweep(block: Block) -> None:
        kept = []
        for op in reversed(block.ops):
            if removable(op) and not any(uses[value] for value in op.results):
                uses.subtract(op.operands)
            else:
                kept.append(op)
                descend(op)
        block.ops = kept[::-1]

    def descend(op: Op) -> None:
        for region in op.regions:
            for block in reversed(region):
                sweep(block)

    descend(root)


def reconcile_unrealized_casts(module: Op) -> None:
    """Remove casts that undo each other."""

    def fold(b: Rewriter, op: Op) -> Replacement:
        if len(op.operands) != 1 or len(op.results) != 1:
            return None
        value, wanted = op.operands[0], op.results[0].type
        return b.cast(value, wanted) if value.type is wanted or b.source(value, UNREALIZED) else None

    rewrite(module, {UNREALIZED: fold})
    remove_unused(module, lambda op: op.name == UNREALIZED)


@dataclass(frozen=True)
class Conversion:
    """A type conversion. `value_cast` converts between old and new values, and memrefs get an unrealized cast."""

    convert: Callable[[Type], Type]
    value_cast: str = UNREALIZED

    def cast(self, b: Rewriter, value: Value, type_: Type) -> Value:
        return b.cast(value, type_, UNREALIZED if isinstance(value.type, MemRefType) else self.value_cast)

    def results(self, op: Op) -> list[Type]:
        return [self.convert(type_) for type_ in op.form.results]

    def adapt(self, pattern: Pattern) -> Pattern:
        """Wrap a pattern that takes converted operands and returns converted results. `op.form` has the old types."""

        def adapted(b: Rewriter, op: Op) -> Replacement:
            operands = [self.cast(b, value, self.convert(value.type)) for value in op.operands]
            new = pattern(b, replace(op, operands=operands))
            if new is None:
                return None
            return [self.cast(b, value, old) for value, old in zip(_values(new), op.form.results, strict=True)]

        return adapted

    def retype_block(self, block: Block) -> None:
        """Convert the arguments. The ops inside still see the old types, through casts."""
        b = Rewriter({})
        for index, old in enumerate(block.args):
            if (type_ := self.convert(old.type)) is not old.type:
                block.args[index] = Value(type_)
                self.cast(b, block.args[index], old.type)
                b.block.ops[-1].results = [old]
        block.ops[:0] = b.block.ops

    def attribute(self, value: Attribute) -> Attribute:
        match value:
            case FunctionType(inputs, results):
                return FunctionType(tuple(map(self.convert, inputs)), tuple(map(self.convert, results)))
            case Type():
                return self.convert(value)
            case Number(bits, type_) if isinstance(new := self.convert(type_), Scalar):
                return Number(bits, new)
            case Dense(_, type_):
                return replace(value, type=replace(type_, element=self.convert(type_.element)))
        return value

    def retype(self, b: Rewriter, op: Op) -> Replacement:
        """A pattern for ops that only move values: it makes the same op on the new types."""
        attrs = {key: self.attribute(op.attrs[key]) for key in _TYPED_ATTRIBUTES if key in op.attrs}
        for region in op.regions:
            for block in region:
                self.retype_block(block)
        types = (*op.form.operands, *op.form.results)
        if all(self.convert(type_) is type_ for type_ in types) and attrs.items() <= op.attrs.items():
            return None
        return self.adapt(lambda b, op: b.like(op, op.operands, self.results(op), **attrs).results)(b, op)

    def apply(self, root: Op, patterns: Patterns) -> None:
        """Rewrite, and decline if an op still needs an unrealized cast between an old type and its new one."""
        rewrite(root, patterns)
        reconcile_unrealized_casts(root)
        remove_unused(root, lambda op: op.name == self.value_cast)
        ops = list(root.walk())
        for cast in (op for op in ops if op.name == UNREALIZED and len(op.operands) == len(op.results) == 1):
            (source,), (result,) = cast.operands, cast.results
            if self.convert(result.type) is source.type:
                user = next(op for op in ops if result in op.operands)
                raise Declined(f"cannot convert {user.name}, which takes a {result.type}")
            if self.convert(source.type) is result.type:
                maker = next((op.name for op in ops if source in op.results), "a region")
                raise Declined(f"cannot convert {maker}, which gives a {source.type}")


_TYPED_ATTRIBUTES = ("function_type", "type", "value", "initial_value")


def terminate(b: Rewriter, name: str, values: Sequence[Value] = ()) -> list[Block]:
    """Add the terminator to a nested rewriter's block, and return the block as a region."""
    b.add(make_op(name, values))
    return [b.block]
