"""Binds op names to their meaning, and builds one kernel per distinct form."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias, TypeVar, cast

from mxfuzz.compiler.ir.attributes import Attribute, DialectAttr, IntArray, Number
from mxfuzz.compiler.ir.facts import Effect, record_of
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import (
    ArrayType,
    FloatType,
    MemRefType,
    PointerType,
    Scalar,
    Shaped,
    StructType,
    TensorType,
    Type,
    element_of,
)
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, Unsupported


class Jump(NamedTuple):
    """Where a branch takes one successor, and the arguments that it passes."""

    condition: Array
    arguments: Sequence[Runtime]


# An op's one result, a `list` of its results, or nothing. A branch gives a jump for each successor.
Results: TypeAlias = "Runtime | list[Runtime] | list[Lanes] | list[Jump] | None"
# Called with the machine and then the operands. `machine.op` is the op being run, for its regions and successors.
Kernel: TypeAlias = Callable[..., Results]
# The kernel of an op whose one result is a scalar or a vector.
LaneKernel: TypeAlias = Callable[..., Lanes]
Meaning: TypeAlias = "Callable[[Spec], Kernel]"

MEANINGS: dict[str, Meaning] = {}
# Meanings that come first, each for the forms that pass its test.
_OVERLOADS: list[tuple[Callable[[Form], bool], Meaning]] = []
# Ops that only make sense with all the lanes of a wave running.
WAVE_OPS: set[str] = set()

# A unit attribute on an op whose tensors are too large to hold, so that their elements are computed when they are read.
ON_DEMAND = "mxfuzz.on_demand"

_T = TypeVar("_T")
_UNIT_FLAGS = {"isExact": "exact", "nonNeg": "nneg", "isDisjoint": "disjoint"}
FAST_MATH = ("nnan", "ninf", "nsz", "reassoc", "contract", "arcp", "afn")


def width_of(type_: Type) -> int:
    """The width in bits of a scalar or a pointer, or of a container's element."""
    element = element_of(type_)
    if isinstance(element, Scalar):
        return element.width
    if isinstance(element, PointerType):
        return 64
    raise Unsupported(f"the type {type_}")


def format_of(type_: Type) -> FloatType:
    element = element_of(type_)
    if not isinstance(element, FloatType):
        raise Unsupported(f"{type_} as a float")
    return element


@lru_cache(maxsize=4096)
def _elements(type_: Type) -> int:
    """How many elements a type has. A dynamic or empty dimension counts as 1."""
    if isinstance(type_, Shaped):
        return math.prod(size or 1 for size in type_.shape) * _elements(type_.element)
    if isinstance(type_, ArrayType):
        return type_.length * _elements(type_.element)
    return sum(map(_elements, type_.members)) if isinstance(type_, StructType) else 1


def require_within_limits(types: Iterable[Type]) -> None:
    """Raise `Unsupported` for a type with too many elements. A compiler's output is read without this check."""
    for type_ in types:
        limit = LIMITS.memref_elements if isinstance(type_, MemRefType | TensorType) else LIMITS.vector_elements
        if _elements(type_) > limit:
            raise Unsupported(f"{type_}, which is past the limit of {limit} elements")


def held_types(form: Form, types: Iterable[Type]) -> list[Type]:
    """Those of an op's types whose size costs memory. A view of a memref costs none, and nor does a lazy tensor."""
    is_view = any(isinstance(type_, MemRefType) for type_ in form.operands)
    is_view = is_view and not record_of(form).effects & Effect.ALLOCATE
    free = (*[MemRefType] * is_view, *[TensorType] * (ON_DEMAND in form.attrs))
    return [type_ for type_ in types if not isinstance(type_, free)]


class Spec:
    """A form as its meaning sees it. An attribute that the meaning never asks for makes the op unsupported."""

    def __init__(self, form: Form) -> None:
        self.name, self.operands, self.results = form.name, form.operands, form.results
        self.form = form
        # Frameworks and transform scripts tag the ops on tensors with attributes of their own.
        self.unread = set(form.attrs) - (form.discardable if form.name.startswith("tensor.") else set())

    @property
    def result(self) -> Type:
        return self.results[0]

    def ignore(self, *names: str) -> None:
        """Declare attributes that cannot change a value."""
        self.unread.difference_update(names)

    def get(self, name: str) -> Attribute | None:
        self.unread.discard(name)
        return self.form.attrs.get(name)

    def attr(self, name: str, kind: type[_T]) -> _T:
        value = self.get(name)
        if not isinstance(value, kind):
            raise Unsupported(f"this form of '{name}' on {self.name}")
        return value

    def has(self, name: str) -> bool:
        """Whether a unit attribute is there, or a boolean one is true."""
        value = self.get(name)
        return bool(value.bits) if isinstance(value, Number) else value is not None

    def integer(self, name: str, default: int | None = None) -> int:
        if default is not None and self.get(name) is None:
            return default
        number = self.attr(name, Number)
        return number.bits if number.type.width == 1 else number.signed

    def integers(self, name: str) -> tuple[int, ...]:
        """A dense array, or an array attribute of integers or booleans."""
        value = self.get(name)
        if isinstance(value, tuple):
            return tuple(n.bits if n.type.width == 1 else n.signed for n in value if isinstance(n, Number))
        return self.attr(name, IntArray).values

    def keyword(self, name: str) -> str:
        """The last word of an enum such as `#vector.kind<add>` or `#gpu<shuffle_mode xor>`."""
        return (self.attr(name, DialectAttr).body or "").rpartition(" ")[2]

    def segments(self) -> list[slice]:
        """Where each group of `operandSegmentSizes` sits among the operands."""
        sizes = self.integers("operandSegmentSizes")
        return [slice(sum(sizes[:i]), sum(sizes[: i + 1])) for i in range(len(sizes))]

    def flags(self, *modelled: str) -> frozenset[str]:
        """Overflow, fast-math and exactness flags, in any dialect's spelling. Any other flag is unsupported."""
        found = {flag for name, flag in _UNIT_FLAGS.items() if self.has(name)}
        for value in map(self.get, ("overflowFlags", "fastmath", "fastmathFlags")):
            if isinstance(value, Number):
                found.update(flag for bit, flag in ((1, "nsw"), (2, "nuw")) if value.bits & bit)
            elif value is not None:
                body = value.body or "" if isinstance(value, DialectAttr) else str(value)
                found.update(FAST_MATH if body == "fast" else map(str.strip, body.split(",")))
        if others := found.difference(modelled):
            raise Unsupported(f"the flag {min(others)} on {self.name}")
        return frozenset(found)


def meaning(*names: str, wave: bool = False) -> Callable[[Meaning], Meaning]:
    """Bind a function from `Spec` to kernel to op names."""

    def bind(function: Meaning) -> Meaning:
        MEANINGS.update(dict.fromkeys(names, function))
        WAVE_OPS.update(names if wave else ())
        return function

    return bind


def overload(applies: Callable[[Form], bool], first: bool = False) -> Callable[[Meaning], Meaning]:
    """Bind another meaning to some forms of ops that have one, such as their forms on tensors."""

    def bind(function: Meaning) -> Meaning:
        _OVERLOADS.insert(0 if first else len(_OVERLOADS), (applies, function))
        return function

    return bind


def kernel_of(form: Form) -> Kernel:
    """The kernel of a form, which is built once. Raises `Unsupported`."""
    kernel: Kernel | None = form.memo.get(Spec)
    if kernel is None:
        if form.name not in MEANINGS:
            raise Unsupported(f"the op {form.name}")
        require_within_limits(held_types(form, (*form.operands, *form.results)))
        spec = Spec(form)
        kernel = next((other for applies, other in _OVERLOADS if applies(form)), MEANINGS[form.name])(spec)
        if spec.unread:
            raise Unsupported(f"the attribute '{min(spec.unread)}' on {form.name}")
        form.memo[Spec] = kernel
    return kernel


def lane_kernel_of(form: Form) -> LaneKernel:
    """For a form whose one result is a scalar or a vector."""
    return cast(LaneKernel, kernel_of(form))


def as_list(results: Results) -> list[Runtime]:
    """The results of an op that is no branch."""
    return (
        cast(list[Runtime], results) if type(results) is list else [] if results is None else [cast(Runtime, results)]
    )
