"""The fast reader of what a compiler prints with `--mlir-print-op-generic --mlir-print-local-scope`.

That text has one op on a line, and few distinct lines but for the names of values. So a line is split at its
operands, and the rest of it is parsed once and then looked up. Text that people write goes to `parser`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from mxfuzz.compiler.ir.errors import ParseError
from mxfuzz.compiler.ir.generic.attribute_parser import AttributeParser, Entries
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Block, Form, Op, Region, Value
from mxfuzz.compiler.ir.resources import RESOURCE, read_blobs
from mxfuzz.compiler.ir.types import FunctionType, Type

_T = TypeVar("_T")
_FORMS: dict[tuple[str, str], Form] = {}
# The cache holds some megabytes.
_MOST_FORMS, _LONGEST_KEY = 1 << 13, 2000
_VALUE = re.compile(r"%[\w$.-]+")
_RESULTS = re.compile(r" *(?:%[\w$.-]+(?::[0-9]{1,6})?(?:, %[\w$.-]+)* = )?")
_LABEL = re.compile(r"\^[\w$.-]+")


def _whole(text: str, read: Callable[[AttributeParser], _T], blobs: Mapping[str, bytes] | None = None) -> _T:
    parser = AttributeParser(text)
    parser.blobs = blobs or {}
    found = read(parser)
    parser.location()
    if not parser.at_end():
        raise parser.expected("the end of the line")
    return found


# Many forms share their type or their attributes, so those have caches of their own.
@lru_cache(maxsize=_MOST_FORMS // 4)
def _type(text: str) -> FunctionType:
    return _whole(text, AttributeParser.function_type)


@lru_cache(maxsize=_MOST_FORMS // 4)
def _plain_attributes(text: str) -> tuple[str, Entries, Entries]:
    return _whole(text, _attributes)


def _attributes(parser: AttributeParser) -> tuple[str, Entries, Entries]:
    return parser.string(), parser.properties(), parser.dictionary() if parser.peek("{") else {}


def _form(name: str, tail: str, blobs: Mapping[str, bytes]) -> Form:
    """Parse and cache a form. `name` has no opening quote. `tail` is the text after the operands, without regions."""
    if form := _FORMS.get((name, tail)):
        return form
    before, colon, after = tail.rpartition(" : (")
    if not colon:
        raise _Malformed("expected the op's type")
    # The name of a resource means other data in another text.
    text, is_cached = f'"{name}{before}', len(name) + len(tail) <= _LONGEST_KEY and RESOURCE not in tail
    op_name, properties, others = _plain_attributes(text) if is_cached else _whole(text, _attributes, blobs)
    type_ = _type(f"({after}")
    form = Form.of(op_name, type_.inputs, type_.results, properties | others, frozenset(others))
    if len(_FORMS) >= _MOST_FORMS:
        _FORMS.clear()
    if is_cached:
        _FORMS[name, tail] = form
    return form


class _Malformed(Exception):
    """The line being read is not what a compiler prints."""


class _Reader:
    def __init__(self, lines: Iterator[str], blobs: Mapping[str, bytes]) -> None:
        self.lines, self.blobs = lines, blobs
        # In order of definition, so that a region's values can be popped when it ends.
        self.values: dict[str, Value] = {}
        # Values that were used before their definition.
        self.awaited: dict[str, Value] = {}

    def region(self, depth: int) -> tuple[Region, str]:
        """Read blocks up to a closing line. Return them and that line, which is empty at the end of the text."""
        if depth > LIMITS.nesting:
            raise _Malformed(f"nesting is deeper than the limit of {LIMITS.nesting}")
        values, awaited, outer = self.values, self.awaited, len(self.values)
        labels: dict[str, Block] = {}
        blocks = [Block()]
        add, cached = blocks[0].ops.append, _FORMS.get
        for line in self.lines:
            head, _, rest = line.partition("(")
            results, quote, name = head.partition('"')
            if not quote or "}" in results:
                line = line.strip()
                if line.startswith("}"):
                    break
                if line.startswith("^"):
                    blocks.append(self.block(line, labels))
                    add = blocks[-1].ops.append
                elif line and not line.startswith("//"):
                    raise _Malformed("expected an op in generic form")
                continue
            names, _, tail = rest.partition(")")
            form = cached((name, tail))
            if form is None:
                add(self.op(results, name, names, tail, labels, depth))
                continue
            # Most ops have one result and one or two operands, so those get a fast path.
            types = form.operands
            first, _, second = names.partition(", ")
            x, y = values.get(first), values.get(second)
            if len(types) == 2 and x and y and x.type is types[0] and y.type is types[1]:
                operands: Sequence[Value] = (x, y)
            elif len(types) == 1 and x and not second and x.type is types[0]:
                operands = (x,)
            else:
                operands = self.operands(names, types) if names or types else ()
            key = results[:-3].lstrip()
            if len(form.results) == 1 and key[1:].isdigit() and not awaited and key not in values:
                value = values[key] = Value(form.results[0])
                add(Op(form, operands, (value,)))
            else:
                add(Op(form, operands, self.results(results, form.results)))
        else:
            line = ""
        if labels and not set(labels.values()).issubset(blocks):
            raise _Malformed("a branch goes to a block that its region does not have")
        while len(values) > outer:
            values.popitem()
        return blocks if blocks[0].ops else blocks[1:], line

    def op(self, results: str, name: str, names: str, tail: str, labels: dict[str, Block], depth: int) -> Op:
        successors: Sequence[Block] = ()
        if tail.startswith("["):
            targets, _, tail = tail[1:].partition("]")
            successors = [labels.setdefault(target, Block()) for target in targets.split(", ")]
        regions: list[Region] = []
        if (opening := tail.rstrip()).endswith(" ({"):
            closing = "}, {"
            while closing == "}, {":
                region, closing = self.region(depth + 1)
                regions.append(region)
            if not closing.startswith("})"):
                raise _Malformed("expected the end of a region")
            tail = opening[:-3] + closing[2:]
        form = _form(name, tail, self.blobs)
        operands = self.operands(names, form.operands)
        return Op(form, operands, self.results(results, form.results), regions or (), successors)

    def operands(self, text: str, types: tuple[Type, ...]) -> list[Value]:
        names = text.split(", ") if text else ()
        if len(names) != len(types):
            raise _Malformed(f"{len(names)} operands for {len(types)} types")
        found = []
        for name, type_ in zip(names, types, strict=False):
            value = self.values.get(name) or self.awaited.setdefault(name, Value(type_))
            if value.type is not type_:
                raise _Malformed(f"{name} is of type {value.type}, not {type_}")
            found.append(value)
        return found

    def results(self, text: str, types: tuple[Type, ...]) -> list[Value]:
        if not types and text.isspace():
            return []
        if not _RESULTS.fullmatch(text):
            raise _Malformed("expected an op in generic form")
        names = _VALUE.findall(text)
        if len(names) == 1 and text.endswith(f":{len(types)} = "):
            names = [f"{names[0]}#{i}" for i in range(len(types))]
        if len(names) != len(types):
            raise _Malformed(f"{len(names)} results for {len(types)} types")
        return list(map(self.define, names, types))

    def define(self, name: str, type_: Type) -> Value:
        if name in self.values:
            raise _Malformed(f"{name} is defined twice")
        value = self.values[name] = self.awaited.pop(name, Value(type_))
        if value.type is not type_:
            raise _Malformed(f"{name} is of type {type_}, but was used as {value.type}")
        return value

    def block(self, line: str, labels: dict[str, Block]) -> Block:
        parser = AttributeParser(line)
        block = labels.setdefault(parser.token(_LABEL, "a label"), Block())
        if block.ops or block.args:
            raise _Malformed("the block is defined twice")

        def argument() -> Value:
            name = parser.token(_VALUE, "a value")
            parser.expect(":")
            value = self.define(name, parser.type())
            parser.location()
            return value

        if parser.peek("("):
            block.args = parser.enclosed("(", argument)
        parser.expect(":")
        return block


def read_generic(text: str) -> Op:
    """The `builtin.module` that a compiler printed. Raises `ParseError` for anything else."""
    # Resources, such as the data of `dense_resource`, follow the module.
    module = text.partition("\n{-#")[0]
    lines = module.split("\n")
    reader = _Reader(iter(lines), read_blobs(text[len(module) :]))
    try:
        blocks, closing = reader.region(0)
        if closing or [[op.name for op in block.ops] for block in blocks] != [["builtin.module"]]:
            raise _Malformed("expected one builtin.module")
        if reader.awaited:
            raise _Malformed(f"{next(iter(reader.awaited))} is used but never defined")
    except (_Malformed, ParseError) as error:
        cause = error.cause if isinstance(error, ParseError) else str(error)
        raise ParseError(cause, len(lines) - sum(1 for _ in reader.lines), 1) from None
    return blocks[0].ops[0]
