"""Reading types."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from mxfuzz.compiler.ir import types as t
from mxfuzz.compiler.ir.affine import as_strided
from mxfuzz.compiler.ir.attributes import AffineMap, Attribute, Number
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.compiler.ir.generic.printer import Printer
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.scanner import WORD, Scanner, suggestion

_INTEGER_TYPE = re.compile(r"([su]?)i([0-9]{1,8})")
_DIMENSION = re.compile(r"(?:[0-9]{1,18}|[?*]|\[[0-9]{1,18}\])\s*x")
_LENGTH = re.compile(r"[0-9]{1,18}\s*x", re.ASCII)
_ALIAS = re.compile(r"![A-Za-z_][\w$.-]*", re.ASCII)
# The LLVM dialect drops its prefix inside its own types.
_LLVM_WORDS = frozenset({"ptr", "struct", "array", "func", "void", "vec", "token", "label", "metadata", "target"})
# Most types are scalars, or plain containers of them. Those are read once, and then looked up by their text.
_PLAIN_TYPE = re.compile(r"(?:vector|memref|tensor)<[\w?]++>|[\w$.]++", re.ASCII)
_KNOWN: dict[str, t.Type] = {}
_MOST_KNOWN = 4096
_CONTAINERS = (t.Elementwise, t.TensorType, t.FunctionType)


class TypeParser(Scanner, ABC):
    def __init__(self, text: str, file: str = "<input>", first_line: int = 1) -> None:
        super().__init__(text, file, first_line)
        self.aliases: dict[str, Attribute] = {}

    @abstractmethod
    def attribute(self) -> Attribute: ...

    def alias(self, name: str, start: int) -> Attribute:
        if name not in self.aliases:
            raise self.error(f"undefined alias {name}{suggestion(name, self.aliases)}", start)
        return self.aliases[name]

    def type(self) -> t.Type:
        plain = _PLAIN_TYPE.match(self.text, self.pos)
        if plain and (known := _KNOWN.get(plain[0])):
            self.move(plain.end())
            return known
        found = self._type()
        if plain and found.text == plain[0]:
            if len(_KNOWN) >= _MOST_KNOWN:
                _KNOWN.clear()
            _KNOWN[found.text] = found
        return found

    def _type(self) -> t.Type:
        word = self.next_word()
        if word in FORMATS or word == "index":
            self.move(self.pos + len(word))
            return FORMATS.get(word, t.INDEX)
        if integer := _INTEGER_TYPE.fullmatch(word):
            self.move(self.pos + len(word))
            return t.OpaqueType(word) if integer[1] or not int(integer[2]) else t.IntType(int(integer[2]))
        return self.nested(self._compound)

    def function_type(self) -> t.FunctionType:
        inputs = self.enclosed("(", self.type)
        self.expect("->")
        return t.FunctionType(tuple(inputs), tuple(self.result_types()))

    def result_types(self) -> list[t.Type]:
        """What follows `->`."""
        return self.enclosed("(", self.type) if self.peek("(") else [self.type()]

    def _compound(self) -> t.Type:
        start = self.pos
        if self.peek("("):
            return self.function_type()
        if name := self.match(_ALIAS):
            if "." in name or self.peek("<"):
                return self._dialect_type(name[1:])
            found = self.alias(name, start)
            assert isinstance(found, t.Type)
            return found
        word = self.token(WORD, "a type")
        if word in ("vector", "memref", "tensor"):
            return self._shaped(word, start)
        if word in ("complex", "tuple"):
            return t.OpaqueType(f"{word}<{', '.join(map(str, self.enclosed('<', self.type)))}>")
        if word in ("none", "f80", "f128"):
            return t.OpaqueType(word)
        known = [*FORMATS, "index", "vector", "memref", "tensor"]
        raise self.error(f"unknown type '{word}'{suggestion(word, known)}", start)

    def _dimensions(self) -> list[str]:
        self.expect("<")
        dims = []
        while dim := self.match(_DIMENSION):
            dims.append(dim[:-1].rstrip())
        if len(dims) > LIMITS.nesting:
            raise self.error(f"the rank is above the limit of {LIMITS.nesting}")
        return dims

    def _shaped(self, word: str, start: int) -> t.Type:
        dims, element = self._dimensions(), self.type()
        shape = tuple(int(dim) for dim in dims if dim.isdigit())
        static = len(shape) == len(dims)
        if word == "memref":
            return self._memref(dims, element, start)
        encoding = f", {Printer().attribute(self.attribute())}" if word == "tensor" and self.accept(",") else ""
        self.expect(">")
        if word == "vector":
            if 0 in shape or "?" in dims or "*" in dims:
                raise self.error("a vector's sizes must be positive constants", start)
            if isinstance(element, (*_CONTAINERS, t.MemRefType)):
                raise self.error(f"a vector cannot hold {element}", start)
            if static:
                return t.VectorType(shape, element)
        elif not encoding and all(dim == "?" or dim.isdigit() for dim in dims):
            return t.TensorType(tuple(None if dim == "?" else int(dim) for dim in dims), element)
        return t.OpaqueType(f"{word}<{''.join(f'{dim}x' for dim in dims)}{element}{encoding}>")

    def _memref(self, dims: list[str], element: t.Type, start: int) -> t.Type:
        if isinstance(element, t.TileType | t.FunctionType):
            raise self.error(f"a memref cannot hold {element}", start)
        layout: t.Strided | AffineMap | None = None
        space = None
        while space is None and self.accept(","):
            found = self.attribute()
            if layout is None and isinstance(found, AffineMap):
                layout = found
            elif layout is None and (strided := self.strided_of(found)):
                layout = strided
            elif isinstance(found, Number) and (found.type is t.I64 or not found.bits):
                space = str(found.signed)
            else:
                space = Printer().attribute(found)
        self.expect(">")
        if layout and (layout.dims if isinstance(layout, AffineMap) else len(layout.strides)) != len(dims):
            raise self.error(f"the layout is not of the memref's rank, {len(dims)}", start)
        if isinstance(layout, AffineMap):
            identity = layout == AffineMap.minor_identity(len(dims), len(dims))
            layout = None if identity else as_strided(layout) or layout
        space = None if space == "0" else space
        if not isinstance(layout, AffineMap) and all(dim == "?" or dim.isdigit() for dim in dims):
            return t.MemRefType(tuple(None if dim == "?" else int(dim) for dim in dims), element, layout, space)
        parts = (element, Printer().attribute(layout) if isinstance(layout, AffineMap) else layout, space)
        return t.OpaqueType(f"memref<{''.join(f'{d}x' for d in dims)}{', '.join(str(p) for p in parts if p)}>")

    @abstractmethod
    def strided_of(self, attribute: Attribute) -> t.Strided | None:
        """The layout that a `strided<...>` attribute stands for."""

    def _dialect_type(self, name: str) -> t.Type:
        if name == "llvm.ptr":
            space = self.enclosed("<", self.integer) if self.peek("<") else ()
            return t.PointerType(*space[:1])
        if name == "wave.tile":
            return self._tile()
        if not self.peek("<"):
            return t.OpaqueType(f"!{name}")
        start, body = self.pos, self.balanced()
        # Named and packed structs and variadic functions stay opaque.
        if name == "llvm.array" or (name == "llvm.func" and "..." not in body):
            self.move(start + 1)
            found = self._llvm_array() if name == "llvm.array" else self._llvm_function()
        elif name == "llvm.struct" and body.lstrip().startswith("("):
            self.move(start + 1)
            found = t.StructType(tuple(self.enclosed("(", self._llvm_type)))
        else:
            return t.OpaqueType(f"!{name}<{body}>")
        self.expect(">")
        return found

    def _llvm_type(self) -> t.Type:
        word = self.next_word()
        if word in _LLVM_WORDS and self.accept(word):
            return self.nested(lambda: self._dialect_type(f"llvm.{word}"))
        return self.type()

    def _llvm_array(self) -> t.Type:
        length = int(self.token(_LENGTH, "a length and 'x'")[:-1])
        return t.ArrayType(length, self._llvm_type())

    def _llvm_function(self) -> t.Type:
        result = self._llvm_type()
        results = () if result.text == "!llvm.void" else (result,)
        return t.LlvmFunctionType(tuple(self.enclosed("(", self._llvm_type)), results)

    def _tile(self) -> t.Type:
        start, dims, element = self.pos, self._dimensions(), self.type()
        if not all(dim.isdigit() and int(dim) for dim in dims) or not isinstance(element, t.Scalar):
            raise self.error("a tile has positive constant sizes and holds integers or floats", start)
        self.expect(",")
        kind = self.choice(("blocked", "mfma"))
        self.expect("<")
        layout: t.MfmaLayout | t.BlockedLayout
        if kind == "mfma":
            layout = t.MfmaLayout(self.integer())
        else:
            per_lane = tuple(self.enclosed("[", self.integer))
            self.expect(",")
            layout = t.BlockedLayout(per_lane, tuple(self.enclosed("[", self.integer)))
        self.expect(">", ">")
        return t.TileType(tuple(map(int, dims)), element, layout)
