"""Sizes, and where the tensors that an op reads and writes come from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mxfuzz.compiler.ir.attributes import DYNAMIC, IntArray
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import INDEX, FloatType, MemRefType, Scalar, Strided, TensorType, Type
from mxfuzz.fuzz.generators.constants import code_of
from mxfuzz.fuzz.generators.draft import AlsoReturned, Draft, Skip, scalar_of
from mxfuzz.fuzz.generators.tensors.terms import add, cast, emit, leaf, multiply, number

# Every remainder of tiles of 2 and 3 occurs, and a nest of loops stays cheap to run.
_SIZES = (1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7, 8)
MOST_ELEMENTS, HIGHEST_RANK = 96, 4


@dataclass(frozen=True)
class Hidden:
    """A size that the generator knows and the type does not."""

    extent: int


@dataclass(eq=False)
class Unknown:
    """A size that is only known at run time. `origin` is a tensor that has it, with the dimension.

    A `free` one is that of an argument, so other arguments can be given it too.
    """

    origin: tuple[Value, int] | None = None
    free: bool = False


Size = int | Hidden | Unknown
Sizes = tuple[Size, ...]


def extent(size: Size) -> int | None:
    return size if isinstance(size, int) else size.extent if isinstance(size, Hidden) else None


def known(size: Size) -> int:
    """The extent of a size. A rule that needs one does not apply to an unknown size."""
    if (found := extent(size)) is None:
        raise Skip
    return found


def count(sizes: Sequence[Size]) -> int:
    """About how many elements a shape has."""
    total = 1
    for size in sizes:
        total *= extent(size) or 6
    return total


def on_buffers(d: Draft) -> bool:
    return d.once("on buffers", lambda: False)


def shaped_type(d: Draft, sizes: Sequence[Size], element: Type) -> TensorType | MemRefType:
    shape = tuple(size if isinstance(size, int) else None for size in sizes)
    return MemRefType(shape, element) if on_buffers(d) else TensorType(shape, element)


def _registry(d: Draft) -> dict[Value, Sizes]:
    return d.once("sizes", dict)


def with_sizes(d: Draft, value: Value, sizes: Sequence[Size]) -> Value:
    for dim, size in enumerate(sizes):
        if isinstance(size, Unknown) and size.origin is None:
            size.origin = value, dim
    _registry(d)[value] = tuple(sizes)
    return value


def sizes_of(d: Draft, value: Value) -> Sizes:
    assert isinstance(value.type, TensorType | MemRefType)
    if value not in _registry(d):
        with_sizes(d, value, [Unknown() if size is None else size for size in value.type.shape])
    return _registry(d)[value]


def new_size(d: Draft, may_be_unknown: bool = False) -> Size:
    """Sizes are often equal, since a wrong permutation of unequal ones fails the verifier instead."""
    size = d.swarm("size", _SIZES, 3)
    if d.sometimes("dynamic sizes", 0.2) and d.chance(0.6):
        if may_be_unknown and d.fixed("unknown sizes", (True, True, False)):
            return Unknown(free=True)
        return size if on_buffers(d) else Hidden(size)
    return size


def new_sizes(d: Draft, rank: int, may_be_unknown: bool = False, most: int = MOST_ELEMENTS) -> list[Size]:
    sizes = [new_size(d, may_be_unknown) for _ in range(rank)]
    while count(sizes) > most:
        sizes[d.between(0, rank - 1)] = d.between(1, 2)
    return sizes


def new_rank(d: Draft) -> int:
    return d.pick((0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4))


def index(d: Draft, value: int) -> Value:
    with d.at_entry():
        return d.index(value)


def position(d: Draft, high: int) -> int | Value:
    """An offset from 0 to `high`: a number, or a value that may depend on an argument or a loop's counter."""
    counters = [value for value in d.pool if value.type is INDEX]
    if counters and high and d.chance(0.5):
        return d.value("arith.remui", [d.pick(counters), index(d, high + 1)])
    if d.sometimes("offset operands", 0.3):
        with d.at_entry():
            return d.bounded(high, raw=0)
    return 0 if d.chance(0.35) else d.between(0, high)


def as_value(d: Draft, item: int | Value) -> Value:
    return index(d, item) if isinstance(item, int) else item


def indices(d: Draft, value: Value) -> list[Value]:
    """The place of one element. An unknown size is taken to be at least 1."""
    return [as_value(d, position(d, (extent(size) or 1) - 1)) for size in sizes_of(d, value)]


def size_item(d: Draft, size: Size) -> int | Value:
    if isinstance(size, Unknown):
        if size.origin is None:
            raise Skip
        tensor, dim = size.origin
        return d.value("memref.dim" if on_buffers(d) else "tensor.dim", [tensor, index(d, dim)], INDEX)
    return size if isinstance(size, int) else index(d, size.extent)


def mixed(items: Sequence[int | Value]) -> tuple[list[Value], IntArray]:
    """The operands and the static array of a list of offsets, sizes or strides."""
    static = IntArray(tuple(item if isinstance(item, int) else DYNAMIC for item in items))
    return [item for item in items if isinstance(item, Value)], static


def dynamic_sizes(d: Draft, sizes: Sequence[Size]) -> list[Value]:
    return mixed([size_item(d, size) for size in sizes])[0]


def scalar(d: Draft, element: Scalar) -> Value:
    with d.at_entry():
        return d.special(element) if d.chance(0.35) else d.shared(element)


def empty(d: Draft, sizes: Sequence[Size], element: Scalar) -> Value:
    type_ = shaped_type(d, sizes, element)
    if d.sometimes("alloc_tensor", 0.08):
        op = d.grouped("bufferization.alloc_tensor", [dynamic_sizes(d, sizes), [], []], [type_])
        return with_sizes(d, op.results[0], sizes)
    return with_sizes(d, d.value("tensor.empty", dynamic_sizes(d, sizes), type_), sizes)


def fill(d: Draft, value: Value, target: Value) -> Value:
    with d.inside(value.type, scalar_of(target.type)) as body:
        d.op("linalg.yield", body.args[:1])
    op = d.grouped("linalg.fill", [[value], [target]], [] if on_buffers(d) else [target.type], body)
    return with_sizes(d, op.results[0], sizes_of(d, target)) if op.results else target


def filled(d: Draft, sizes: Sequence[Size], element: Scalar) -> Value:
    value = d.constant(0, element) if d.chance(0.4) else scalar(d, element)
    return fill(d, value, empty(d, sizes, element))


def generated(d: Draft, sizes: Sequence[Size], element: Scalar) -> Value:
    """A `tensor.generate` whose elements differ."""
    operands, term = dynamic_sizes(d, sizes), leaf(scalar(d, element), element)
    with d.inside(*[INDEX] * len(sizes)) as body:
        for dim in range(len(sizes)):
            step = multiply(cast(leaf(dim, INDEX), element), number(2 * dim + 1, element), logical=False)
            term = add(term, step, logical=False)
        d.op("tensor.yield", emit(d, [term], body.args))
    op = d.add(make_op("tensor.generate", operands, [shaped_type(d, sizes, element)], regions=[[body]]))
    return with_sizes(d, op.results[0], sizes)


def _constant(d: Draft, sizes: Sequence[Size], element: Scalar) -> Value:
    type_ = shaped_type(d, sizes, element)
    if d.chance(0.5):
        return d.special(type_)
    numbers = [d.between(-4, 9) for _ in range(count(sizes))]
    return d.constant([code_of(n, element) for n in numbers] if isinstance(element, FloatType) else numbers, type_)


def _from_elements(d: Draft, sizes: Sequence[Size], element: Scalar) -> Value:
    if count(sizes) > 6:
        return d.value("tensor.splat", [scalar(d, element)], shaped_type(d, sizes, element))
    elements = [scalar(d, element) for _ in range(count(sizes))]
    return d.value("tensor.from_elements", elements, shaped_type(d, sizes, element))


def built(d: Draft, sizes: Sequence[Size], element: Scalar) -> Value:
    """A tensor that the function makes."""
    if not all(isinstance(size, int) for size in sizes):
        return d.pick((generated, generated, filled))(d, sizes, element)
    kinds = (_constant, _constant, filled, filled, _from_elements, _from_elements, generated)
    return d.swarm("built", kinds if sizes else kinds[:-1])(d, sizes, element)


def _window(d: Draft, sizes: Sequence[int], element: Scalar) -> Value:
    """A subview of a larger argument."""
    offsets, steps = [d.between(0, 1) for _ in sizes], [d.pick((1, 1, 2)) for _ in sizes]
    whole = MemRefType(tuple(o + s * n for o, s, n in zip(offsets, steps, sizes, strict=True)), element)
    strides = [stride or 0 for stride in whole.strided.strides]
    start = sum(offset * stride for offset, stride in zip(offsets, strides, strict=True))
    layout = Strided(tuple(step * stride for step, stride in zip(steps, strides, strict=True)), start)
    return d.grouped(
        "memref.subview",
        [[d.argument(whole)], [], [], []],
        [MemRefType(tuple(sizes), element, layout)],
        static_offsets=IntArray(tuple(offsets)),
        static_sizes=IntArray(tuple(sizes)),
        static_strides=IntArray(tuple(steps)),
    ).results[0]


def argument(d: Draft, sizes: Sequence[Size], element: Scalar) -> Value:
    static = [size for size in sizes if isinstance(size, int)]
    if on_buffers(d) and 0 < len(static) == len(sizes) < 3 and d.sometimes("subviews", 0.25):
        return _window(d, static, element)
    value = d.argument(shaped_type(d, [size.extent if isinstance(size, Hidden) else size for size in sizes], element))
    if value.type is not (type_ := shaped_type(d, sizes, element)):
        value = d.value("tensor.cast", [value], type_)
    return with_sizes(d, value, sizes)


def _earlier(d: Draft, sizes: Sequence[Size], element: Scalar) -> list[Value]:
    type_ = shaped_type(d, sizes, element)
    return [value for value in d.pool if value.type is type_ and sizes_of(d, value) == tuple(sizes)]


def source(d: Draft, sizes: Sequence[Size], element: Scalar, tied: bool = False) -> Value:
    """A tensor to read. `tied` says that its user ties its unknown sizes to those of its other operands."""
    unknown = [size for size in sizes if isinstance(size, Unknown)]
    if any(size.origin is None for size in unknown):
        return d.keep(argument(d, sizes, element))
    if (earlier := _earlier(d, sizes, element)) and d.chance(0.3):
        return d.pick(earlier)
    if not on_buffers(d) and (not all(tied and size.free for size in unknown) or d.sometimes("built tensors", 0.2)):
        return built(d, sizes, element)
    return d.keep(argument(d, sizes, element))


def use_again(d: Draft, value: Value) -> None:
    """At times return a tensor that was written to, so that the write cannot be done in place."""
    if d.block is d.entry and not on_buffers(d) and d.sometimes("used again", 0.3):
        d.notes.append(AlsoReturned(value))


def destination(d: Draft, sizes: Sequence[Size], element: Scalar, is_read: bool, tied: bool = False) -> Value:
    """A tensor to write to. It has defined contents if they are read."""
    if on_buffers(d):
        # Operands that overlap have no defined result.
        return argument(d, sizes, element)
    if d.chance(0.45) and not any(isinstance(size, Unknown) and size.origin is None for size in sizes):
        return (filled if is_read else empty)(d, sizes, element)
    use_again(d, value := source(d, sizes, element, tied))
    return value


def newest(d: Draft) -> Value | None:
    """Mostly the newest tensor, so that ops form chains."""
    kind = MemRefType if on_buffers(d) else TensorType
    return d.recent(lambda type_: isinstance(type_, kind) and len(type_.shape) <= HIGHEST_RANK)


def subject(d: Draft) -> Value:
    """The tensor that an op on one tensor works on."""
    return newest(d) or source(d, new_sizes(d, d.pick((1, 1, 2, 2, 2, 2, 3, 3, 4)), may_be_unknown=True), d.types[0])
