"""The reader of IR as people write it: generic and custom syntax, aliases, comments and locations."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, repeat

from mxfuzz.compiler.ir.attributes import Attribute, IntArray
from mxfuzz.compiler.ir.builder import make_module, make_op
from mxfuzz.compiler.ir.custom.declaration import SEGMENTS, Decl, Invalid, OpSlots
from mxfuzz.compiler.ir.custom.dialects import declarations
from mxfuzz.compiler.ir.custom.syntax import ParsedParts, Use, compiled
from mxfuzz.compiler.ir.custom.verifier import ISOLATED, VerifyError, verify
from mxfuzz.compiler.ir.errors import ParseError
from mxfuzz.compiler.ir.generic.attribute_parser import AttributeParser, Entries
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Block, Form, Op, Region, Value
from mxfuzz.compiler.ir.resources import read_blobs
from mxfuzz.compiler.ir.scanner import WORD, suggestion
from mxfuzz.compiler.ir.types import Elementwise, FunctionType, IntType, MemRefType, Type

_VALUE = re.compile(r"%(?:[0-9]+|[A-Za-z_$.-][\w$.-]*)", re.ASCII)
_LABEL = re.compile(r"\^[\w$.-]+", re.ASCII)
_RESULT_NUMBER = re.compile(r"#[0-9]{1,9}")
_ALIAS = re.compile(r"[#!][A-Za-z_][\w$-]*", re.ASCII)
_RESOURCES = re.compile(r"\{-#.*?#-\}", re.DOTALL)


@dataclass
class _Scope:
    """The names inside one function or module."""

    # In order of definition, so that a region's own are the last.
    values: dict[str, Sequence[Value]] = field(default_factory=dict)
    awaited: dict[tuple[str, int], tuple[Value, Use]] = field(default_factory=dict)


class Parser(AttributeParser):
    def __init__(self, text: str, file: str, first_line: int) -> None:
        super().__init__(text, file, first_line)
        self.blobs = read_blobs(text)
        self.scope = _Scope()
        # Each block of the current region, and where it was first named.
        self.labels: dict[str, tuple[Block, int]] = {}
        self.places: dict[Op | None, int] = {}
        # An alias of aliases can stand for far more than the text holds, so each has its length and depth.
        self.extents: dict[str, tuple[int, int]] = {}
        self.expanded = 0

    def type(self) -> Type:
        start, found = self.pos, super().type()
        if isinstance(found, Elementwise | MemRefType):
            limit = LIMITS.memref_elements if isinstance(found, MemRefType) else LIMITS.vector_elements
            if math.prod(filter(None, found.shape)) > limit:
                raise self.error(f"{found} has more than the limit of {limit} elements", start)
        elif isinstance(found, IntType) and found.width > LIMITS.vector_elements:
            raise self.error(f"{found} has more than the limit of {LIMITS.vector_elements} bits", start)
        return found

    def alias(self, name: str, start: int) -> Attribute:
        found = super().alias(name, start)
        length, depth = self.extents[name]
        self._expand(length, start)
        self.deepest = max(self.deepest, self.depth + depth)
        if self.deepest > LIMITS.nesting:
            raise self.too_deep()
        return found

    def _expand(self, length: int, start: int) -> None:
        """Count text that is implied rather than written, such as an alias, against the limit on size."""
        self.expanded += length
        if self.expanded > LIMITS.file_bytes:
            raise self.error(f"written out in full, the text is past the limit of {LIMITS.file_bytes} bytes", start)

    def _define_alias(self) -> None:
        start, name = self.pos, self.token(_ALIAS, "an alias")
        if name in self.aliases:
            raise self.error(f"{name} is defined twice", start)
        self.expect("=")
        before, self.deepest = self.expanded, 0
        self.aliases[name] = self.type() if name[0] == "!" else self.attribute()
        self.extents[name] = (self.pos - start + self.expanded - before, self.deepest)

    def binding(self) -> Use:
        """The name of a value that is being defined."""
        start = self.pos
        return Use(self.token(_VALUE, "a value"), 0, start)

    def use(self) -> Use:
        name, _, start = self.binding()
        return Use(name, int((self.match(_RESULT_NUMBER) or "#0")[1:]), start)

    def uses(self) -> list[Use]:
        return self.commas(self.use) if self.peek("%") else []

    def argument(self) -> tuple[Use, Type]:
        name = self.binding()
        self.expect(":")
        type_ = self.type()
        self.location()
        return name, type_

    def _resolve(self, use: Use, type_: Type | None, written: bool = True) -> Value:
        """The value that a name stands for. A type that is not `written` serves only for a value defined later."""
        if (group := self.scope.values.get(use.name)) is not None:
            if use.number >= len(group):
                raise self.error(f"{use.name} has no result {use.number}", use.pos)
            value = group[use.number]
        elif type_ is None:
            raise self.error(f"{use.name} is not defined", use.pos)
        else:
            value, _ = self.scope.awaited.setdefault(use[:2], (Value(type_), use))
        if written and value.type is not type_:
            raise self.error(f"{use.name} is of type {value.type}, not {type_}", use.pos)
        return value

    def _define(self, name: Use, types: Sequence[Type]) -> list[Value]:
        if name.name in self.scope.values:
            raise self.error(f"{name.name} is defined twice", name.pos)
        values = []
        for number, type_ in enumerate(types):
            value, use = self.scope.awaited.pop((name.name, number), (Value(type_), name))
            if value.type is not type_:
                raise self.error(f"{name.name} is of type {type_}, not {value.type}", use.pos)
            values.append(value)
        self.scope.values[name.name] = values
        return values

    def _close_scope(self) -> None:
        for _, use in self.scope.awaited.values():
            raise self.error(f"{use.name} is not defined", use.pos)

    def successor(self) -> Block:
        start = self.pos
        return self.labels.setdefault(self.token(_LABEL, "a block"), (Block(), start))[0]

    def _block(self, block: Block, arguments: Sequence[tuple[Use, Type]]) -> Block:
        block.args = [self._define(name, [type_])[0] for name, type_ in arguments]
        while not self.peek(("}", "^")):
            block.ops.append(self._op())
        return block

    def _region(self, arguments: Sequence[tuple[Use, Type]] = ()) -> Region:
        self.expect("{")
        labels, self.labels, outer = self.labels, {}, len(self.scope.values)
        blocks = [self._block(Block(), arguments)] if arguments or not self.peek(("}", "^")) else []
        defined: set[Block] = set()
        while not self.accept("}"):
            start, block = self.pos, self.successor()
            if block in defined:
                raise self.error("this block is defined twice", start)
            defined.add(block)
            arguments = self.enclosed("(", self.argument) if self.peek("(") else ()
            self.expect(":")
            blocks.append(self._block(block, arguments))
        for label, (block, start) in self.labels.items():
            if block not in defined:
                raise self.error(f"{label} is not defined", start)
        while len(self.scope.values) > outer:
            self.scope.values.popitem()
        self.labels = labels
        return blocks

    def closed_region(self, arguments: Sequence[tuple[Use, Type]], implicit: str | None = None) -> Region:
        """A region of at least one block. `implicit` is the terminator that the text may leave out."""
        blocks = self.nested(lambda: self._region(arguments)) or [Block()]
        ops = blocks[-1].ops
        if implicit and not (ops and (decl := declarations().get(ops[-1].name)) and decl.terminator):
            ops.append(make_op(implicit))
        return blocks

    def _result_group(self) -> tuple[Use, int]:
        name, count = self.binding(), self.integer() if self.accept(":") else 1
        if count < 1:
            raise self.error("a name stands for at least one result", name.pos)
        return name, count

    def _op(self) -> Op:
        groups = self.commas(self._result_group) if self.peek("%") else []
        if groups:
            self.expect("=")
        start = self.pos
        if self.peek('"'):
            name = self.string()
            op = self._generic(name)
        else:
            word = self.token(WORD, "an op")
            name = next((name for name in (word, f"builtin.{word}", f"func.{word}") if name in declarations()), "")
            if not name:
                hint = suggestion(word, declarations()) or "; write other ops in generic form"
                raise self.error(f"unknown op '{word}'{hint}", start)
            try:
                op = self._custom(name, declarations()[name])
            except Invalid as error:
                raise self.error(f"{name}: {error}", start) from None
        self.location()
        self.places[op] = start
        types = op.form.results
        # One short op can have a result for each lane of a long vector.
        self._expand(sum(len(type_.text) + len(", ") for type_ in types[1:]), start)
        results: list[Value] = []
        if groups and (count := sum(count for _, count in groups)) != len(types):
            raise self.error(f"{name} has {len(types)} results, not {count}", groups[0][0].pos)
        for binding, count in groups:
            results += self._define(binding, types[len(results) : len(results) + count])
        op.results = results or [Value(type_) for type_ in types]
        return op

    @contextmanager
    def _inside(self, name: str) -> Iterator[None]:
        """Enter a function or a module, which does not see the values around it."""
        outer = self.scope
        self.scope = _Scope() if name in ISOLATED else outer
        yield
        if self.scope is not outer:
            self._close_scope()
        self.scope = outer

    def _operands(self, uses: Sequence[Use], types: Sequence[Type]) -> list[Value]:
        if len(uses) != len(types):
            raise self.error(f"{len(uses)} operands with {len(types)} types", uses[0].pos if uses else None)
        return list(map(self._resolve, uses, types))

    def _generic(self, name: str) -> Op:
        uses = self.enclosed("(", self.use)
        successors = self.enclosed("[", self.successor) if self.peek("[") else ()
        properties = self.properties()
        with self._inside(name):
            regions = self.enclosed("(", lambda: self.nested(self._region)) if self.peek("(") else ()
        others = self.dictionary() if self.peek("{") else {}
        self.expect(":")
        type_ = self.function_type()
        form = _form(name, type_, properties | others, others)
        return Op(form, self._operands(uses, type_.inputs), (), regions, successors)

    def _custom(self, name: str, decl: Decl) -> Op:
        parts = ParsedParts()
        with self._inside(name):
            compiled(decl).read(self, parts)
        types, written = parts.types, set(parts.types)
        for slot in decl.outputs:
            if slot.name not in written:
                types[slot.name] = list(slot.derive(types, 1) or ())
        operands: list[Value] = []
        for slot in decl.inputs:
            uses = parts.uses.get(slot.name, [])
            if slot.name in written:
                operands += self._operands(uses, types[slot.name])
                continue
            later = any(use.name not in self.scope.values for use in uses)
            derived = chain((slot.derive(types, len(uses)) if later else None) or (), repeat(None))
            values = [self._resolve(use, type_, False) for use, type_ in zip(uses, derived, strict=False)]
            types[slot.name] = [value.type for value in values]
            operands += values
        attrs = {**decl.implied(OpSlots(types, parts.attrs)), **parts.attrs}
        if decl.segmented:
            attrs[SEGMENTS] = IntArray(tuple(len(types[slot.name]) for slot in decl.inputs), 32)
        results = tuple(type_ for slot in decl.outputs for type_ in types[slot.name])
        form = _form(name, FunctionType(tuple(value.type for value in operands), results), attrs, attrs)
        return Op(form, operands, (), parts.regions or (), parts.successors or ())

    def module(self) -> Op:
        ops = []
        while not self.at_end():
            if self.peek(("#", "!")):
                self._define_alias()
            elif not self.match(_RESOURCES):
                ops.append(self._op())
        self._close_scope()
        for label, (_, start) in self.labels.items():
            raise self.error(f"{label} is not defined", start)
        return ops[0] if [op.name for op in ops] == ["builtin.module"] else make_module(ops)


def _form(name: str, type_: FunctionType, attrs: Entries, in_braces: Collection[str]) -> Form:
    """Make the op's form.

    As in MLIR, an attribute that the op declares is a property wherever it is written, and has its default.
    """
    discardable = set(in_braces)
    if decl := declarations().get(name):
        for key, kind in decl.attrs.items():
            if key in attrs:
                attrs[key] = kind.normal(attrs[key])
                discardable = discardable | {key} if kind.loose else discardable - {key}
            elif kind.default is not None:
                attrs[key] = kind.default
        if decl.segmented:
            discardable.discard(SEGMENTS)
    return Form.of(name, type_.inputs, type_.results, attrs, frozenset(discardable))


def parse(text: str, file: str = "<input>", first_line: int = 1) -> Op:
    """The verified `builtin.module`. Ops at the top level get one around them. Raises `ParseError`."""
    if len(text) > LIMITS.file_bytes:
        raise ParseError(f"the text is longer than the limit of {LIMITS.file_bytes} bytes", first_line, 1, file)
    parser = Parser(text, file, first_line)
    module = parser.module()
    try:
        verify(module)
    except VerifyError as error:
        raise parser.error(str(error), parser.places.get(error.op, 0)) from None
    return module
