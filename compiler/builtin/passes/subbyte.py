"""Pack memrefs of 4-bit and 2-bit elements into bytes, with element 0 in the lowest bits."""

from collections.abc import Sequence

from mxfuzz.compiler.builtin.passes.emit import Int, freeze, index, loops, scalar_of, segments
from mxfuzz.compiler.builtin.passes.rewrite import (
    Conversion,
    Declined,
    Pattern,
    Replacement,
    Rewriter,
    remove_unused,
    rewrite,
)
from mxfuzz.compiler.builtin.passes.simplify import is_pure
from mxfuzz.compiler.builtin.passes.transfers import VECTOR_ACCESSES, absorb_mask, by_lanes, copy_by_elements
from mxfuzz.compiler.builtin.passes.views import ATOMIC_AND, ATOMIC_OR, known_size, locate, memref_type
from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I8, FloatType, IntType, MemRefType, Type


def _is_narrow(type_: Type) -> bool:
    element = type_.element if isinstance(type_, MemRefType) else None
    return isinstance(element, IntType | FloatType) and element.width in (2, 4)


def _packed(type_: Type) -> Type:
    if not (isinstance(type_, MemRefType) and _is_narrow(type_)):
        return type_
    extent = type_.strided.offset
    for size, stride in zip(type_.shape, type_.strided.strides, strict=True):
        extent = None if extent is None or size is None or stride is None else extent + max(size - 1, 0) * stride
    size = None if extent is None else extent * scalar_of(type_).width // 8 + 1
    return MemRefType((size,) if type_.shape or size != 1 else (), I8, None, type_.space)


_PACKING = Conversion(_packed)


def _byte(b: Rewriter, memref: Value, indices: Sequence[Value]) -> tuple[list[Value], Int]:
    """The packed memref with the index of an element's byte, and the element's shift in that byte."""
    root, offset = locate(b, memref, [Int(b, at) for at in indices])
    width, packed = scalar_of(memref.type).width, b.cast(root, _packed(root.type))
    place = [packed, (offset // (8 // width)).value] if memref_type(packed).shape else [packed]
    return place, (offset % (8 // width) * width).to(I8)


def _load(b: Rewriter, op: Op) -> Value:
    place, shift = _byte(b, op.operands[0], op.operands[1:])
    return (Int(b, b.value("memref.load", place, I8)) >> shift).as_type(scalar_of(op.form.results[0]))


def _store(b: Rewriter, op: Op) -> Sequence[Value]:
    value, memref, *indices = op.operands
    place, shift = _byte(b, memref, indices)
    others = ~(shift.like((1 << scalar_of(value.type).width) - 1) << shift)
    # Atomic, since another thread may own the rest of the byte.
    for kind, bits in ((ATOMIC_AND, others), (ATOMIC_OR, freeze(b, value).to(I8) << shift)):
        b.value("memref.atomic_rmw", [bits.value, *place], I8, kind=integer(kind))
    return []


def _allocate(b: Rewriter, op: Op) -> Value:
    type_ = memref_type(op.results[0])
    packed, count = _packed(type_), index(b, 1)
    assert isinstance(packed, MemRefType)
    if type_.layout and None in packed.shape:
        raise Declined(f"the sizes or strides of {type_} are not known")
    dynamic = iter(op.operands)
    for size in type_.shape:
        count *= Int(b, next(dynamic)) if size is None else size
    per_byte = 8 // scalar_of(type_).width
    sizes = [((count + (per_byte - 1)) // per_byte if size is None else index(b, size)).value for size in packed.shape]
    operands = sizes if None in packed.shape else []
    (buffer,) = b.like(op, operands, [packed], operandSegmentSizes=segments(len(operands), 0)).results
    # A store keeps the rest of its byte, so no byte may be left uninitialised, which is poison.
    loops(b, sizes, lambda b, at: b.op("memref.store", [b.constant(0, I8), buffer, *at]))
    return b.cast(buffer, type_)


def _dim(b: Rewriter, op: Op) -> Replacement:
    dim = b.splat(op.operands[1])
    return None if dim is None or dim >= len(memref_type(op.operands[0]).shape) else known_size(b, op.operands[0], dim)


def _narrow_only(patterns: dict[str, Pattern]) -> dict[str, Pattern]:
    def apply(b: Rewriter, op: Op) -> Replacement:
        return patterns[op.name](b, op) if any(map(_is_narrow, (*op.form.operands, *op.form.results))) else None

    return dict.fromkeys(patterns, apply)


def emulate_sub_byte_memrefs(module: Op) -> None:
    """Pack sub-byte memrefs. Each element is accessed alone, so no index needs to be aligned."""
    accesses: dict[str, Pattern] = {
        **dict.fromkeys(VECTOR_ACCESSES, by_lanes),
        "memref.copy": copy_by_elements,
        "memref.dim": _dim,
        "memref.load": _load,
        "memref.store": _store,
    }
    carriers = dict.fromkeys(("func", "cf", "scf", "arith.select", "memref.dealloc"), _PACKING.retype)
    allocations = _narrow_only(dict.fromkeys(("memref.alloc", "memref.alloca"), _allocate))
    rewrite(module, {**_narrow_only(accesses), "vector.mask": absorb_mask})
    remove_unused(module, is_pure)
    _PACKING.apply(module, {**carriers, **allocations})
