"""Turns bindings, dispatch tensors, AMD buffers and very large memrefs into plain memref arguments."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import UNIT, IntArray, integer
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.dispatch import LOAD, dispatch_tensor
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import INDEX, IntType, MemRefType, Scalar, Type, element_of, shape_of
from mxfuzz.oracles.context.rewriting import OWN_BUFFER, Copy, Pair
from mxfuzz.oracles.dialects.iree_buffers import MAY_BE_OVERWRITTEN, as_memref
from mxfuzz.oracles.machine.memory import size_of
from mxfuzz.oracles.machine.values import Unsupported

SUBSPAN = "hal.interface.binding.subspan"
_TENSOR_LOADS = (LOAD, "iree_codegen.load_from_buffer")
# The elements of a folded buffer: 64 times a prime, so that rows of any usual length start in different places.
_WINDOW = 64 * 619
# A binding with a dynamic size has room for this many elements, or for this many of its static part.
_DYNAMIC_ELEMENTS, _DYNAMIC_ROWS = 1 << 14, 16
# Room for a dynamic offset.
_OFFSET_BYTES = 256
# Addresses reach no further into one buffer.
_MOST_BYTES = 1 << 32


def _scalar(type_: Type) -> Scalar:
    element = element_of(as_memref(type_).element)
    if not isinstance(element, Scalar):
        raise Unsupported(f"a buffer of type {type_}")
    return element


def _span(type_: Type) -> int:
    """How many scalars a view needs, from its first."""
    memref = as_memref(type_)
    sizes, strides = [size or 1 for size in memref.shape], [stride or 0 for stride in memref.strided.strides]
    count = max(math.prod(sizes), 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True)))
    count *= size_of(memref.element) // size_of(_scalar(type_))
    return max(count * _DYNAMIC_ROWS, _DYNAMIC_ELEMENTS) if None in memref.shape else count


def _offset_and_sizes(subspan: Op) -> tuple[Value | None, list[Value]]:
    segments = subspan.attrs.get("operandSegmentSizes")
    has_offset = isinstance(segments, IntArray) and bool(segments.values[0])
    return subspan.operands[0] if has_offset else None, list(subspan.operands[has_offset:])


def _known_offset(copy: Copy, subspan: Op) -> int | None:
    offset = _offset_and_sizes(subspan)[0]
    return 0 if offset is None else copy.literal(offset)


def _end(copy: Copy, subspan: Op) -> int:
    """How many scalars a binding needs for this subspan."""
    offset, type_ = _known_offset(copy, subspan), subspan.results[0].type
    return (_OFFSET_BYTES if offset is None else max(offset, 0)) * 8 // _scalar(type_).width + _span(type_)


def _stored(count: int, element: Scalar, largest: int) -> int:
    """How many of a buffer's elements are really kept."""
    if count * size_of(element) > _MOST_BYTES:
        raise Unsupported(f"a buffer of more than {_MOST_BYTES >> 30} GiB")
    return count if count <= largest else _WINDOW


def _element_in_target(number: int, source: list[Op], target: list[Op]) -> Scalar:
    """Views of whole bytes share one buffer. Sub-byte elements are either kept, or packed into integers."""
    old, new = ({_scalar(op.results[0].type) for op in ops} for ops in (source, target))
    first = _scalar(source[0].results[0].type)
    if len({element.width for element in old | new}) == 1 or all(element.width >= 8 for element in old | new):
        return first
    packed = next(iter(new), None)
    if len(old) == len(new) == 1 and first.width in (2, 4) and isinstance(packed, IntType) and packed.width % 8 == 0:
        return packed
    raise Unsupported(f"binding {number}, whose sub-byte elements are also viewed as another type")


def _require_no_write_to_readonly(pair: Pair, number: int, subspans: list[Op]) -> None:
    """Bufferization relies on a `readonly` tensor staying as it is."""
    offsets = defaultdict(set)
    for op in subspans:
        if found := dispatch_tensor(op.results[0].type):
            offsets[found.access == "readonly"].add(_known_offset(pair.source, op))
    if offsets[True] and offsets[False] and _is_bufferized(pair):
        raise Unsupported(f"binding {number}, which is both a readonly tensor and a writable one")


def _is_bufferized(pair: Pair) -> bool:
    """Whether the target has lost its loads of tensors, and works on memrefs."""
    has_memrefs = any(isinstance(v.type, MemRefType) for op in pair.target.function.walk() for v in op.operands)
    return has_memrefs and not pair.target.ops(*_TENSOR_LOADS)


def _view(builder: Builder, flat: Value, rest: list[Value], type_: Type, elements: int, alignment: int = 1) -> Value:
    return builder.value("mxfuzz.view", [flat, *rest], type_, elements=integer(elements), alignment=integer(alignment))


def lift_bindings(pair: Pair, largest: int) -> None:
    """Each binding becomes a flat buffer. One of more than `largest` elements is folded."""
    subspans: dict[int, dict[Copy, list[Op]]] = defaultdict(lambda: {copy: [] for copy in pair})
    for copy in pair:
        for op in copy.ops(SUBSPAN):
            subspans[getattr(op.attrs["binding"], "bits", 0)][copy].append(op)
    for number, found in sorted(subspans.items()):
        if not (own := found[pair.source]):
            raise Unsupported("a binding that only the compiled function has")
        _require_no_write_to_readonly(pair, number, own)
        old, new = _scalar(own[0].results[0].type), _element_in_target(number, own, found[pair.target])
        bits = max(_end(pair.source, op) * _scalar(op.results[0].type).width for op in own)
        count = -(-bits // old.width)
        # Packed elements fill whole words.
        count += -count % 64 if old.width < 8 else 0
        stored, packing = _stored(count, old, largest), new.width // old.width
        meaning = f"binding {number}" + (", repeated to fill it" if stored < count else "")
        flat = pair.add_argument(meaning, MemRefType((stored,), old), MemRefType((stored // packing,), new), OWN_BUFFER)
        for copy, ops in found.items():
            for op in ops:
                builder, (offset, sizes) = Builder(), _offset_and_sizes(op)
                rest, alignment = [offset or builder.constant(0, INDEX), *sizes], op.attrs.get("alignment")
                elements = count if copy is pair.source else count // packing
                view = _view(
                    builder, flat[copy], rest, as_memref(op.results[0].type), elements, getattr(alignment, "bits", 1)
                )
                copy.replace(op, builder, [view])


def _as_plain(copy: Copy, position: int, type_: Type, largest: int) -> bool:
    """Pass one argument as a plain memref. Returns whether it is folded."""
    memref, is_fat = as_memref(type_), "fat_raw_buffer" in (getattr(type_, "space", None) or "")
    plain = replace(memref, space=None) if is_fat else memref
    static = None not in (*plain.shape, *plain.strided.strides) and not shape_of(plain.element)
    first = plain.strided.offset or 0
    count = first + _span(plain) if static else 0
    if folded := count > largest and _scalar(plain).width >= 8:
        flat = MemRefType((_stored(count, _scalar(plain), largest),), plain.element)
        old, value = copy.retype_argument(position, flat, OWN_BUFFER)
        offset = copy.prologue.constant(first * size_of(plain.element), INDEX)
        value = _view(copy.prologue, value, [offset], plain, count)
    elif plain is not type_:
        old, value = copy.retype_argument(position, plain, None if is_fat else OWN_BUFFER)
    else:
        return False
    if is_fat:
        segments = IntArray((1, 0, 0), 32)
        value = copy.prologue.value("amdgpu.fat_raw_buffer_cast", [value], type_, operandSegmentSizes=segments)
    copy.substitute(old, value)
    return folded


def lift_buffer_arguments(pair: Pair, largest: int) -> None:
    """The descriptor of an AMD buffer gets the size of its memref. A static memref past `largest` is folded."""
    for position, type_ in pair.alike_arguments():
        if isinstance(type_, MemRefType) or dispatch_tensor(type_):
            limit = LIMITS.memref_elements if isinstance(type_, MemRefType) else largest
            if all([_as_plain(copy, position, type_, limit) for copy in pair]):  # noqa: C419 # Both must run.
                pair.legend.append(f"argument {position} is repeated to fill its {type_}")


def allow_bufferization(pair: Pair) -> None:
    """Bufferization may compute in the buffer that a tensor was loaded from."""
    for op in pair.source.ops(*_TENSOR_LOADS) if _is_bufferized(pair) else ():
        pair.source.set_attrs(op, {**op.attrs, MAY_BE_OVERWRITTEN: UNIT})


def require_private_swizzles(pair: Pair) -> None:
    """Resolving a hint permutes its buffer. That is invisible only in a buffer that nothing else uses."""
    before, after = ([op.operands[0] for op in copy.ops("iree_codegen.swizzle_hint")] for copy in pair)
    allocated = {op.results[0] for op in pair.source.ops("memref.alloc", "memref.alloca")}
    users = [value for op in pair.source.function.walk() if op.name != "memref.dealloc" for value in op.operands]
    for value in before if len(after) < len(before) else ():
        if isinstance(value.type, MemRefType) and (value not in allocated or users.count(value) > 1):
            raise Unsupported("a swizzle of a buffer that is also used without it")
