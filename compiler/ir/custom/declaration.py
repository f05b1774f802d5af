"""What is declared about an op, and the checks that follow from it.

Operands and results are written as slots, separated by spaces:

    lhs:floats       one value, of a type of that kind (see `KINDS`)
    rhs=lhs          of the type of another slot, or of a named type: `i=index`
    mask=bools(lhs)  of the type that a `@rule` derives from other slots
    acc?  values*    at most one; any number
    waits!           none: MLIR has the slot, and `operandSegmentSizes` counts it, but it is not supported

`syntax` describes the notation of custom syntax.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from mxfuzz.compiler.ir import types as t
from mxfuzz.compiler.ir.attributes import Attribute, IntArray
from mxfuzz.compiler.ir.custom.attribute_kinds import Attr
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.ops import Form, Op
from mxfuzz.compiler.ir.scanner import suggestion

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.syntax import Piece

T = TypeVar("T")
SEGMENTS = "operandSegmentSizes"
Types = Mapping[str, Sequence[t.Type]]


class Invalid(Exception):
    """An op breaks its declaration. The message does not name the op."""


def need(condition: object, cause: str) -> None:
    if not condition:
        raise Invalid(cause)


def listed(types: Iterable[t.Type]) -> str:
    return ", ".join(map(str, types))


def need_types(found: Sequence[t.Type], wanted: Sequence[t.Type], what: str) -> None:
    if tuple(found) != tuple(wanted):
        raise Invalid(f"{what} must be of type ({listed(wanted)}), not ({listed(found)})")


def _like(*scalars: type) -> Callable[[t.Type], bool]:
    return lambda type_: isinstance(type_.element if isinstance(type_, t.Elementwise) else type_, scalars)


KINDS: dict[str, tuple[str, Callable[[t.Type], bool]]] = {
    "floats": ("a float, or a vector or tile of floats", _like(t.FloatType)),
    "ints": ("an integer or index, or a vector or tile of them", _like(t.IntType, t.IndexType)),
    "sized": ("an integer, or a vector or tile of integers", _like(t.IntType)),
    "bits": ("an integer or float, or a vector or tile of them", _like(t.IntType, t.FloatType)),
    "int": ("an integer or index", lambda type_: isinstance(type_, t.IntType | t.IndexType)),
    "vector": ("a vector", lambda type_: isinstance(type_, t.VectorType)),
    "ranked": ("a vector of rank 1 or more", lambda type_: isinstance(type_, t.VectorType) and bool(type_.shape)),
    "mask": ("a vector of i1", lambda type_: isinstance(type_, t.VectorType) and type_.element is t.I1),
    "memref": ("a memref", lambda type_: isinstance(type_, t.MemRefType)),
}
_NAMED = {type_.text: type_ for type_ in (t.INDEX, t.I1, t.I32, t.IntType(14), F32)}
_RULES: dict[str, Callable[..., t.Type | list[t.Type]]] = {}
_SLOT = re.compile(r"(\w+)([?*!]?)(?::(\w+))?(?:=(\w+)(?:\(([\w,]+)\))?)?")
_COUNTS = {"": range(1, 2), "?": range(2), "*": range(1 << 31), "!": range(1)}
_OPAQUE_SHAPE = re.compile(r"(?:tensor|vector)<(?:[][0-9?*]+x)*")
_UNMODELLED = ("tensor<", "vector<", "memref<", "complex<", "f80", "f128")


def rule(derive: Callable[..., T]) -> Callable[..., T]:
    """Let slots name a function of types. It returns the type of each value, or a list of the types of all."""
    _RULES[derive.__name__] = derive  # type: ignore[assignment]
    return derive


def shaped(type_: t.Type) -> t.Shaped:
    if not isinstance(type_, t.Shaped):
        raise Invalid(f"expected a vector or memref of fixed rank, not {type_}")
    return type_


@rule
def bools(type_: t.Type) -> t.Type:
    if isinstance(type_, t.OpaqueType) and (shape := _OPAQUE_SHAPE.match(type_.text)):
        return t.OpaqueType(f"{shape[0]}i1>")
    return t.with_element(type_, t.I1)


@rule
def element(type_: t.Type) -> t.Type:
    return shaped(type_).element


@rule
def subscripts(type_: t.Type) -> list[t.Type]:
    return [t.INDEX] * len(shaped(type_).shape)


@dataclass(frozen=True)
class Slot:
    name: str
    count: str
    kind: str | None
    source: str | None
    arguments: str | None

    def derive(self, types: Types, count: int) -> Sequence[t.Type] | None:
        """The types that the slot must have, if its declaration gives a rule and the rule's inputs are known."""
        if self.source is None:
            return None
        if self.source in _NAMED:
            return [_NAMED[self.source]] * count
        inputs = [types.get(name) for name in (self.arguments or self.source).split(",")]
        if not all(inputs):
            return None
        firsts = [group[0] for group in inputs if group]
        found = _RULES[self.source](*firsts) if self.arguments else firsts[0]
        return found if isinstance(found, list) else [found] * count


def _slots(text: str) -> tuple[Slot, ...]:
    return tuple(Slot(*found.groups()) for found in _SLOT.finditer(text))


@dataclass(frozen=True)
class OpSlots:
    """An op's types by slot, and its attributes. `view[slot]` is the type of a slot that holds one value."""

    types: Types
    attrs: Mapping[str, Any]

    def __getitem__(self, slot: str) -> Any:
        return self.types[slot][0]

    def ints(self, name: str) -> tuple[int, ...]:
        value = self.attrs[name]
        return value.values if isinstance(value, IntArray) else tuple(item.signed for item in value)


@dataclass(frozen=True)
class Body:
    """What a region holds: its arguments, the ops that may leave it, and what they yield. None is anything."""

    args: Sequence[t.Type] | None = ()
    exits: tuple[str, ...] = ()
    yields: Sequence[t.Type] | None = None
    may_be_empty: bool = False
    many_blocks: bool = False


Lookup = Callable[[Sequence[str]], Op]


@dataclass(frozen=True, eq=False)
class Decl:
    """One op. Each hook raises `Invalid`.

    check     what the slots cannot say
    implied   attributes whose default depends on the types
    pieces    syntax that is code, by the name that `syntax` gives it
    bodies    one entry for each region
    branches  the types passed to each successor
    links     checks the symbols that the op names
    """

    operands: str
    results: str
    syntax: str
    attrs: Mapping[str, Attr] = field(default_factory=dict)
    check: Callable[[OpSlots], object] = lambda _: None
    implied: Callable[[OpSlots], Mapping[str, Attribute]] = lambda _: {}
    pieces: Mapping[str, Piece] = field(default_factory=dict)
    bodies: Callable[[OpSlots, Op], Sequence[Body]] = lambda *_: ()
    branches: Callable[[OpSlots], Sequence[Sequence[t.Type]]] = lambda _: ()
    links: Callable[[OpSlots, Lookup], object] = lambda *_: None
    terminator: bool = False

    @cached_property
    def inputs(self) -> tuple[Slot, ...]:
        return _slots(self.operands)

    @cached_property
    def outputs(self) -> tuple[Slot, ...]:
        return _slots(self.results)

    @cached_property
    def segmented(self) -> bool:
        return sum(bool(slot.count) for slot in self.inputs) > 1

    def defaults(self, view: OpSlots) -> dict[str, Attribute]:
        fixed = {name: kind.default for name, kind in self.attrs.items() if kind.default is not None}
        return fixed | dict(self.implied(view))

    def split(self, form: Form, operands: Sequence[T], results: Sequence[T]) -> dict[str, Sequence[T]]:
        """Divide values, or their types, among the slots."""
        sizes = None
        if self.segmented:
            segments = form.attrs.get(SEGMENTS)
            if not isinstance(segments, IntArray) or (segments.width, len(segments.values)) != (32, len(self.inputs)):
                raise Invalid(f"needs {SEGMENTS} with {len(self.inputs)} entries of i32")
            sizes = segments.values
        return _split(self.inputs, operands, sizes, "operands") | _split(self.outputs, results, None, "results")

    def view(self, form: Form) -> OpSlots:
        """Check an op's types and attributes, and return them by slot.

        Regions, successors and other ops are not checked.
        """
        if (known := form.memo.get(self)) is not None:
            return known  # type: ignore[no-any-return]
        view = OpSlots(self.split(form, form.operands, form.results), form.attrs)
        self._check_attributes(form)
        modelled = is_modelled(form)
        slots = (*self.inputs, *self.outputs)
        if modelled:
            for slot in slots:
                what, holds = KINDS[slot.kind] if slot.kind else ("", bool)
                for type_ in view.types[slot.name]:
                    need(holds(type_), f"'{slot.name}' must be {what}, not {type_}")
        for slot in slots:
            found = view.types[slot.name]
            if (modelled or not slot.arguments) and (wanted := slot.derive(view.types, len(found))) is not None:
                need_types(found, wanted, f"'{slot.name}'")
        if modelled:
            self.check(view)
        form.memo[self] = view
        return view

    def _check_attributes(self, form: Form) -> None:
        for name, value in form.attrs.items():
            if kind := self.attrs.get(name):
                need(kind.valid(value), f"the attribute '{name}' must be {kind.what}")
            elif name not in form.discardable and not (name == SEGMENTS and self.segmented):
                raise Invalid(f"has no attribute '{name}'{suggestion(name, self.attrs)}")
        for name, kind in self.attrs.items():
            need(name in form.attrs or not kind.required, f"needs the attribute '{name}'")


def table(dialect: str, families: Mapping[str, Decl]) -> dict[str, Decl]:
    """Declarations by op name, from rows that each list some names."""
    return {f"{dialect}.{name}": decl for names, decl in families.items() for name in names.split()}


def is_modelled(form: Form) -> bool:
    """False for an op on tensors, scalable vectors and the like, whose types are only compared for equality."""
    types = (*form.operands, *form.results)
    if any(isinstance(type_, t.TensorType) for type_ in types):
        return False
    elements = map(t.element_of, types)
    return not any(isinstance(type_, t.OpaqueType) and type_.text.startswith(_UNMODELLED) for type_ in elements)


def _split(slots: Sequence[Slot], items: Sequence[T], sizes: Sequence[int] | None, what: str) -> dict[str, Sequence[T]]:
    if sizes is None:
        sizes = [len(items) - len(slots) + 1 if slot.count else 1 for slot in slots]
    pairs = list(zip(slots, sizes, strict=True))
    fits = all(size in _COUNTS[slot.count] for slot, size in pairs)
    if not fits or sum(sizes) != len(items):
        raise Invalid(f"has {len(items)} {what}, but takes ({', '.join(slot.name + slot.count for slot in slots)})")
    rest = iter(items)
    return {slot.name: tuple(islice(rest, size)) for slot, size in pairs}
