"""Ops, blocks and programs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import repeat
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from mxfuzz.compiler.ir.attributes import FALSE, Attribute, DialectAttr, Number, Symbol
from mxfuzz.compiler.ir.types import I32, I64, Type

_T = TypeVar("_T")

# Compilers differ in whether they print these, so no `Form` holds them.
_DEFAULTS: dict[str, tuple[Attribute, ...]] = {
    "fastmath": (DialectAttr("arith.fastmath", "none"),),
    "fastmathFlags": (DialectAttr("llvm.fastmath", "none"),),
    "overflowFlags": (
        DialectAttr("arith.overflow", "none"),
        DialectAttr("llvm.overflow", "none"),
        Number(0, I32),
    ),
    "nontemporal": (FALSE,),
    "disjoint": (FALSE,),
    "resetOffset": (FALSE,),
    "workgroup_attributions": (Number(0, I64),),
}


@dataclass(frozen=True, eq=False)
class Form:
    """All of an op but its operands and regions. Equal forms are one object: make them with `Form.of`.

    `discardable` names the attributes that generic syntax puts in `{}` rather than `<{}>`.
    """

    name: str
    operands: tuple[Type, ...]
    results: tuple[Type, ...]
    attrs: Mapping[str, Attribute]
    discardable: frozenset[str]
    # A cache for what other layers derive from a form, such as its text and its kernel.
    memo: dict[object, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(
        name: str,
        operands: Iterable[Type],
        results: Iterable[Type],
        attrs: Mapping[str, Attribute] | None = None,
        discardable: frozenset[str] = frozenset(),
    ) -> Form:
        kept = sorted(item for item in attrs.items() if item[1] not in _DEFAULTS.get(item[0], ())) if attrs else ()
        if discardable:
            discardable = discardable.intersection(key for key, _ in kept)
        key = (name, tuple(operands), tuple(results), tuple(kept), discardable)
        form = _FORMS.get(key)
        if form is None:
            form = _FORMS[key] = Form(name, key[1], key[2], dict(kept), discardable)
        return form

    def __reduce__(self) -> tuple[Any, ...]:
        return Form.of, (self.name, self.operands, self.results, self.attrs, self.discardable)


_FORMS: WeakValueDictionary[tuple[Any, ...], Form] = WeakValueDictionary()


class Value:
    """An SSA value. It has no name and no use list."""

    __slots__ = ("type",)

    def __init__(self, type_: Type) -> None:
        self.type = type_


@dataclass(eq=False, slots=True)
class Block:
    args: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)


Region = list[Block]


@dataclass(eq=False, slots=True)
class Op:
    form: Form
    operands: Sequence[Value]
    results: Sequence[Value]
    regions: Sequence[Region] = ()
    successors: Sequence[Block] = ()

    @property
    def name(self) -> str:
        return self.form.name

    @property
    def attrs(self) -> Mapping[str, Attribute]:
        return self.form.attrs

    def children(self) -> Iterator[Op]:
        for region in self.regions:
            for block in region:
                yield from block.ops

    def walk(self) -> Iterator[Op]:
        """Every op inside this one, each before those inside it."""
        for region in self.regions:
            for block in region:
                for op in block.ops:
                    yield op
                    if op.regions:
                        yield from op.walk()


FUNCTIONS = frozenset({"func.func", "llvm.func", "gpu.func", "util.func"})
MODULES = frozenset({"builtin.module", "gpu.module"})


def callee_name(form: Form) -> str:
    """The name of the function that an op calls, without the modules around it. Empty for any other op."""
    return symbol.path[-1] if isinstance(symbol := form.attrs.get("callee"), Symbol) else ""


def functions(module: Op, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Op]]:
    """Each function with a body, with the names of the modules around it and then its own."""
    for op in module.children():
        name = op.attrs.get("sym_name")
        inner = (*path, name) if isinstance(name, str) else path
        if op.name in FUNCTIONS:
            if op.regions and op.regions[0]:
                yield inner, op
        elif op.regions:
            yield from functions(op, inner)


@dataclass(frozen=True, eq=False)
class Program:
    """A `builtin.module` and the path of the function to run. Nothing changes a program once it is made."""

    module: Op
    entry: tuple[str, ...] = ("f",)

    @cached_property
    def function(self) -> Op:
        """The function to run. Raises `LookupError` where the module has none of that name."""
        for path, op in functions(self.module):
            if path == self.entry:
                return op
        raise LookupError(f"no function @{'::@'.join(self.entry)}")

    @cached_property
    def forms(self) -> Collection[Form]:
        """The forms of the module's ops, each once, in order."""
        return dict.fromkeys([op.form for op in self.module.walk()])

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the module's ops."""
        return frozenset([form.name for form in self.forms])

    @cached_property
    def body(self) -> Block:
        """The function's entry block."""
        return self.function.regions[0][0]


def per_program(derive: Callable[[Program], _T]) -> Callable[[Program], _T]:
    """Cache a function for as long as its program lives. Its result must not hold the program."""
    found: WeakKeyDictionary[Program, _T] = WeakKeyDictionary()

    @wraps(derive)
    def cached(program: Program) -> _T:
        try:
            return found[program]
        except KeyError:
            pass
        return found.setdefault(program, derive(program))

    return cached


def _paired(left: Sequence[object], right: Sequence[object], twins: dict[object, object]) -> bool:
    """Pair values or blocks by position. False if one has another twin already."""
    return list(map(twins.setdefault, left, right)) == list(right) and len(left) == len(right)


def _same_blocks(x: Block, y: Block, twins: dict[object, object]) -> bool:
    if len(x.ops) != len(y.ops) or [arg.type for arg in x.args] != [arg.type for arg in y.args]:
        return False
    return _paired(x.args, y.args, twins) and all(map(_same_ops, x.ops, y.ops, repeat(twins)))


def _same_ops(x: Op, y: Op, twins: dict[object, object]) -> bool:
    if x.form is not y.form or len(x.regions) != len(y.regions):
        return False
    if not _paired([*x.operands, *x.results, *x.successors], [*y.operands, *y.results, *y.successors], twins):
        return False
    return not x.regions or all(
        _paired(r, s, twins) and all(map(_same_blocks, r, s, repeat(twins)))
        for r, s in zip(x.regions, y.regions, strict=True)
    )


def same_ir(a: Op, b: Op) -> bool:
    """Whether two ops are equal but for the identity of their values and blocks."""
    return a is b or _same_ops(a, b, {})
