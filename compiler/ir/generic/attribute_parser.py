"""Reading attributes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from mxfuzz.compiler.ir import attributes as a
from mxfuzz.compiler.ir import types as t
from mxfuzz.compiler.ir.affine import IntegerSet, read_map
from mxfuzz.compiler.ir.formats import F64
from mxfuzz.compiler.ir.generic.type_parser import TypeParser
from mxfuzz.compiler.ir.literals import float_bits, overflows
from mxfuzz.compiler.ir.resources import ALIGNMENT_BYTES, blob_name
from mxfuzz.compiler.ir.scanner import STRING

# Python converts at most 4,300 digits. Literals of wider types stay as written.
_WIDEST = 4096
_LITERAL = re.compile(
    r"(?:-?(?:0x[0-9A-Fa-f]++|[0-9]{1,1300}+(?:\.[0-9]*+(?:[eE][-+]?[0-9]+)?)?)|true|false)(?![\w.])", re.ASCII
)
_NAME = re.compile(r"#[A-Za-z_][\w$.-]*", re.ASCII)
_BLOB = re.compile(r'"0x(?:[0-9A-Fa-f]{2})++"')
_SPACING = re.compile(rf"({STRING.pattern})|\s*+(,)\s*+|\s++")
_OPAQUE = frozenset({"affine_set", "sparse", "distinct", "loc"})
Entries = dict[str, a.Attribute]


class AttributeParser(TypeParser):
    # The data of the text's `dense_resource` constants, by name.
    blobs: Mapping[str, bytes] = MappingProxyType({})

    def attribute(self) -> a.Attribute:
        start = self.pos
        if self.peek('"'):
            text = self.string()
            return self._typed_opaque(start, self.pos) if self.peek(":") else text
        if literal := self.match(_LITERAL):
            return self._number(literal, start)
        if self.peek("@"):
            return self.symbol()
        if self.peek("["):
            return tuple(self.nested(lambda: self.enclosed("[", self.attribute)))
        if self.peek("{"):
            return a.Dictionary(tuple(sorted(self.nested(self.dictionary).items())))
        if name := self.match(_NAME):
            return self.dialect_attribute(name[1:]) if "." in name or self.peek("<") else self.alias(name, start)
        return self._worded(start)

    def _worded(self, start: int) -> a.Attribute:
        if self.accept("unit"):
            return a.UNIT
        if self.accept("affine_map"):
            self.expect("<")
            found = read_map(self)
            self.expect(">")
            return found
        if self.accept("array"):
            return self._array()
        if self.accept("dense"):
            return self._dense(start)
        if self.accept("dense_resource"):
            name = self.balanced()
            self.expect(":")
            return self.resource(name, self.type())
        if self.peek("strided"):
            return a.OpaqueAttr(str(self._strided()))
        if (word := self.next_word()) in _OPAQUE:
            self.expect(word)
            if word == "distinct":
                self.balanced("[")
            self.balanced("(" if word == "loc" else "<")
            opaque = self._typed_opaque(start, self.pos)
            # Equal sets get one spelling.
            return found_set.attribute() if word == "affine_set" and (found_set := IntegerSet.of(opaque)) else opaque
        return self.type()

    def _typed_opaque(self, start: int, end: int) -> a.OpaqueAttr:
        suffix = f" : {self.type()}" if self.accept(":") else ""
        return a.OpaqueAttr(self.text[start:end].rstrip() + suffix)

    def dialect_attribute(self, name: str) -> a.Attribute:
        """Read what follows `#name`."""
        if not self.peek("<"):
            return a.DialectAttr(name)
        return a.DialectAttr(name, _SPACING.sub(lambda m: m[1] or m[2] or " ", self.balanced().strip()))

    def symbol(self) -> a.Symbol:
        path: list[str] = []
        while not path or self.accept("::"):
            self.expect("@")
            path.append(self.name())
        return a.Symbol(tuple(path))

    def dictionary(self) -> Entries:
        entries: Entries = {}

        def entry() -> None:
            start, key = self.pos, self.name()
            if key in entries or not key:
                raise self.error(f"the attribute name '{key}' is {'repeated' if key else 'empty'}", start)
            entries[key] = self._entry() if self.accept("=") else a.UNIT

        self.enclosed("{", entry)
        return entries

    def _entry(self) -> a.Attribute:
        start, value = self.pos, self.attribute()
        return self._typed_opaque(start, self.pos) if self.peek(":") else value

    def properties(self) -> Entries:
        """The `<{...}>` of a generic op, if it is there."""
        if not self.accept("<"):
            return {}
        entries = self.dictionary()
        self.expect(">")
        return entries

    def location(self) -> None:
        """Skip a `loc(...)`, if it is there."""
        if self.accept("loc"):
            self.balanced("(")

    def _size(self) -> int | None:
        return None if self.accept("?") else self.integer()

    def _strided(self) -> t.Strided:
        self.expect("strided", "<")
        strides, offset = tuple(self.enclosed("[", self._size)), None
        if has_offset := self.accept(","):
            self.expect("offset", ":")
            offset = self._size()
        self.expect(">")
        return t.Strided(strides, offset if has_offset else 0)

    def strided_of(self, attribute: a.Attribute) -> t.Strided | None:
        if isinstance(attribute, a.OpaqueAttr) and attribute.spelling.startswith("strided"):
            return AttributeParser(attribute.spelling)._strided()
        return None

    def _number(self, literal: str, start: int) -> a.Attribute:
        if literal in ("true", "false"):
            return a.TRUE if literal == "true" else a.FALSE
        type_ = self.type() if self.accept(":") else F64 if "." in literal else t.I64
        if isinstance(type_, t.Scalar) and type_.width <= _WIDEST:
            return a.Number(self._bits(literal, type_, start), type_)
        if not isinstance(type_, t.OpaqueType | t.IntType):
            raise self.error(f"a number cannot have the type {type_}", start)
        return a.OpaqueAttr(f"{literal} : {type_}")

    def _bits(self, literal: str, type_: t.Scalar, start: int) -> int:
        is_float = isinstance(type_, t.FloatType)
        if literal in ("true", "false"):
            if type_ is t.I1:
                return int(literal == "true")
        elif "." in literal:
            # MLIR, too, reads a double and then rounds it to the format.
            value = float(literal)
            if isinstance(type_, t.FloatType) and not overflows(value, type_):
                if value < 0 and not type_.signed:
                    # MLIR's folders make such E8M0 constants. It stores one with the top bit set, like a sign bit.
                    return float_bits(-value, type_) | 1 << (type_.width - 1)
                return float_bits(value, type_)
        elif is_float and not literal.startswith("0x"):
            raise self.error(f"a literal of type {type_} needs a decimal point, or its bits in hexadecimal", start)
        else:
            number = int(literal, 16 if "x" in literal else 10)
            if -(1 << (type_.width - 1)) <= number < 1 << type_.width:
                return number & ((1 << type_.width) - 1)
        raise self.error(f"{literal[:40]} does not fit in {type_}", start)

    def lane(self, type_: t.Scalar) -> int:
        start = self.pos
        return self._bits(self.token(_LITERAL, "a number"), type_, start)

    def _array(self) -> a.Attribute:
        opener = self.pos
        self.expect("<")
        type_ = self.type()
        if not isinstance(type_, t.IntType) or type_.width > 64:
            self.pos = opener
            return a.OpaqueAttr(f"array<{self.balanced()}>")
        lanes = self.commas(lambda: self.lane(type_)) if self.accept(":") else []
        self.expect(">")
        return a.IntArray(tuple(x if type_ is t.I1 else a.to_signed(x, type_.width) for x in lanes), type_.width)

    def _dense(self, start: int) -> a.Attribute:
        opener, body = self.pos, self.balanced()
        self.expect(":")
        type_ = self.type()
        shaped = _static(type_)
        if not shaped and not isinstance(type_, t.OpaqueType):
            raise self.error(f"a dense literal cannot have the type {type_}", start)
        found = self.dense_at(opener + 1, shaped) if shaped else None
        return found or a.OpaqueAttr(f"dense<{body}> : {type_}")

    def resource(self, name: str, type_: t.Type) -> a.Attribute:
        """The constant `dense_resource<name> : type_`. It is elided if the text has no data of that name."""
        blob = self.blobs.get(name.strip().strip('"'))
        if blob is None:
            return a.OpaqueAttr(f"{a.ELIDED} : {type_}")
        shaped, data = _static(type_), blob[ALIGNMENT_BYTES:]
        if shaped and isinstance(shaped.element, t.Scalar):
            width = shaped.element.width
            if data and width <= _WIDEST and len(data) == shaped.size * ((width + 7) // 8):
                return replace(a.dense(tuple(_unpack(data, shaped.size, width)), shaped), resource=True)
        return a.OpaqueAttr(f"dense_resource<{blob_name(blob)}> : {type_}", blob)

    def dense_at(self, pos: int, type_: t.Elementwise | t.TensorType) -> a.Dense | None:
        """Read the literal at `pos`, whose type came after it. None if its elements are not modelled."""
        element, end = type_.element, self.pos
        if not isinstance(element, t.Scalar) or element.width > _WIDEST or not type_.size:
            return None
        self.move(pos)
        lanes: list[int] = []
        if blob := self.match(_BLOB):
            lanes = _unpack(bytes.fromhex(blob[3:-1]), type_.size, element.width)
            if not lanes:
                raise self.error(f"the hexadecimal data is not of the size of {type_}", pos)
        else:
            self._rows(t.shape_of(type_) if self.peek("[") else (), element, lanes)
        self.expect(">")
        self.pos = end
        return a.dense(tuple(lanes), type_)

    def _rows(self, shape: tuple[int, ...], element: t.Scalar, lanes: list[int]) -> None:
        """Read a nested list of this shape into `lanes`."""
        start = self.pos
        if not shape:
            lanes.append(self.lane(element))
        elif (count := len(self.enclosed("[", lambda: self._rows(shape[1:], element, lanes)))) != shape[0]:
            raise self.error(f"{count} elements where the type has {shape[0]}", start)


def _static(type_: t.Type) -> t.Elementwise | t.TensorType | None:
    """The type, if a dense literal can have it."""
    return type_ if isinstance(type_, t.Elementwise) or (isinstance(type_, t.TensorType) and type_.is_static) else None


def _unpack(data: bytes, size: int, width: int) -> list[int]:
    """Little-endian elements of whole bytes, or one for a splat. Up to MLIR 22, i1 is packed eight to a byte."""
    if width == 1 and len(data) == (size + 7) // 8:
        return [data[i >> 3] >> (i & 7) & 1 for i in range(size)]
    step = (width + 7) // 8
    # tf32 has 19 bits, and takes 32 in some versions.
    if width == 19 and len(data) in (4, 4 * size):
        step = 4
    if len(data) not in (step, step * size):
        return []
    return [int.from_bytes(data[i : i + step], "little") & ((1 << width) - 1) for i in range(0, len(data), step)]
